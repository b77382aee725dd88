"""How much longer `autodetach trace` takes than a plain run of the same small program.

    python benchmarks/tracing.py [--repeats N] [FOLDER ...]

Each FOLDER holds a `train.py`, and is copied before it is run. With none, three built-in programs
are used. Both commands are timed whole, in turns, so the trace includes its analysis and diffs.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TEMPLATE = """\
import torch
from torch import nn

rnn, head = nn.GRUCell(8, 16), nn.Linear(16, 1)
optimizer = torch.optim.Adam([*rnn.parameters(), *head.parameters()])
state, total = None, 0
for batch in torch.randn(10, 20, 4, 8):
    for frame in batch:
        state = rnn(frame, state)
    loss = head(state).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    state = {state}
    total += {term}
print(total)
"""
PROGRAMS = {
    "correct": TEMPLATE.format(state="state.detach()", term="loss.item()"),
    "leaks": TEMPLATE.format(state="state.detach()", term="loss"),
    "crashes": TEMPLATE.format(state="state.clone()", term="loss.item()"),
}
PLAIN = [sys.executable, "train.py"]
TRACED = [sys.executable, "-m", "autodetach", "trace", "--", *PLAIN]


def seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(f"{folder.name}: status {done.returncode}\n{done.stderr}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description="Time `autodetach trace` against a plain run.")
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases: dict[str, Path] = {}
        for number, source in enumerate(arguments.folders):
            cases[str(source)] = shutil.copytree(source, Path(scratch, str(number)))
        for name, text in () if cases else PROGRAMS.items():
            cases[name] = Path(scratch, name)
            cases[name].mkdir()
            (cases[name] / "train.py").write_text(text)
        print(f"Medians of {arguments.repeats} runs\n  plain    trace  ratio  program")
        for name, folder in cases.items():
            seconds(TRACED, folder)  # fills the disk cache
            pairs = [
                (seconds(PLAIN, folder), seconds(TRACED, folder)) for _ in range(arguments.repeats)
            ]
            plain, traced = map(statistics.median, zip(*pairs, strict=True))
            print(f"{plain:5.2f} s  {traced:5.2f} s  {traced / plain:5.2f}  {name}")


if __name__ == "__main__":
    main()
