"""The state of one run, and the primitives that build its graph and its trace."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from autodetach.domain.events import Trace
from autodetach.domain.graph import (
    ALWAYS,
    NO_LEAVES,
    Guard,
    Iteration,
    Kind,
    Leaf,
    Leaves,
    Node,
    Point,
    compatible,
)
from autodetach.domain.heap import Heap, Outcome
from autodetach.domain.values import (
    ITEMS,
    TRUE,
    Call,
    Choice,
    Class,
    Const,
    Dict,
    Frame,
    Instance,
    List,
    Obj,
    Plain,
    Ref,
    Stream,
    Tup,
    Value,
)
from autodetach.source.program import Located, Project, Site, SourceFile

if TYPE_CHECKING:
    from autodetach.interpret.memo.memory import Remembered

Probe = Callable[[Site], bool]
"""Says whether a rewrite added the call at a site."""


class OutOfBudget(Exception):
    pass


class Exit:
    """The ways out of a function, a loop or an iteration that have been taken so far."""

    __slots__ = ("dying", "mark", "outcomes")

    def __init__(self, mark: int, dying: Frame | None = None) -> None:
        self.mark = mark
        self.dying = dying  # a frame whose variables do not outlive the exit
        self.outcomes: list[Outcome] = []


class Machine(ABC):
    # CPython does not speed up the look-ups of an object with this many attributes in a dict.
    __slots__ = (
        *("project", "budget", "probe", "clock", "trace", "heap", "frame", "frames", "point"),
        *("path", "iterations", "grad", "returns", "breaks", "continues", "modules", "updates"),
        *("attributes", "frozen", "symbols", "parents", "aliases", "unseen_leaves", "leaves"),
        *("neurons", "scalers", "observers", "added", "last_items", "operands", "literals"),
        *("implied", "equalities", "members", "classes", "blurred", "running", "memory", "reads"),
        *("last_freeze", "costs", "brief", "hooks", "consulted", "folds", "skips", "carries"),
        *("fanout", "activity", "repeats", "bases"),
    )

    def __init__(self, project: Project, file: SourceFile, budget: int, probe: Probe | None):
        self.project = project
        self.budget = budget
        self.probe = probe
        self.clock = 10
        self.trace = Trace()
        self.heap = Heap()
        self.frame = Frame(1, file, None)
        self.frames = [self.frame]
        self.point = Point(self.frame, ast.Pass(lineno=1, col_offset=0), ())
        self.path: Guard = ALWAYS
        self.iterations: tuple[Iteration, ...] = ()
        self.grad = True
        self.returns = self.breaks = self.continues = Exit(0)
        self.modules: dict[Path, Frame | None] = {file.path: self.frame}
        self.updates = Obj(1)  # symbol -> the tensor after its last in-place change
        self.attributes = Obj(1)  # (symbol, name) -> what was stored on an unknown value
        self.frozen = Obj(1)  # leaf -> whether requires_grad is off
        self.symbols: dict[Hashable, int] = {}
        self.parents: dict[int, int] = {}  # the symbol that an attribute's symbol belongs to
        self.aliases: dict[int, tuple[int, ...]] = {}  # the symbols that a joined tensor may be
        self.bases: dict[int, Ref] = {}  # the tensor that a symbol is a view of
        self.unseen_leaves: dict[int, Leaves] = {}
        self.leaves: list[Leaf] = []
        self.neurons: list[Instance] = []
        self.scalers: set[int] = set()  # unknown values that scaled a loss
        self.observers: set[int] = set()  # unknown values that were made from a model
        self.added: dict[Hashable, int] = {}  # when a statement last added to a total
        # By list and index: the item that was last stored, and the contents that it left.
        self.last_items: dict[tuple[List, object], tuple[Value, Tup]] = {}
        self.operands: dict[ast.expr, Value] | None = None  # filled while a sum is evaluated
        self.literals: dict[int, int] = {}  # the condition that a symbol's truth stands for
        self.implied: dict[int, Guard] = {}  # what else holds where a condition does
        self.equalities: dict[object, list[int]] = {}  # conditions that exclude each other
        self.members: set[int] = set()  # unknown values that are attributes of a module
        self.classes: dict[Frame, Class] = {}  # by the frame of their body
        self.blurred: set[Value] = set()
        self.running: list[ast.AST] = []  # the functions on the stack
        self.memory: dict[object, Remembered] = {}
        self.reads: list[tuple[Obj, object, Value | None]] = []  # attributes, and older variables
        self.last_freeze = 0  # when `frozen` last changed
        self.costs: dict[ast.AST, tuple[int, int]] = {}  # a function's calls, and their steps
        self.brief: set[ast.AST] = set()  # functions whose last call was too short to remember
        # By layer and registration: the hook, whether it gets the output, and where it is there.
        self.hooks: dict[Instance | None, dict[ast.stmt, tuple[Value, bool, Guard]]] = {}
        self.consulted: list[int] = []  # the conditions of the path that have decided something
        self.folds = 0  # counts the conditions that were decided by an iteration's number
        self.skips = 0  # counts the code that was passed over and has not run yet
        self.carries = 0  # counts the backward passes that reached an earlier iteration
        self.fanout = 1  # the product of the lengths of the enclosing loops over literals
        self.activity = 0  # counts what makes another iteration of a loop worth running
        self.repeats = 0  # how many enclosing loops are past their first iteration

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, block: list[ast.stmt]) -> bool:
        """Run statements, and say whether control can reach their end."""

    @abstractmethod
    def call(self, callee: Value, call: Call) -> Value: ...

    @abstractmethod
    def call_method(self, receiver: Value, name: str, call: Call) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str, node: ast.expr | None = None) -> Value: ...

    @abstractmethod
    def set_attribute(
        self, owner: Value, name: str, value: Value, node: Located | None
    ) -> None: ...

    @abstractmethod
    def stream(self, value: Value) -> Stream: ...

    @abstractmethod
    def repeat(self, run: Callable[[], object]) -> None:
        """Do something as often as a loop would."""

    @abstractmethod
    def operand(self, node: ast.expr) -> Value:
        """Evaluate a part of a formula, and note its value if a sum is being evaluated."""

    def spend(self) -> None:
        """Count a statement, a call or a join against the budget."""
        self.budget -= 1
        if self.budget < 0:
            raise OutOfBudget

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def now(self, expr: Located | None) -> tuple[Point, Located | None, Guard, int]:
        """The first fields of an event."""
        self.activity += 1
        return self.point, expr, self.path, self.tick()

    def symbol(self, *key: object) -> int:
        """One symbol for everything that is computed in the same way from the same values."""
        found = self.symbols.get(key)
        if found is None:
            found = self.symbols[key] = self.clock = self.clock + 1
            origins, youngest = self.trace.known.origins, 0
            for part in key:
                if type(part) is int:
                    part = abs(part)
                    if (origin := origins.get(part, part)) > youngest:
                        youngest = origin
            origins[found] = youngest
        return found

    def new_frame(self, file: SourceFile, outer: Frame | None, caller: Point | None) -> Frame:
        self.clock += 1
        frame = Frame(self.clock, file, outer, caller)
        self.frames.append(frame)
        return frame

    def plain(self) -> Plain:
        self.clock += 1
        return Plain(self.clock)

    def number(self) -> Plain:
        self.clock += 1
        return Plain(self.clock, True)

    def counter(self, count: int, offset: int) -> Plain:
        """A loop's counter. `i + 1` in one iteration is the same value as `i` in the next."""
        symbol = self.symbol("count", (count, offset))
        self.trace.known.origins[symbol] = symbol
        return Plain(symbol, True, counts=True, place=(count, offset))

    def tensor(self, node: Node | None = None, scalar: bool = False) -> Ref:
        self.clock += 1
        return Ref(node, self.clock, True, scalar)

    def unknown(self, node: Node | None = None, symbol: int = 0) -> Ref:
        return Ref(node, symbol or self.tick(), False, False, True)

    def new_list(self, items: Iterable[Value], exact: bool = True) -> List:
        return List(self.tick(), Tup(tuple(items), exact))

    def leaf(self, expr: Located | None, symbol: int = 0) -> Leaves:
        self.leaves.append(Leaf(self.point.site(expr), self.tick(), symbol))
        return frozenset(self.leaves[-1:])

    def contents(self, value: List) -> Tup:
        items = value.cells[ITEMS]
        assert type(items) is Tup
        return items

    def recalled(self, key: object) -> Value | None:
        """What was stored on something other than an object of the project."""
        value = self.attributes.cells.get(key)
        self.reads.append((self.attributes, key, value))
        return value

    def node(
        self,
        kind: Kind,
        parents: tuple[Node, ...],
        expr: Located | None,
        saves: bool = False,
        leaves: Leaves = NO_LEAVES,
    ) -> Node:
        self.clock += 1
        node = Node(kind, parents, self.point, expr, self.clock)
        detached = bool(parents) and not leaves
        for parent in parents:
            if parent.tracked:
                node.tracked = True
            if not parent.detached:
                detached = False
        if leaves:
            node.leaves = leaves
            node.tracked = node.tracked or kind != "unseen"
        node.detached = detached
        node.saves = saves and not detached
        self.trace.nodes.append(node)
        self.activity += node.tracked
        return node

    def move(self, kind: Kind, parent: Node, expr: Located | None) -> Node:
        """A node for the same tensor in another place."""
        self.clock += 1
        node = Node(kind, (parent,), self.point, expr, self.clock)
        node.tracked, node.detached, node.sums = parent.tracked, parent.detached, parent.sums
        self.trace.nodes.append(node)
        return node

    def current(self, ref: Ref) -> Ref:
        """The tensor after the in-place changes made through its other references."""
        update = self.updates.cells.get(ref.symbol)
        if update is None or update is ref.version or type(update) is not Ref:
            return ref
        ref = update.on(update.node)
        ref.version = update
        return ref

    def update(self, ref: Ref, changed: Ref) -> Ref:
        """Change a tensor in place."""
        todo = [ref.symbol]
        seen: set[int] = set()
        while todo and len(seen) < 8:
            symbol = todo.pop()
            seen.add(symbol)
            todo += [alias for alias in self.aliases.get(symbol, ()) if alias not in seen]
            before, after = ref.on(ref.node), changed.on(changed.node)
            before.symbol = after.symbol = symbol
            self.updates.cells.setdefault(symbol, before)
            self.heap.write(self.updates, symbol, after, symbol)
        return self.current(ref)

    def learning(self, leaves: Leaves) -> Leaves:
        """Those of the leaves that are not frozen."""
        frozen = self.frozen.cells
        if not frozen:
            return leaves
        return frozenset(leaf for leaf in leaves if frozen.get(leaf) is not TRUE)

    def possible(self, choice: Choice) -> list[tuple[Guard, Value]]:
        """The options that the present path allows."""
        path = self.path
        if not path:
            return choice.options
        found = [option for option in choice.options if compatible(option[0], path)]
        if len(found) < len(choice.options):
            self.consulted += [-n for guard, _ in choice.options for n in guard if -n in path]
        return found or choice.options

    def refs(self, value: Value, seen: set[Value] | None = None, depth: int = 5) -> list[Ref]:
        """The tensors in a value. With `seen`, also those inside the objects that it lacks."""
        found: list[Ref] = []
        self.collect((value,), found, seen, depth)
        return found

    def collect(
        self, values: Iterable[Value], found: list[Ref], seen: set[Value] | None, depth: int = 5
    ) -> None:
        """Add the `refs` of the values to those found."""
        for value in values:
            if type(value) is Ref:
                if value.symbol in self.updates.cells:
                    value = self.current(value)
                role = value.role
                frozen = role and role.kind == "weights" and not self.learning(role.leaves)
                found.append(value.on(None) if frozen else value)
            elif not depth or type(value) is Const or type(value) is Plain:
                continue
            elif type(value) is Tup:
                self.collect(value.items, found, seen, depth - 1)
            elif type(value) is Choice:
                for guard, option in self.possible(value):
                    for ref in self.refs(option, seen, depth - 1):
                        gated = ref.node and guard and self.gate(ref.node, guard)
                        found.append(ref.on(gated) if gated else ref)
            elif type(value) is List:
                self.collect(self.contents(value).items, found, seen, depth - 1)
            elif type(value) is Dict:
                self.collect(value.cells.values(), found, seen, depth - 1)
            elif type(value) is Instance and seen is not None and value not in seen:
                seen.add(value)
                self.collect(value.cells.values(), found, seen, depth)
            elif type(value) is Stream and value.source is not None:
                self.collect((value.source,), found, seen, depth - 1)

    def nodes(self, value: Value, deep: bool = False) -> tuple[Node, ...]:
        if type(value) is Const or type(value) is Plain:
            return ()
        if type(value) is Ref and not value.role:
            node = (self.current(value) if value.symbol in self.updates.cells else value).node
            return (node,) if node else ()
        found: list[Ref] = []
        self.collect((value,), found, set() if deep else None)
        return tuple([ref.node for ref in found if ref.node]) if found else ()

    def graphs(self, value: Value, deep: bool = False) -> tuple[Node, ...]:
        """The value's nodes, without those that only mark a rewrite's cut."""
        nodes = self.nodes(value, deep)
        return tuple([node for node in nodes if not node.detached]) if self.probe else nodes

    def gate(self, node: Node, guard: Guard) -> Node:
        gate = self.move("gate", node, None)
        gate.guard = guard
        return gate

    def escape(self, value: Value) -> None:
        """Unseen code gets the value, and may backpropagate it."""
        for node in self.nodes(value, deep=True):
            self.trace.escapes.append((node, self.point, self.tick()))
            if node.sums:
                self.needs_tensor(node, "", None)

    def needs_tensor(self, node: Node, use: str, expr: Located | None) -> None:
        for statement in node.sums:
            self.trace.tensor_uses[statement].append((use, self.point.site(expr), node))

    def needs_tensors(self, value: Value, use: str, expr: Located | None) -> None:
        """Note that a number could not stand in for the totals in a value."""
        for node in self.nodes(value):
            self.needs_tensor(node, use, expr)
