"""Open files, and pickles."""

from __future__ import annotations

from autodetach.domain.values import Call, Value
from autodetach.interpret.machine import Machine
from autodetach.libraries.python import handles
from autodetach.libraries.pytorch import data

_PICKLERS = ("pickle", "_pickle", "dill", "joblib")

handles("open", "gzip.open", "io.open")(data.opened)
handles(*(f"{package}.dump" for package in _PICKLERS))(data.save)


@handles(*(f"{package}.load" for package in _PICKLERS))
def _load(m: Machine, call: Call) -> Value:
    return data.load(m, call, pickled=True)
