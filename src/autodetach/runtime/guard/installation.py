"""Puts the guard in place, once for each process."""

from __future__ import annotations

import os
from functools import cache

from . import children, environment, hub, trackers
from .patching import Patches


@cache
def install(scratch: str) -> None:
    variables = environment.guarded(os.environ, scratch)
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    patches = Patches()
    trackers.switch_off(patches, scratch)
    hub.hold_back(patches, scratch)
    children.pass_on(patches, scratch)
    if environment.is_redirected(scratch):
        from . import audit, native, redirection
        from .layer import Layer

        layer = Layer(scratch)
        redirection.redirect(layer, patches)
        native.redirect(layer, patches)
        audit.watch(layer, programs=not os.path.exists(os.path.join(scratch, "mounted")))
    patches.start()
