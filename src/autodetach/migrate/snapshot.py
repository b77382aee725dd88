"""The files of a commit that an analysis reads, written to a folder exactly as git stores them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from autodetach.migrate.git import Failure, Git
from autodetach.source.discovery import ENVIRONMENT_MARKS, SUFFIXES
from autodetach.source.limits import size_limit

_LINK = "120000"
_SETTINGS = frozenset({"pyproject.toml", ".gitignore"})


@dataclass(frozen=True)
class _Blob:
    path: PurePosixPath
    mode: str
    name: str
    size: int


def export(git: Git, commit: str, folder: Path) -> dict[Path, str]:
    """Fill the new `folder`, and return the git mode of each file. Raises Failure."""
    (folder / ".git").mkdir(parents=True)  # where imports and ignore files stop being looked for
    modes: dict[Path, str] = {}
    links: dict[Path, str] = {}
    blobs = list(_blobs(git, commit))
    with git.start("cat-file", "--batch") as reader:
        assert reader.stdin and reader.stdout and reader.stderr
        for blob in blobs:
            path = folder / blob.path
            path.parent.mkdir(parents=True, exist_ok=True)
            if blob.size > size_limit(path):
                with path.open("xb") as file:
                    file.truncate(blob.size)  # it is refused by its size alone
                continue
            reader.stdin.write(f"{blob.name}\n".encode())
            reader.stdin.flush()
            if reader.stdout.readline().split()[1:2] != [b"blob"]:
                raise Failure(git.cause("cat-file", reader.communicate()[1]))
            data = reader.stdout.read(blob.size + 1)[:-1]
            if blob.mode == _LINK:
                links[path] = os.fsdecode(data)
            else:
                with path.open("xb") as file:
                    file.write(data)
                modes[path] = blob.mode
    _link(links, folder)
    return modes


def _blobs(git: Git, commit: str) -> Iterator[_Blob]:
    for record in git.run("ls-tree", "-r", "-z", "--long", "--full-tree", commit).split(b"\0")[:-1]:
        details, _, name = os.fsdecode(record).partition("\t")
        mode, kind, blob, size = details.split()
        path = PurePosixPath(name)
        wanted = (
            name.endswith(SUFFIXES)
            or path.name in _SETTINGS
            or mode == _LINK
            or not ENVIRONMENT_MARKS.isdisjoint(path.parts)
        )
        if kind != "blob" or not wanted:
            continue
        if path.is_absolute() or {"..", ".git"}.intersection(name.lower().split("/")):
            raise Failure(f"HEAD holds a path that git would not check out: {name}")
        if not size.isdigit():
            raise Failure(f"the repository is damaged: it lacks the contents of {name}")
        yield _Blob(path, mode, blob, int(size))


def _link(links: dict[Path, str], folder: Path) -> None:
    """Links come last, so that nothing is written through one. Those that lead outside go."""
    for path, target in links.items():
        path.symlink_to(target)
    outside = [path for path in links if not Path(os.path.realpath(path)).is_relative_to(folder)]
    for path in outside:
        path.unlink()
