"""Committing on a new branch without a working tree or the user's index."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from autodetach.migrate.git import Failure, Git

_NOBODY = {"NAME": "autodetach", "EMAIL": "autodetach@localhost"}


@dataclass(frozen=True)
class NewFile:
    path: str  # from the top of the repository
    mode: int
    data: bytes


def is_valid(branch: str) -> bool:
    try:
        Git().run("check-ref-format", reference(branch))
    except Failure:
        return False
    return not branch.startswith("-") and branch not in ("HEAD", "@")


def reference(branch: str) -> str:
    return f"refs/heads/{branch}"


def commit(
    git: Git, branch: str, base: str, files: Iterable[NewFile], message: str, scratch: Path
) -> str:
    """Make `branch` one commit after `base`, and return that commit. Raises Failure.

    A branch that already is exactly that change, as after a kill, is taken as it stands.
    """
    tree = _tree(git, base, files, str(scratch / "index"))
    if existing := git.commit(reference(branch)):
        if git.line("rev-parse", f"{existing}^{{tree}}", f"{existing}^@").split() == [tree, base]:
            return existing
        raise Failure(f"the branch {branch} already exists, and was left as it is")
    made = git.line("commit-tree", tree, "-p", base, given=message.encode(), **_identity(git))
    # The empty old value lets git create the branch, but not move one that has just appeared.
    git.run("update-ref", "--no-deref", "-m", "autodetach migrate", reference(branch), made, "")
    return made


def _tree(git: Git, base: str, files: Iterable[NewFile], index: str) -> str:
    entries = []
    for file in files:
        blob = git.line("hash-object", "-w", "--no-filters", "--stdin", given=file.data)
        entries.append(os.fsencode(f"{file.mode:o} {blob}\t{file.path}\0"))
    git.run("read-tree", base, GIT_INDEX_FILE=index)
    git.run("update-index", "-z", "--index-info", given=b"".join(entries), GIT_INDEX_FILE=index)
    return git.line("write-tree", GIT_INDEX_FILE=index)


def _identity(git: Git) -> dict[str, str]:
    """Nothing where git knows its user. On a build machine it often does not."""
    variables: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        try:
            git.run("var", f"GIT_{role}_IDENT")
        except Failure:
            variables |= {f"GIT_{role}_{part}": value for part, value in _NOBODY.items()}
    return variables
