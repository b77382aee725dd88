"""NVIDIA's apex, for mixed precision."""

from __future__ import annotations

from autodetach.domain.values import Call, Ref, Tup, Value
from autodetach.interpret.machine import Machine
from autodetach.libraries import LIBRARIES


@LIBRARIES.functions("apex.amp.initialize")
def _initialize(m: Machine, call: Call) -> Value:
    return Tup(tuple(call.args[:2]))


@LIBRARIES.functions("apex.amp.scale_loss")
def _scale_loss(m: Machine, call: Call) -> Value:
    return call.first


@LIBRARIES.methods("scale_loss")
def _scale_loss_of_a_handle(m: Machine, handle: Ref, call: Call) -> Value:
    return call.first
