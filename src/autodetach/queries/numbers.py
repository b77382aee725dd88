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


def readers_not_run(timeline: Timeline, event: Accumulation) -> list[Site]:
    """The functions that see the total as an outer variable, and that this run did not call."""
    file, name = event.point.frame.file, getattr(event.target, "id", None)
    if name is None:
        return []
    own = name in event.point.frame.cells
    scope = file.scope(event.point.statement) if own else file.tree
    return [Site(file, node) for node in timeline.not_run.readers(scope).get(name, ())]


def named_out_of_sight(total: Site) -> bool:
    """Whether a notebook's magics, or cells that were left out, may use the total."""
    document = total.file.document
    hidden = [cell.source[r.start : r.stop] for cell in document.cells for r in cell.hidden]
    return any(total.text in text for text in (*hidden, *(c.source for c in document.skipped)))
