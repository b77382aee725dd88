"""`autodetach lsp`."""

import sys

import typer


def lsp() -> None:
    """Run the language server, on standard input and output."""
    from autodetach.lsp.server import serve

    if sys.stdin.isatty():
        print("This command is for an editor to start. Ctrl-D ends it.", file=sys.stderr)
    # The protocol fixes these two statuses.
    raise typer.Exit(0 if serve() else 1)
