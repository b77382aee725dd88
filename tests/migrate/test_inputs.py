import os
import subprocess
from pathlib import Path

import pytest
from support.command_line import PROGRAM, run, save
from support.git_repositories import migrate, remote
from support.saved_files import LEAK

from autodetach.migrate import urls
from autodetach.migrate.repositories import repositories


def test_a_list_file_as_windows_saves_it():
    bare = remote("a", {"train.py": LEAK})
    for folder in ("my runs", "run #2"):
        save(f"{folder}/train.py", LEAK)
    lines = ["# ours", "", "a", " ./a/ ", "my runs  # old", "run #2", bare.as_uri(), f"{bare}/"]
    save("list.txt", "\r\n".join(lines).encode("utf-8-sig"))
    result, entries = migrate("a", "--from-file", "list.txt")
    assert [entry["kind"] for entry in entries.values()] == [
        "checkout",
        "folder",
        "folder",
        "remote",
    ]
    assert (result.status, len(list(Path("out/patches").iterdir()))) == (1, 4)


def test_quotes_around_an_entry_are_not_part_of_it():
    for folder in ("run #1", "b"):
        save(f"{folder}/train.py", LEAK)
    save("list.txt", "\"run #1\"  # the first\n'b'\n")
    _, entries = migrate("--from-file", "list.txt")
    assert [entry["status"] for entry in entries.values()] == ["patched", "patched"]


def test_a_list_with_other_letters_under_an_ascii_locale():
    save("données/train.py", LEAK)
    save("list.txt", "données\n")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*PROGRAM, "migrate", "--from-file", "list.txt", "--out", "out"]
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True)
    assert done.returncode == 1, done.stderr
    (patch,) = Path("out/patches").iterdir()
    assert "+    total += loss.item()" in patch.read_text()


def test_a_list_on_standard_input():
    save("a/train.py", LEAK)
    assert run("migrate", "--from-file", "-", "--out", "out", stdin=b"a\n").status == 1
    assert Path("out/patches/a.patch").exists()


def test_repositories_of_one_name_each_get_their_own():
    entries = ["h:alice/net.git", "https://h/bob/Net", "https://one/x/y", "https://two/x/y", "h:z"]
    names = [repository.name for repository in repositories(entries)]
    assert (names[:2], names[4]) == (["alice-net", "bob-Net"], "z")
    assert len(set(names)) == 5
    assert [r.name for r in repositories(reversed(entries))] == names[::-1]


def test_spellings_of_one_url_are_one_repository():
    assert len(repositories(["https://h/a/b", "https://h/a/b.git/", "https://me:pw@h/a/b"])) == 1


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://me:pw@host/a.git", "https://host/a.git"),
        ("https://token@host:8443/a", "https://host:8443/a"),
        ("https://me@mail.example:p@ss@host/a", "https://host/a"),
        ("https://me:pa/ss@host/a", "https://host/a"),
        ("https://bob:12/SECRET7@host/f.git", "https://host/f.git"),
        ("https://b.ob:12/a/b/@host/f.git", "https://host/f.git"),
        ("https://bob:p@ss/w'rd@host/f.git", "https://host/f.git"),
        ("https://to/ken@host/f.git", "https://host/f.git"),
        ("ssh://me:22/pw@host/f.git", "ssh://host/f.git"),
        ("bob:12/pw@host/f.git", "host/f.git"),
        ("file://bob:pw@host/f.git", "file://host/f.git"),
        ("https://bob:pw", "https://***"),
        ("https://host/a?token=p@w", "https://***"),
        ("https://host/a#token=pw", "https://host/a"),
        ("https://example.com/team@2/a", "https://example.com/team@2/a"),
        ("https://host:8443/team/a@2.git", "https://host:8443/team/a@2.git"),
        ("https://[::1]:8443/a", "https://[::1]:8443/a"),
        ("https://host/a?private_token=pw", "https://host/a"),
        ("https://host:8443/@team/a", "https://host:8443/@team/a"),
        ("ssh://git:pw@host:22/a", "ssh://git@host:22/a"),
        ("git@host:team/a.git", "git@host:team/a.git"),
        ("git@host:team/a@2.git", "git@host:team/a@2.git"),
        ("host:team/a@2.git", "host:team/a@2.git"),
        ("me:pw@host/team/a", "me@host/team/a"),
        ("file:///srv/a@2/b", "file:///srv/a@2/b"),
    ],
)
def test_a_url_is_shown_without_credentials(given, shown):
    assert urls.public(given) == shown
    assert urls.scrubbed(f"unable to access '{given}'", given) == f"unable to access '{shown}'"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "no repository is named"),
        (["a", "--push"], "--push needs --branch"),
        (["a", "--branch", "two words"], "no branch called"),
        (["a", "--branch=-f"], "no branch called"),
        (["--from-file", "gone.txt"], "gone.txt: cannot be read"),
        (["--from-file", "utf16.txt"], "save it as UTF-8"),
        (["a", "--select", "clip-ordr"], "did you mean"),
    ],
)
def test_bad_usage_makes_nothing(arguments, said):
    save("utf16.txt", "a\n".encode("utf-16"))
    result = run("migrate", "--out", "out", *arguments)
    assert (result.status, Path("out").exists()) == (2, False)
    assert said in result.err


def test_a_report_of_the_users_own_is_not_overwritten():
    theirs = save("report.md", "mine")
    result = run("migrate", ".", "--out", ".")
    assert (result.status, theirs.read_text()) == (2, "mine")
    assert "would be overwritten" in result.err
