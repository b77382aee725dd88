"""The repositories that a user names: each once, and each with a name of its own."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from autodetach.migrate import urls
from autodetach.source.text import LINE_END, SourceError

_LONGEST_NAME = 50  # characters, so that a file's name stays under 255 bytes


class Kind(StrEnum):
    CHECKOUT = "checkout"
    FOLDER = "folder"
    REMOTE = "remote"  # a URL, or a bare repository on disk


@dataclass(frozen=True, slots=True)
class Repository:
    """`location` is an absolute path, or a URL that may hold credentials; `source` never does."""

    name: str  # unique in one run, and fit to name a file
    key: str  # the same in every run
    kind: Kind
    source: str
    location: str = field(repr=False)


def listed(path: Path, data: bytes) -> list[str]:
    """The entries of a list file. Raises SourceError."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise SourceError(path, "cannot be decoded; save it as UTF-8") from None
    if "\0" in text:
        raise SourceError(path, "holds a null byte; save it as UTF-8, one repository on each line")
    # Spelled as the system spells file names, which under an ASCII locale is not as UTF-8.
    lines = (os.fsdecode(line.strip().encode()) for line in LINE_END.split(text))
    return [entry for line in lines if (entry := _entry(line))]


def _entry(line: str) -> str:
    """Without its comment, or the quotes that a shell, `jq` or a spreadsheet puts around it."""
    if os.path.exists(line):
        return line
    if quoted := re.fullmatch(r"""(["'])(.*?)\1(?:\s+#.*)?""", line):
        return quoted[2]
    return re.split(r"(?:^|\s+)#", line)[0]


def repositories(entries: Iterable[str]) -> list[Repository]:
    """In the given order. Of two spellings of one repository, the first is kept."""
    found: dict[str, Repository] = {}
    for entry in entries:
        repository = _repository(entry)
        found.setdefault(repository.key, repository)
    named = list(found.values())
    for rename in (_with_owner, lambda repository: repository.key):
        taken = Counter(repository.name.casefold() for repository in named)
        named = [replace(r, name=rename(r)) if taken[r.name.casefold()] > 1 else r for r in named]
    return named


def _repository(entry: str) -> Repository:
    if urls.is_url(entry) and not os.path.exists(entry):
        kind, location, source = Kind.REMOTE, entry, urls.public(entry)
        identity = source.rstrip("/")
        if not source.startswith("file:"):  # on disk, `a` and `a.git` may be two repositories
            identity = identity.removesuffix(".git")
    else:
        identity = source = location = os.path.realpath(os.path.expanduser(entry))
        kind = _kind(location)
        if kind is Kind.REMOTE:
            identity = f"file://{location}"
        elif not os.path.exists(location) and (shown := urls.public_path(entry)) != entry:
            identity = source = shown
    name = _safe(_parts(source)[-1])
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:10]
    return Repository(name, f"{name}-{digest}", kind, source, location)


def _kind(folder: str) -> Kind:
    def has(name: str) -> bool:
        return os.path.exists(os.path.join(folder, name))

    if has(".git"):
        return Kind.CHECKOUT
    return Kind.REMOTE if has("HEAD") and has("objects") and has("refs") else Kind.FOLDER


def _with_owner(repository: Repository) -> str:
    return _safe("-".join(_parts(repository.source)[-2:]))


def _parts(source: str) -> list[str]:
    return re.findall(r"[^/:]+", source.rstrip("/").removesuffix(".git")) or [""]


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name)[-_LONGEST_NAME:].strip(".-") or "repository"
