"""The facts of a group of files, over all the ways into them."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autodetach.flow.derive.merging import merge
from autodetach.flow.entries import Entry, Run, Session
from autodetach.flow.facts import Facts, LoadedData
from autodetach.flow.model.machine import Probe
from autodetach.flow.relevance import Outline, outlines
from autodetach.flow.suspects import suspects
from autodetach.source.document import SourceError, read
from autodetach.source.program import Project, Site, SourceFile

_SAVES = re.compile(rb"\b(?:save|dump)\(")


class Program:
    """`texts` has the bytes of files that import each other, and `importers` who imports whom.

    Only the files in `entered` are ways in; the others run when a call leads there.
    """

    def __init__(
        self,
        project: Project,
        texts: Mapping[Path, bytes],
        importers: Mapping[Path, list[Path]],
        entered: Collection[Path],
    ) -> None:
        self.project, self.texts = project, texts
        self.runs: list[Run] = []
        self.errors: list[SourceError] = []
        self._called: set[ast.AST] = set()
        self._made: set[ast.ClassDef] = set()
        self._explore([o for o in outlines(project, texts, importers) if o.file.path in entered])

    @property
    def notes(self) -> list[str]:
        return [
            f"{run.entry.path}: gave up on {run.entry}, which takes too many steps to follow"
            for run in self.runs
            if run.gave_up
        ]

    def facts(self) -> Facts:
        return self._merged(self.runs)

    def facts_after(self, changed: Mapping[Path, SourceFile], probe: Probe) -> Facts:
        """The facts once some files are edited. Only the entries that ran their code run again."""
        project = self.project.edited(changed)
        runs, sessions = [], {}
        for run in self.runs:
            path = run.entry.path
            if run.files.isdisjoint(changed):
                runs.append(run)
                continue
            if path not in sessions and (file := project.file(path)):
                session = Session(project, file, probe)
                sessions[path] = session, session.run(Entry(path))
            session, top = sessions[path]
            runs.append(session.run(run.entry) if run.entry.name else top)
        return self._merged(runs)

    def _explore(self, found: list[Outline]) -> None:
        sessions = {}
        for outline in found:
            session = Session(self.project, outline.file, None)
            if self._run(session, Entry(outline.file.path)):
                sessions[outline] = session
        self._used = set(self._called)
        waiting = [(o, name) for o in sessions for name in self._unreached(o)]
        # Callers go first, so that what they call is seen with its real arguments.
        named = {
            word
            for outline, _ in waiting
            for unit in outline.units
            if unit.relevant and unit.node not in self._called
            for word in unit.words - {(unit.owner or unit.node).name}
        }
        named.update(
            ast.unparse(b).rpartition(".")[2] for o in sessions for c in o.classes for b in c.bases
        )
        relevant = {unit.node: unit for o in sessions for unit in o.units if unit.relevant}
        for outline, node in sorted(waiting, key=lambda pair: pair[1].name in named):
            session = sessions[outline]
            if type(node) is not ast.ClassDef:
                if node not in self._called:
                    self._run(session, Entry(outline.file.path, node.name))
            elif methods := self._methods_to_call(session, node, relevant):
                known = [m.node for m in session.methods_of(node.name) if m.node in self._used]
                used = frozenset(getattr(method, "name", "") for method in known)
                self._run(session, Entry(outline.file.path, node.name, methods, used))

    def _unreached(
        self, outline: Outline
    ) -> Iterator[ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef]:
        yield from (u.node for u in outline.units if u.relevant and not u.owner)
        yield from (cls for cls in outline.classes if cls.name in outline.names)

    def _methods_to_call(
        self, session: Session, cls: ast.ClassDef, relevant: Collection[ast.AST]
    ) -> tuple[str, ...]:
        """The methods that no other calls, if one that trains is still to be seen on this class."""
        methods = [
            m.node for m in session.methods_of(cls.name) if not isinstance(m.node, ast.Lambda)
        ]
        if cls in self._made:
            methods = [m for m in methods if m not in self._called]
            if not any(m in relevant and m in cls.body for m in methods):
                return ()
        if not any(method in relevant for method in methods):
            return ()
        inner = {
            node.attr
            for method in methods
            if method.name != "__init__"
            for node in ast.walk(method)
            if type(node) is ast.Attribute
            and type(node.value) is ast.Name
            and node.attr != method.name
            if method.args.args and node.value.id == method.args.args[0].arg
        }
        roots = [m.name for m in methods if m.name not in inner and m.name != "__init__"]
        return tuple(n for n in roots if not n.startswith("__") or n == "__call__") or ("",)

    def _run(self, session: Session, entry: Entry) -> bool:
        try:
            run = session.run(entry)
        except Exception as error:  # one file's trouble must spare the others
            self.errors.append(internal_error(entry.path, error))
            return False
        self.runs.append(run)
        self._called |= run.called
        self._made |= run.made
        run.called, run.made = set(), set()
        return True

    def _merged(self, runs: list[Run]) -> Facts:
        facts = merge([run.observed for run in runs], self._has_graph)
        unseen = set().union(*(run.observed.unseen_models for run in runs))
        for number, fact in enumerate(facts.retained):
            if fact.foreign and not fact.doubt:
                doubt = self._suspects[fact.site in unseen]
                facts.retained[number] = replace(fact, doubt=doubt)
        return facts

    @cached_property
    def _suspects(self) -> tuple[tuple[Site, str] | None, tuple[Site, str] | None]:
        """What in the project could hide behind a flag: behind unseen data, and an unseen model."""
        data, layer = suspects(self.project, self.texts, self._made)
        return data, layer or data

    def _has_graph(self, fact: LoadedData) -> bool:
        saved = self._saved.get(fact.file_name) if fact.file_name else None
        if saved is not None:
            return saved
        return not fact.pickled or bool(fact.failure.flags) or self._saved.get(None, False)

    @cached_property
    def _saved(self) -> dict[str | None, bool]:
        """For each file that the project is seen to save, whether it holds a graph."""
        runs = list(self.runs)
        done = {run.entry.path for run in runs}
        nearby = {path for folder in {p.parent for p in done} for path in folder.glob("*.py")}
        for path in sorted({*self.texts, *nearby} - done):
            file = self.project.file(path) if self._may_save(path) else None
            if file:
                runs.append(Session(self.project, file, None).run(Entry(path)))
        found: dict[str | None, bool] = {}
        for name, has_graph in (pair for run in runs for pair in run.saved.items()):
            found[name] = has_graph or found.get(name, False)
        return found

    def _may_save(self, path: Path) -> bool:
        try:
            return _SAVES.search(self.texts.get(path) or read(path)) is not None
        except SourceError:
            return False


def internal_error(path: Path, error: Exception) -> SourceError:
    return SourceError(path, f"internal error, please report it: {type(error).__name__}: {error}")
