"""Ends every process that a run started."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, a daemon then becomes a child of this process, where `end_all` finds it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_all(program: subprocess.Popen[bytes]) -> None:
    """Returns once they are gone, so that none writes while the scratch folder is removed."""
    if sys.platform == "win32":
        if program.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(program.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(program.pid, signal.SIGKILL)
    program.kill()
    program.wait()
    while sys.platform == "linux" and (ended := [child for child in _children() if _kill(child)]):
        for child in ended:
            os.waitpid(child, 0)


def _kill(process: int) -> bool:
    with suppress(PermissionError):
        os.kill(process, signal.SIGKILL)
        return True
    return False


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.name))
    return found
