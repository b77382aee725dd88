"""The statement at a place, and the comment that silences it."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.source.document import Position
from autodetach.source.program import SourceFile, blocks
from autodetach.source.suppression import Suppression, suppressions


def lines_around(file: SourceFile, position: Position) -> range:
    """The lines, in the file's code, of the statement there; of a loop or the like, its head."""
    line = file.line_at(file.document.offset(position))
    statement = file.statement_at(line)
    if statement is None:
        return range(line, line + 1)
    body = next(blocks(statement), None)
    lines = range(statement.lineno, body[0].lineno if body else (statement.end_lineno or line) + 1)
    return lines if line in lines else range(line, line + 1)


def comments_on(file: SourceFile, position: Position) -> Iterator[Suppression]:
    """The suppression comments that hold for the statement at `position`."""
    lines = lines_around(file, position)
    for comment in suppressions(file.document):
        if comment.whole_file or file.line_at(comment.offset) in lines:
            yield comment
