"""Rewrites as patches for `git apply` and `patch -p1`, and the writing of those very patches."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from autodetach.engine.results import Report, Rewrite, combine
from autodetach.report import hunks
from autodetach.report.terminal import relative, visible
from autodetach.source.document import Document, SourceError, Splice
from autodetach.source.writing import Change, write

# Patches are about bytes. As latin-1, each byte is one character for difflib and unidiff.
_BYTES = "latin-1"


@lru_cache(maxsize=4)
def _as_text(data: bytes) -> str:
    return data.decode(_BYTES)


@dataclass(frozen=True)
class FilePatch:
    """The unified diff of one file, in the file's own encoding and line ends."""

    document: Document
    hunks: bytes

    @classmethod
    def of(cls, document: Document, splices: Iterable[Splice]) -> FilePatch:
        """Raises SourceError."""
        edits = (Splice(s.start, s.end, s.data.decode(_BYTES)) for s in document.render(splices))
        return cls(document, hunks.hunks(_as_text(document.data), edits).encode(_BYTES))

    def as_bytes(self, root: Path) -> bytes:
        """The patch, to be applied in the folder `root`."""
        return self._header(root).encode() + self.hunks

    def as_text(self, root: Path) -> str:
        """The patch decoded. Encoded as UTF-8, it applies to a file that is UTF-8."""
        encoding = self.document.encoding.removesuffix("-sig")
        return self._header(root) + self.hunks.decode(encoding, "replace")

    def applied(self) -> bytes:
        """The file's bytes after the patch. Raises SourceError."""
        try:
            text = hunks.apply(self.document.data.decode(_BYTES), self.hunks.decode(_BYTES))
        except ValueError as error:
            raise SourceError(self.document.path, f"not written: {error}") from None
        return text.encode(_BYTES)

    def _header(self, root: Path) -> str:
        # No `diff --git` line: with one, `git apply` in a subfolder silently does nothing.
        name = relative(self.document.path, root)
        return f"--- {_quoted(f'a/{name}')}\n+++ {_quoted(f'b/{name}')}\n"


@dataclass
class Outcome:
    """What `apply` did. A rewrite is in `applied` whole, or has changed no file."""

    applied: list[Rewrite] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)


def file_patches(report: Report, rewrites: Iterable[Rewrite]) -> list[FilePatch]:
    """One patch for each file that the rewrites change. Raises SourceError."""
    splices = combine(rewrites)
    patches = (FilePatch.of(report.documents[path], splices[path]) for path in sorted(splices))
    return [patch for patch in patches if patch.hunks]


def patch(report: Report, rewrites: Iterable[Rewrite], root: Path) -> bytes:
    """The rewrites as one patch, to be applied in the folder `root`. Raises SourceError."""
    return b"".join(part.as_bytes(root) for part in file_patches(report, rewrites))


def patch_text(report: Report, rewrites: Iterable[Rewrite], root: Path) -> str:
    """`patch` as text, for JSON and for people. Raises SourceError."""
    return "".join(part.as_text(root) for part in file_patches(report, rewrites))


def changes(report: Report, rewrites: Iterable[Rewrite]) -> list[Change]:
    """Each file before and after its patch, which must still parse. Raises SourceError."""
    result = []
    for part in file_patches(report, rewrites):
        before, data = part.document, part.applied()
        try:
            after = before.holding(data)
            after.parse()
        except SourceError as error:
            raise SourceError(before.path, f"not written: rewritten, {error.cause}") from None
        if len(after.skipped) > len(before.skipped):
            raise SourceError(before.path, "not written: a rewritten cell would not parse")
        result.append(Change(before.path, before.data, data))
    return result


def apply(report: Report, rewrites: Iterable[Rewrite]) -> Outcome:
    """Write the rewrites. A file that fails holds back only those that `batches` puts with it."""
    outcome = Outcome()
    for batch in batches(rewrites):
        try:
            planned = changes(report, batch)
            write(planned)
        except SourceError as error:
            outcome.errors.append(error)
        else:
            outcome.applied += batch
            outcome.written += [change.path for change in planned]
    return outcome


def batches(rewrites: Iterable[Rewrite]) -> list[list[Rewrite]]:
    """The rewrites in the smallest groups that share no file, each in the given order."""
    ordered = list(rewrites)
    linked: dict[Path, frozenset[Path]] = {}
    for rewrite in ordered:
        paths = frozenset(p for path in rewrite.splices for p in linked.get(path, [path]))
        linked.update(dict.fromkeys(paths, paths))
    groups: dict[frozenset[Path], list[Rewrite]] = {}
    for rewrite in ordered:
        key = next((linked[path] for path in rewrite.splices), frozenset[Path]())
        groups.setdefault(key, []).append(rewrite)
    return list(groups.values())


def _quoted(name: str) -> str:
    """A path as git writes it in a patch's header."""
    if visible(name) == name and not re.search(r'["\\\t]| $', name):
        return f"{name}\t" if " " in name else name
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], os.fsencode(name))
    return f'"{escaped.decode()}"'
