"""Whose code a file is."""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache
from types import FrameType

from .records import Place, Stack

_INSTALLED = frozenset({"site-packages", "dist-packages"})
_RUNTIME = os.path.dirname(os.path.dirname(os.path.realpath(__file__))) + os.sep
_STANDARD = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep


class Owner(Enum):
    USER = auto()
    PACKAGE = auto()  # an installed one, whose layers may keep state
    SYSTEM = auto()  # Python, PyTorch and the probe


@cache
def identify(file_name: str) -> tuple[str, Owner]:
    """The real path of a code object's file, and its owner."""
    path = os.path.realpath(file_name)
    parts = path.split(os.sep)
    if not os.path.isfile(path) or path.startswith(_RUNTIME):
        return path, Owner.SYSTEM
    for part, following in zip(parts, parts[1:]):
        if part in _INSTALLED:
            return path, Owner.SYSTEM if following == "torch" else Owner.PACKAGE
    return path, Owner.SYSTEM if path.startswith(_STANDARD) else Owner.USER


def places(frames: Iterable[tuple[FrameType, int]]) -> Stack:
    """Those in the user's files."""
    named = ((*identify(frame.f_code.co_filename), line) for frame, line in frames)
    return tuple(Place(path, line) for path, owner, line in named if owner is Owner.USER)
