"""Only the repair leaves the machine: no other commit, no credential, no command to the forge."""

import re
import subprocess
from pathlib import Path

import pytest
from support.command_line import run, save
from support.git_repositories import LOGIN, checkout, commit, contents, git, migrate, remote
from support.saved_files import LEAK, MENDED

PUSH = ("--branch", "fix", "--push")


def holds(bare, text):
    command = ["git", "-C", bare, "cat-file", "--batch-all-objects", "--batch"]
    return text.encode() in subprocess.check_output(command)


def test_unpushed_commits_fail_the_repository_until_head_is_one_that_the_remote_has():
    bare = remote("a", {"train.py": LEAK})
    commit("a", {".env": "KEY=private"})
    result, entries = migrate("a", *PUSH)
    assert (result.status, holds(bare, "KEY=private")) == (2, False)
    assert f"HEAD has commits that {bare} lacks" in entries["a"]["cause"]
    git("a", "apply", "--check", "../out/patches/a.patch")

    git("a", "checkout", "--detach", "HEAD^")
    assert migrate("a", *PUSH)[1]["a"]["status"] == "pushed"
    assert (git(bare, "show", "fix:train.py"), holds(bare, "KEY=private")) == (MENDED, False)


def test_a_commit_that_was_removed_from_the_remote_does_not_come_back():
    bare = remote("a", {"train.py": LEAK})
    commit("a", {".env": "KEY=private"})
    git("a", "push", "origin", "main")
    git(bare, "update-ref", "refs/heads/main", "main^")
    git(bare, "gc", "--prune=now")
    assert "lacks" in migrate("a", *PUSH)[1]["a"]["cause"]
    assert not holds(bare, "KEY=private")


@pytest.mark.parametrize("depth", [[], ["--depth=1"]])
@pytest.mark.parametrize("unpushed", [False, True])
def test_a_remote_that_has_moved_on_is_asked_without_changing_the_checkout(depth, unpushed):
    bare = remote("a", {"train.py": LEAK})
    commit("a", {"notes.txt": "one"})
    git("a", "push", "origin", "main")
    git(".", "clone", *depth, bare.as_uri(), "b")
    commit("a", {"notes.txt": "written later"})
    git("a", "push", "origin", "main")
    if unpushed:
        commit("b", {".env": "KEY=private"})
    before = git("b", "rev-parse", "origin/main")
    assert migrate("b", *PUSH)[1]["b"]["status"] == ("failed" if unpushed else "pushed")
    assert not holds(bare, "KEY=private")
    assert (git("b", "rev-parse", "origin/main"), holds("b", "written later")) == (before, False)


def test_every_url_that_a_push_goes_to_must_have_head():
    bare = remote("a", {"train.py": LEAK})
    mirror = Path("mirror.git").resolve()
    git(".", "clone", "--bare", "--no-local", str(bare), str(mirror))
    commit("a", {".env": "KEY=private"})
    git("a", "push", "origin", "main")
    for url in (bare, mirror):
        git("a", "config", "--add", "remote.origin.pushurl", str(url))
    assert f"{mirror} lacks" in migrate("a", *PUSH)[1]["a"]["cause"]
    assert not holds(mirror, "KEY=private")
    git("a", "push", "origin", "main")
    assert migrate("a", *PUSH)[1]["a"]["status"] == "pushed"


def test_a_local_replacement_of_head_is_not_published():
    bare = remote("a", {"train.py": LEAK})
    git("a", "checkout", "--orphan", "own")
    commit("a", {".env": "KEY=private"})
    git("a", "checkout", "main")
    git("a", "replace", "main", "own")
    assert migrate("a", *PUSH)[1]["a"]["status"] == "pushed"
    assert git(bare, "ls-tree", "--name-only", "fix") == "train.py\n"


def test_gits_settings_send_no_submodule_or_push_option_along():
    bare, inner = remote("a", {"train.py": LEAK}), remote("inner", {"a.txt": ""})
    git("a", "-c", "protocol.file.allow=always", "submodule", "add", str(inner), "inner")
    commit("a/inner", {".env": "KEY=private"})
    commit("a", {})
    git("a", "push", "origin", "main")
    git("a", "config", "push.recurseSubmodules", "on-demand")
    git("a", "config", "push.pushOption", "merge_request.create")
    git(bare, "config", "receive.advertisePushOptions", "true")
    save(f"{bare}/hooks/pre-receive", '#!/bin/sh\necho "$GIT_PUSH_OPTION_0" >seen\n').chmod(0o755)
    assert migrate("a", *PUSH)[1]["a"]["status"] == "pushed"
    assert ((bare / "seen").read_text(), holds(inner, "KEY=private")) == ("\n", False)


def test_a_tracked_file_that_is_ignored_is_in_the_commit():
    checkout("a", {"runs/train.py": LEAK, ".gitignore": "runs/\n"})
    assert migrate("a", "--branch", "fix")[1]["a"]["status"] == "committed"
    assert git("a", "show", "fix:runs/train.py") == MENDED


def everything_said(result):
    files = contents("out")
    return b"".join([*files.values(), *map(bytes, files), result.err.encode(), result.stdout])


@pytest.mark.parametrize(
    "form",
    [
        "http://{host}/SECRET7@{host}/f.git",  # to git, the user and `12` are a host and its port
        "http://{host}/a/SECRET7/@{host}/f.git",
        "http://{host}/SECRET7@{host}",
        "http//bob:SECRET7@{host}/f.git",
        "SECRET7@127.0.0.1/f.git",
    ],
)
def test_no_part_of_a_password_is_written_or_sent_as_a_path(server, form):
    server.hangs_on = "SECRET7"
    url = form.format(host=server.public.removeprefix("http://"))
    result, entries = migrate(url, "--timeout", "20")
    assert [entry["status"] for entry in entries.values()] == ["failed"]
    assert b"SECRET7" not in everything_said(result)
    assert not server.hanging.is_set()


def test_nor_that_of_a_checkouts_remote(server):
    checkout("a", {"train.py": LEAK})
    git("a", "remote", "add", "origin", f"{server.public}/SECRET7@127.0.0.1/a.git")
    result, entries = migrate("a", *PUSH)
    assert "%2F" in entries["a"]["cause"]
    assert b"SECRET7" not in everything_said(result)


@pytest.mark.parametrize("flag", ["--from-file", "--branch"])
def test_a_url_in_the_wrong_place_is_not_repeated(flag):
    result = run("migrate", "a", "--out", "out", flag, "http://bob:SECRET7@127.0.0.1/f.git")
    assert (result.status, "SECRET7" in result.err) == (2, False)


def test_a_password_in_a_url_is_not_stored_by_a_credential_helper(server, tmp_path):
    remote("a", {"train.py": LEAK})
    git(".", "config", "--global", "credential.helper", f"store --file={tmp_path}/stored")
    assert migrate(f"{server.private}/a.git", *PUSH)[1]["a"]["status"] == "pushed"
    assert not Path("stored").exists()


def test_a_token_that_the_remote_repeats_is_hidden(server):
    bare = remote("a", {"train.py": LEAK})
    git("a", "remote", "set-url", "origin", f"{server.private}/a.git")
    token = LOGIN.partition(":")[2]
    save(f"{bare}/hooks/pre-receive", f"#!/bin/sh\necho {token} is too old\nexit 1\n").chmod(0o755)
    assert "*** is too old" in migrate("a", *PUSH)[1]["a"]["cause"]


COMMANDS = [
    *("fixes #12", "Closes: team/net#12", "resolves GH-12", "closes NET-12"),
    *("fixes https://example.com/t/n/issues/12", "[skip ci]", "[ci skip]", "Co-authored-by: x"),
]
REFERENCES = ["@name", "@team/all", "#34", "GH-34", "!34"]


def test_paths_and_source_do_not_act_on_the_forge():
    words = [*COMMANDS, *REFERENCES]
    key = repr(" ".join(words))
    files = {f"{word} a.py": LEAK for word in words if "//" not in word}
    keyed = LEAK.replace("total = 0", "log = {}").replace("total += loss", f"log[{key}] += loss")
    checkout("a", files | {"keyed.py": keyed.replace("(total)", "(log)")})
    _, entries = migrate("a", "--branch", "fix")
    assert len(entries["a"]["rewrites"]) == len(files) + 1
    message = " ".join(git("a", "log", "-1", "--format=%B", "fix").split())
    assert [word for word in words if word in message] == []
    assert "@ name a.py:9:5" in message
    description = Path("out", entries["a"]["pull_request"]).read_text()
    assert [word for word in COMMANDS if word in description] == []
    outside_code = re.sub("`[^`]*`", "", description)
    assert [word for word in REFERENCES if word in outside_code] == []


def test_another_list_does_not_delete_the_patches_of_the_last():
    for name in "ab":
        save(f"{name}/train.py", LEAK)
    for note in ("first", "second"):
        migrate("a")
        save("out/pull-requests/a.md", note)
        migrate("b")
    assert [path.name for path in Path("out/patches").iterdir()] == ["b.patch"]
    assert "loss.item()" in Path("out/earlier/a.patch").read_text()
    kept = [Path("out/earlier", name).read_text() for name in ("a.md", "a.2.md")]
    assert kept == ["first", "second"]
