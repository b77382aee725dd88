"""What `os.scandir` gives for a folder that a redirected run has changed."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from typing import Any


class Listing:
    """`prefix` is the folder as the program named it, and `folder` its full path."""

    def __init__(self, prefix: Any, folder: str, names: list[Any]) -> None:
        self._items = (Item(name, prefix, folder) for name in names)

    def __iter__(self) -> Listing:
        return self

    def __next__(self) -> Item:
        return next(self._items)

    def __enter__(self) -> Listing:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._items.close()


class Item:
    """Like `os.DirEntry`, of which Python code can make no instance."""

    def __init__(self, name: Any, prefix: Any, folder: str) -> None:
        self.name, self.path = name, os.path.join(prefix, name)
        self._whole = os.path.join(folder, os.fsdecode(name))

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def _is(self, kind: Callable[[int], bool], follow: bool) -> bool:
        try:
            return kind(self.stat(follow_symlinks=follow).st_mode)
        except OSError:
            return False
