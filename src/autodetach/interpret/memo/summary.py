"""A call's graph, made small: all nodes that serve the same results are one node."""

from __future__ import annotations

from dataclasses import dataclass, field

from autodetach.domain.graph import DOUBT, MOVES, NO_LEAVES, Leaves, Node
from autodetach.interpret.machine import Machine
from autodetach.interpret.memo.results import renewed
from autodetach.source.program import Located

_KEPT_APART = ("unseen", "part", "load", "given")  # what they are is settled after the run


@dataclass(eq=False, slots=True)
class Group:
    """Its parents are other groups, arguments, and nodes that every call shares."""

    parents: dict[Group | Node, None] = field(default_factory=dict)
    only: Node | None = None  # its one node, which is copied as it is
    computes: bool = False
    leaves: Leaves = NO_LEAVES
    saves: bool = False
    foreign: bool = False
    scales: bool = False


def summarise(
    made: list[Node], outputs: list[Node], counters: set[int]
) -> dict[Node, Group] | None:
    """The group of each node that leads to an output; None where a rewrite cuts the graph."""
    masks = {node: 1 << number for number, node in enumerate(dict.fromkeys(outputs))}
    count = len(masks)
    by_mask: dict[int, Group] = {}
    groups: dict[Node, Group] = {}
    for node in reversed(made):
        mask = masks.get(node)
        if mask is None or node.kind == "leaf":
            continue
        if node.kind == "cut":
            return None
        counted = node.guard and not counters.isdisjoint(map(abs, node.guard))
        if node.kind in _KEPT_APART or DOUBT in node.guard or counted:
            groups[node] = Group(only=node)
            mask, count = 1 << count, count + 1
        else:
            group = groups[node] = by_mask.get(mask) or by_mask.setdefault(mask, Group())
            if node.kind not in MOVES:
                group.computes = True
                group.saves |= node.saves
                group.foreign |= node.foreign
                group.scales |= node.op == "scale"
                if node.leaves:
                    group.leaves |= node.leaves
        for parent in node.parents:
            masks[parent] = masks.get(parent, 0) | mask
    for node, group in groups.items():
        for parent in node.parents:
            if (source := groups.get(parent, parent)) is not group:
                group.parents[source] = None
    return groups


class Copy:
    """The summary's nodes for one more call, in which `given` stands for the arguments."""

    def __init__(self, m: Machine, given: dict[Node, list[Node]], expr: Located | None) -> None:
        self.m, self.given, self.expr = m, given, expr
        self.made: dict[Group, list[Node]] = {}

    def nodes(self, source: Group | Node) -> list[Node]:
        if isinstance(source, Node):
            return self.given.get(source) or [source]
        if source not in self.made:
            parents = [node for parent in source.parents for node in self.nodes(parent)]
            self.made[source] = [self._node(source, tuple(parents))]
        return self.made[source]

    def _node(self, group: Group, parents: tuple[Node, ...]) -> Node:
        m, old = self.m, group.only
        if old:
            node = m.node(old.kind, parents, old.expr, old.saves, old.leaves)
            node.op, node.callee, node.foreign = old.op, old.callee, old.foreign
            node.point, node.tracked, node.guard = old.point, old.tracked, renewed(m, old.guard)
        elif group.computes:
            node = m.node(
                "layer" if group.leaves else "op", parents, self.expr, group.saves, group.leaves
            )
            node.op, node.foreign = "scale" if group.scales else "call", group.foreign
        else:
            node = parents[0] if len(parents) == 1 else m.node("join", parents, None)
        return node
