"""A user's Python command line, split where the probe goes in."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from autodetach.runtime.probe.files import Owner, identify

_PYTHON = re.compile(r"python[\d.]*[dt]?(\.exe)?", re.IGNORECASE)
_SWITCHES = re.compile(r"-([bBdEiIOPqRsSuvx]*)(.*)", re.DOTALL)
_OPERATOR = re.compile(r"&&?|\|\|?|;|<|[12&]?>.*")
_EXAMPLE = "such as `python train.py` or `python -m package.train`"


class CommandError(ValueError):
    """The command is not one that can be run under the probe."""


@dataclass(frozen=True)
class Command:
    """`interpreter` is all up to the script. `program` is the script, or `-m` and a module."""

    interpreter: tuple[str, ...]
    program: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join([*self.interpreter, *self.program])

    def own_files(self, ran: Iterable[str]) -> list[Path]:
        """Of the files that ran, the user's: those under the current folder or the script's."""
        script = [] if self.program[0] == "-m" else [Path(self.program[0]).resolve().parent]
        folders = [Path.cwd().resolve(), *script]
        own = (Path(name) for name in ran if identify(name)[1] is Owner.USER)
        return [path for path in own if any(map(path.is_relative_to, folders))]


def from_text(text: str) -> Command:
    """Split as a shell splits words, though no shell is run. Raises CommandError."""
    try:
        words = shlex.split(text.replace("\\", "/") if os.name == "nt" else text)
    except ValueError as error:
        raise CommandError(
            f"the command cannot be split into words: {str(error).lower()}"
        ) from None
    for word in words:
        if _OPERATOR.fullmatch(word) and word in text.split():  # so it has no quotes around it
            raise CommandError(f"`{word}` needs a shell, and none is run; give one Python command")
    return from_words(words)


def from_words(words: Sequence[str]) -> Command:
    """Words before the interpreter, as in `env A=1 python`, are kept. Raises CommandError."""
    at = next((n for n, word in enumerate(words) if _PYTHON.fullmatch(Path(word).name)), None)
    if at is None:
        raise CommandError(f"the command must start a Python interpreter, {_EXAMPLE}")
    if not shutil.which(words[0]):
        hint = "; to set a variable, put `env` first" if "=" in words[0] else ""
        raise CommandError(f"`{words[0]}` was not found{hint}")
    interpreter, rest = list(words[: at + 1]), list(words[at + 1 :])
    while rest and (option := _SWITCHES.fullmatch(rest[0])):
        word, (switches, tail) = rest.pop(0), option.groups()
        if tail.startswith("m"):
            module = [tail[1:], *rest] if tail[1:] else rest
            if not module:
                raise CommandError("`-m` needs a module's name")
            return Command((*interpreter, *([f"-{switches}"] if switches else [])), ("-m", *module))
        if word == "--":
            break
        if word == "-" or tail[:1] not in ("", "W", "X"):
            raise CommandError(f"`{word}` cannot be used; name a script or a module, {_EXAMPLE}")
        interpreter += [word, rest.pop(0)] if tail in ("W", "X") and rest else [word]
    if not rest:
        raise CommandError(f"the command names no script or module, {_EXAMPLE}")
    if not os.path.isfile(rest[0]):
        raise CommandError(f"the script `{rest[0]}` is not a file")
    if rest[0].endswith(".ipynb"):
        raise CommandError("a notebook cannot be run; export it as a script")
    return Command(tuple(interpreter), tuple(rest))
