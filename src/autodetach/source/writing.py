"""Rewriting several files so that either all change or none does."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from autodetach.source.overwriting import keep_original, overwrite
from autodetach.source.replacing import replacement
from autodetach.source.text import SourceError, reason

_MOST_REPLACED = 100  # each holds two files open, and a process may have only so many


@dataclass(frozen=True)
class Change:
    """`path` held `old` when it was read, and is to hold `new`."""

    path: Path
    old: bytes
    new: bytes


@dataclass(frozen=True)
class _Staged:
    change: Change
    do: Callable[[], None]
    undo: Callable[[], None] | None  # none for a lone rename, which cannot happen by halves
    original: Path | None = None  # a copy, for as long as the file could be half written


def write(changes: Sequence[Change]) -> None:
    """Make all the changes, or raise and leave every file as it was. Raises SourceError.

    Whatever can be prepared is prepared first. A signal to end waits until the files are whole.
    """
    changes = _each_file_once(changes)
    with _signals_held(), ExitStack() as cleanup:
        spare: set[Path] = set()
        cleanup.callback(_remove, spare)
        staged = []
        for change in changes:
            with _blaming(change):
                staged.append(item := _stage(change, len(changes), cleanup))
                spare.update(filter(None, [item.original]))
        for change in changes:
            with _blaming(change):
                if change.path.read_bytes() != change.old:
                    raise SourceError(change.path, "not written: it changed since it was read")
        _commit(staged, spare)


def _each_file_once(changes: Sequence[Change]) -> list[Change]:
    """Hard links are names of one file, which may have had its change under another of them."""
    pending: list[Change] = []
    linked: dict[tuple[int, int], Change] = {}
    for change in changes:
        with _blaming(change):
            status = change.path.stat()
            if status.st_nlink > 1:
                first = linked.setdefault((status.st_dev, status.st_ino), change)
                if first.new != change.new:
                    cause = f"it is a hard link to {first.path}, which needs another rewrite"
                    raise SourceError(change.path, f"not written: {cause}")
                if first is not change or change.path.read_bytes() == change.new:
                    continue
        pending.append(change)
    return pending


def _stage(change: Change, among: int, cleanup: ExitStack) -> _Staged:
    target = Path(os.path.realpath(change.path))
    # Root may write anything, but should not write what was marked read-only.
    if not target.stat().st_mode & 0o222 or not os.access(target, os.W_OK):
        raise SourceError(change.path, "not written: the file is read-only")
    if among <= _MOST_REPLACED and (do := replacement(target, change.new, cleanup)):
        if among == 1:
            return _Staged(change, do, None)
        if undo := replacement(target, change.old, cleanup):
            return _Staged(change, do, undo)
    with _blaming(change, "not written, because no copy of it could be kept meanwhile"):
        original = keep_original(target, change.old)
    do, undo = (partial(overwrite, target, data) for data in (change.new, change.old))
    return _Staged(change, do, undo, original)


def _commit(staged: Sequence[_Staged], spare: set[Path]) -> None:
    """The copy of a file that cannot be restored is taken out of `spare`."""
    begun = []
    try:
        for item in staged:
            begun.append(item)
            with _blaming(item.change):
                item.do()
    except BaseException:
        failures = [failure for item in begun if (failure := _restore(item, spare))]
        if failures:
            raise failures[-1] from None
        raise


def _restore(item: _Staged, spare: set[Path]) -> SourceError | None:
    try:
        if item.undo and item.change.path.read_bytes() != item.change.old:
            item.undo()
    except OSError as error:
        cause = f"changed, and could not be restored: {reason(error)}"
        if item.original:
            spare.discard(item.original)
            cause += f"; the original is {item.original}"
        return SourceError(item.change.path, cause)
    return None


def _remove(paths: set[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


@contextmanager
def _signals_held() -> Iterator[None]:
    if sys.platform == "win32":  # it has only Ctrl-C, which arrives as an exception
        yield
        return
    ending = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ending)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _blaming(change: Change, outcome: str = "not written") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(change.path, f"{outcome}: {reason(error)}") from None
