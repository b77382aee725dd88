"""Changes a library's functions when the program imports it, and imports none itself."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

Function = Callable[..., Any]
Hook = Callable[[Function, "list[Any]", "dict[str, Any]"], Any]
"""Is given the original function and the arguments of a call, and stands in for that call."""


class Patches:
    """A finder on `sys.meta_path` that leaves the finding to the others."""

    def __init__(self) -> None:
        self._changes: dict[str, list[Callable[[ModuleType], None]]] = {}

    def on_import(self, module: str, change: Callable[[ModuleType], None]) -> None:
        self._changes.setdefault(module, []).append(change)

    def wrap(self, module: str, name: str, hook: Hook) -> None:
        self.on_import(module, lambda imported: wrap(imported, name, hook))

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name in self._changes.keys() & sys.modules.keys():
            self._apply(name, sys.modules[name])

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._changes:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, functools.partial(self._apply, name))  # type: ignore[assignment]
        return spec

    def _apply(self, name: str, module: ModuleType) -> None:
        for change in self._changes[name]:
            change(module)


class _Loader:
    def __init__(self, loader: Any, then: Callable[[ModuleType], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)


def wrap(home: Any, name: str, hook: Hook) -> None:
    """`name` may have dots. A version of the library that lacks it is left as it is."""
    *owners, last = name.split(".")
    for owner in owners:
        home = getattr(home, owner, None)
    if (original := getattr(home, last, None)) is None:
        return

    def call(*args: Any, **kwargs: Any) -> Any:
        return hook(original, list(args), kwargs)

    replacement: object
    if isinstance(original, type):
        replacement = _stand_in(original, call)
    elif isinstance(original, FunctionType) or hasattr(original, "__objclass__"):
        replacement = functools.wraps(original)(call)
        if isinstance(vars(home).get(last), staticmethod):
            replacement = staticmethod(call)
    elif type(vars(home).get(last)).__name__ == "instancemethod":  # a method from pybind11
        replacement = call
    else:
        replacement = Builtin(original, call, getattr(home, "__name__", ""), last)
    setattr(home, last, replacement)


class Builtin:
    """Stands in for a native function. Like one, it takes no `self` when a class keeps it."""

    def __init__(self, original: Function, call: Function, module: str, name: str) -> None:
        functools.update_wrapper(self, original)
        self._call, self._name, self.__module__ = call, name, module

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._name


def _stand_in(original: type, call: Function) -> type:
    """A class that makes and recognises instances of a native one, which may allow no subclass."""

    class Forwarding(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return call(*args, **kwargs)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, original)

        def __getattr__(cls, name: str) -> Any:
            return getattr(original, name)

    return Forwarding(original.__name__, (), {"__module__": original.__module__})


def argument(args: list[Any], kwargs: dict[str, Any], at: int, name: str, default: Any) -> Any:
    return args[at] if at < len(args) else kwargs.get(name, default)


def replace(args: list[Any], kwargs: dict[str, Any], at: int, name: str, value: Any) -> None:
    if at < len(args):
        args[at] = value
    else:
        kwargs[name] = value


def forcing(**values: Any) -> Hook:
    """A hook that gives these parameters these values, whatever the caller passed."""

    def hook(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        import inspect

        parameters = inspect.signature(original).parameters
        for at, (name, parameter) in enumerate(parameters.items()):
            if name in values:
                by_name = parameter.kind is parameter.KEYWORD_ONLY
                replace(args, kwargs, len(args) if by_name else at, name, values[name])
        return original(*args, **kwargs)

    return hook
