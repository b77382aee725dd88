"""By which names other code could get at a graph. The audit looks for such code."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from autodetach.domain.graph import Node, Point
from autodetach.domain.heap import NEVER
from autodetach.domain.values import Frame, Instance, Obj
from autodetach.queries.timeline import Timeline
from autodetach.source.program import SourceFile

MOST_NODES = 4_000  # that are searched for what hangs on a graph
Code = tuple[SourceFile, ast.AST]


@dataclass
class Exposure:
    variables: set[tuple[Code, str]] = field(default_factory=set)  # each with its scope
    attributes: set[str] = field(default_factory=set)
    classes: set[ast.AST] = field(default_factory=set)  # of the objects with those attributes
    functions: set[Code] = field(default_factory=set)  # whose callers give or get the graph
    blocks: set[Code] = field(default_factory=set)  # in which the order of the training matters

    def update(self, other: Exposure) -> None:
        self.variables |= other.variables
        self.attributes |= other.attributes
        self.classes |= other.classes
        self.functions |= other.functions
        self.blocks |= other.blocks

    def add_holders(self, nodes: Iterable[Node], running: Collection[Frame] | None = None) -> None:
        """With `running`, the variables of other calls count only if they outlive their call."""
        for node in nodes:
            if node.kind not in ("hold", "pass"):
                continue
            owner: Obj | None
            owner, name = node.cell
            if type(owner) is not Frame and type(owner) is not Instance:
                owner, name = _container(node)
            if type(owner) is Frame:
                if running is None or owner in running or owner.captured or not owner.outer:
                    self.add_variable(owner, str(name))
            elif name:
                self.attributes.add(str(name))
                self._add_classes(owner, node.point.frame)

    def add_aliases(self, timeline: Timeline, nodes: Iterable[Node]) -> None:
        """The other attributes that hold the containers which the nodes were put into."""
        attached = timeline.known.attached
        for node in nodes:
            for cls, name in attached.get(node.cell[0], ()) if node.kind == "hold" else ():
                self.attributes.add(name)
                self.classes.update(base.node for base in (cls.mro if cls else ()))

    def add_variable(self, frame: Frame, name: str) -> None:
        while frame.outer and not frame.function:
            frame = frame.outer
        scope = frame.function.node if frame.function else frame.file.tree
        self.variables.add(((frame.file, scope), name))

    def _add_classes(self, owner: Obj | None, frame: Frame) -> None:
        cls = owner.cls if type(owner) is Instance else frame.function and frame.function.owner
        if cls:
            self.classes.update(base.node for base in cls.mro)

    def add_function(self, frame: Frame) -> None:
        if frame.function and not isinstance(frame.function.node, ast.Lambda):
            self.functions.add((frame.file, frame.function.node))

    def add_blocks(self, point: Point, whole: bool = False) -> None:
        """Of each running function, the outermost loop around the point, or else all of it."""
        for caller in point.stack():
            file, statement = caller.frame.file, caller.statement
            if statement in file.homes:
                scope = file.scope(statement)
                inside = takewhile(lambda node: node is not scope, file.ancestors(statement))  # noqa: B023
                loops = [node for node in inside if isinstance(node, ast.For | ast.While)]
                if loops or whole or scope is not file.tree:
                    self.blocks.add((file, loops[-1] if loops and not whole else scope))


def _container(hold: Node) -> tuple[Obj | None, str]:
    """The variable or attribute by which the statement names the list or dict."""
    statement, named = hold.point.statement, hold.expr
    if type(statement) is ast.Expr and type(statement.value) is ast.Call:
        named = getattr(statement.value.func, "value", None)
    elif type(statement) is ast.AugAssign:
        named = statement.target
    while type(named) is ast.Subscript:
        named = named.value
    if type(named) is not ast.Name:
        return None, getattr(named, "attr", "")
    frame = hold.point.frame
    while frame.outer and named.id not in frame.cells:
        frame = frame.outer
    return frame, named.id


def hanging_on(timeline: Timeline, nodes: Collection[Node]) -> set[Node]:
    """The nodes, and those that were made from them."""
    found, made = set(nodes), timeline.trace.nodes
    times = [node.time for node in nodes] or [NEVER]
    start, end = (bisect_left(made, t, key=lambda n: n.time) for t in (min(times), max(times)))
    loop = next((i.loop for node in nodes for i in node.point.iterations[:1]), None)
    for node in made[start : end + MOST_NODES]:
        if not found.isdisjoint(node.parents):
            found.add(node)
        elif loop and (later := node.point.iterations[:1]) and later[0].loop.start > max(times):
            break
    return found


def expose(timeline: Timeline, exposure: Exposure, nodes: Collection[Node], at: Point) -> None:
    """Add the ways to a graph that is in use at a point."""
    below = hanging_on(timeline, nodes)
    running = [point.frame for point in at.stack()]
    exposure.add_holders(below, running)
    exposure.add_aliases(timeline, below)
    oldest = min((node.time for node in nodes), default=NEVER)
    returned = {node.point.frame for node in below if type(node.point.statement) is ast.Return}
    for frame in running:
        if frame.born > oldest or frame in returned:
            exposure.add_function(frame)


def code_order(code: Code) -> tuple[Path, int]:
    return code[0].path, getattr(code[1], "lineno", 0)
