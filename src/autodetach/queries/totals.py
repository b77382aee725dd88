"""Sums and containers that keep the graphs of all steps, for no backward."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from autodetach.domain.events import Accumulation, Backward, Step, Term
from autodetach.domain.graph import (
    ALWAYS,
    MOVES,
    PIECES,
    Guard,
    Iteration,
    Node,
    Point,
    compatible,
    holders_of,
    sources,
)
from autodetach.domain.shapes import Shape
from autodetach.domain.values import Choice, Const, Frame, Plain, Ref, options
from autodetach.queries.exposure import Exposure
from autodetach.queries.facts import GrowingTotal, Operand
from autodetach.queries.numbers import has_alias, number_uses
from autodetach.queries.observed import GAVE_UP, Observed, Why, conditions_of
from autodetach.queries.timeline import Timeline
from autodetach.source.program import Located, Site

TENSOR = Shape("tensor")


@dataclass
class _Added:
    """One execution, seen from the statement that would be edited."""

    event: Accumulation
    point: Point
    operands: list[Operand]
    through_call: bool


def growing_totals(timeline: Timeline, out: Observed) -> None:
    groups: dict[Site, list[_Added]] = defaultdict(list)
    watched = timeline.watched | holders_of([n for e in timeline.backwards for n in e.inputs or ()])
    for event in timeline.trace.accumulations:
        added = _placed(timeline, event)
        groups[added.point.site()].append(added)
        if why := _needed(timeline, event, watched):
            for point in _callers(event, added):
                out.needed_graphs.setdefault(point.site(), why)
    for site, group in groups.items():
        if site not in out.needed_graphs:
            _judge(timeline, site, group, out)
    found = {fact.site.node for fact in out.facts.totals if not fact.escapes}
    out.facts.totals = [
        fact
        for fact in out.facts.totals
        if not _follows(groups[fact.site], found - {fact.site.node})
    ]


def _needed(timeline: Timeline, event: Accumulation, watched: set[Node]) -> Why | None:
    for hold in event.holds:
        if hold in timeline.reached:
            user = next(one for one in timeline.backwards if hold in one.reached)
            way = min(user.reached[hold], key=len) - event.path
            return Why("the backward on {} uses it", user.site, conditions_of(timeline.known, way))
    if not watched.isdisjoint(event.holds) or _adds_gradient(event):
        return Why("the program asks for a gradient by it, or learns through one in it")
    return GAVE_UP if timeline.trace.gave_up else None


def _follows(group: list[_Added], others: set[Located]) -> bool:
    """Whether its terms have a graph only from other totals, and lose it with their repair."""
    todo = [node for added in group for term in added.event.terms for node in term.nodes]
    seen = set(todo)
    while todo:
        node = todo.pop()
        if others.isdisjoint(node.sums):
            return False
        if node.kind != "hold" or node.point.statement not in others:
            todo += set(node.parents) - seen
            seen.update(node.parents)
    return True


def _adds_gradient(event: Accumulation) -> bool:
    """Whether it is an update by a gradient that was made with `create_graph`, to learn through."""
    nodes = (node for term in event.terms for node in term.nodes)
    return any(source.op == "grad" for node in nodes for source in sources(node))


def _placed(timeline: Timeline, event: Accumulation) -> _Added:
    """A meter takes numbers too, so a term that is its parameter is cut in the caller."""
    terms = [term for term in event.terms if _is_tensor(timeline, event, term)]
    operands = [Operand(event.point.site(t.expr), _shape(timeline, event, t)) for t in terms]
    argument = None
    if len(terms) == 1 and len(terms[0].nodes) == 1:
        for node in _moves(event, terms[0].nodes[0]):
            if node in timeline.reached or node in timeline.escaped_beside_totals:
                break
            if node.kind == "pass" and event.point.within(node.point.frame):
                argument = node
    if argument is None:
        return _Added(event, event.point, operands, False)
    return _Added(event, argument.point, [Operand(argument.site, operands[0].shape)], True)


def _callers(event: Accumulation, added: _Added) -> list[Point]:
    """The statements at which the terms of this execution could be cut."""
    passes = [
        n for t in event.terms for node in t.nodes for n in _moves(event, node) if n.kind == "pass"
    ]
    return [event.point, added.point, *(node.point for node in passes)]


def _moves(event: Accumulation, node: Node) -> Iterator[Node]:
    """The way that a term took in the present iteration, back to where it was computed."""
    loops = [iteration for iteration in event.point.iterations if not iteration.loop.counted]
    start = loops[-1].start if loops else event.time
    while node.kind in MOVES and len(node.parents) == 1 and node.time > start:
        yield node
        node = node.parents[0]


def _shape(timeline: Timeline, event: Accumulation, term: Term) -> Shape:
    if type(term.value) is Ref and _may_be_empty_sum(timeline, event, term):
        return Shape("unknown")
    return TENSOR if term.shape.kind == "unknown" else term.shape


def _may_be_empty_sum(timeline: Timeline, event: Accumulation, term: Term) -> bool:
    """A sum of no tensors is a plain 0, unless a use shows that there always are some."""
    made = {source for node in term.nodes for source in sources(node)}
    if not any(node.sums or (node.op == "add" and type(node.expr) is ast.Call) for node in made):
        return False
    passes = (e for node in made for e in timeline.started_at.get(node, ()))
    return not any(e.path <= event.path for e in passes)


def _is_tensor(timeline: Timeline, event: Accumulation, term: Term) -> bool:
    """Whether the term is a tensor with a graph, and not a number that unseen code gave."""
    value = term.value
    if type(value) is Ref and not value.known:
        if value.symbol in timeline.known.tensors and value.symbol in timeline.known.scalars:
            return any(
                node.has_graph or _backpropagated_itself(timeline, node) for node in term.nodes
            )
        uses = timeline.trace.tensor_uses.get(event.point.statement, ())
        if any(use == "detach" for use, _, _ in uses):  # as for one of a model's several losses
            if not timeline.reached.isdisjoint(sources(term.nodes[0], PIECES)):
                return True
        if value.symbol not in timeline.known.tensors and not _made_as_tensor(
            timeline, term.nodes[0]
        ):
            return False
    elif type(value) is Ref and value.scalar:
        return any(node.has_graph or _backpropagated_itself(timeline, node) for node in term.nodes)
    return any(node.has_graph for node in term.nodes)


def _backpropagated_itself(timeline: Timeline, node: Node) -> bool:
    return not timeline.started_at.keys().isdisjoint(sources(node))


def _made_as_tensor(timeline: Timeline, node: Node) -> bool:
    made = [*sources(node), *sources(node, MOVES | {"op"})]
    return any(n in timeline.reached or n.callee in timeline.known.losses for n in made)


def _iteration_graph(event: Accumulation, start: int) -> Iterator[Node]:
    """The terms' nodes that were made since `start`."""
    todo = [node for term in event.terms for node in term.nodes]
    seen = set(todo)
    while todo:
        node = todo.pop()
        if node.time > start:
            yield node
            fresh = [parent for parent in node.parents if parent not in seen]
            seen.update(fresh)
            todo += fresh


def _judge(timeline: Timeline, site: Site, group: list[_Added], out: Observed) -> None:
    growing: list[tuple[_Added, bool]] = []
    escapes = foreign = False
    times = [added.event.time for added in group]
    stepped = bool(timeline.steps_between(min(times), max(times)) if times[1:] else timeline.steps)
    for added in group:
        event = added.event
        loops = [iteration for iteration in event.point.iterations if not iteration.loop.counted]
        iteration = event.point.iteration_after(event.earlier) if event.earlier else None
        graph = list(_iteration_graph(event, (iteration or loops[-1]).start if loops else 0))
        spent = any(node.saves and node in timeline.reached for node in graph)
        leaves = any(hold in timeline.escaped for hold in event.holds)
        leaves |= any(time > event.time for _, time in timeline.trace.lost_backwards)
        leaves |= _may_be_called_back(timeline, event)
        usable = not spent or _is_kept(timeline, graph, stepped)
        if usable and (leaves or _may_be_dispatched(timeline, added)):
            if not _evaluates(timeline, added):
                out.needed_graphs[site] = Why("code that is not followed may backpropagate it")
                return
            escapes |= leaves
        if iteration is None or iteration.loop.counted or not added.operands:
            continue
        if (
            _spans_an_update(timeline, event)
            if spent
            else _is_evaluation(timeline, added, iteration, graph)
        ):
            growing.append((added, any(node.saves and node in timeline.freed for node in graph)))
            if not spent and not _evaluates(timeline, added):
                escapes |= _is_returned(timeline, added)
            foreign |= any(node.kind == "unseen" for node in graph) and not spent
    first = group[0]
    statement, target = first.event.point.statement, first.event.target
    takes_number, item_calls = number_uses(timeline, statement, target)
    starts_as_number = all(
        type(v) in (Const, Plain) for v in options(first.event.previous or Const(0))
    )
    takes_number &= all(_is_scalar(timeline, term) for added in group for term in added.event.terms)
    takes_number &= all(term.shape == TENSOR for added in group for term in added.operands)
    takes_number &= _is_local(first) and (starts_as_number or not item_calls)
    takes_number = takes_number and not has_alias(timeline, [added.event for added in group])
    if not takes_number or timeline.trace.no_numbers:
        out.tensor_totals[site] = Why("a number could not stand in for it")
    _expose(timeline, out.exposures[site], group)
    if not growing:
        return
    operands = [operand for added in group for operand in added.operands]
    operands += _seeds(timeline, group)
    shapes: dict[Site, Shape] = {}
    for operand in operands:
        shapes[operand.site] = operand.shape.either(shapes.get(operand.site))
    out.facts.totals.append(
        GrowingTotal(
            site,
            _name(first),
            tuple(Operand(where, shape) for where, shape in shapes.items()),
            all(freed for _, freed in growing),
            takes_number,
            item_calls,
            foreign,
            escapes,
        )
    )


def _may_be_called_back(timeline: Timeline, event: Accumulation) -> bool:
    """Whether other code has a function that differentiates, beside those that are running."""
    running = {point.frame.function.node for point in event.point.stack() if point.frame.function}
    return any(function not in running for _, function in timeline.trace.callbacks)


def _expose(timeline: Timeline, exposure: Exposure, group: list[_Added]) -> None:
    statement = group[0].event.point.statement
    exposure.add_holders(timeline.holders_of_totals.get(statement, ()))
    exposure.add_aliases(timeline, (hold for added in group for hold in added.event.holds))
    for owner in {added.event.owner for added in group}:
        for frame, name in timeline.trace.parameters.get(owner, ()) if owner else ():
            exposure.add_variable(cast(Frame, frame), name)
    for frame in timeline.returning_totals.get(statement, ()):
        exposure.add_function(frame)


def _name(added: _Added) -> str:
    statement = added.point.statement
    if added.through_call and type(statement) is ast.Expr and type(statement.value) is ast.Call:
        called = statement.value.func
        if type(called) is ast.Attribute and ast.unparse(called.value) != "self":
            return added.point.site(called.value).words
    return added.event.point.site(added.event.target).words


def _is_kept(timeline: Timeline, graph: list[Node], stepped: bool) -> bool:
    """Whether the passes through the terms' graph left it usable, and no step has outdated it."""
    saving = [node for node in graph if node.saves]
    if timeline.used_up.isdisjoint(saving):
        return True
    return not stepped and timeline.freed.isdisjoint(saving)


def _spans_an_update(timeline: Timeline, event: Accumulation) -> bool:
    """Whether the total outlives a backward, and is not started again with every step."""
    between = timeline.between(event.earlier, event.time)
    if not any(type(other) is Backward and not other.only_derives for other in between):
        return False
    steps = [other for other in between if type(other) is Step]
    survives = _survival(event)
    return not steps or any(compatible(step.path, survives) for step in steps)


def _survival(event: Accumulation) -> Guard:
    """What must hold for the total to still have its earlier terms."""
    if type(event.previous) is not Choice:
        return ALWAYS
    kept = [guard for guard, value in event.previous.options if type(value) is Ref and value.node]
    return kept[0].intersection(*kept) if kept else ALWAYS


def _evaluates(timeline: Timeline, added: _Added) -> bool:
    iterations = [
        iteration
        for iteration in added.point.iterations
        if iteration.loop.point and not iteration.loop.counted
    ]
    loop = iterations[-1].loop.point if iterations else None
    return any(timeline.evaluates(point.frame) for point in (added.point, loop) if point)


def _is_evaluation(
    timeline: Timeline, added: _Added, iteration: Iteration, graph: list[Node]
) -> bool:
    """Whether this loop runs a model on batch after batch, only to measure it."""
    loop = iteration.loop.point
    if loop is None or loop.frame.in_forward or added.point.frame.in_forward:
        return False
    if not any(node.kind in ("layer", "unseen") and node.has_graph for node in graph):
        return False
    if timeline.evaluates(loop.frame):
        return True
    losses = all(
        _is_scalar(timeline, term) or _is_loss(timeline, term) for term in added.event.terms
    )
    over_data = type(loop.statement) is ast.For and "range(" not in ast.unparse(loop.statement.iter)
    stays = over_data or not _is_returned(timeline, added)
    return losses and _is_local(added) and stays


def _is_returned(timeline: Timeline, added: _Added) -> bool:
    """A helper that sums losses for its caller may serve training too, in code that is unseen."""
    point = added.event.point
    return point.frame in timeline.returning_totals.get(point.statement, ())


def _may_be_dispatched(timeline: Timeline, added: _Added) -> bool:
    """Whether a call on a value of unknown type may lead here, or read the total."""
    function, target = added.point.frame.function, added.event.target
    names = {
        getattr(function.node, "name", None) if function else None,
        getattr(target, "attr", None),
    }
    return not added.through_call and not names.isdisjoint(timeline.trace.unseen_names)


def _is_local(added: _Added) -> bool:
    """Whether all uses of the total are in sight: it is a variable, or in a plain meter."""
    event = added.event
    if not added.through_call:
        return type(event.target) is ast.Name
    function = event.point.frame.function
    calls = [n for n in ast.walk(function.node) if type(n) is ast.Call] if function else []
    return all(ast.unparse(call.func).endswith(("append", "len")) for call in calls)


def _is_scalar(timeline: Timeline, term: Term) -> bool:
    value = term.value
    if type(value) is not Ref:
        return False
    made = sources(value.node) if value.node else []
    by_callee = bool(made) and all(node.callee in timeline.known.scalars for node in made)
    return value.scalar or value.symbol in timeline.known.scalars or by_callee


def _is_loss(timeline: Timeline, term: Term) -> bool:
    return all(timeline.operation(source).loss for node in term.nodes for source in sources(node))


def _seeds(timeline: Timeline, group: list[_Added]) -> list[Operand]:
    """First values that have a graph, on which the whole total would still hang."""
    found = []
    for added in group:
        previous, statement = added.event.previous, added.event.point.statement
        todo = (
            [ref.node for ref in options(previous) if type(ref) is Ref and ref.node]
            if previous
            else []
        )
        for node in (n for start in todo for n in sources(start, MOVES - {"hold"})):
            if (
                node.kind == "hold"
                and statement not in node.sums
                and node.has_graph
                and node not in timeline.reached
            ):
                source = timeline.trace.values.get(node.expr) if node.expr else None
                same = node.expr and ast.unparse(node.expr) == ast.unparse(added.event.target)
                if source is not None and same and not node.sums:
                    found.append(Operand(node.point.site(source), TENSOR))
    return found
