"""NumPy, whose arrays take a tensor as numbers unless they are arrays of objects."""

from __future__ import annotations

from autodetach.domain.values import Call, Library, Value, constant
from autodetach.interpret.machine import Machine
from autodetach.interpret.unknown import report
from autodetach.libraries import LIBRARIES

LIBRARIES.usual_names["np"] = "numpy"


@LIBRARIES.packages("numpy")
def _function(m: Machine, dotted: str, call: Call) -> Value | None:
    if dotted.endswith((".frompyfunc", ".vectorize")) or any(map(_is_object_type, call.values)):
        return None
    if not m.grad:  # an array takes the dtype of the tensors
        m.needs_tensors(call.first, dotted, call.node)
    return report(m, call)


def _is_object_type(value: Value) -> bool:
    if type(value) is Library:
        return value.name.endswith((".object", ".object_"))
    return constant(value) in ("O", "object")
