"""What would stop a total from being a Python number."""

from __future__ import annotations

import ast

from autodetach.domain.events import Accumulation
from autodetach.domain.graph import holders_of
from autodetach.queries.timeline import Timeline
from autodetach.source.program import Located, Site


def number_uses(
    timeline: Timeline, statement: ast.stmt, target: Located, ignore: tuple[str, ...] = ()
) -> tuple[bool, tuple[Site, ...]]:
    """Whether every use of the total would take a float, once some `.item()` calls are dropped."""
    item_calls = []
    for use, site, node in timeline.trace.tensor_uses.get(statement, ()):
        call = site.node
        if use == "item" and type(call) is ast.Call and type(call.func) is ast.Attribute:
            own = statement in site.file.homes and site.file.scope(statement) is site.file.scope(
                node.point.statement
            )
            name = ast.unparse(target)
            converts = ast.unparse(site.statement.node) == f"{name} = {name}.item()"
            if own and ast.unparse(call.func.value) == name and not converts:
                item_calls.append(site)
                continue
        if use not in ignore:
            return False, ()
    return True, tuple(dict.fromkeys(item_calls))


def has_alias(timeline: Timeline, events: list[Accumulation]) -> bool:
    """Whether `+=` changes a tensor that something else holds too, which a number would not."""
    statement = events[0].point.statement
    if type(statement) is not ast.AugAssign:
        return False
    own = {hold for event in events for hold in event.holds if hold.kind == "hold"}
    names = {hold.cell[1] for hold in own}
    return any(
        node.kind == "hold"
        and statement in node.sums
        and node.cell[1] not in names
        and not own.isdisjoint(holders_of([node]))
        for event in events
        if event.earlier and event.previous
        for node in timeline.made_between(event.earlier, event.time)
    )
