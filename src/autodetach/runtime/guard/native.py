"""Redirects the paths that well-known libraries open in native code."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from .layer import Layer
from .patching import Function, Hook, Patches, argument, replace
from .redirection import is_path
from .refusal import refuse

_SQLITE_ATTACH = 24


class Opener(NamedTuple):
    """A function that takes a path. `mode` is as for `open`, unless the parameter `by` gives it."""

    module: str
    function: str
    at: int
    keyword: str
    mode: str
    by: str = ""  # it follows the path


_OPENERS = (
    Opener("torch._C", "PyTorchFileWriter", 0, "", "w"),
    Opener("torch._C", "PyTorchFileReader", 0, "", "r"),
    Opener("torch._C", "import_ir_module", 1, "", "r"),
    Opener("torch.jit._script", "RecursiveScriptModule.save", 1, "f", "w"),
    Opener("torch.jit._script", "RecursiveScriptModule._save_for_lite_interpreter", 1, "", "w"),
    Opener("torch", "jit.ScriptFunction.save", 1, "filename", "w"),
    Opener("torch", "from_file", 0, "filename", "r", by="shared"),
    Opener("torch", "UntypedStorage.from_file", 0, "filename", "r", by="shared"),
    Opener("torch.autograd.profiler", "profile.export_chrome_trace", 1, "path", "w"),
    Opener("torch.distributed.rendezvous", "FileStore", 0, "file_name", "r+"),
    Opener("safetensors", "serialize_file", 1, "filename", "w"),
    Opener("safetensors", "safe_open", 0, "filename", "r"),
    Opener("h5py._hl.files", "File.__init__", 1, "name", "r", by="mode"),
    Opener("pyarrow.lib", "OSFile", 0, "path", "r", by="mode"),
    Opener("pyarrow.lib", "memory_map", 0, "path", "r", by="mode"),
    Opener("pyarrow.parquet.core", "ParquetWriter.__init__", 1, "where", "w"),
    Opener("pyarrow.parquet.core", "ParquetFile.__init__", 1, "source", "r"),
    Opener("pyarrow.parquet.core", "read_table", 0, "source", "r"),
    Opener("cv2", "imwrite", 0, "filename", "w"),
    Opener("cv2", "VideoWriter", 0, "filename", "w"),
    Opener("cv2", "imread", 0, "filename", "r"),
    Opener("tokenizers", "Tokenizer.save", 1, "path", "w"),
    Opener("tokenizers", "Tokenizer.from_file", 0, "path", "r"),
)


def redirect(layer: Layer, patches: Patches) -> None:
    for opener in _OPENERS:
        patches.wrap(opener.module, opener.function, _opening(layer, opener))
    patches.wrap("sqlite3.dbapi2", "connect", _connecting(layer))
    patches.wrap("sqlite3", "connect", _connecting(layer))


def _place(layer: Layer, path: Any, mode: str) -> str:
    with layer.unredirected():
        entry = layer.find(os.fsdecode(path))
        if mode in ("r", "rb"):
            return entry.actual
        return layer.writable(entry, keep=mode not in ("w", "wb"))


def _opening(layer: Layer, opener: Opener) -> Hook:
    def hook(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        path = argument(args, kwargs, opener.at, opener.keyword, None)
        if is_path(path) and "://" not in os.fsdecode(path):
            given = argument(args, kwargs, opener.at + 1, opener.by, None) if opener.by else None
            mode = "r+" if given is True else given or opener.mode
            try:
                place = _place(layer, path, mode)
            except (FileNotFoundError, NotADirectoryError):  # for the library to report in its way
                place = layer.copy_of(os.path.abspath(os.fsdecode(path)))
            replace(args, kwargs, opener.at, opener.keyword, place)
        return original(*args, **kwargs)

    return hook


def _connecting(layer: Layer) -> Hook:
    def authorize(action: int, file: str | None, *details: object) -> int:
        if action == _SQLITE_ATTACH and file not in ("", ":memory:"):
            refuse(layer.scratch, f"attach {file or 'a file'} to an SQLite database")
        return 0

    def hook(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if layer.busy:
            return original(*args, **kwargs)
        name = os.fsdecode(argument(args, kwargs, 0, "database", ""))
        if name.startswith("file:") and argument(args, kwargs, 7, "uri", False):
            name = _database_address(layer, name)
        elif name not in ("", ":memory:"):
            name = _database(layer, name)
        replace(args, kwargs, 0, "database", name)
        with layer.unredirected():
            connection = original(*args, **kwargs)
        connection.set_authorizer(authorize)
        return connection

    return hook


def _database(layer: Layer, path: str) -> str:
    path = os.path.realpath(path)
    for suffix in ("-wal", "-journal"):
        if os.path.exists(path + suffix) and _place(layer, path, "r") != layer.copy_of(path):
            _place(layer, path + suffix, "r+")
    return _place(layer, path, "r+")


def _database_address(layer: Layer, address: str) -> str:
    from urllib.parse import parse_qsl, urlencode, urlsplit
    from urllib.request import pathname2url, url2pathname

    parts = urlsplit(address)
    path, options = url2pathname(parts.path), dict(parse_qsl(parts.query))
    if path in ("", ":memory:") or options.get("mode") == "memory":
        return address
    place = _place(layer, path, "r")
    only_reads = options.get("mode") == "ro" or options.get("immutable") == "1"
    if only_reads and not layer.is_direct(place) and not os.path.exists(path + "-wal"):
        options["immutable"] = "1"  # or even a reader may make files beside it
    else:
        place = _database(layer, path)
    return f"file:{pathname2url(place)}?{urlencode(options)}"
