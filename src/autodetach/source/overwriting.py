"""Writing into a file, which so keeps all that belongs to it, while a copy guards its text."""

from __future__ import annotations

import os
from pathlib import Path


def keep_original(target: Path, data: bytes) -> Path:
    """Put a private copy of `data` on disk, outside the project and where a restart spares it."""
    import hashlib

    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    if not os.path.isabs(state):
        raise FileNotFoundError(0, "set XDG_STATE_HOME to a folder's full path")
    folder = Path(state, "autodetach", "originals")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # By contents too, so that a half-written file never replaces the copy of the whole one.
    digest = hashlib.sha256(os.fsencode(target) + data).hexdigest()[:16]
    copy = folder / f"{digest}-{target.name[-50:]}"
    try:
        with copy.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
    return copy


def overwrite(target: Path, data: bytes) -> None:
    """The file is never emptied: one write covers the old text, with blank lines if need be."""
    with target.open("r+b") as file:
        file.write(data.ljust(os.fstat(file.fileno()).st_size, b"\n"))
        file.flush()
        file.truncate(len(data))
        os.fsync(file.fileno())
