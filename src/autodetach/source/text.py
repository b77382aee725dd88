"""The words that every layer uses for text: places, replacements, and what can go wrong."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Position:
    """A place as people name it. All three count from 1; columns count characters."""

    cell: int | None
    line: int
    column: int

    def __str__(self) -> str:
        cell = "" if self.cell is None else f"cell {self.cell}:"
        return f"{cell}{self.line}:{self.column}"


class SourceError(Exception):
    """A file cannot be read, parsed or written. The message names the cause."""

    def __init__(self, path: Path, cause: str, position: Position | None = None) -> None:
        super().__init__(path, cause, position)
        self.path, self.cause, self.position = path, cause, position

    def __str__(self) -> str:
        place = f":{self.position}" if self.position else ""
        return f"{self.path}{place}: {self.cause}"


@dataclass(frozen=True, order=True)
class Splice:
    """Replace `Document.code[start:end]` with `text`. Offsets count characters."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class ByteSplice:
    """Replace `Document.data[start:end]` with `data`."""

    start: int
    end: int
    data: bytes


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Apply splices that do not overlap. Insertions at one offset keep their given order."""
    parts, done = [], 0
    for splice in sorted(splices, key=lambda s: (s.start, s.end)):
        parts += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join([*parts, text[done:]])


def coalesced(splices: Iterable[Splice]) -> list[Splice]:
    """The same change in order, with splices that touch made one. ValueError if two overlap."""
    result: list[Splice] = []
    for splice in sorted(splices, key=lambda s: (s.start, s.end)):
        if not result or result[-1].end < splice.start:
            result.append(splice)
        elif result[-1].end == splice.start:
            result[-1] = Splice(result[-1].start, splice.end, result[-1].text + splice.text)
        else:
            raise ValueError("two edits overlap")
    return result


def line_starts(text: str) -> list[int]:
    """The offset of each line, split as Python's tokenizer splits them."""
    return [0, *map(re.Match.end, LINE_END.finditer(text))]


def reason(error: OSError) -> str:
    """The system's words for a failure, fit to follow a colon."""
    words = error.strerror or str(error)
    return words[:1].lower() + words[1:]
