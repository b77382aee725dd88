import errno
import os
import signal
import subprocess
import sys

import pytest

from autodetach.source.document import SourceError
from autodetach.source.writing import Change, write


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture
def changes(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(b"old")
    return [Change(tmp_path / name, b"old", b"new") for name in "ab"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fail_at(monkeypatch, function, call, error):
    real, calls = getattr(os, function), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            raise error
        return real(*arguments)

    monkeypatch.setattr(os, function, failing)


def test_modes_and_links_are_kept(tmp_path, changes):
    (tmp_path / "a").chmod(0o751)
    (tmp_path / "link").symlink_to("b")
    write([changes[0], Change(tmp_path / "link", b"old", b"new")])
    assert contents(tmp_path) == {"a": b"new", "b": b"new", "link": b"new"}
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o751
    assert (tmp_path / "link").is_symlink()


def test_a_file_that_changed_since_it_was_read_stops_all(tmp_path, changes):
    (tmp_path / "b").write_bytes(b"own")
    with pytest.raises(SourceError, match="changed since it was read"):
        write(changes)
    assert contents(tmp_path) == {"a": b"old", "b": b"own"}


def test_a_file_that_was_deleted_stops_all(tmp_path, changes):
    (tmp_path / "b").unlink()
    with pytest.raises(SourceError, match="no such file"):
        write(changes)
    assert contents(tmp_path) == {"a": b"old"}


def test_a_read_only_file_stops_all(tmp_path, changes):
    (tmp_path / "b").chmod(0o444)
    with pytest.raises(SourceError, match="read-only"):
        write(changes)
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


@pytest.mark.parametrize(
    ("function", "call"), [("fsync", 1), ("fsync", 4), ("replace", 1), ("replace", 2)]
)
@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), SourceError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_full_disk_or_ctrl_c_at_any_point_leaves_everything(
    tmp_path, changes, monkeypatch, function, call, error, raised
):
    fail_at(monkeypatch, function, call, error)
    with pytest.raises(raised):
        write(changes)
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


def copies(state):
    return [path.read_bytes() for path in state.rglob("*") if path.is_file()]


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_extended_attributes_are_kept(tmp_path, changes, state, monkeypatch, platform):
    os.setxattr(tmp_path / "a", "user.origin", b"lab")
    monkeypatch.setattr(sys, "platform", platform)
    write(changes)
    assert os.getxattr(tmp_path / "a", "user.origin") == b"lab"
    assert (contents(tmp_path), copies(state)) == ({"a": b"new", "b": b"new"}, [])


def test_an_attribute_that_a_new_file_cannot_be_given_is_kept(tmp_path, changes, monkeypatch):
    os.setxattr(tmp_path / "a", "user.origin", b"lab")
    fail_at(monkeypatch, "setxattr", 1, PermissionError(errno.EPERM, "Not permitted"))
    write(changes)
    assert os.getxattr(tmp_path / "a", "user.origin") == b"lab"
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


@pytest.mark.parametrize("new", [b"n", b"longer"])
@pytest.mark.parametrize("calls", [["a"], ["ac"], ["a", "c"]])
def test_hard_links_stay_one_file(tmp_path, changes, state, new, calls):
    os.link(tmp_path / "a", tmp_path / "c")
    for names in calls:
        write([Change(tmp_path / name, b"old", new) for name in names])
    assert (tmp_path / "a").samefile(tmp_path / "c")
    assert (contents(tmp_path), copies(state)) == ({"a": new, "b": b"old", "c": new}, [])


def test_two_names_of_one_file_cannot_get_different_rewrites(tmp_path, changes):
    os.link(tmp_path / "a", tmp_path / "c")
    with pytest.raises(SourceError, match="hard link"):
        write([*changes, Change(tmp_path / "c", b"old", b"other")])
    assert set(contents(tmp_path).values()) == {b"old"}


@pytest.mark.parametrize("call", [1, 2, 3, 4])
def test_a_full_disk_leaves_linked_files_as_they_were(tmp_path, changes, state, monkeypatch, call):
    for name in "ab":
        os.link(tmp_path / name, tmp_path / name.upper())
    fail_at(monkeypatch, "fsync", call, OSError(errno.ENOSPC, "No space left"))
    with pytest.raises(SourceError, match="not written"):
        write(changes)
    assert (contents(tmp_path), copies(state)) == (dict.fromkeys("abAB", b"old"), [])


def test_a_file_that_cannot_be_restored_keeps_its_copy(tmp_path, changes, state, monkeypatch):
    os.link(tmp_path / "a", tmp_path / "c")
    for _ in ("write", "restore"):
        fail_at(monkeypatch, "fsync", 2, OSError(errno.EIO, "Input/output error"))
    with pytest.raises(SourceError, match=f"the original is {state}"):
        write(changes[:1])
    assert copies(state) == [b"old"]


def signalled(folder, number, function, call):
    """Rewrite a and b in a process that gets the signal just before one of its calls."""
    program = f"""
import itertools, os, pathlib
from autodetach.source.writing import Change, write
real, calls = os.{function}, itertools.count(1)
def interrupted(*arguments):
    if next(calls) == {call}:
        os.kill(os.getpid(), {int(number)})
    return real(*arguments)
os.{function} = interrupted
write([Change(pathlib.Path(name), b"old", b"new") for name in "ab"])
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=folder).returncode == -number


@pytest.mark.parametrize("call", [1, 4])
def test_a_kill_leaves_no_copies(tmp_path, changes, state, call):
    signalled(tmp_path, signal.SIGKILL, "fsync", call)
    assert (contents(tmp_path), copies(state)) == ({"a": b"old", "b": b"old"}, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_end_waits_until_all_files_are_written(tmp_path, changes, number):
    signalled(tmp_path, number, "replace", 2)
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


def test_the_next_run_removes_what_a_kill_at_the_rename_left(tmp_path, changes):
    signalled(tmp_path, signal.SIGKILL, "replace", 1)
    write(changes)
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


def test_a_kill_while_a_linked_file_is_written_loses_nothing(tmp_path, changes, state):
    for name in "ab":
        os.link(tmp_path / name, tmp_path / name.upper())
    signalled(tmp_path, signal.SIGKILL, "fsync", 3)
    assert contents(tmp_path) == {"a": b"new", "A": b"new", "b": b"old", "B": b"old"}
    assert copies(state) == [b"old", b"old"]
