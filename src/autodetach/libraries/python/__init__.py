"""Python's builtins and standard library."""

from collections.abc import Callable

from autodetach.interpret.registry import Handler
from autodetach.libraries import LIBRARIES


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Register a function by its dotted names. One without a dot is a builtin's."""
    return LIBRARIES.functions(*(name if "." in name else f"builtins.{name}" for name in names))
