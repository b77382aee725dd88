"""Has Linux refuse the writes that redirection in Python cannot see."""

from __future__ import annotations

import ctypes
import os
import struct
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITE, _REMOVE_AND_MAKE, _MOVE, _TRUNCATE = 1 << 1, 0b111111111 << 4, 1 << 13, 1 << 14


def available() -> bool:
    """The first version of Landlock forbids every move between folders, so it is of no use."""
    return _version() >= 2


def _version() -> int:
    return int(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, _ASK_VERSION))


def confine(scratch: Path) -> None:
    """From here on, this process and its children write only to `scratch` and to devices."""
    libc = ctypes.CDLL(None)
    rights = _WRITE | _REMOVE_AND_MAKE | _MOVE | (_TRUNCATE if _version() >= 3 else 0)
    rules = libc.syscall(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    for folder in filter(os.path.isdir, (str(scratch), "/dev", "/dev/shm", "/proc")):
        rule = struct.pack("=Qi", rights, os.open(folder, os.O_PATH))
        libc.syscall(_ADD_RULE, rules, _PATH_BENEATH, rule, 0)
    libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    libc.syscall(_RESTRICT_SELF, rules, 0)
