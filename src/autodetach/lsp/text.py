"""An editor's text, and positions in it in the units that the editor counts."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec

from autodetach.source.text import Splice, line_starts


@dataclass(frozen=True)
class Text:
    """One version of a file or of a notebook's cell. A file that is not open has no version.

    pygls's own copy is not used: it ends lines at form feeds too, which editors do not.
    """

    uri: str
    version: int | None
    content: str = field(repr=False)
    codec: PositionCodec
    language: str = "python"

    @cached_property
    def _starts(self) -> list[int]:
        return line_starts(self.content)

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        before = self.content[self._starts[line] : offset]
        return types.Position(line, self.codec.client_num_units(before))

    def offset(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, means that end."""
        if position.line >= len(self._starts):
            return len(self.content)
        start, *following = self._starts[position.line : position.line + 2]
        line = self.content[start : following[0] if following else None].rstrip("\r\n")
        ends = list(accumulate(map(self.codec.client_num_units, line)))
        return start + bisect_right(ends, position.character)

    def line_start(self, line: int) -> int:
        return self._starts[line]

    def changed(
        self, version: int, changes: Iterable[types.TextDocumentContentChangeEvent]
    ) -> Text:
        text = replace(self, version=version)
        for change in changes:
            content = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = text.offset(change.range.start), text.offset(change.range.end)
                content = text.content[:start] + content + text.content[end:]
            text = replace(text, content=content)
        return text

    def edit(self, splice: Splice) -> types.TextEdit:
        """The splice without what it leaves as it was at both ends, so that cursors stay put."""
        old, new = self.content[splice.start : splice.end], splice.text
        # No position lies between the two characters of a CRLF.
        head = len(old[: _shared(old, new)].removesuffix("\r"))
        old, new = old[head:], new[head:]
        tail = _shared(old[::-1], new[::-1])
        if tail and old[-tail] == "\n" and "\r" in (old[:-tail][-1:], new[:-tail][-1:]):
            tail -= 1
        span = types.Range(self.position(splice.start + head), self.position(splice.end - tail))
        return types.TextEdit(span, new[: len(new) - tail])


def _shared(one: str, other: str) -> int:
    """The length of the start that two strings have in common."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
