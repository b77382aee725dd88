"""Runs training programs under real PyTorch, and compares what they do."""

from __future__ import annotations

import atexit
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from autodetach import api

Files = Mapping[str, str]  # the text of each module, by relative path
SCRIPT = "train.py"
ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
CRASHES = {
    "second-backward": "through the graph a second time",
    "changed-in-place": "modified by an inplace operation",
}


@dataclass(frozen=True)
class Run:
    error: str
    output: str
    weights: list[list[float]]  # what each optimizer step left behind
    starved: int  # stepped parameters that never had a gradient
    retained: int  # backward passes that were told to keep their graph
    nodes: int  # the most autograd nodes seen alive at once

    @property
    def numbers(self) -> list[float]:
        """What was printed, whether as a float or as a tensor."""
        words = re.findall(r"[\w.+-]+", self.output)
        return [float(word) for word in words if re.fullmatch(r"-?(\d+\.?\d*(e.\d+)?|nan)", word)]

    def learns_as(self, other: Run) -> bool:
        return len(self.weights) == len(other.weights) and all(
            _near(ours, theirs, 1e-6)
            for ours, theirs in zip(self.weights, other.weights, strict=True)
        )

    def prints_as(self, other: Run) -> bool:
        return _near(self.numbers, other.numbers, 1e-3)

    def symptoms(self, sound: Run) -> set[str]:
        """Each way in which this run is worse than that of a sound program."""
        if self.error:
            return {name for name, text in CRASHES.items() if text in self.error} or {self.error}
        seen = {
            "other-weights": not self.learns_as(sound),
            "other-numbers": self.learns_as(sound) and not self.prints_as(sound),
            "retained-graphs": self.retained > sound.retained,
            "growing-graph": self.nodes > 2 * sound.nodes + 5,
        }
        return {name for name, shows in seen.items() if shows}


def _near(ours: list[float], theirs: list[float], margin: float) -> bool:
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=margin, abs_tol=margin)
        for a, b in zip(ours, theirs, strict=True)
    )


def save(files: Files, folder: Path) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@cache
def _server() -> subprocess.Popen[str]:
    server = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("watching.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | ENVIRONMENT,
    )
    atexit.register(server.communicate)
    return server


def run(files: Files) -> Run:
    """Run `train.py` from a fixed seed."""
    return _run(tuple(sorted(files.items())))


@cache
def _run(files: tuple[tuple[str, str], ...]) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "program")
        save(dict(files), folder)
        print(folder, file=_server().stdin, flush=True)
        if (status := _server().stdout.readline().strip()) != "0":
            raise RuntimeError(f"the program was not watched to its end (status {status or '?'})")
        return Run(**json.loads(Path(scratch, "run.json").read_text()))


@dataclass(frozen=True)
class Checked:
    """What autodetach makes of a program."""

    findings: list[api.Finding]
    fixed: Files  # after `fix --yes`
    safely_fixed: Files  # after `fix --yes --safe-only`

    @property
    def messages(self) -> list[str]:
        return [f"{finding.rule}: {finding.message}" for finding in self.findings]


def check(files: Files) -> Checked:
    return _check(tuple(sorted(files.items())))


@cache
def _check(files: tuple[tuple[str, str], ...]) -> Checked:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        save(dict(files), folder)
        result = api.check(folder)
        if result.errors:
            raise result.errors[0]

        def after(rewrites: list[api.Rewrite]) -> Files:
            changed = result.contents(rewrites).items()
            return dict(files) | {p.relative_to(folder).as_posix(): b.decode() for p, b in changed}

        safe = [rewrite for rewrite in result.rewrites if rewrite.safety is api.Safety.SAFE]
        return Checked(result.findings, after(result.default_rewrites), after(safe))
