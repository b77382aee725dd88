"""How fast `autodetach check` and `fix --diff` are, as a Markdown table of figures and targets.

    python benchmarks/speed.py [--examples FOLDER --peer PROGRAM] [--repositories FOLDER]

Every time is that of a whole process, start-up included. Commands that are compared take turns,
and each gets the median of its rounds. A part is skipped where its flags are absent. No checked
file is run or changed. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

AUTODETACH = (sys.executable, "-m", "autodetach")
CHECK = (*AUTODETACH, "check", "--output-format", "json")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
PARTS = ("peer", "repositories", "growth", "depth", "jobs")

FASTER_THAN_PEER = 10
SLOWER_THAN_PARSING = 3
MEGABYTES = 400
COST_OF_TENFOLD = 12
LOOP_DEPTH, CALL_DEPTH, DEEP_SECONDS = 12, 20, 1

PARSE_ALL = """\
import ast, pathlib, warnings

warnings.simplefilter("ignore")
files = lines = 0
for path in pathlib.Path().rglob("*.py"):
    try:
        ast.parse(text := path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        continue
    files, lines = files + 1, lines + text.count(b"\\n")
print(f"{files:,} files, {lines:,} lines")
"""
HEAD = """\
import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.core = nn.GRU(4, 8)
        self.out = nn.Linear(8, 1)

    def forward(self, inputs, state):
        features, state = self.core(inputs, state)
        return self.out(features), state


batches = [(torch.randn(5, 2, 4), torch.randn(5, 2, 1)) for _ in range(50)]
"""
SET_UP = """\
model = Tagger()
optimizer = torch.optim.SGD(model.parameters(), lr=1 / {number})
state, total = None, 0
"""
# Two faults: the state is never cut, and the total keeps graphs.
LOOP = """\
for inputs, wanted in batches:
    optimizer.zero_grad()
    output, state = {forward}
    loss = nn.functional.mse_loss(output, wanted)
    loss.backward()
    optimizer.step()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    total += loss
"""
FAULTS_IN_A_LOOP = 3  # carried state, a late clip and a growing total
REPORT = "print(total / len(batches))\n"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # the peak of its largest process
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def findings(self) -> int:
        return len(json.loads(self.stdout))

    @property
    def repaired(self) -> int:
        return sum(finding["fix"] is not None for finding in json.loads(self.stdout))


@dataclass(frozen=True)
class Row:
    what: str
    figure: str
    target: str
    holds: bool

    def __str__(self) -> str:
        return f"| {self.what} | {self.figure} | {self.target} | {'yes' if self.holds else 'no'} |"


def measured(command: Command, folder: Path) -> Run:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        unit = 1e6 if sys.platform == "darwin" else 1e3
        run = Run(seconds, usage.ru_maxrss / unit, process.returncode, out.read(), err.read())
    # Status 2 with output is a run that left out a file, such as one in Python 2.
    finished = run.status in (0, 1) or (run.status == 2 and run.stdout)
    if not finished or b"Traceback (most recent call last)" in run.stderr:
        problem = run.stderr.decode(errors="replace")
        sys.exit(f"error: {command[0]} failed in {folder} with status {run.status}\n{problem}")
    return run


def in_turns(rounds: int, *commands: tuple[Command, Path]) -> list[Run]:
    """For each command, its median time, its highest memory and its first output."""
    turns = [[measured(*command) for command in commands] for _ in range(rounds)]
    return [
        Run(
            statistics.median(run.seconds for run in runs),
            max(run.megabytes for run in runs),
            runs[0].status,
            runs[0].stdout,
            runs[0].stderr,
        )
        for runs in zip(*turns, strict=True)
    ]


def indented(code: str, levels: int = 1) -> str:
    return textwrap.indent(code, "    " * levels)


def training(number: int, forward: str = "model(inputs, state)", depth: int = 1) -> str:
    """A faulty loop inside `depth - 1` others. No two numbers give the same text."""
    outer = [indented(f"for round{n} in range(rounds):\n", n) for n in range(depth - 1)]
    loops = "".join(outer) + indented(LOOP.format(forward=forward), depth - 1)
    return SET_UP.format(number=number + 1) + loops + REPORT


def many_files(count: int) -> list[str]:
    return [HEAD + training(number) for number in range(count)]


def many_functions(count: int) -> list[str]:
    functions = "".join(f"def train{n}():\n{indented(training(n))}" for n in range(count))
    return [HEAD + functions + "".join(f"train{n}()\n" for n in range(count))]


def many_loops(count: int) -> list[str]:
    return [HEAD + "".join(training(number) for number in range(count))]


def nested_loops() -> list[str]:
    return [f"{HEAD}rounds = int(input())\n{training(0, depth=LOOP_DEPTH)}"]


def call_tree() -> list[str]:
    """Each function calls the next twice, so a run would reach the model a million times."""
    levels = "".join(
        f"def level{n}(model, inputs, state):\n"
        f"    first, state = level{n + 1}(model, inputs, state)\n"
        f"    second, state = level{n + 1}(model, inputs, state)\n"
        "    return first + second, state\n"
        for n in range(CALL_DEPTH)
    )
    last = f"def level{CALL_DEPTH}(model, inputs, state):\n    return model(inputs, state)\n"
    return [HEAD + levels + last + training(0, "level0(model, inputs, state)")]


def written(programs: list[str], scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for number, text in enumerate(programs):
        (folder / f"train{number}.py").write_text(text)
    return folder


def complete(row: Row, run: Run, loops: int) -> Row:
    """Giving up is fast, so a time holds only if every planted fault got its rewrite."""
    planted = FAULTS_IN_A_LOOP * loops
    if run.findings == run.repaired == planted:
        return row
    found = f"{run.findings} findings and {run.repaired} repairs for {planted} faults"
    return Row(row.what, f"{row.figure}, but {found}", row.target, holds=False)


def against_peer(examples: Path, peer: str, rounds: int) -> Iterator[Row]:
    ours, theirs = in_turns(
        rounds, ((*AUTODETACH, "fix", "--diff", "."), examples), ((peer, "check", "."), examples)
    )
    ratio = theirs.seconds / ours.seconds
    yield Row(
        f"`fix --diff` against `{Path(peer).name} check`",
        f"{ratio:.1f} times as fast ({ours.seconds:.2f} s, {theirs.seconds:.2f} s)",
        f"at least {FASTER_THAN_PEER}",
        ratio >= FASTER_THAN_PEER,
    )


def against_parsing(repositories: Path, rounds: int) -> Iterator[Row]:
    ours, parsing = in_turns(
        rounds,
        ((*AUTODETACH, "check"), repositories),
        ((sys.executable, "-I", "-c", PARSE_ALL), repositories),
    )
    ratio = ours.seconds / parsing.seconds
    yield Row(
        f"`check` against `ast.parse` of {parsing.stdout.decode().strip()}",
        f"{ratio:.1f} times as long ({ours.seconds:.2f} s, {parsing.seconds:.2f} s)",
        f"at most {SLOWER_THAN_PARSING}",
        ratio <= SLOWER_THAN_PARSING,
    )
    yield Row(
        "Largest process of that `check`",
        f"{ours.megabytes:.0f} MB",
        f"under {MEGABYTES} MB",
        ours.megabytes < MEGABYTES,
    )


def growth(files: int, loops: int, rounds: int, scratch: Path) -> Iterator[Row]:
    """With one process, since a pool that only the larger input gets would hide its growth."""
    for what, programs, count in (
        ("files", many_files, files),
        ("loops in one file, each in a function", many_functions, loops),
        ("loops in one file, at its top level", many_loops, loops),
    ):
        folders = [written(programs(size), scratch) for size in (1, count, 10 * count)]
        one, few, many = in_turns(rounds, *(((*CHECK, "--jobs", "1"), at) for at in folders))
        ratio = many.seconds / few.seconds
        figure = f"{ratio:.1f} times as long ({many.seconds:.2f} s, {few.seconds:.2f} s)"
        if few.seconds < 2 * one.seconds:
            figure, holds = f"{figure}, but start-up hides the growth", False
        else:
            net = (many.seconds - one.seconds) / (few.seconds - one.seconds)
            figure += f"; {net:.1f} without the {one.seconds:.2f} s that one alone takes"
            holds = ratio <= COST_OF_TENFOLD
        label = f"{10 * count:,} against {count:,} {what}"
        row = Row(label, figure, f"at most {COST_OF_TENFOLD}", holds)
        yield complete(complete(row, few, count), many, 10 * count)


def depth(rounds: int, scratch: Path) -> Iterator[Row]:
    for what, programs in (
        (f"Loops nested {LOOP_DEPTH} deep", nested_loops()),
        (f"A call tree {CALL_DEPTH} deep", call_tree()),
    ):
        (run,) = in_turns(rounds, (CHECK, written(programs, scratch)))
        row = Row(
            what, f"{run.seconds:.2f} s", f"at most {DEEP_SECONDS} s", run.seconds <= DEEP_SECONDS
        )
        yield complete(row, run, 1)


def same_for_any_jobs(folder: Path) -> Iterator[Row]:
    jobs = max(CORES, 2)
    for name, command in (("check", CHECK), ("fix --diff", (*AUTODETACH, "fix", "--diff"))):
        one, many = (measured((*command, "--jobs", str(count)), folder) for count in (1, jobs))
        if not one.stdout.strip(b"[]\n"):
            sys.exit(f"error: `{name}` gives nothing to compare in {folder}")
        same = (one.status, one.stdout, one.stderr) == (many.status, many.stdout, many.stderr)
        sizes = f"{len(one.stdout):,} bytes; {one.seconds:.2f} s, {many.seconds:.2f} s"
        yield Row(
            f"Output of `{name}` with 1 and {jobs} jobs",
            f"{'the same' if same else 'different'} ({sizes})",
            "the same",
            same,
        )


def rows(part: str, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    match part:
        case "peer" if options.examples:
            yield from against_peer(options.examples, options.peer, options.rounds)
        case "repositories" if options.repositories:
            yield from against_parsing(options.repositories, options.rounds)
        case "growth":
            yield from growth(options.files, options.loops, options.rounds, scratch)
        case "depth":
            yield from depth(options.rounds, scratch)
        case "jobs":
            folder = options.repositories or written(many_files(options.files), scratch)
            yield from same_for_any_jobs(folder)


def parsed_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--examples", type=Path, metavar="FOLDER", help="a checkout of pytorch/examples")
    add("--peer", metavar="PROGRAM", help="the torch-preflight executable")
    add("--repositories", type=Path, metavar="FOLDER", help="a folder of real repositories")
    add("--parts", nargs="+", choices=PARTS, help="default: all that have their flags")
    add("--files", type=int, default=400, help="and ten times as many (default: 400)")
    add("--loops", type=int, default=200, help="and ten times as many (default: 200)")
    add("--rounds", type=int, default=3, help="times are their median (default: 3)")
    options = parser.parse_args()
    if min(options.files, options.loops, options.rounds) < 1:
        parser.error("--files, --loops and --rounds must be at least 1")
    if bool(options.examples) != bool(options.peer):
        parser.error("--examples and --peer go together")
    for part in ("peer", "repositories"):
        if part in (options.parts or ()) and not getattr(options, part):
            parser.error(f"the part `{part}` needs --{part}")
    for folder in (options.examples, options.repositories):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    if options.peer:
        if not (program := shutil.which(options.peer)):
            parser.error(f"{options.peer} is not a program")
        options.peer = os.path.abspath(program)
    return options


def main() -> None:
    options, missed = parsed_options(), False
    machine = f"{platform.system()} {platform.machine()}, {CORES} cores"
    print(f"Python {platform.python_version()}, {machine}; rounds: {options.rounds}\n")
    print("| measured | figure | target | holds |\n| --- | --- | --- | --- |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts or PARTS:
            for row in rows(part, options, Path(scratch)):
                print(row, flush=True)
                missed |= not row.holds
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
