"""Running the command as a user does: in this process, in a new one, or at a terminal."""

import io
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from autodetach.cli import main

PROGRAM = [sys.executable, "-m", "autodetach"]


@dataclass(frozen=True)
class Run:
    status: int
    stdout: bytes
    err: str

    @property
    def out(self) -> str:
        return self.stdout.decode()


def run(*arguments: str, stdin: bytes = b"") -> Run:
    """Run in this process and the current folder, without a terminal."""
    given, out, err = (io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (stdin, b"", b""))
    with mock.patch.multiple(sys, stdin=given, stdout=out, stderr=err):
        try:
            main(arguments)
        except SystemExit as ended:
            status = ended.code
    return Run(status, out.detach().getvalue(), err.detach().getvalue().decode())


def run_at_terminal(*arguments: str, typed: bytes = b"") -> tuple[int, str]:
    """Run in a new process on a pseudo-terminal. Returns the status and the screen's text."""
    import pty

    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen(
        [*PROGRAM, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        try:
            while block := os.read(ours, 65536):
                screen += block
        except OSError:
            pass  # how Linux says that the other side has closed
    os.close(ours)
    return process.returncode, screen.decode().replace("\r\n", "\n")


def save(name: str, contents: str | bytes) -> Path:
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path
