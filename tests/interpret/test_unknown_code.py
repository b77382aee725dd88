"""Code that is not followed has a reason and an effect."""

import pytest
from support.snippets import Interpreted

from autodetach.domain.events import Backward, Reason

START = "import torch, outside\nloss = torch.ones(2, requires_grad=True).exp().sum()\n"


def reasons(run):
    return {escape.reason for escape in run.trace.escapes if escape.node.tracked}


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("outside.use(loss)", Reason.PACKAGE),
        ("outside.use({'nested': [loss]})", Reason.PACKAGE),
        ("class Box: pass\nbox = Box(); box.item = loss; outside.use(box)", Reason.PACKAGE),
        ("outside.use(lambda: loss)", Reason.PACKAGE),
        ("outside.make()(loss)", Reason.CALLABLE),
        ("outside.make().use(loss)", Reason.METHOD),
        ("outside.make().append(loss)", Reason.OBJECT),
        ("class A(outside.Base): pass\nA(loss)", Reason.BASE),
        ("exec(input())", Reason.TEXT),
        ("class A: pass\na = A(); a.item = loss; getattr(a, input())", Reason.REFLECTION),
        ("def f(x): return f(x * 2)\nf(loss)", Reason.TOO_DEEP),
    ],
)
def test_a_graph_escapes_with_a_reason(lines, reason):
    assert reason in reasons(Interpreted(START + lines))


@pytest.mark.parametrize(
    "lines",
    [
        "print(loss)",
        "outside.use(loss.item(), loss.detach(), loss.shape)",
        "def f(x): return x * 2\nf(loss)",
        "history = []; history.append(loss)",
    ],
)
def test_nothing_escapes(lines):
    assert reasons(Interpreted(START + lines)) == set()


def test_the_result_of_unknown_code_may_hang_on_its_arguments():
    run = Interpreted(START + "y = outside.use(loss)")
    assert "exp" in run.operations("y")
    assert not run["y"].known
    assert run.trace.known.reasons[run["y"].symbol] is Reason.PACKAGE


@pytest.mark.parametrize(
    "callback",
    [
        "lambda: loss.backward()",
        "later",
        "[later]",
        "{'on_end': later}",
        "Later()",
        "Later().__call__",
        "functools.partial(later)",
    ],
)
def test_unknown_code_may_call_what_it_is_given(callback):
    run = Interpreted(f"""{START}import functools
def later(): loss.backward()
class Later:
    def __call__(self): loss.backward()
outside.use({callback})
""")
    [backward] = run.events(Backward)
    assert any(node.op == "exp" for node in backward.reached)
    assert backward.path, "it may never be called"
    assert any(call.start < backward.time < call.end for call in run.trace.assumed)
    assert run.trace.callbacks


def test_a_function_that_nobody_gets_is_not_called_back():
    run = Interpreted(START + "def later(): loss.backward()\noutside.use(1)")
    assert run.events(Backward) == []
