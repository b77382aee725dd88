"""Runs a command under the probe, and leaves no process behind."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from autodetach.runtime.command import Command
from autodetach.runtime.probe.records import PROTOCOL, Order, Reader, Run

_LAUNCHER = Path(__file__).with_name("launch.py")
_GRACE = 5.0  # seconds for the probe to write its record, once time is up
_OUTPUT_KEPT = 64 * 1024


@dataclass(frozen=True)
class Limits:
    steps: int
    timeout: float


@dataclass(frozen=True)
class Outcome:
    """A run, and the end of what it printed."""

    run: Run
    output: str


def execute(
    command: Command,
    purpose: Literal["trace", "verify"],
    limits: Limits,
    sources: Mapping[Path, bytes] | None = None,
) -> Outcome:
    """Run the program, with `sources` in place of those files. Nothing of the user's is changed."""
    # A compiled function would hide its graph, and would trace the probe in turn.
    environment = os.environ | {"TORCHDYNAMO_DISABLE": "1", "PYTHONUNBUFFERED": "1"}
    if purpose == "verify":
        environment.setdefault("PYTHONHASHSEED", "0")
    with tempfile.TemporaryDirectory(prefix="autodetach-") as scratch:
        order, result, log = (Path(scratch, name) for name in ("order", "result", "log"))
        texts = {str(path): data for path, data in (sources or {}).items()}
        order.write_bytes(pickle.dumps(Order(purpose, limits.steps, str(result), texts), PROTOCOL))
        words = [*command.interpreter, str(_LAUNCHER), str(order), *command.program]
        with log.open("w+b") as output:
            status = _wait_for(words, environment, output, limits.timeout)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_KEPT))
            printed = output.read().decode(errors="replace")
        try:
            with result.open("rb") as file:
                return Outcome(Reader(file).load(), printed)
        except (FileNotFoundError, EOFError, pickle.UnpicklingError):
            return Outcome(_unrecorded(status), printed)


def _wait_for(
    words: list[str], environment: dict[str, str], output: IO[bytes], timeout: float
) -> int | None:
    """The exit status, or None if time ran out."""
    with subprocess.Popen(
        words,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env=environment,
        start_new_session=True,
    ) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_GRACE)  # closes its input, which tells the probe
            return None
        finally:
            if os.name == "posix":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()


def _unrecorded(status: int | None) -> Run:
    if status is None:
        return Run("timeout")
    if status < 0:
        return Run("failed", f"killed by signal {-status} ({signal.strsignal(-status)})")
    return Run("failed", f"exited with status {status} before anything was recorded")
