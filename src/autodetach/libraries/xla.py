"""PyTorch/XLA, which computes lazily, so that reading a number stalls the device."""

from __future__ import annotations

from autodetach.domain.values import NONE, Call, Value
from autodetach.interpret.machine import Machine
from autodetach.libraries import LIBRARIES
from autodetach.libraries.pytorch import training


@LIBRARIES.packages("torch_xla")
def _function(m: Machine, dotted: str, call: Call) -> Value | None:
    m.trace.no_numbers = m.trace.no_numbers or m.point.site(call.node)
    if dotted.endswith(".optimizer_step"):
        return training.step(m, call.get(0, "optimizer") or NONE, call.of())
    return None if call.values else m.plain()
