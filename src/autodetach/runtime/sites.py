"""From the lines that a run reports to sites in the parsed program."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from autodetach.runtime.probe.records import Place, Stack
from autodetach.runtime.probe.statements import header
from autodetach.source.program import Project, Site
from autodetach.source.variables import callee

_PASSES = ("backward", "manual_backward", "grad")


def place_of(site: Site) -> Place:
    return Place(str(site.file.path), site.statement.node.lineno)


class Sites:
    def __init__(self, project: Project, targets: Collection[Path]) -> None:
        self.project, self.targets = project, targets

    def statements(self, place: Place) -> list[Site]:
        """Those that start on the line: more than one where it has a semicolon."""
        file = self.project.file(Path(place.path))
        found = [node for node in file.homes if node.lineno == place.line] if file else []
        found.sort(key=lambda node: node.col_offset)
        return [Site(file, node) for node in found if file]

    def own(self, stack: Stack) -> Stack:
        return tuple(place for place in stack if Path(place.path) in self.targets)

    def statement(self, stack: Stack, mentioning: str = "") -> Site | None:
        """The innermost statement of the stack that is in the user's files."""
        found = [site for place in self.own(stack)[:1] for site in self.statements(place)]
        named = (
            site
            for site in found
            for part in _parts(site)
            if mentioning in (getattr(part, "id", None), getattr(part, "attr", None))
        )
        return next(named, found[-1] if found else None)

    def call(self, stack: Stack, pattern: str) -> Site | None:
        """The call there whose name matches; for an alias, the outermost call."""
        calls = [
            site.at(part)
            for place in self.own(stack)[:1]
            for site in self.statements(place)
            for part in _parts(site)
            if isinstance(part, ast.Call)
        ]
        named = (
            site
            for site in calls
            if isinstance(site.node, ast.Call) and re.search(pattern, callee(site.node))
        )
        return next(named, calls[0] if calls else self.statement(stack))

    def backward(self, stack: Stack) -> Site | None:
        return self.call(stack, "backward|^grad$")

    def beside(self, stack: Stack, anchor: Place, word: str = "") -> Site | None:
        """The statement of the stack that lies in the same function as `anchor`."""
        home = self.statement((anchor,))
        for place in self.own(stack) if home else ():
            site = self.statement((place,), word)
            if home and site and scope(site) is scope(home):
                return site
        return None

    def passes(self) -> Iterator[Site]:
        """Every call in the user's files that is spelled as a backward pass."""
        for file in filter(None, map(self.project.file, self.targets)):
            for node in ast.walk(file.tree):
                if isinstance(node, ast.Call) and callee(node) in _PASSES:
                    yield Site(file, node)


def scope(site: Site) -> ast.AST:
    statement = site.statement.node
    return site.file.scope(statement) if isinstance(statement, ast.stmt) else site.file.tree


def around(site: Site) -> list[ast.stmt]:
    """The site's statement and the compound statements around it, innermost first."""
    statement = site.statement.node
    return [statement, *site.file.ancestors(statement)] if isinstance(statement, ast.stmt) else []


def _parts(site: Site) -> Iterator[ast.AST]:
    return header(site.node) if isinstance(site.node, ast.stmt) else iter(())
