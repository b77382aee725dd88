"""Run as `python overlay.py SCRATCH COMMAND...`: starts COMMAND with overlays on all it can write.

In a user namespace the kernel refuses an overlay on a folder with a mount point below it. So a new
root is built in SCRATCH. It repeats the folders that lead to mount points, and each folder that
branches off from those gets an overlay. What can get none is mounted read-only.

SCRATCH/mounted is made once that has worked. This file imports nothing of autodetach.
"""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _MOVE, _RECURSIVE, _PRIVATE = 1, 32, 4096, 8192, 16384, 1 << 18
_LOCKED = 2 | 4 | 8  # nosuid, nodev and noexec, which a remount must repeat
_KERNEL = ("/dev", "/proc", "/sys")
_SHARED_MEMORY = "/dev/shm"
_SMALL_FILE, _SMALL_FILES = 1 << 20, 64 << 20


class Mount(NamedTuple):
    point: str
    kind: str
    writable: bool


def mounts() -> Iterator[Mount]:
    """Of several on one point, the visible one comes last."""
    for line in _lines("/proc/self/mountinfo"):
        fields = line.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[4])
        yield Mount(point, fields[fields.index("-", 6) + 1], fields[5].startswith("rw"))


def _lines(path: str) -> list[str]:
    with suppress(OSError), open(path, "rb") as file:
        return [os.fsdecode(line) for line in file.read().splitlines()]
    return []


def _call(name: str, *arguments: str | int | None) -> None:
    given = (os.fsencode(value) if isinstance(value, str) else value for value in arguments)
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*given):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _bind(source: str, target: str) -> None:
    _call("mount", source, target, None, _BIND | _RECURSIVE, None)


def _bind_read_only(source: str, target: str) -> None:
    try:
        flags = os.statvfs(source).f_flag & _LOCKED
        _call("mount", source, target, None, _BIND, None)
    except OSError:
        return  # it cannot be reached, and stays empty
    _call("mount", None, target, None, _REMOUNT | _BIND | _READ_ONLY | flags, None)


def _enter_namespace() -> None:
    """Every id stays as it is. Only a process outside may map more than its own, hence the fork."""
    process, (entered, announce) = os.getpid(), os.pipe()
    if not (helper := os.fork()):
        status = 1
        try:
            os.close(announce)
            if os.read(entered, 1):
                _map_ids(process)
                status = 0
        finally:
            os._exit(status)
    try:
        _call("unshare", _NEW_USERS | _NEW_MOUNTS)
        os.write(announce, b".")
    finally:
        os.close(announce)
        failed = os.waitpid(helper, 0)[1]
    if failed:
        raise OSError("the user's ids could not be mapped")


def _map_ids(process: int) -> None:
    def write(name: str, text: str) -> None:
        with open(f"/proc/{process}/{name}", "w") as file:
            file.write(text)

    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = map(str.split, _lines(f"/proc/self/{name}"))
        try:
            write(name, "".join(f"{first} {first} {count}\n" for first, _, count in ranges))
        except PermissionError:
            if name == "gid_map":
                write("setgroups", "deny")
            write(name, f"{own} {own} 1\n")


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _imitate(original: str, copy: str) -> None:
    """Give `copy` the times and the owner of `original`, or else the rights that we have to it."""
    found = os.stat(original)
    mode = stat.S_IMODE(found.st_mode)
    try:
        os.chown(copy, found.st_uid, found.st_gid)
    except OSError:
        rights = sum(right for right in (os.R_OK, os.W_OK, os.X_OK) if os.access(original, right))
        mode = mode & ~stat.S_IRWXU | rights << 6
    os.chmod(copy, mode)
    os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))


class _Root:
    """The new root. `wanted` are the folders that the program is likely to use."""

    def __init__(self, scratch: str, wanted: set[str]) -> None:
        self.scratch, self.wanted, self.path = scratch, wanted, f"{scratch}/root"
        self.mounts = list(mounts())
        self.overlays = self.copied = 0

    def build(self) -> None:
        os.mkdir(self.path)
        _bind(self.path, self.path)
        self._folder("/", self.path)
        if not self.overlays:
            raise OSError("no overlay could be mounted")
        if os.path.isdir(_SHARED_MEMORY) and not os.path.islink(_SHARED_MEMORY):
            self._shared_memory()
        for socket in _sockets():
            with suppress(OSError):
                _bind(socket, self.path + socket)
        target = self.path + self.scratch
        _call("mount", self.scratch, target, None, _BIND, None)

    def _shared_memory(self) -> None:
        """Its layer is in memory too, and goes when the last process does."""
        memory, target = f"{self.scratch}/memory", self.path + _SHARED_MEMORY
        os.mkdir(memory)
        _call("mount", "tmpfs", memory, "tmpfs", 0, None)
        if not self._overlay(_SHARED_MEMORY, target, memory):
            _bind(memory, target)

    def _folder(self, source: str, target: str) -> None:
        below = [m for m in self.mounts if m.point != source and _within(m.point, source)]
        if source in _KERNEL or (_is_read_only(source) and not any(m.writable for m in below)):
            _bind(source, target)
        elif below:
            for name in self._names(source, below):
                self._entry(os.path.join(source, name), os.path.join(target, name))
            with suppress(OSError):
                _imitate(source, target)
        elif not self._overlay(source, target, f"{self.scratch}/layers"):
            _bind_read_only(source, target)

    def _names(self, folder: str, below: list[Mount]) -> set[str]:
        try:
            return set(os.listdir(folder))
        except OSError:  # it may still be passed through
            known = (*self.wanted, *(mount.point for mount in below))
            paths = (path for path in known if path != folder and _within(path, folder))
            return {os.path.relpath(path, folder).split("/")[0] for path in paths}

    def _entry(self, source: str, target: str) -> None:
        try:
            found = os.lstat(source)
        except OSError:
            return
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(source), target)
        elif stat.S_ISDIR(found.st_mode):
            os.mkdir(target)
            if source != self.scratch:
                self._folder(source, target)
        elif not self._copy(source, target, found):
            open(target, "w").close()
            _bind_read_only(source, target)

    def _copy(self, source: str, target: str, found: os.stat_result) -> bool:
        """A single file can get no overlay, so a small one is copied. Programs are not."""
        is_data = stat.S_ISREG(found.st_mode) and not found.st_mode & 0o111 and ".so" not in source
        fits = found.st_size <= min(_SMALL_FILE, _SMALL_FILES - self.copied)
        if is_data and fits and os.access(source, os.W_OK):
            with suppress(OSError):
                shutil.copyfile(source, target)
                _imitate(source, target)
                self.copied += found.st_size
                return True
        return False

    def _overlay(self, source: str, target: str, layers: str) -> bool:
        layer, opened = f"{layers}/{self.overlays}", []
        upper, work = f"{layer}/upper", f"{layer}/work"
        try:
            os.makedirs(work)
            self._prepare(source, upper)
            # By descriptor, as a comma or a colon in a name would be taken for a separator.
            for folder in (source, upper, work):
                opened.append(os.open(folder, os.O_PATH))
            names = (f"/proc/self/fd/{descriptor}" for descriptor in opened)
            options = "lowerdir={},upperdir={},workdir={},userxattr".format(*names)
            _call("mount", "overlay", target, "overlay", 0, options)
        except OSError:
            shutil.rmtree(layer, ignore_errors=True)
            return False
        finally:
            for descriptor in opened:
                os.close(descriptor)
        self.overlays += 1
        return True

    def _prepare(self, source: str, upper: str) -> None:
        """Make the way to each wanted folder: the kernel will not copy up those of other users."""
        os.mkdir(upper)
        below = (path for path in self.wanted if path != source and _within(path, source))
        for name in {os.path.relpath(path, source).split("/")[0] for path in below}:
            self._prepare(os.path.join(source, name), os.path.join(upper, name))
        _imitate(source, upper)


def _is_read_only(path: str) -> bool:
    with suppress(OSError):
        return bool(os.statvfs(path).f_flag & os.ST_RDONLY)
    return False


def _sockets() -> Iterator[str]:
    """Those of services, such as a GPU's daemon. An overlay lets no connection through."""
    names = {line.split(None, 7)[-1] for line in _lines("/proc/net/unix")}
    for path in {os.path.realpath(name) for name in names if name.startswith("/")}:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                yield path


def _wanted(words: list[str]) -> set[str]:
    """Looking at these also makes an automounter mount them, which it cannot do later."""
    names = [".", os.path.expanduser("~"), *(word.rpartition("=")[2] for word in words)]
    names += [value for value in os.environ.values() if value.startswith("/")]
    folders = set()
    for path in map(os.path.realpath, names):
        while not os.path.isdir(os.path.join(path, ".")):
            path = os.path.dirname(path)
        folders.add(path)
    return folders


def main(scratch: str, *words: str) -> None:
    here, wanted = os.getcwd(), _wanted(list(words))
    _enter_namespace()
    _call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    root = _Root(scratch, wanted)
    root.build()
    os.chdir(root.path)
    _call("mount", ".", "/", None, _MOVE, None)
    os.chroot(".")
    os.chdir(here)
    open(f"{scratch}/mounted", "w").close()
    os.execvp(words[0], words)


if __name__ == "__main__":
    main(*sys.argv[1:])
