"""Processes that each do one repository at a time, and are ended with their git if it hangs.

A worker leads a session of its own. So one signal reaches all that it started, and ssh finds no
terminal on which to ask for a password.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from autodetach.migrate.repositories import Repository

Work = Callable[[Repository, Callable[[str], None]], bool]

_GRACE = 1.0  # seconds for git to remove its lock files
_TICK = 0.5


@dataclass(frozen=True)
class Done:
    """`cause` is set if the worker did not live to finish; `unchanged` is what `Work` returned."""

    repository: Repository
    unchanged: bool = False
    cause: str | None = None


def in_parallel(
    work: Work, repositories: Iterable[Repository], jobs: int, timeout: float
) -> Generator[Done | None]:
    """Each repository as it ends, and None now and then while none does."""
    waiting = deque(repositories)
    busy: dict[Connection, _Worker] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                worker = _Worker(work)
                busy[worker.connection] = worker
                worker.begin(waiting.popleft())
            ready = wait(busy, _TICK)
            if not ready:
                yield None
            for connection, worker in list(busy.items()):
                done = worker.listen() if connection in ready else worker.overdue(timeout)
                if done is None:
                    continue
                if waiting and not done.cause:
                    worker.begin(waiting.popleft())
                else:
                    busy.pop(connection).end()
                yield done
    finally:
        for worker in busy.values():
            worker.end()


class _Worker:
    def __init__(self, work: Work) -> None:
        # Forked, since a new interpreter would look for its modules in the user's folder first.
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(work, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, repository: Repository) -> None:
        self.repository, self.stage, self.began = repository, "starting", time.monotonic()
        with suppress(BrokenPipeError):  # `listen` will find that it has died
            self.connection.send(repository)

    def listen(self) -> Done | None:
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join(_GRACE)
            status = self.process.exitcode or 0
            how = f"by signal {-status}" if status < 0 else f"with status {status}"
            return Done(self.repository, cause=f"its process ended {how} while {self.stage}")
        if isinstance(message, bool):
            return Done(self.repository, unchanged=message)
        self.stage = message
        return None

    def overdue(self, timeout: float) -> Done | None:
        if time.monotonic() - self.began < timeout or self.connection.poll():
            return None
        return Done(self.repository, cause=f"timed out after {timeout:g} s while {self.stage}")

    def end(self) -> None:
        assert self.process.pid is not None
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)
            self.process.terminate()  # it may be too young to lead its group
            self.process.join(_GRACE)
        self.connection.close()


def _serve(work: Work, connection: Connection) -> None:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_follow_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(work(connection.recv(), connection.send))


def _follow_parent() -> None:
    """If the run is killed, nothing of it may go on writing under the run that resumes it."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGTERM)
