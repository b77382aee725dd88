"""The files and notebooks that are open in the editor, as values that a check can hold on to."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from autodetach.lsp.text import Text
from autodetach.source.document import Document, from_cells, from_text
from autodetach.source.limits import is_notebook


@dataclass(frozen=True)
class Buffer:
    """An open file with its one text, or an open notebook with a text for each cell."""

    uri: str
    path: Path
    texts: tuple[Text, ...]

    @cached_property
    def document(self) -> Document:
        """Raises SourceError."""
        if not is_notebook(self.path):
            return from_text(self.path, self.texts[0].content)
        sources = [text.content if text.language == "python" else None for text in self.texts]
        return from_cells(self.path, sources)


@dataclass(frozen=True)
class Workspace:
    """All that the editor has said at one moment. Each change makes a new one."""

    codec: PositionCodec = field(default_factory=PositionCodec)
    folders: tuple[Path, ...] = ()  # as the editor spells them, which may be through a link
    buffers: Mapping[str, Buffer] = field(default_factory=dict)
    saves: int = 0  # how often files may have changed on disk
    listings: int = 0  # how often files may have come or gone

    def holder(self, uri: str) -> tuple[Buffer, Text] | None:
        """The open file or cell at `uri`, and the buffer that it is part of."""
        held = ((b, text) for b in self.buffers.values() for text in b.texts if text.uri == uri)
        return next(held, None)

    def root(self, path: Path) -> Path | None:
        """The outermost workspace folder that holds `path`, free of links."""
        roots = (root for root in self._spellings if path.is_relative_to(root))
        return min(roots, key=lambda root: len(root.parts), default=None)

    def uri(self, path: Path) -> str:
        """What the editor would call a file that is not open."""
        if root := self.root(path):
            path = self._spellings[root] / path.relative_to(root)
        return path.as_uri()

    def with_folders(self, added: Iterable[str], removed: Iterable[str] = ()) -> Workspace:
        gone = _local(removed)
        return replace(self, folders=(*(f for f in self.folders if f not in gone), *_local(added)))

    def after_save(self, *, relist: bool) -> Workspace:
        return replace(self, saves=self.saves + 1, listings=self.listings + relist)

    def opened(self, item: types.TextDocumentItem) -> Workspace:
        path = self._path(item.uri)
        if is_notebook(path):  # JupyterLab and jupytext send a notebook's code under its name
            path = path.with_name(f"{path.name}.py")
        return self._with(Buffer(item.uri, path, (self._text(item),)))

    def changed(self, params: types.DidChangeTextDocumentParams) -> Workspace:
        if not (buffer := self.buffers.get(params.text_document.uri)):
            return self
        text = buffer.texts[0].changed(params.text_document.version, params.content_changes)
        return self._with(replace(buffer, texts=(text,)))

    def opened_notebook(self, params: types.DidOpenNotebookDocumentParams) -> Workspace:
        notebook = params.notebook_document
        path = self._path(notebook.uri)
        if not is_notebook(path):
            path = path.with_name(f"{path.name}.ipynb")
        known = {item.uri: self._text(item) for item in params.cell_text_documents}
        return self._with(Buffer(notebook.uri, path, self._cells(notebook.cells, known)))

    def changed_notebook(self, params: types.DidChangeNotebookDocumentParams) -> Workspace:
        buffer, change = self.buffers.get(params.notebook_document.uri), params.change.cells
        if not buffer or not change:
            return self
        cells = list(buffer.texts)
        if structure := change.structure:
            known = {
                text.uri: text for text in (*cells, *map(self._text, structure.did_open or ()))
            }
            start = structure.array.start
            added = self._cells(structure.array.cells or (), known)
            cells[start : start + structure.array.delete_count] = added
        for typed in change.text_content or ():
            uri, version = typed.document.uri, typed.document.version
            cells = [c.changed(version, typed.changes) if c.uri == uri else c for c in cells]
        return self._with(replace(buffer, texts=tuple(cells)))

    def closed(self, uri: str) -> Workspace:
        return replace(self, buffers={key: b for key, b in self.buffers.items() if key != uri})

    @cached_property
    def _spellings(self) -> dict[Path, Path]:
        return {Path(os.path.realpath(folder)): folder for folder in self.folders}

    def _with(self, buffer: Buffer) -> Workspace:
        return replace(self, buffers={**self.buffers, buffer.uri: buffer})

    def _text(self, item: types.TextDocumentItem) -> Text:
        return Text(item.uri, item.version, item.text, self.codec, item.language_id)

    def _cells(
        self, cells: Iterable[types.NotebookCell], known: Mapping[str, Text]
    ) -> tuple[Text, ...]:
        return tuple(
            known[cell.document]
            if cell.kind == types.NotebookCellKind.Code and cell.document in known
            else Text(cell.document, None, "", self.codec, "markdown")
            for cell in cells
        )

    def _path(self, uri: str) -> Path:
        """Text that is no file lies in the first folder, under a name that nothing imports."""
        if local := to_fs_path(uri):
            return Path(os.path.realpath(local))
        name = "".join(c if c.isalnum() else "-" for c in uri)[-100:]
        return next(iter(self._spellings), Path.cwd()) / f"{name}.unsaved"


def _local(uris: Iterable[str]) -> list[Path]:
    return [Path(path) for uri in uris if (path := to_fs_path(uri))]
