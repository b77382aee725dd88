"""einops, whose functions rearrange one tensor."""

from __future__ import annotations

from autodetach.domain.tensors import operate
from autodetach.domain.values import Call, Value
from autodetach.interpret.machine import Machine
from autodetach.libraries import LIBRARIES


@LIBRARIES.functions("einops.rearrange", "einops.repeat")
def _rearrange(m: Machine, call: Call) -> Value:
    return operate(m, "reshape", [call.first], call.node)


@LIBRARIES.functions("einops.reduce", "einops.einsum")
def _compute(m: Machine, call: Call) -> Value:
    result = operate(m, "einsum", call.values, call.node)
    result.scalar = False
    return result
