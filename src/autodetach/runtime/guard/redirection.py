"""Makes Python's file functions go through the layer."""

from __future__ import annotations

import builtins
import errno
import genericpath
import io
import os
import stat
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from .layer import Entry, Layer, error
from .listing import Listing
from .patching import Builtin, Function, Patches, argument, replace

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_READING = ("stat", "access", "statvfs", "getxattr", "listxattr", "lstat", "readlink")
_CHANGING = ("chmod", "chown", "utime", "truncate", "setxattr", "removexattr", "chflags", "lchown")
_MAKING = ("mkdir", "mkfifo", "mknod")
_OF_LINKS = ("lstat", "readlink", "lchown")


def redirect(layer: Layer, patches: Patches) -> None:
    calls = _Calls(layer)
    hooks: dict[str, Function] = {
        **dict.fromkeys(_READING, calls.read),
        **dict.fromkeys(_CHANGING, calls.change),
        **dict.fromkeys(_MAKING, calls.make),
        **dict.fromkeys(("remove", "unlink", "rmdir"), calls.remove),
        **dict.fromkeys(("rename", "replace"), calls.move),
        **dict.fromkeys(("listdir", "scandir"), calls.entries),
        **dict.fromkeys(("link", "symlink"), calls.link),
        "open": calls.open,
        "chdir": calls.enter,
        "getcwd": calls.current,
        "getcwdb": calls.current,
    }
    new = {
        getattr(os, name): calls.standing_in(os, name, hook)
        for name, hook in hooks.items()
        if hasattr(os, name)
    }
    new[io.open] = Builtin(io.open, calls.open_file, "io", "open")
    new[io.open_code] = Builtin(io.open_code, lambda path: open(path, "rb"), "io", "open_code")  # noqa: SIM115
    for supporting in (os.supports_follow_symlinks, os.supports_dir_fd, os.supports_fd):
        supporting.update([new[function] for function in supporting if function in new])
    _rebind(new)
    if sys.platform == "win32":  # these would go round `os`
        for name in ("exists", "isdir", "isfile", "islink", "lexists"):
            setattr(os.path, name, getattr(genericpath, name, getattr(os.path, name)))
        vars(sys.modules.get("_winapi") or __import__("_winapi")).pop("CopyFile2", None)
    sys.dont_write_bytecode = True
    patches.wrap("subprocess", "Popen.__init__", calls.start)


def _rebind(new: dict[Function, Builtin]) -> None:
    """Also where a module has kept a function under a name of its own, and for `import`."""
    by_identity = {id(function): builtin for function, builtin in new.items()}
    importing: Any = sys.modules["_frozen_importlib_external"]
    importing._os = SimpleNamespace(**vars(importing._os))
    importing.FileLoader.get_data = lambda loader, path: _contents(path)
    homes: list[object] = [importing._os, builtins]
    homes += [getattr(sys.modules.get("pathlib"), "_NormalAccessor", builtins)]
    homes += [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and name not in ("posix", "nt", "_io", Layer.__module__)
    ]
    for home in homes:
        for name, value in list(vars(home).items()):
            if id(value) in by_identity:
                setattr(home, name, by_identity[id(value)])


def _contents(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def is_path(value: object) -> bool:
    return isinstance(value, (str, bytes, os.PathLike)) and bool(os.fspath(value))


class _Calls:
    """Each hook is given the real function, and the arguments with the first path in place."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self._open = layer, io.open

    def standing_in(self, module: ModuleType, name: str, hook: Function) -> Builtin:
        original = getattr(module, name)
        keywords = ("src", "dst") if hook in (self.move, self.link) else ("path",)

        def call(*args: Any, **kwargs: Any) -> Any:
            if self.layer.busy:
                return original(*args, **kwargs)
            args += tuple(kwargs.pop(key) for key in keywords[len(args) :] if key in kwargs)
            self.layer.busy = True
            try:
                return hook(original, *args, **kwargs)
            except OSError as failure:
                _name_paths(failure, *args[: len(keywords)])
                raise
            finally:
                self.layer.busy = False

        return Builtin(original, call, module.__name__, name)

    def _find(self, path: Any, folder: int | None = None, follow: bool = True) -> Entry:
        if not (name := os.fsdecode(path)):
            raise error(errno.ENOENT)
        return self.layer.find(
            name if folder is None else os.path.join(path_of(folder), name), follow
        )

    def _named(self, function: Function, path: Any, kwargs: dict[str, Any]) -> Entry:
        follow = kwargs.get("follow_symlinks", function.__name__ not in _OF_LINKS)
        return self._find(path, kwargs.pop("dir_fd", None), follow)

    def read(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        if is_path(path):
            try:
                actual = self._readable(self._named(function, path, kwargs))
            except OSError:
                if function.__name__ == "access":
                    return False
                raise
            path = os.fsencode(actual) if isinstance(path, bytes) else actual
        return function(path, *args, **kwargs)

    def change(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        if is_path(path):
            path = self.layer.writable(self._named(function, path, kwargs))
        elif isinstance(path, int) and os.name == "posix":
            path = self.layer.writable(self._find(path_of(path)))
        return function(path, *args, **kwargs)

    def make(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        return function(self._new(path, kwargs.pop("dir_fd", None)), *args, **kwargs)

    def _new(self, path: Any, folder: int | None) -> str:
        entry = self._find(path, folder, follow=False)
        if entry.mode:
            raise error(errno.EEXIST)
        return self.layer.writable(entry)

    def link(self, function: Function, source: Any, target: Any, *args: Any, **kwargs: Any) -> Any:
        if function.__name__ == "link":
            source = self.layer.writable(self._find(source, kwargs.pop("src_dir_fd", None)))
        folder = kwargs.pop("dir_fd", kwargs.pop("dst_dir_fd", None))
        return function(source, self._new(target, folder), *args, **kwargs)

    def open(self, function: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        follow = not (exclusive or flags & getattr(os, "O_NOFOLLOW", 0))
        entry = self._find(path, kwargs.pop("dir_fd", None), follow)
        if exclusive and entry.mode and not entry.direct:
            raise error(errno.EEXIST)
        if flags & WRITE_FLAGS:
            actual = self.layer.writable(entry, keep=not flags & os.O_TRUNC)
        else:
            actual = self._readable(entry)
        return function(actual, flags, *args, **kwargs)

    def _readable(self, entry: Entry) -> str:
        """A moved folder is made in the layer, so that a descriptor leads to its new name."""
        is_moved = stat.S_ISDIR(entry.mode) and entry.actual != entry.path
        return self.layer.writable(entry) if is_moved else entry.actual

    def _folder(self, entry: Entry) -> str:
        """A folder to work in. Its real path must lead back to the one that the program sees."""
        is_in_place = entry.real == entry.path and os.path.isdir(entry.path)
        return entry.path if is_in_place else self.layer.writable(entry)

    def open_file(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        if self.layer.busy or not is_path(file):
            return self._open(file, *args, **kwargs)
        given = list(args)
        opener = argument(given, kwargs, 6, "opener", None)

        def redirected(path: Any, flags: int) -> Any:
            self.layer.busy = False
            try:
                return opener(path, flags) if opener else os.open(path, flags, 0o666)
            finally:
                self.layer.busy = True

        replace(given, kwargs, 6, "opener", redirected)
        with self.layer.unredirected():
            return self._open(file, *given, **kwargs)

    def remove(self, function: Function, path: Any, *, dir_fd: int | None = None) -> Any:
        entry = self._find(path, dir_fd, follow=False)
        if entry.direct:
            return function(entry.actual)
        self._require_removable(entry, as_folder=function.__name__ == "rmdir")
        return self.layer.remove(entry)

    def _require_removable(self, entry: Entry, as_folder: bool) -> None:
        if not entry.mode:
            raise error(errno.ENOENT)
        if as_folder and self.layer.names(entry):
            raise error(errno.ENOTEMPTY)
        if not as_folder and stat.S_ISDIR(entry.mode):
            raise error(errno.EISDIR)

    def move(self, function: Function, old: Any, new: Any, **folders: int | None) -> Any:
        source = self._find(old, folders.get("src_dir_fd"), follow=False)
        target = self._find(new, folders.get("dst_dir_fd"), follow=False)
        if not source.mode:
            raise error(errno.ENOENT)
        if source.direct and target.direct:
            return function(source.actual, target.actual)
        if target.direct:
            raise error(errno.EXDEV)
        if source.path == target.path:
            return None
        if target.path.startswith(source.path + os.sep):
            raise error(errno.EINVAL)
        if target.mode:
            self._require_removable(target, as_folder=stat.S_ISDIR(source.mode))
        return self.layer.move(source, target)

    def entries(self, function: Function, path: Any = None) -> Any:
        given = os.curdir if path is None else path
        if isinstance(given, int) and not stat.S_ISDIR(os.fstat(given).st_mode):
            raise error(errno.ENOTDIR)
        folder = self._find(path_of(given) if isinstance(given, int) else given)
        if self.layer.is_untouched(folder) and _leads_to(given, folder.actual):
            return function(path)
        names: list[Any] = self.layer.names(folder)
        prefix = "" if isinstance(given, int) else os.fspath(given)
        if isinstance(prefix, bytes):
            names = list(map(os.fsencode, names))
        return names if function.__name__ == "listdir" else Listing(prefix, folder.path, names)

    def enter(self, function: Function, path: Any) -> Any:
        if is_path(path):
            entry = self._find(path)
            path = self._folder(entry) if stat.S_ISDIR(entry.mode) else entry.actual
        return function(path)

    def current(self, function: Function) -> Any:
        found = function()
        seen = self.layer.as_seen(os.fsdecode(found))
        return os.fsencode(seen) if isinstance(found, bytes) else seen

    def start(self, original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """A child process may be started in a folder, or on a script, that this run has made."""
        if is_path(folder := argument(args, kwargs, 10, "cwd", None)):
            with self.layer.unredirected():
                entry = self._find(folder)
                replace(args, kwargs, 10, "cwd", self._folder(entry))
        words = argument(args, kwargs, 1, "args", None)
        if isinstance(words, (list, tuple)):
            with self.layer.unredirected():
                replace(args, kwargs, 1, "args", [self._script(word, folder) for word in words])
        return original(*args, **kwargs)

    def _script(self, word: Any, folder: Any) -> Any:
        if not is_path(word) or not os.fsdecode(word).endswith(".py"):
            return word
        try:
            entry = self._find(os.path.join(os.fsdecode(folder or ""), os.fsdecode(word)))
        except OSError:
            return word
        return entry.actual if entry.mode and not _leads_to(word, entry.actual) else word


def _leads_to(given: Any, actual: str) -> bool:
    try:
        return os.path.samestat(os.stat(given), os.stat(actual))
    except OSError:
        return False


def _name_paths(failure: OSError, *paths: object) -> None:
    """An error names the paths that the program gave."""
    for field, path in zip(("filename", "filename2"), paths):
        setattr(failure, field, os.fspath(path) if isinstance(path, os.PathLike) else path)
