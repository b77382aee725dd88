"""Packages that call a program's main function once, with its options."""

from __future__ import annotations

from autodetach.domain.values import Call, Value
from autodetach.interpret.machine import Machine
from autodetach.libraries import LIBRARIES
from autodetach.libraries.python.definitions import unchanged

LIBRARIES.decorators("hydra.main", "*.command", "*.option", "*.argument")(unchanged)


@LIBRARIES.functions("absl.app.run", "typer.run")
def _run(m: Machine, call: Call) -> Value:
    return m.call(call.first, Call(call.node, [], open=True))
