"""The facts of a group of files, over all the entry points of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from autodetach.domain.state import Probe
from autodetach.engine.audit import Audit
from autodetach.engine.entries import Entry, Run, Session
from autodetach.engine.scheduling import Explorer
from autodetach.index.outline import outlines
from autodetach.index.project import Index
from autodetach.index.suspects import suspects
from autodetach.queries.facts import Doubt, Facts, GrowingTotal, LoadedData, RetainedGraph
from autodetach.queries.merging import merge
from autodetach.queries.observed import GAVE_UP, Observed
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
        outlined, handlers = outlines(project, texts, importers)
        self.index = Index(project, [outline.file.path for outline in outlined])
        self._importers = importers
        explorer = Explorer(self.index, texts, importers)
        self.runs, self.errors, self._made = explorer.runs, explorer.errors, explorer.made
        own = [outline for outline in outlined if outline.file.path in entered]
        explorer.explore(own, handlers)
        explorer.cover(own)
        found = merge(_credible(self.runs), lambda _: True)
        sites = [fact.site for fact in found.retained] + [fact.site for fact in found.clips]
        self._unconfirmed = explorer.confirm(sites + [fact.site for fact in found.totals])
        explorer.vary(_to_rewrite(merge(_credible(self.runs), lambda _: True)))
        explorer.close()
        unsure = dict.fromkeys(self._unconfirmed, GAVE_UP)
        self.left_alone = Observed(needed_flags=unsure, needed_graphs=unsure, working_clips=unsure)

    @property
    def failed(self) -> dict[Path, str]:
        """The files in which a run ended with an error of ours."""
        return {error.path: "the analysis failed" for error in self.errors}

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
        return self._audited(self.runs, self.index, [])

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
        index = Index(self.project.edited(changed), self.index.paths)
        before = self._running(scopes)
        after: list[Run] = []
        sessions: dict[tuple[Path, bool], tuple[Session, Run]] = {}
        for entry in (run.entry for run in before):
            key = entry.path, entry.alternatives
            if key not in sessions and (file := index.project.file(entry.path)):
                session = Session(index, file, entry.alternatives, probe)
                sessions[key] = session, session.run(Entry(entry.path, alternatives=key[1]))
            session, top = sessions[key]
            after.append(session.run(entry) if entry.name else top)
        for session, _ in sessions.values():
            session.close()
        return self._merged(before), self._audited(after, index, self.runs)

    def _running(self, scopes: Collection[ast.AST]) -> list[Run]:
        return [run for run in self.runs if not (run.called | run.imported).isdisjoint(scopes)]

    def _audited(self, runs: list[Run], index: Index, others: list[Run]) -> Facts:
        return Audit(index, runs, others, self._importers).of(self._merged(runs))

    def _merged(self, runs: list[Run]) -> Facts:
        facts = merge([*_credible(runs), self.left_alone], self._has_graph)
        unseen = set[Site]().union(*(run.observed.unseen_models for run in runs))
        for number, fact in enumerate(facts.retained):
            if fact.foreign and not fact.doubt:
                doubt = self._suspects[fact.site in unseen]
                facts.retained[number] = replace(fact, doubt=doubt)
        return facts

    @cached_property
    def _suspects(self) -> tuple[Doubt | None, Doubt | None]:
        """What in the project could hide behind a flag: behind unseen data, and an unseen model."""
        data, layer = suspects(self.project, self.texts, self._made)
        return data and Doubt(*data), (either := layer or data) and Doubt(*either)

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
                runs.append(Session(self.index, file, False).run(Entry(path)))
        found: dict[str | None, bool] = {}
        for name, has_graph in (pair for run in runs for pair in run.saved.items()):
            found[name] = has_graph or found.get(name, False)
        return found

    def _may_save(self, path: Path) -> bool:
        try:
            return _SAVES.search(self.texts.get(path) or read(path)) is not None
        except SourceError:
            return False


def _credible(runs: list[Run]) -> list[Observed]:
    """Other settings can keep any code as it is, but find faults only in code that they add."""
    usual = [run for run in runs if not run.entry.alternatives]
    found = [run.observed for run in usual]
    if len(usual) == len(runs):
        return found
    executed = set[ast.stmt]().union(*(run.executed for run in usual))
    known = set[Site]().union(*(observed.facts.sites for observed in found))

    def kept(fact: Any) -> Any:
        failure = getattr(fact, "failure", None)
        if (failure.backward if failure else fact.site).statement.node not in executed:
            return fact
        doubts = isinstance(fact, RetainedGraph | GrowingTotal) and fact.site in known
        return fact if doubts else None

    others = (run.observed for run in runs if run.entry.alternatives)
    return found + [replace(one, facts=one.facts.changed(kept)) for one in others]


def _to_rewrite(facts: Facts) -> set[Site]:
    """The sites of the facts, and the flags that go with their repair."""
    sites = facts.sites
    facts.changed(lambda fact: sites.update(getattr(getattr(fact, "failure", None), "flags", ())))
    return sites
