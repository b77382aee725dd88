"""Where the holders, loads and clips that a run has named stand in the source."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from autodetach.domain.shapes import Shape
from autodetach.libraries import spikingjelly
from autodetach.queries.facts import MisplacedClip, Named, Operand, Passage, ResetCall, Stop
from autodetach.runtime.probe.records import Clip, Form, Growth, Holder, Layer, OldGraph
from autodetach.runtime.probe.statements import FILLERS, chain
from autodetach.runtime.sites import Sites, around, scope
from autodetach.source.program import Site
from autodetach.source.variables import callee

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_TENSOR = Shape("tensor")
_UNKNOWN = Shape("unknown")


def shape(form: Form) -> Shape:
    return Shape(form.kind, shape(form.item) if form.item else None)


def last_name(name: str) -> str:
    """`memory` for `self.encoder.memory`, and `history` for `self.history['loss']`."""
    while name.endswith("]"):
        name = name.rpartition("[")[0]
    return name.rpartition(".")[2]


def setter(sites: Sites, holder: Holder) -> Site | None:
    return sites.statement(holder.made, last_name(holder.name))


def end_of_step(sites: Sites, old: OldGraph, holder: Holder) -> Site | None:
    """In the holder's function, the statement after which the step has no more use for it."""
    backward = sites.beside(old.earlier or old.backward, holder.scope, "backward")
    if not backward or hasattr(backward.node, "body") or isinstance(backward.node, ast.Return):
        return None
    if old.in_library_loop:
        return None
    step = sites.beside(old.step, holder.scope, "step")
    same_block = step and around(step)[1:] == around(backward)[1:]
    if step and same_block and step.order > backward.order and isinstance(step.node, ast.Expr):
        return step
    return backward


def passage(sites: Sites, old: OldGraph, holders: Sequence[Holder]) -> Passage:
    """Where the graph of holders that one statement sets can be named."""
    first = holders[0]
    site = setter(sites, first)
    if site and (stored := added(site, first, fillers=("append", "appendleft"))):
        return Passage(stored=(stored,), live=first.backpropagated)
    named = tuple((holder.code, shape(holder.form)) for holder in holders)
    if any(code.startswith("getattr(") and code.endswith(")") for code, _ in named):
        return Passage()
    end, setting = end_of_step(sites, old, first), sites.beside(first.made, first.scope)
    if end:
        later = setting and setting.order > end.order and _loops(setting) == _loops(end)
        places = [setting, end] if setting and later else [end]
        return Passage(after_update=tuple((Named(place, "after", named),) for place in places))
    if site and first.made[:1] == sites.own(first.made)[:1] and not _loops(site):
        # A framework runs the loop, so only the user's method can name the state.
        targets = [_target(site, holder) for holder in holders]
        if all(targets):
            own = tuple((t.text, s) for t, (_, s) in zip(targets, named, strict=True) if t)
            after = (Named(site, "after", own),)
            return Passage(after_storing=after, live=_read_later(site, first))
    return Passage()


def resets(end: Site, layers: Sequence[Layer]) -> Iterator[ResetCall]:
    if all(layer.package == "spikingjelly" for layer in layers):
        models = tuple(dict.fromkeys(layer.model for layer in layers))
        yield ResetCall(end, "after", "function", models, library=spikingjelly.RESET)
    calls = dict.fromkeys((layer.code, layer.reset) for layer in layers)
    receivers, methods = zip(*calls, strict=True)
    yield ResetCall(end, "after", "method", receivers, methods)


def added(site: Site, holder: Holder, fillers: Sequence[str] = (*FILLERS,)) -> Operand | None:
    """What a statement such as `losses.append(x)` puts into the holder."""
    match site.node:
        case ast.Expr(ast.Call(ast.Attribute(attr=method), [*_, value])) if method in fillers:
            if not isinstance(value, ast.Starred):
                whole = method in ("append", "appendleft", "insert", "add")
                item = holder.form.item if whole else None
                return Operand(site.at(value), shape(item) if item else _UNKNOWN)
    return None


def term(site: Site, holder: Holder) -> Operand | None:
    """What a statement adds to a sum or a container; None if it only replaces the holder."""
    name, form = last_name(holder.name), holder.form
    item = shape(form.item) if form.item else _UNKNOWN
    match site.node:
        case ast.AugAssign(target, _, value):
            whole = _TENSOR if form.kind == "tensor" else shape(form)
            return Operand(site.at(value), item if isinstance(target, ast.Subscript) else whole)
        case ast.Assign([ast.Subscript()], value):
            return Operand(site.at(value), _TENSOR if form.kind == "tensor" else item)
        case ast.Assign([_], ast.BinOp(left, ast.Add() | ast.Sub(), right)):
            others = [side for side in (left, right) if not _mentions(side, name)]
            if len(others) == 1 and form.kind == "tensor":
                return Operand(site.at(others[0]), _TENSOR)
    return added(site, holder)


def assigned(site: Site, holder: Holder) -> Stop:
    """The value that the statement gives the holder."""
    match site.node:
        case ast.Assign([ast.Name() | ast.Attribute() as target], value):
            if chain(target)[-1:] == (last_name(holder.name),):
                return (Operand(site.at(value), shape(holder.form)),)
    return ()


def misplaced(sites: Sites, clip: Clip) -> MisplacedClip | None:
    site, backward = sites.call(clip.stack, "clip"), sites.backward(clip.backward)
    step = sites.call(clip.step, "step") or backward
    if not (site and backward and step and clip.problem):
        return None
    anchor, moved = step.statement, _with_guard(site, step)
    # `scaler.step(optimizer)` would need an unscale, and `optimizer.step(closure)` a closure.
    plain = isinstance(step.node, ast.Call) and callee(step.node) == "step" and not step.node.args
    if plain and moved and scope(moved) is scope(anchor) and not _needs_later(moved, anchor):
        return MisplacedClip(site, clip.problem, backward, step, moved, (anchor, "before"))
    return MisplacedClip(site, clip.problem, backward, step)


def _with_guard(clip: Site, step: Site) -> Site | None:
    """The clip's statement, with each `if` that guards it alone. None under any other guard."""
    moved, *outer = around(clip)
    if not isinstance(moved, ast.Expr):
        return None
    for parent in outer:
        if isinstance(parent, ast.If) and parent not in around(step):
            if parent.orelse or parent.body != [moved]:
                return None
            moved = parent
    return clip.at(moved)


def _needs_later(moved: Site, anchor: Site) -> bool:
    """Whether a statement between the two binds a name that `moved` reads."""
    reads = {node.id for node in ast.walk(moved.node) if isinstance(node, ast.Name)}
    low, high = sorted((moved.node.lineno, anchor.node.lineno))
    return any(
        isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in reads
        for node in ast.walk(scope(moved))
        if low <= getattr(node, "lineno", 0) <= high
    )


def _loops(site: Site) -> list[ast.stmt]:
    return [statement for statement in around(site) if isinstance(statement, _LOOPS)]


def _target(site: Site, holder: Holder) -> Site | None:
    stores = (
        site.at(node)
        for node in ast.walk(site.node)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if node.attr == last_name(holder.name)
    )
    return next(stores, None)


def _read_later(site: Site, holder: Holder) -> bool:
    return any(
        isinstance(node, ast.Attribute) and node.attr == last_name(holder.name)
        for node in ast.walk(scope(site))
        if getattr(node, "lineno", 0) > (site.node.end_lineno or 0)
    )


def _mentions(node: ast.AST, name: str) -> bool:
    return any(chain(part)[-1:] == (name,) for part in ast.walk(node))


def growing_passage(sites: Sites, growth: Growth) -> Passage:
    """The same for a holder in a loop that never backpropagates."""
    holder, loop = growth.holder, sites.statement((growth.loop,))
    setting = sites.beside(holder.made, growth.loop)
    if loop and setting and loop.node in around(setting)[1:]:
        named = Named(setting, "after", ((holder.code, shape(holder.form)),))
        return Passage(after_storing=(named,))
    return Passage()
