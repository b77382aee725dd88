from pathlib import Path

import pytest
from support.command_line import save
from support.git_repositories import LOGIN, checkout, contents, git, migrate, remote
from support.saved_files import LEAK, MENDED


def test_each_failure_is_recorded_with_its_cause_and_the_others_go_on(server):
    remote("locked", {"train.py": LEAK})
    git(".", "init", "--bare", "empty.git")
    save("list.txt", "")
    save("unsettled/pyproject.toml", "[tool.autodetach]\nselct = []\n")
    save("damaged/.git/HEAD", "")
    checkout("good", {"train.py": LEAK})
    causes = {
        "gone": "no such folder",
        Path("moved.git").resolve().as_uri(): "does not appear to be a git repository",
        f"{server.public}/locked.git": "asks for a password",
        "empty.git": "the repository is empty",
        "list.txt": "--from-file",
        "unsettled": "pyproject.toml: [tool.autodetach]: unknown key `selct`",
        "damaged": "not a git repository",
    }
    result, entries = migrate(*causes, "good", "--branch", "fix", "--exit-zero")
    *failed, good = entries.values()
    assert (result.status, good["status"]) == (2, "committed")
    for entry, cause in zip(failed, causes.values(), strict=True):
        assert entry["status"] == "failed"
        assert cause in entry["cause"]
        assert cause in result.err


def test_a_remote_that_hangs_is_given_up_with_its_git(server):
    server.hangs_on = "slow"
    save("notes/a.txt", "")
    _, entries = migrate(f"{server.public}/slow.git", "notes", "--timeout", "3", "--jobs", "1")
    assert entries["slow"]["cause"] == "timed out after 3 s while cloning"
    assert entries["notes"]["status"] == "clean"
    assert server.hung_up.wait(60)


def test_a_worker_that_dies_spares_the_others():
    remote("a", {"train.py": LEAK})
    save("b/train.py", LEAK)
    # The remote's hook is in the worker's process group, so this stands in for a lack of memory.
    save("remotes/a.git/hooks/pre-receive", "#!/bin/sh\nkill -KILL 0\n").chmod(0o755)
    _, entries = migrate("a", "b", "--branch", "fix", "--push", "--jobs", "1")
    assert entries["a"]["cause"] == "its process ended by signal 9 while pushing"
    assert entries["a"]["commit"] == git("a", "rev-parse", "fix").strip()
    assert entries["b"]["status"] == "patched"


def test_a_file_that_does_not_parse_is_an_error_beside_the_patch():
    old = LEAK.replace("print(total)", "print total")
    result, entries = migrate(remote("a", {"train.py": LEAK, "old.py": old}))
    assert (result.status, entries["a"]["status"]) == (2, "patched")
    assert entries["a"]["errors"][0].startswith("old.py:10:1: this is Python 2")


@pytest.mark.parametrize("entry", ["--upload-pack=touch ran:x", "ext::sh -c touch% ran", "-u"])
def test_an_entry_is_never_an_option_or_a_command(entry):
    save("list.txt", entry)
    result, entries = migrate("--from-file", "list.txt")
    (cause,) = (entry["cause"] for entry in entries.values())
    assert (result.status, Path("ran").exists()) == (2, False)
    assert cause.startswith(("not a git URL", "no such folder"))


def test_credentials_are_used_and_written_nowhere(server):
    bare = remote("a", {"train.py": LEAK})
    remote("b", {"train.py": LEAK})
    git("b", "remote", "set-url", "origin", f"{server.private}/b.git")
    wrong = server.public.replace("//", "//deploy:wr0ng-token@")
    named = (f"{server.private}/a.git", "b", f"{server.private}/gone.git", f"{wrong}/c.git")
    result, entries = migrate(*named, "--branch", "fix", "--push")
    assert [entry["status"] for entry in entries.values()] == ["pushed"] * 2 + ["failed"] * 2
    assert git(bare, "show", "fix:train.py") == MENDED
    assert entries["b"]["pushed_to"] == f"{server.public}/b.git"
    written = b"".join(contents("out").values()) + result.err.encode()
    for secret in (*LOGIN.split(":"), "wr0ng-token"):
        assert secret.encode() not in written
