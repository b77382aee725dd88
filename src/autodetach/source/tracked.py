"""What a git repository tracks, asked so that git runs nothing that the repository names."""

from __future__ import annotations

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from autodetach.source.text import SourceError, reason

_PROGRAM = "git.exe" if os.name == "nt" else "git"
# Reading an index can start a file system monitor, a hook, or in a partial clone a transport.
_NO_PROGRAMS = ("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_NO_TRANSPORT = {"GIT_ALLOW_PROTOCOL": "none"}


@dataclass(frozen=True)
class Tracked:
    """Holds the absolute paths of the tracked files, and of the folders that lead to them."""

    paths: frozenset[str] = frozenset()

    @classmethod
    def under(cls, top: str) -> Tracked:
        """`top` is the folder that has the `.git`. Raises SourceError."""
        paths: set[str] = set()
        for name in _listed(top).split(b"\0"):
            path = _composed(os.path.normpath(os.path.join(top, os.fsdecode(name))))
            while path not in paths:
                paths.add(path)
                path = os.path.dirname(path)
        return cls(frozenset(paths))

    def __contains__(self, path: str) -> bool:
        return _composed(path) in self.paths


def _composed(path: str) -> str:
    """macOS may list an accent apart from its letter, where git has them as one character."""
    return unicodedata.normalize("NFC", path)


def _listed(top: str) -> bytes:
    import subprocess

    # In a hook, git's variables are about the repository that is committing.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            [_git(), *_NO_PROGRAMS, "--git-dir=.git", "--work-tree=.", "ls-files", "-z"],
            cwd=top,
            env=variables | _NO_TRANSPORT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        cause = reason(error)
    else:
        if not done.returncode:
            return done.stdout
        cause = done.stderr.decode(errors="replace").removeprefix("fatal: ").partition("\n")[0]
    outcome = "ignored files are skipped even if tracked, because git could not list them"
    raise SourceError(Path(top, ".git"), f"{outcome}: {cause}")


def _git() -> str:
    """Its full path, since Windows, or a `.` on PATH, would look among the user's files first."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if os.path.isfile(program := os.path.join(folder, _PROGRAM)):
            return program
    raise FileNotFoundError(0, "there is no git on PATH")
