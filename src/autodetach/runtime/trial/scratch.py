"""The folder that takes a trial run's writes, for as long as the run lasts."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from autodetach.runtime.trial.overlay import mounts

if sys.platform != "win32":
    import fcntl

_PREFIX = "autodetach-run-"
_IN_MEMORY = frozenset({"tmpfs", "ramfs"})
_NO_UPPER_LAYER = frozenset({"overlay", "nfs", "nfs4", "cifs", "9p", "virtiofs"})


@contextmanager
def scratch_folder() -> Iterator[Path]:
    parent = _parent()
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with ExitStack() as stack:
        stack.callback(_remove, folder)
        if sys.platform != "win32":
            lock = stack.enter_context((folder / "unlocked").open("w"))
            with suppress(OSError):  # a file system without locks
                fcntl.flock(lock, fcntl.LOCK_EX)
                (folder / "unlocked").rename(folder / "lock")
        yield folder


def _parent() -> Path:
    """The temporary folder, unless it lies in memory or cannot hold an overlay's writes."""
    if sys.platform == "darwin":
        return Path("/private/var/tmp")  # the usual one leaves no room for a socket's name
    usual = Path(tempfile.gettempdir()).resolve()
    if sys.platform != "linux":
        return usual
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    others = (Path(name).resolve() for name in ("/var/tmp", cache) if os.access(name, os.W_OK))
    kinds = {Path(mount.point): mount.kind for mount in mounts()}

    def drawbacks(folder: Path) -> tuple[bool, bool]:
        kind = next((kinds[above] for above in (folder, *folder.parents) if above in kinds), "")
        return kind in _IN_MEMORY, kind in _NO_UPPER_LAYER

    return min(usual, usual, *others, key=drawbacks)


def _remove_abandoned(parent: Path) -> None:
    """Clear up after a run whose supervisor was killed too, as by a power cut."""
    if sys.platform != "win32":
        for folder in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                found = folder.lstat()
                if found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode):
                    with (folder / "lock").open("r+") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(folder)


def _remove(folder: Path) -> None:
    """Also what is read-only. No link is followed: it may lead to the user's files."""
    for above, folders, files in os.walk(folder):
        for name in folders + files if sys.platform == "win32" else folders:
            if not os.path.islink(path := os.path.join(above, name)):
                with suppress(OSError):
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
