"""The facts of a group of files, over all the entry points of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autodetach.domain.state import Probe
from autodetach.engine.entries import Entry, Run, Session
from autodetach.engine.scheduling import Explorer
from autodetach.index.outline import outlines
from autodetach.index.suspects import suspects
from autodetach.queries.facts import Facts, LoadedData
from autodetach.queries.merging import merge
from autodetach.queries.timeline import Observed
from autodetach.source.document import SourceError, read
from autodetach.source.program import Project, Site, SourceFile

_SAVES = re.compile(rb"\b(?:save|dump)\(")


class Program:
    """`texts` has the bytes of files that import each other, and `importers` who imports whom.

    Only the files in `entered` are entry points; the others run when a call leads there.
    """

    def __init__(
        self,
        project: Project,
        texts: Mapping[Path, bytes],
        importers: Mapping[Path, list[Path]],
        entered: Collection[Path],
    ) -> None:
        self.project, self.texts = project, texts
        explorer = Explorer(project, texts, importers)
        self.runs, self.errors, self._made = explorer.runs, explorer.errors, explorer.made
        outlined, handlers = outlines(project, texts, importers)
        explorer.explore([o for o in outlined if o.file.path in entered], handlers)
        found = merge([run.observed for run in self.runs], lambda _: True)
        sites = [fact.site for fact in found.retained] + [fact.site for fact in found.clips]
        self._unconfirmed = explorer.confirm(sites + [fact.site for fact in found.totals])
        explorer.close()

    @property
    def notes(self) -> list[str]:
        return [
            f"{run.entry.path}: gave up on {run.entry}, which takes too many steps to follow"
            for run in self.runs
            if run.gave_up
        ] + [
            f"{site.file.path}: gave up on line {site.node.lineno}, which too much code may lead to"
            for site in self._unconfirmed
        ]

    def facts(self) -> Facts:
        return self._merged(self.runs)

    def apart_from(self, scopes: Collection[ast.AST]) -> set[ast.AST]:
        """The functions that an edit of these scopes cannot affect, nor they the scopes."""
        runs = self._running(scopes)
        apart = [run.apart_from(scopes) for run in runs]
        needed = (run.called - own for run, own in zip(runs, apart, strict=True))
        return set().union(*apart).difference(*needed)

    def facts_after(
        self, changed: Mapping[Path, SourceFile], scopes: Collection[ast.AST], probe: Probe
    ) -> tuple[Facts, Facts]:
        """The facts before and after an edit, from the entries that run one of its scopes."""
        project, before = self.project.edited(changed), self._running(scopes)
        after, sessions = [], {}
        for run in before:
            path = run.entry.path
            if path not in sessions and (file := project.file(path)):
                session = Session(project, file, probe)
                sessions[path] = session, session.run(Entry(path))
            session, top = sessions[path]
            after.append(session.run(run.entry) if run.entry.name else top)
        for session, _ in sessions.values():
            session.close()
        return self._merged(before), self._merged(after)

    def _running(self, scopes: Collection[ast.AST]) -> list[Run]:
        return [run for run in self.runs if not (run.called | run.imported).isdisjoint(scopes)]

    def _merged(self, runs: list[Run]) -> Facts:
        unsure = self._unconfirmed
        left_alone = Observed(needed_flags=unsure, needed_graphs=unsure, working_clips=unsure)
        facts = merge([*(run.observed for run in runs), left_alone], self._has_graph)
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
