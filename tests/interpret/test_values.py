"""The values and graphs that a few lines give."""

import ast

import pytest
from support.snippets import Interpreted

from autodetach.domain.events import Backward, Step, Zero
from autodetach.domain.values import constant, options
from autodetach.interpret.expressions import EXPRESSIONS
from autodetach.interpret.statements import STATEMENTS

START = "import torch\nw = torch.ones(2, requires_grad=True)\nx = w.exp()\n"


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("y = 1; y = 2", {2}),
        ("a, (b, y) = 1, (2, 3)", {3}),
        ("y = {'a': 1, 'b': 2}['b']", {2}),
        ("y = 1 if input() else 2", {1, 2}),
        ("def f(a, b=2): return b\ny = f(1)", {2}),
        ("def f():\n    global y\n    y = 4\nf()", {4}),
        ("class A:\n    n = 1\nclass B(A): pass\ny = B().n", {1}),
        ("class A:\n    @property\n    def n(self): return 5\ny = A().n", {5}),
        ("from other import N\ny = N", {6}),
    ],
)
def test_constants(source, values):
    run = Interpreted(source, other="N = 6")
    assert {constant(option) for option in options(run["y"])} == values


@pytest.mark.parametrize(
    "lines",
    [
        "y = x * 2",
        "y = x.to('cpu').view(-1)[0]",
        "y = x.max(0).values",
        "y = x.max(0).indices",
        "y = x.detach()",
        "y = x.data",
        "y = x.argmax()",
        "y = x > 0",
        "y = x.to(torch.long)",
        "y = torch.zeros_like(x)",
        "y = torch.ones(2).type_as(x)",
        "y = x.sum().item()",
        "with torch.no_grad(): y = x * 2",
        "@torch.no_grad()\ndef f(a): return a * 2\ny = f(x)",
        "with torch.no_grad():\n    with torch.enable_grad(): y = x * 2",
        "y = torch.zeros(2); y[0] = x[0]",
        "y = torch.zeros(2); alias = y; alias.add_(x)",
        "y = torch.zeros(2); y.view(2).add_(x)",
        "items = []; items.append(x); y = torch.stack(items)",
        "y = sum(a * 2 for a in [x, x])",
        "y = (lambda: x)()",
        "def g(): yield x\nfor y in g(): pass",
    ],
)
def test_a_value_has_a_graph_where_the_real_one_has(lines):
    real = {}
    exec(START + lines, real)
    hangs_on_x = "exp" in Interpreted(START + lines).operations("y")
    assert hangs_on_x == (getattr(real["y"], "grad_fn", None) is not None)


def test_two_tests_of_one_condition_agree():
    run = Interpreted(f"""{START}flag = input()
y = x.sin() if flag else x.cos()
if flag:
    y.sum().backward()
""")
    [backward] = run.events(Backward)
    assert {"sin", "cos"} & {node.op for node in backward.reached} == {"sin"}


@pytest.mark.parametrize(("carry", "reaches_back"), [("h", True), ("h.detach()", False)])
def test_a_backward_reaches_an_earlier_iteration_through_carried_state(carry, reaches_back):
    run = Interpreted(f"""{START}h = torch.zeros(2)
for batch in loader:
    h = torch.tanh({carry} + w)
    h.sum().backward()
""")
    first, second, *_ = run.events(Backward)
    shared = first.reached.keys() & second.reached.keys()
    assert any(node.op == "tanh" for node in shared) is reaches_back


def test_a_step_and_a_backward_know_their_weights():
    run = Interpreted("""
        import torch
        used, unused = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
        optimizer = torch.optim.SGD(used.parameters(), lr=0.1)
        optimizer.zero_grad()
        used(torch.ones(2)).sum().backward()
        optimizer.step()
    """)
    assert [type(event) for event in run.trace.events] == [Zero, Backward, Step]
    assert {event.leaves for event in run.trace.events} == {run["used"].leaves}
    assert run["used"].leaves.isdisjoint(run["unused"].leaves)


@pytest.mark.parametrize(("handlers", "base"), [(STATEMENTS, ast.stmt), (EXPRESSIONS, ast.expr)])
def test_all_syntax_has_a_handler_of_its_own(handlers, base):
    syntax = [kind for kind in base.__subclasses__() if kind.__module__ in ("ast", "_ast")]
    assert len(syntax) > 20
    assert [kind for kind in syntax if handlers[kind].__name__ == "_unknown"] == []
