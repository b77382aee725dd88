"""Replacing several files so that either all change or none does."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from autodetach.source.text import SourceError, reason


@dataclass(frozen=True)
class Change:
    """`path` held `old` when it was read, and is to hold `new`."""

    path: Path
    old: bytes
    new: bytes


@dataclass(frozen=True)
class _Staged:
    change: Change
    target: Path  # behind any symlink
    new: Path
    old: Path | None


def write(changes: Sequence[Change]) -> None:
    """Make all the changes, or raise and leave every file as it was. Raises SourceError.

    Whatever needs disk space happens first, in files beside the originals. What is left, and
    what undoes it after a failure or Ctrl-C, is one rename per file.
    """
    with ExitStack() as cleanup:
        staged = []
        for change in changes:
            with _blaming(change):
                target = Path(os.path.realpath(change.path))
                status = target.stat()
                # Root may write anything, but should not write what was marked read-only.
                if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
                    raise SourceError(change.path, "not written: the file is read-only")
                new = _stage(target, change.new, status, cleanup)
                old = _stage(target, change.old, status, cleanup) if len(changes) > 1 else None
                staged.append(_Staged(change, target, new, old))
        for item in staged:
            with _blaming(item.change):
                if item.target.read_bytes() != item.change.old:
                    raise SourceError(item.change.path, "not written: it changed since it was read")
        _commit(staged)


def _commit(staged: Sequence[_Staged]) -> None:
    try:
        for item in staged:
            with _blaming(item.change):
                os.replace(item.new, item.target)
    except BaseException:
        for item in staged:
            if item.old and not item.new.exists():
                with _blaming(item.change, "rewritten, and could not be restored"):
                    os.replace(item.old, item.target)
        raise


def _stage(target: Path, data: bytes, status: os.stat_result, cleanup: ExitStack) -> Path:
    descriptor, name = tempfile.mkstemp(prefix=".autodetach-", suffix=".tmp", dir=target.parent)
    path = Path(name)
    cleanup.callback(path.unlink, missing_ok=True)
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(descriptor)
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):  # anyone may keep the group, only root the owner
            with suppress(OSError):
                os.chown(path, owner, status.st_gid)
    path.chmod(stat.S_IMODE(status.st_mode))
    return path


@contextmanager
def _blaming(change: Change, outcome: str = "not written") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(change.path, f"{outcome}: {reason(error)}") from None
