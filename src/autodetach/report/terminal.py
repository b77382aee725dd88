"""Text that is safe to show: users' words stay words, and only our own colours are codes."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from autodetach.source.document import Position

# Control characters but the tab, marks that reorder text, and the stand-ins for undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Style(Enum):
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    BLUE = "34"
    CYAN = "36"


@dataclass(frozen=True)
class Painter:
    """Makes one line's worth of text visible, and colours it if `colour` is set."""

    colour: bool = False

    def __call__(self, text: str, *styles: Style) -> str:
        text = visible(text)
        if not (self.colour and styles and text):
            return text
        return f"\x1b[{';'.join(style.value for style in styles)}m{text}\x1b[0m"


def visible(text: str) -> str:
    """`text` with whatever a terminal would act on spelled as a Python escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def relative(path: Path, root: Path) -> str:
    """`path` as seen from the folder `root`, with forward slashes."""
    if path.drive != root.drive:
        return path.as_posix()
    return os.path.relpath(path, root).replace(os.sep, "/")


def place(path: Path, position: Position | None, root: Path) -> str:
    """Such as `train.py:21:5` or `train.ipynb:cell 3:21:5`."""
    return relative(path, root) + (f":{position}" if position else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
