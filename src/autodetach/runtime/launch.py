"""Started by the user's interpreter as `python launch.py ORDER SCRIPT ARGS`, to load the probe.

That interpreter need not have autodetach, so the probe is loaded by its path, under its own name.
"""

import sys

if __name__ == "__main__":
    safe_path = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
    if not safe_path:
        del sys.path[0]  # this folder

    import importlib
    import os
    import types

    package = types.ModuleType("_autodetach_probe")
    package.__path__ = [os.path.join(os.path.dirname(__file__), "probe")]
    sys.modules[package.__name__] = package
    importlib.import_module("_autodetach_probe.program").run(sys.argv[1], sys.argv[2:], safe_path)
