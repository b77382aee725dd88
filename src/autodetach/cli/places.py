"""The argument of `inspect`: a file, and perhaps a cell and a line of it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

import typer

from autodetach.source.limits import is_notebook

_NUMBER = re.compile(r"(.+):(?:cell )?([0-9]{1,18})", re.DOTALL)


@dataclass(frozen=True)
class Place:
    path: Path
    cell: int | None = None
    line: int | None = None


def parsed(text: str) -> Place:
    """Also takes a place as `check` prints it, whose column is dropped. Raises BadParameter.

    Numbers are taken from the end until the rest names a file, so a path may hold colons.
    """
    if not text:
        raise typer.BadParameter("a path is empty")
    numbers: list[int] = []
    while not os.path.lexists(text) and (found := _NUMBER.fullmatch(text)):
        text = found[1]
        numbers.insert(0, int(found[2]))
    path = Path(os.path.realpath(text))
    if os.path.isdir(path):
        raise typer.BadParameter("`inspect` takes one file, not a folder; `check` takes folders")
    if 0 in numbers[: 1 + is_notebook(path)]:
        raise typer.BadParameter("lines and cells count from 1")
    if len(numbers) > 2 + is_notebook(path):
        raise typer.BadParameter("a place is PATH, PATH:LINE or BOOK.ipynb:CELL:LINE")
    return Place(path, *numbers[:2]) if is_notebook(path) else Place(path, None, *numbers[:1])
