"""Runs the user's program as Python would, and ends the process with a record of the run."""

from __future__ import annotations

import builtins
import linecache
import os
import pickle
import random
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import NoReturn

from .files import Owner, identify, places
from .records import FREED, OUTDATED, PROTOCOL, Order, Reader, Run, Stack
from .tracer import Tracer

_SEED = 0


def run(order_path: str, words: list[str], safe_path: bool) -> None:
    """`words` are a script, or `-m` and a module, followed by the program's arguments."""
    with open(order_path, "rb") as file:
        Program(Reader(file).load()).run(words, safe_path)


class Program:
    def __init__(self, order: Order) -> None:
        self.order, self.record = order, Run()
        self.tracer = Tracer(order.sources, order.purpose == "verify", self.break_off)
        self.conclude: Callable[[], None] = lambda: None
        self.process = os.getpid()
        self._writing = threading.Lock()
        self._failed_passes: dict[Stack, str] = {}

    def run(self, words: list[str], safe_path: bool) -> None:
        self._watch()
        self._intercept_imports()
        self._note_failure_of_thread()
        if self.order.purpose == "verify":
            random.seed(_SEED)
        is_module = words[0] == "-m"
        sys.argv = words[is_module:]
        if not safe_path:
            folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(words[0]))
            sys.path.insert(0, folder)
        sys.settrace(self.tracer)
        try:
            if is_module:
                runpy.run_module(words[1], run_name="__main__", alter_sys=True)
            else:
                self._run_script(os.path.abspath(words[0]))
        except BaseException as error:
            sys.settrace(None)
            if not isinstance(error, SystemExit) or error.code:
                self._note(_behind(error))
            if isinstance(error, SystemExit):
                raise
            _print_traceback(error)
            raise SystemExit(1) from None
        finally:
            sys.settrace(None)
            self._write()

    @property
    def in_child(self) -> bool:
        return os.getpid() != self.process

    def stop(self) -> NoReturn:
        """End the program here. Its `finally` blocks, which might save a checkpoint, do not run."""
        sys.settrace(None)
        self.record.ending = "stopped"
        self._leave()

    def pass_failed(self, error: Exception) -> None:
        """End a loop that catches this error at each batch, as it would never take its steps."""
        if not _is_used_up(error):
            return
        place = places(traceback.walk_stack(sys._getframe()))
        if place in self._failed_passes:
            self.record.ending, self.record.stack = "failed", place
            self.record.error = self._failed_passes[place]
            self._leave()
        self._failed_passes[place] = _first_line(error)

    def break_off(self) -> NoReturn:
        """End the program because the probe itself has raised."""
        sys.settrace(None)
        self.record.ending, self.record.error = "broken", traceback.format_exc()
        self._leave()

    def _leave(self) -> NoReturn:
        self._write()
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(0)

    def _note(self, error: BaseException) -> None:
        missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        self.record.ending = "no-torch" if missing else "failed"
        self.record.error = _first_line(error)
        self.record.stack = places(reversed(list(traceback.walk_tb(error.__traceback__))))

    def _note_failure_of_thread(self) -> None:
        """If the thread that trains fails, the main one may well end as if nothing had happened."""
        report = threading.excepthook

        def hook(failure: threading.ExceptHookArgs) -> None:
            if failure.exc_value and threading.get_ident() == self.tracer.thread:
                if not isinstance(failure.exc_value, SystemExit):
                    self._note(_behind(failure.exc_value))
            report(failure)

        threading.excepthook = hook

    def _write(self) -> None:
        if self.in_child or not self._writing.acquire(blocking=False):
            return
        try:
            self.conclude()
        except Exception:
            self.record.ending, self.record.error = "broken", traceback.format_exc()
        for path, line in self.tracer.ran.copy():
            self.record.lines.setdefault(path, set()).add(line)
        with open(self.order.result, "wb") as file:
            pickle.dump(self.record, file, PROTOCOL)

    def _watch(self) -> None:
        """autodetach holds standard input open. It closes when time is up, or autodetach dies."""
        lifeline, main = os.dup(0), threading.get_ident()
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)

        def wait() -> None:
            os.read(lifeline, 1)
            try:
                if not self._writing.locked():
                    self.record.ending = "timeout"
                    frames = sys._current_frames()
                    frame = frames.get(self.tracer.thread, frames[main])
                    self.record.stack = places(traceback.walk_stack(frame))
                    self._write()
            finally:
                if os.name == "posix":
                    os.killpg(0, signal.SIGKILL)
                os._exit(1)

        threading.Thread(target=wait, name="autodetach", daemon=True).start()
        if os.name == "posix":
            os.register_at_fork(after_in_child=lambda: sys.settrace(None))

    def _run_script(self, path: str) -> None:
        module = sys.modules["__main__"] = ModuleType("__main__")
        loader = SourceFileLoader("__main__", path)
        vars(module).update(__file__=path, __loader__=loader, __builtins__=builtins)
        code = self._rewritten(path) or loader.source_to_code(loader.get_data(path), path)
        exec(code, vars(module))

    def _rewritten(self, path: str) -> CodeType | None:
        source = self.order.sources.get(os.path.realpath(path))
        if source is None:
            return None
        # For `inspect.getsource`, and so for TorchScript. With no time, the entry never expires.
        linecache.cache[path] = (len(source), None, decode_source(source).splitlines(True), path)
        return compile(source, path, "exec", dont_inherit=True)

    def _intercept_imports(self) -> None:
        """Serve rewritten files, and hook PyTorch when the program itself imports it."""
        get_code, exec_module = SourceFileLoader.get_code, SourceFileLoader.exec_module

        def code(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self._rewritten(loader.path) or get_code(loader, name)

        def execute(loader: SourceFileLoader, module: ModuleType) -> None:
            is_users = module.__name__ != "torch" and identify(loader.path)[1] is Owner.USER
            if is_users and not self.in_child:
                self.tracer.wake()
            with nullcontext() if is_users else self.tracer.paused():
                exec_module(loader, module)
                if not self.in_child:
                    self._imported(module)

        SourceFileLoader.get_code = code  # type: ignore[method-assign, assignment]
        SourceFileLoader.exec_module = execute  # type: ignore[method-assign, assignment]

    def _imported(self, module: ModuleType) -> None:
        seeded = self.order.purpose == "verify"
        if module.__name__ == "numpy.random" and seeded:
            module.seed(_SEED)
        elif module.__name__ == "torch":
            try:
                from .hooks import install

                install(self)
            except Exception:
                self.break_off()
            if seeded:
                module.manual_seed(_SEED)


def _is_used_up(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and (FREED in str(error) or OUTDATED in str(error))


def _behind(error: BaseException) -> BaseException:
    """The error of a used-up graph that the program was handling, if any, or else this one."""
    handled: BaseException | None = error
    while handled is not None and not _is_used_up(handled):
        handled = handled.__context__
    return handled or error


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]


def _print_traceback(error: BaseException) -> None:
    """As Python would print it, from the user's first frame on."""
    start = error.__traceback__
    while start and identify(start.tb_frame.f_code.co_filename)[1] is Owner.SYSTEM:
        start = start.tb_next
    sys.excepthook(type(error), error.with_traceback(start), start)
