"""The command line. Each command is a module, and a line in `app`."""

from autodetach.cli.app import main

__all__ = ["main"]
