"""The process between autodetach and the program. It clears up even if autodetach is killed.

It reads a pickled `Request` from standard input, and answers with an `Outcome`. Once that input
closes, nobody waits for the answer any more.
"""

from __future__ import annotations

import errno
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from autodetach.runtime.guard import environment
from autodetach.runtime.probe.records import PROTOCOL, Order, Reader, Run
from autodetach.runtime.trial import landlock, overlay, processes
from autodetach.runtime.trial.request import Outcome, Protection, Request
from autodetach.runtime.trial.scratch import scratch_folder

_LAUNCHER = Path(__file__).parents[1] / "launch.py"
_GRACE = 5.0  # seconds for the probe to write its record, once time is up
_GLANCE = 0.02
_OUTPUT_KEPT = 64 * 1024
# How the mounts turn down what the real files would have allowed.
_MOUNT_ERRORS = (errno.EROFS, errno.EOVERFLOW, errno.EXDEV, errno.EBUSY)

_abandoned = threading.Event()


def main() -> None:
    request = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_await_end_of_input, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: _abandoned.set())
    signal.signal(signal.SIGINT, lambda *_: _abandoned.set())
    processes.adopt_orphans()
    try:
        outcome = _supervise(request)
    except OSError as error:
        outcome = Outcome(Run("failed", f"it could not be started: {error}"), "", Protection.NONE)
    with suppress(OSError), open(sys.stdout.fileno(), "wb", closefd=False) as answer:
        pickle.dump(outcome, answer)


def _await_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    _abandoned.set()


def _supervise(request: Request) -> Outcome:
    if request.limits.side_effects:
        return _attempt(request, Protection.NONE)
    if sys.platform == "linux":
        with suppress(_NotMounted):
            outcome = _attempt(request, Protection.OVERLAY)
            if not _failed_over_a_mount(outcome):
                return outcome
            return _attempt(request, Protection.OVERLAY | Protection.REDIRECTION)
    return _attempt(request, Protection.REDIRECTION)


class _NotMounted(Exception):
    """The system offers no overlay, and the program has not started."""


def _failed_over_a_mount(outcome: Outcome) -> bool:
    if outcome.run.graph_error or outcome.run.ending != "failed":
        return False
    said = outcome.run.error + outcome.output
    return any(os.strerror(number) in said for number in _MOUNT_ERRORS)


def _attempt(request: Request, protection: Protection) -> Outcome:
    with scratch_folder() as scratch:
        order, log = scratch / "order", scratch / "log"
        given = Order(
            request.purpose, request.limits.steps, str(scratch / "result"), request.sources
        )
        order.write_bytes(pickle.dumps(given, PROTOCOL))
        guarded = str(scratch) if protection else ""
        words = [*request.interpreter, str(_LAUNCHER), guarded, str(order), *request.program]
        variables, confine = request.environment, None
        if Protection.REDIRECTION in protection:
            environment.ask_for_redirection(guarded)
        if protection:
            variables = environment.guarded(variables, guarded)
        if Protection.OVERLAY in protection:
            words = [sys.executable, "-I", "-S", overlay.__file__, guarded, *words]
        elif protection and sys.platform == "linux" and landlock.available():
            confine = partial(landlock.confine, scratch)
        with log.open("a+b") as output:
            program = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=variables,
                start_new_session=True,
                preexec_fn=confine,
            )
            try:
                status = _wait_for(program, request.limits.timeout, scratch)
            finally:
                processes.end_all(program)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_KEPT))
            printed = output.read().decode(errors="replace")
        started = Protection.OVERLAY not in protection or (scratch / "mounted").exists()
        if not started and not _abandoned.is_set():
            raise _NotMounted
        return Outcome(_record(scratch, status), printed, protection)


def _wait_for(program: subprocess.Popen[bytes], timeout: float, scratch: Path) -> int | None:
    """The exit status, or None if it has not ended."""
    deadline = time.monotonic() + timeout
    while not (_abandoned.is_set() or (scratch / "refused").exists()):
        with suppress(subprocess.TimeoutExpired):
            return program.wait(_GLANCE)
        if time.monotonic() > deadline:
            with suppress(subprocess.TimeoutExpired):
                program.communicate(timeout=_GRACE)  # closes its input, which tells the probe
            break
    return None


def _record(scratch: Path, status: int | None) -> Run:
    try:
        with (scratch / "result").open("rb") as file:
            run: Run = Reader(file).load()
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        run = _unrecorded(status)
    with suppress(FileNotFoundError), (scratch / "refused").open("rb") as file:
        action, stack = Reader(file).load()
        return replace(run, ending="refused", error=action, stack=stack, graph_error=False)
    return run


def _unrecorded(status: int | None) -> Run:
    if status is None:
        return Run("timeout")
    if status < 0:
        return Run("failed", f"killed by signal {-status} ({signal.strsignal(-status)})")
    return Run("failed", f"exited with status {status} before anything was recorded")
