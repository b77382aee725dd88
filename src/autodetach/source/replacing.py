"""Replacing a file in one step, by one that has no name until then and so cannot be left behind."""

from __future__ import annotations

import errno
import os
import stat
import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def replacement(target: Path, data: bytes, cleanup: ExitStack) -> Callable[[], None] | None:
    """Prepare a file that holds `data`, and return what puts it in the place of `target`.

    None where a new file cannot be all that `target` is: its links, owner, mode and attributes.
    """
    status = target.stat()
    if sys.platform != "linux" or status.st_nlink > 1:
        return None
    try:
        descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
        cleanup.callback(os.close, descriptor)
        with open(descriptor, "wb", closefd=False) as file:
            file.write(data)
        unnamed = Path(f"/proc/self/fd/{descriptor}")
        os.chown(unnamed, status.st_uid, status.st_gid)
        _copy_attributes(target, unnamed)
        unnamed.chmod(stat.S_IMODE(status.st_mode))
        os.fsync(descriptor)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise
        return None
    return partial(_put, unnamed, descriptor, target)


def _put(unnamed: Path, descriptor: int, target: Path) -> None:
    # Only a named file can be renamed. The name is the same in every run, so that the next one
    # removes what a power cut between these calls has left.
    name = target.with_name(f".autodetach-{zlib.crc32(os.fsencode(target.name)):08x}.tmp")
    name.unlink(missing_ok=True)
    try:
        os.link(unnamed, name, src_dir_fd=descriptor)  # with a descriptor, /proc's link is followed
        os.replace(name, target)
    finally:
        name.unlink(missing_ok=True)


def _copy_attributes(source: Path, copy: Path) -> None:
    """Access control lists are among them, and a new file may have inherited its folder's."""
    assert sys.platform == "linux"
    wanted, present = (
        {name: os.getxattr(path, name) for name in os.listxattr(path)} for path in (source, copy)
    )
    for name in present.keys() - wanted.keys():
        os.removexattr(copy, name)
    for name, value in wanted.items() - present.items():
        os.setxattr(copy, name, value)
