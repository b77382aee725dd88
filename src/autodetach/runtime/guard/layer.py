"""Where a path leads, when writes go to the scratch folder.

All of it is on disk, so the processes of a run agree. `files/` repeats the path of whatever was
written. `marks/` repeats the path of whatever was removed or moved, with a note on which real path
shows there now, if any. So moving a folder copies nothing.
"""

from __future__ import annotations

import errno
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_NOTE = ".autodetach-shows"
_MOST_LINKS = 40
_KERNEL = ("/dev/", "/proc/", "/sys/", "\\\\.\\")
_BLOCK = 1 << 20
_lstat, _exists = os.lstat, os.access  # the real ones


class Entry(NamedTuple):
    """A path without links in it, as the program sees it."""

    path: str
    real: str | None  # the real file that shows there unless it was written
    actual: str  # what is there now; for nothing, a place in the scratch folder
    mode: int  # 0 if nothing is there
    direct: bool = False  # a device, or a part of the scratch folder: it needs no redirection


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _mode(path: str) -> int:
    try:
        return _lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def _is_shared_memory(path: str) -> bool:
    return _within(path, "/dev/shm")


def _mirrored(tree: str, path: str) -> str:
    drive, rest = os.path.splitdrive(path)
    top = os.sep + os.path.normcase(drive).encode().hex() if drive else ""
    return (tree + top + rest).rstrip(os.sep)


class Layer(threading.local):
    """Use it only inside `unredirected`."""

    def __init__(self, scratch: str) -> None:
        self.scratch, self.busy = scratch, False
        self._files, self._marks = os.path.join(scratch, "files"), os.path.join(scratch, "marks")
        self._real_folders: dict[str, int] = {}  # which this run cannot change

    @contextmanager
    def unredirected(self) -> Iterator[None]:
        """The functions of `os` are the real ones meanwhile, for this thread."""
        before, self.busy = self.busy, True
        try:
            yield
        finally:
            self.busy = before

    def copy_of(self, path: str) -> str:
        return _mirrored(self._files, path)

    def as_seen(self, actual: str) -> str:
        """The inverse of `copy_of`."""
        if not _within(actual, self._files):
            return actual
        rest = actual[len(self._files) :] or os.sep
        if os.name == "nt":
            drive, _, rest = rest[1:].partition(os.sep)
            return bytes.fromhex(drive).decode() + os.sep + rest
        return rest

    def is_direct(self, path: str) -> bool:
        of_kernel = path.startswith(_KERNEL) and not _is_shared_memory(path)
        return of_kernel or _within(path, self.scratch)

    def find(self, path: str, follow: bool = True) -> Entry:
        """Raises OSError if the folder that would hold it is missing."""
        if os.name == "nt" or not os.path.isabs(path):
            joined = os.path.join(os.getcwd(), path)
            path = os.path.abspath(joined) if os.name == "nt" else joined
        for _ in range(_MOST_LINKS):
            found = self._descend(self.as_seen(path), follow)
            if isinstance(found, Entry):
                return found
            path = found
        raise error(errno.ELOOP)

    def _descend(self, path: str, follow: bool) -> Entry | str:
        """The entry, or else the path with its first link or `..` replaced.

        Every import comes through here, so it makes few calls.
        """
        here, rest = os.path.splitdrive(path)
        names = [name for name in rest.split(os.sep) if name and name != os.curdir]
        copy, mark = _mirrored(self._files, here), _mirrored(self._marks, here)
        if not names:
            return Entry(here + os.sep, here + os.sep, here + os.sep, stat.S_IFDIR)
        real: str | None = here
        mode, written, marked = stat.S_IFDIR, True, True
        for number, name in enumerate(names, 1):
            if not stat.S_ISDIR(mode):
                raise error(errno.ENOTDIR if mode else errno.ENOENT)
            if name == os.pardir:
                return os.path.join(os.path.dirname(here) or os.sep, *names[number:])
            step = os.sep + name
            here, copy, mark = here + step, copy + step, mark + step
            real = None if real is None else real + step
            if here.startswith(_KERNEL) and not _is_shared_memory(here):
                whole = os.path.join(here, *names[number:])
                return Entry(whole, whole, whole, _mode(whole), direct=True)
            if marked := marked and _exists(mark, os.F_OK):
                if _exists(note := mark + os.sep + _NOTE, os.F_OK):
                    with open(note, "rb") as file:
                        real = os.fsdecode(file.read()) or None
            actual, mode = copy, _mode(copy) if written else 0
            if not (written := bool(mode)) and real:
                if mode := self._real_folders.get(real) or _mode(real):
                    actual = real
                if stat.S_ISDIR(mode) and not real.startswith(self.scratch):
                    self._real_folders[real] = mode
            if stat.S_ISLNK(mode) and (follow or number < len(names)):
                return os.path.join(os.path.dirname(here), os.readlink(actual), *names[number:])
        if _within(here, self.scratch):
            return Entry(here, here, here, mode, direct=True)
        return Entry(here, real, actual, mode)

    def is_untouched(self, entry: Entry) -> bool:
        """Nothing at or below it was written, moved or removed."""
        trees = (self._files, self._marks)
        changed = any(_mode(_mirrored(tree, entry.path)) for tree in trees)
        return entry.direct or (entry.actual == entry.path and not changed)

    def names(self, folder: Entry) -> list[str]:
        if not stat.S_ISDIR(folder.mode):
            raise error(errno.ENOTDIR if folder.mode else errno.ENOENT)
        real, written, marked = (
            os.listdir(path) if path and stat.S_ISDIR(_mode(path)) else []
            for path in (
                folder.real,
                self.copy_of(folder.path),
                _mirrored(self._marks, folder.path),
            )
        )
        marked = [name for name in marked if name != _NOTE]
        gone = {n for n in marked if not self.find(os.path.join(folder.path, n), False).mode}
        return [name for name in dict.fromkeys(real + written + marked) if name not in gone]

    def writable(self, entry: Entry, keep: bool = True) -> str:
        """The path to write to. With `keep`, it starts with the contents that the file has now."""
        is_special = stat.S_IFMT(entry.mode) not in (0, stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        if entry.direct or is_special:
            return entry.actual
        copy = self.copy_of(entry.path)
        self._make_folders(os.path.dirname(copy))
        if entry.actual == copy:
            return copy
        if stat.S_ISDIR(entry.mode):
            self._make_folders(copy)
        elif stat.S_ISLNK(entry.mode):
            os.symlink(os.readlink(entry.actual), copy)
        else:
            self._copy(entry.actual, copy, keep)
        return copy

    def remove(self, entry: Entry) -> None:
        copy = self.copy_of(entry.path)
        if entry.actual == copy:
            (os.rmdir if stat.S_ISDIR(entry.mode) else os.unlink)(copy)
        if entry.real and _mode(entry.real):
            self._mark(entry.path, None)

    def move(self, source: Entry, target: Entry) -> None:
        """`target` is missing, a file or an empty folder."""
        old, new = self.copy_of(source.path), self.copy_of(target.path)
        is_folder = stat.S_ISDIR(source.mode)
        if source.direct or source.actual == old:
            self._make_folders(os.path.dirname(new))
            if is_folder and _mode(new):
                os.rmdir(new)
            os.replace(source.actual, new)
        elif target.mode and target.actual == new:
            self.remove(target)
        if is_folder or not _mode(new):
            old_marks, new_marks = (_mirrored(self._marks, e.path) for e in (source, target))
            if _mode(new_marks):
                os.rename(new_marks, self._draft())
            if _mode(old_marks):
                self._make_folders(os.path.dirname(new_marks))
                os.rename(old_marks, new_marks)
            self._mark(target.path, None if source.direct else source.real)
        if not source.direct:
            self._mark(source.path, None)

    def _mark(self, path: str, shown: str | None) -> None:
        self._make_folders(mark := _mirrored(self._marks, path))
        with open(draft := self._draft(), "wb") as note:
            note.write(os.fsencode(shown or ""))
        os.replace(draft, os.path.join(mark, _NOTE))

    def _copy(self, source: str, copy: str, keep: bool) -> None:
        """By way of a draft, so that no other process sees half of it."""
        found, draft = os.stat(source), self._draft()
        with open(draft, "wb") as new:
            if keep:
                with open(source, "rb") as old:
                    while block := old.read(_BLOCK):
                        new.write(block)
        os.utime(draft, ns=(found.st_atime_ns, found.st_mtime_ns))
        os.chmod(draft, stat.S_IMODE(found.st_mode))
        if not _mode(copy):
            os.replace(draft, copy)

    def _draft(self) -> str:
        return os.path.join(self.scratch, f"draft-{os.urandom(8).hex()}")

    def _make_folders(self, path: str) -> None:
        """Never the scratch folder itself: a process that outlives its run must fail."""
        if path != self.scratch and not _mode(path):
            self._make_folders(os.path.dirname(path))
            with suppress(FileExistsError):
                os.mkdir(path)
