"""Stops a redirected run before a write that Python announces, but that went round the layer."""

from __future__ import annotations

import os
import stat
import sys
from typing import Any

from .layer import Layer
from .programs import culprit, words_of
from .redirection import WRITE_FLAGS, path_of
from .refusal import refuse

# For each audit event, which of its arguments are the paths that it changes.
_CHANGES = {
    "open": (0,),
    "sqlite3.connect": (0,),
    "os.link": (0, 1),
    "os.rename": (0, 1),
    "os.symlink": (1,),
    **{
        f"os.{name}": (0,)
        for name in ("chflags", "chmod", "chown", "mkdir", "remove", "removexattr", "rmdir")
    },
    **{f"os.{name}": (0,) for name in ("setxattr", "truncate", "utime")},
}
# For those that start a program, which argument is its command line.
_STARTS = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1, "os.posix_spawn": 1, "os.spawn": 2}


def watch(layer: Layer, programs: bool) -> None:
    """With `programs`, also before it starts one whose writes could not be redirected."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHANGES and not layer.busy:
            if event == "open" and (
                isinstance(arguments[0], int) or not arguments[2] & WRITE_FLAGS
            ):
                return
            for at in _CHANGES[event]:
                if path := _real_file(layer, arguments[at]):
                    refuse(layer.scratch, f"change {path} in a way that cannot be redirected")
        elif event in _STARTS and programs:
            words, variables = words_of(arguments[_STARTS[event]]), arguments[-1]
            if event == "subprocess.Popen" and os.name == "posix":
                words[:1] = [os.fsdecode(arguments[0])]  # `executable` outranks the first word
            if name := culprit(
                words, variables.get("PATH") if isinstance(variables, dict) else None
            ):
                refuse(layer.scratch, f"start `{name}`, whose writes cannot be redirected")

    sys.addaudithook(hear)


def _real_file(layer: Layer, given: Any) -> str:
    """The path, if a write to it would change the user's files."""
    with layer.unredirected():
        if isinstance(given, int):
            mode = os.fstat(given).st_mode
            if os.name != "posix" or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                return ""
            given = path_of(given)
            if given.startswith(("/memfd:", "/dev/shm/")):  # shared memory, opened natively
                return ""
        name = os.fsdecode(given)
        if name in ("", ":memory:") or layer.is_direct(os.path.abspath(name)):
            return ""
        return "" if layer.is_direct(path := os.path.realpath(name)) else path
