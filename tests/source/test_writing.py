import errno
import os

import pytest

from autodetach.source.document import SourceError
from autodetach.source.writing import Change, write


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
