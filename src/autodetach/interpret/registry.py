"""A table of the library functions that the interpreter implements."""

from __future__ import annotations

from collections.abc import Callable

from autodetach.domain.state import Machine
from autodetach.domain.values import Call, Value

Handler = Callable[[Machine, Call], Value]


class Handlers(dict[str, Handler]):
    """As a decorator, it takes dotted names. One without a dot is a builtin's."""

    def __call__(self, *names: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.update({n if "." in n else f"builtins.{n}": handler for n in names})
            return handler

        return register
