"""An editor for tests: it keeps its own text, and talks to a real `autodetach lsp` process."""

import asyncio
import re
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.protocol import default_converter
from pytest_lsp import LanguageClient, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features
from support.command_line import PROGRAM

PATIENCE = 120  # seconds until a test gives up on a server that never answers
FIX_ALL = "source.fixAll.autodetach"
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@asynccontextmanager
async def started(client="visual-studio-code", *, encoding="utf-16", root=None, adjust=None):
    """A server that believes it talks to `client`. `adjust` may change the capabilities."""
    capabilities = client_capabilities(client)
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    capabilities.notebook_document = types.NotebookDocumentClientCapabilities(
        types.NotebookDocumentSyncClientCapabilities()
    )
    if adjust:
        adjust(capabilities)
    editor = Editor(encoding, root)
    await editor.client.start_io(*PROGRAM, "lsp")
    try:
        params = types.InitializeParams(capabilities, root_uri=root and root.as_uri())
        editor.server = (await editor.client.initialize_session(params)).capabilities
        yield editor
    finally:
        await editor.client.shutdown_session()
        await editor.client.stop()
    assert editor.client._server.returncode == 0


class Editor:
    """Files are named relative to `root`; what has a colon is a URI already."""

    def __init__(self, encoding, root):
        self.encoding, self.root = encoding, root
        self.texts, self.versions, self.notebooks = {}, {}, {}
        self.published, self.registered = [], []
        self.client = LanguageClient(converter_factory=default_converter)
        own = {
            types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: lambda params: self.published.append(params),
            types.CLIENT_REGISTER_CAPABILITY: lambda p: self.registered.extend(p.registrations),
        }
        register_lsp_features(self.client, DEFAULT_CLIENT_FEATURES | own)

    def uri(self, name):
        return name if ":" in name else (self.root / name).as_uri()

    def text(self, name):
        return self.texts[self.uri(name)]

    def write(self, name, text):
        """Change a file behind the editor's back."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)

    def notice(self, name, change=types.FileChangeType.Changed):
        event = types.FileEvent(self.uri(name), change)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    def change_folders(self, added=(), removed=()):
        event = types.WorkspaceFoldersChangeEvent(
            *([types.WorkspaceFolder(p.as_uri(), p.name) for p in ps] for ps in (added, removed))
        )
        params = types.DidChangeWorkspaceFoldersParams(event)
        self.client.workspace_did_change_workspace_folders(params)

    def open(self, name, text=None):
        text = (self.root / name).read_bytes().decode() if text is None else text
        item = self._item(self.uri(name), text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def open_notebook(self, name, sources):
        """Returns the cells' URIs. None stands for a Markdown cell."""
        self.notebooks[uri := self.uri(name)] = 0
        cells, items = self._cells(uri, sources)
        notebook = types.NotebookDocument(uri, "jupyter-notebook", 0, cells)
        self.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))
        return [item.uri for item in items]

    def splice_cells(self, name, start, removed=(), sources=()):
        cells, items = self._cells(self.uri(name), sources)
        structure = types.NotebookDocumentCellChangeStructure(
            types.NotebookCellArrayChange(start, len(removed), cells),
            items,
            [types.TextDocumentIdentifier(uri) for uri in removed],
        )
        for uri in removed:
            del self.texts[uri]
        self._change_notebook(self.uri(name), structure=structure)
        return [item.uri for item in items]

    def replace(self, name, old, new):
        """Type `new` over the first `old`."""
        uri = self.uri(name)
        start = self.texts[uri].index(old)
        span = types.Range(*(self._position(uri, at) for at in (start, start + len(old))))
        self._edit(uri, [types.TextEdit(span, new)])

    def save(self, name):
        self.write(name, self.text(name))
        identifier = types.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(identifier))

    def close(self, name):
        identifier = types.TextDocumentIdentifier(uri := self.uri(name))
        if self.notebooks.pop(uri, None) is None:
            del self.texts[uri]
            self.client.text_document_did_close(types.DidCloseTextDocumentParams(identifier))
            return
        cells = [types.TextDocumentIdentifier(c) for c in self.texts if c.startswith(f"cell:{uri}")]
        for cell in cells:
            del self.texts[cell.uri]
        params = types.DidCloseNotebookDocumentParams(types.NotebookDocumentIdentifier(uri), cells)
        self.client.notebook_document_did_close(params)

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():
                await asyncio.sleep(0.01)

    async def diagnostics(self, name, rules=None):
        """Wait for diagnostics of the current text; with `rules`, for those that have just them."""
        uri = self.uri(name)

        def latest():
            return next((each for each in reversed(self.published) if each.uri == uri), None)

        def arrived():
            version = self.versions[uri] if uri in self.texts else None
            return (
                (last := latest())
                and last.version == version
                and rules in (None, [found.code for found in last.diagnostics])
            )

        await self.until(arrived)
        return list(latest().diagnostics)

    async def actions(self, name, at="", only=None):
        """The code actions with the cursor at the start of the first `at`."""
        uri = self.uri(name)
        place = self._position(uri, self.texts[uri].index(at))
        context = types.CodeActionContext([], only and [only])
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(uri), types.Range(place, place), context
        )
        return list(await self.client.text_document_code_action_async(params))

    async def hover(self, name, at):
        uri = self.uri(name)
        place = self._position(uri, self.texts[uri].index(at))
        params = types.HoverParams(types.TextDocumentIdentifier(uri), place)
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    def apply(self, action):
        """Apply an action as an editor would, opening the files that are closed."""
        for change in action.edit.document_changes:
            uri = change.text_document.uri
            is_open = uri in self.texts
            assert change.text_document.version == (self.versions[uri] if is_open else None)
            if not is_open:
                path = next(p for p in self.root.rglob("*.py") if p.as_uri() == uri)
                self.open(uri, path.read_bytes().decode("utf-8-sig"))
            self._edit(uri, change.edits)

    def covered(self, name, span):
        uri = self.uri(name)
        return self.texts[uri][self._offset(uri, span.start) : self._offset(uri, span.end)]

    def _edit(self, uri, edits):
        changes = []
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = self._offset(uri, edit.range.start), self._offset(uri, edit.range.end)
            self.texts[uri] = self.texts[uri][:start] + edit.new_text + self.texts[uri][end:]
            changes.append(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
        self.versions[uri] += 1
        identifier = types.VersionedTextDocumentIdentifier(self.versions[uri], uri)
        if uri.startswith("cell:"):
            typed = types.NotebookDocumentCellContentChanges(identifier, changes)
            self._change_notebook(uri.removeprefix("cell:").split("#")[0], text_content=[typed])
        else:
            params = types.DidChangeTextDocumentParams(identifier, changes)
            self.client.text_document_did_change(params)

    def _change_notebook(self, uri, **changes):
        self.notebooks[uri] += 1
        identifier = types.VersionedNotebookDocumentIdentifier(self.notebooks[uri], uri)
        event = types.NotebookDocumentChangeEvent(
            cells=types.NotebookDocumentCellChanges(**changes)
        )
        params = types.DidChangeNotebookDocumentParams(identifier, event)
        self.client.notebook_document_did_change(params)

    def _item(self, uri, text, language="python"):
        self.texts[uri], self.versions[uri] = text, self.versions.get(uri, 0) + 1
        return types.TextDocumentItem(uri, language, self.versions[uri], text)

    def _cells(self, notebook, sources):
        cells, items = [], []
        for source in sources:
            uri = f"cell:{notebook}#{len(self.versions)}"
            if source is None:
                cells.append(types.NotebookCell(types.NotebookCellKind.Markup, uri))
                items.append(self._item(uri, "total += loss", "markdown"))
            else:
                cells.append(types.NotebookCell(types.NotebookCellKind.Code, uri))
                items.append(self._item(uri, source))
        return cells, items

    def _position(self, uri, offset):
        codec, width = _CODECS[self.encoding]
        lines = re.split(r"\r\n|\r|\n", self.texts[uri][:offset])
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // width)

    def _offset(self, uri, position):
        codec, width = _CODECS[self.encoding]
        parts = re.split(r"(\r\n|\r|\n)", self.texts[uri])
        before = parts[2 * position.line].encode(codec)[: position.character * width]
        assert len(before) == position.character * width, "a position lies past the end of its line"
        return len("".join(parts[: 2 * position.line])) + len(before.decode(codec))
