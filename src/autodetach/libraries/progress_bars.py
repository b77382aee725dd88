"""tqdm and Rich, whose bars give the items that they are given."""

from __future__ import annotations

from autodetach.domain.values import Call, Value
from autodetach.interpret.machine import Machine
from autodetach.interpret.unknown import report
from autodetach.libraries import LIBRARIES
from autodetach.libraries.python.builtins import counting

LIBRARIES.usual_names["tqdm"] = "tqdm"


@LIBRARIES.functions("rich.progress.track")
def _track(m: Machine, call: Call) -> Value:
    return call.get(0, "iterable") or m.plain()


@LIBRARIES.packages("tqdm")
def _tqdm(m: Machine, dotted: str, call: Call) -> Value:
    name = dotted.rpartition(".")[2]
    if name == "trange":
        return counting(m, call)
    return _track(m, call) if name.startswith("tqdm") else report(m, call)
