"""Loads the guard and the probe into the user's interpreter.

The program is started as `python launch.py SCRATCH ORDER SCRIPT ARGS`, with an empty SCRATCH if
it may have side effects. The processes that it starts run this file for the guard alone. That
interpreter need not have autodetach, so this folder is loaded by its path, under a name of its own.
"""

import sys


def load(module: str, function: str, *arguments: object) -> None:
    import importlib
    import os
    import types

    package = types.ModuleType("_autodetach")
    package.__path__ = [os.path.dirname(__file__)]
    sys.modules.setdefault(package.__name__, package)
    getattr(importlib.import_module(f"{package.__name__}.{module}"), function)(*arguments)


if __name__ == "__main__":
    safe_path = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
    if not safe_path:
        del sys.path[0]  # this folder
    if sys.argv[1]:
        load("guard.installation", "install", sys.argv[1])
    load("probe.program", "run", sys.argv[2], sys.argv[3:], safe_path)
elif scratch := globals().get("SCRATCH"):
    load("guard.installation", "install", scratch)
