"""What the analysis knows of each library. A module here registers itself when it is imported."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from autodetach.interpret.registry import Registry

LIBRARIES = Registry()


@cache
def loaded() -> Registry:
    for module in walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
    return LIBRARIES
