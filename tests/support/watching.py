"""A server that imports PyTorch once, and forks to watch each training program.

It reads one folder a line, runs the `train.py` there, and writes `run.json` beside the folder.
`training_runs` is its client.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import json
import os
import re
import runpy
import signal
import sys
import warnings
from pathlib import Path

import torch
from torch.optim import optimizer as optimizers

SLOW_IMPORTS = ("accelerate", "lightning", "snntorch", "spikingjelly.activation_based.neuron")
SECONDS = 300
CALLS_BETWEEN_COUNTS = 5


def nodes_alive() -> int:
    """The autograd nodes that the program's tensors can still reach."""
    tensors = [thing for thing in gc.get_objects() if torch.Tensor in type(thing).__mro__]
    reached = frontier = {tensor.grad_fn for tensor in tensors} - {None}
    while frontier:
        frontier = {edge[0] for node in frontier for edge in node.next_functions} - reached - {None}
        reached = reached | frontier
    return len(reached)


class Watcher(io.StringIO):
    """The program's standard output, which also counts its steps, passes and nodes."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: list[list[float]] = []
        self.has_learned: dict[torch.Tensor, bool] = {}
        self.retained = self.nodes = self.calls = 0
        self.real_backward = torch.autograd.backward

    def install(self) -> None:
        optimizers.register_optimizer_step_post_hook(self.stepped)
        torch.nn.modules.module.register_module_forward_hook(self.called)
        torch.autograd.backward = self.backward

    def count_nodes(self) -> None:
        self.nodes = max(self.nodes, nodes_alive())

    def write(self, text: str) -> int:
        self.count_nodes()
        return super().write(text)

    def stepped(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        values = []
        for group in optimizer.param_groups:
            for weight in group["params"]:
                values += weight.detach().reshape(-1).tolist()
                pushed = weight.grad is not None and bool(weight.grad.count_nonzero())
                if weight.requires_grad:
                    self.has_learned[weight] = pushed or self.has_learned.get(weight, False)
        self.weights.append(values)
        self.count_nodes()

    @torch.compiler.disable
    def called(self, *_: object) -> None:
        self.calls += 1
        if self.calls % CALLS_BETWEEN_COUNTS == 0:
            self.count_nodes()

    def backward(self, tensors, grad_tensors=None, retain_graph=None, create_graph=False, **rest):
        if retain_graph and not create_graph:
            self.retained += 1
        self.real_backward(tensors, grad_tensors, retain_graph, create_graph, **rest)


def watch(folder: Path) -> dict[str, object]:
    os.chdir(folder)
    sys.path[0], sys.argv = str(folder), ["train.py"]
    watcher, error = Watcher(), ""
    watcher.install()
    torch.manual_seed(0)
    try:
        with contextlib.redirect_stdout(watcher):
            runpy.run_path("train.py", run_name="__main__")
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
    return {
        "error": error,
        "output": watcher.getvalue(),
        "weights": watcher.weights,
        "starved": sum(not learned for learned in watcher.has_learned.values()),
        "retained": watcher.retained,
        "nodes": watcher.nodes,
    }


def import_ahead(folder: Path) -> None:
    """Import here what the program will, so that later programs find it loaded."""
    text = "".join(path.read_text("utf-8") for path in folder.rglob("*.py"))
    for module in ("torch._dynamo", *SLOW_IMPORTS):
        if re.search(rf"(from|import) {module.partition('.')[0]}\b", text):
            importlib.import_module(module)
    gc.freeze()


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for line in sys.stdin:
        folder = Path(line.rstrip("\n"))
        import_ahead(folder)
        if not (child := os.fork()):
            signal.alarm(SECONDS)
            try:
                folder.with_name("run.json").write_text(json.dumps(watch(folder)))
                os._exit(0)
            finally:
                os._exit(1)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


if __name__ == "__main__":
    serve()
