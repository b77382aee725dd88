"""What a function may do through all that it names."""

import pytest
from support.snippets import function, indexed

from autodetach.index.uses import Effect

HELPERS = """
    def learn(loss): loss.backward()
    def show(loss): print(loss)
    class Trainer:
        def update(self, loss): loss.backward()
"""


@pytest.mark.parametrize(
    ("source", "may"),
    [
        ("def f(x): return x.mean()", False),
        ("def f(x): return x.grad", False),
        ("def f(x):\n    if False: x.backward()", True),
        ("def f(x): g(x)\ndef g(x): h(x)\ndef h(x): x.backward()", True),
        ("def f(x): g(x)\ndef g(x): f(x)", False),
        ("def f(x): getattr(x, 'backward')()", True),
        ("def f(x): exec(x)", True),
        ("def f(x): TABLE[key](x)\nTABLE = {1: lambda x: x.backward()}", True),
        ("def f(x): g(x)\ng = partial(h, 1)\ndef h(n, x): x.backward()", True),
        ("from helpers import learn as fit\ndef f(x): fit(x)", True),
        ("from helpers import *\ndef f(x): learn(x)", True),
        ("from helpers import show\ndef f(x): show(x)", False),
        ("def f(x): learn(x)", False),
        ("def f(x, anything): anything.update(x)", True),
    ],
)
def test_may_differentiate(source, may):
    index, file = indexed(source, helpers=HELPERS)
    assert index.may_differentiate(file, function(file, "f")) is may


def test_each_effect_has_its_own_answer():
    index, file = indexed("def f(): g()\ndef g(): optimizer.step()")
    effects = (Effect.BACKWARD, Effect.STEP, Effect.CLIP, Effect.TRAINS)
    assert [index.may(e, file, function(file, "f")) for e in effects] == [False, True, False, True]


@pytest.mark.parametrize("order", ["fgh", "ghf", "hgf"])
def test_answers_on_a_cycle_do_not_depend_on_the_order_of_the_questions(order):
    index, file = indexed("""
        def f(x): g(x); h(x); x.backward()
        def g(x): f(x)
        def h(x): return x
    """)
    answers = {name: index.may_differentiate(file, function(file, name)) for name in order}
    assert answers == {"f": True, "g": True, "h": False}


@pytest.mark.parametrize(
    ("line", "steps"), [("loss = inner.step(closure)", True), ("obs, done = env.step(a)", False)]
)
def test_a_step_whose_result_is_unpacked_is_no_optimizers(line, steps):
    index, file = indexed(f"def f(): {line}")
    assert index.may(Effect.STEP, file, function(file, "f")) is steps
