"""A program stays as it is where a backward or a step is called in a roundabout way."""

import pytest
from support.training_runs import SCRIPT, check, run

SET_UP = """\
import collections, concurrent.futures, functools, statistics, threading, timeit
import numpy, torch

model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Tanh())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
data = list(torch.randn(3, 4, 3))
"""
RETAINED = """\
out = model(data[0])
loss = out.pow(2).mean()
out.sum().backward(retain_graph=True)
{}
optimizer.step()
"""
SUMMED = """\
for x in data:
    model(x).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
loss = 0
for x in data:
    loss += model(x).pow(2).mean()
{}
optimizer.step()
"""
JACOBIAN = """\
x = torch.randn(3, requires_grad=True)
y = model(x)
def slope(i):
    return torch.autograd.grad(y[int(i)], x, retain_graph=True)[0].sum().item()
print({})
"""
BACKWARDS = [
    "worker = threading.Thread(target=loss.backward)\nworker.start()\nworker.join()",
    "concurrent.futures.ThreadPoolExecutor(1).submit(loss.backward).result()",
    "collections.Counter(main=loss)['main'].backward()",
    "collections.defaultdict(float, main=loss)['main'].backward()",
    "exec('loss.backward()')",
    "eval('loss').backward()",
    "statistics.median([loss]).backward()",
    "torch.utils.data.default_collate([loss]).sum().backward()",
    "slots = numpy.empty(1, dtype=object)\nslots[0] = loss\nslots[0].backward()",
]
REPETITIONS = [
    "list(map(slope, range(3)))",
    "max(range(3), key=slope)",
    "functools.reduce(lambda total, i: total + slope(i), range(3), 0)",
    "numpy.vectorize(slope)(range(3)).sum(), slope(0)",
    "sorted(range(3), key=lambda i: slope(i)), slope(0)",
    "slope(0), timeit.timeit(lambda: slope(1), number=2)",
]


@pytest.mark.parametrize(
    ("template", "part"),
    [(template, part) for template in (RETAINED, SUMMED) for part in BACKWARDS]
    + [(JACOBIAN, part) for part in REPETITIONS],
    ids=lambda text: text.splitlines()[0],
)
def test_a_working_program_is_not_rewritten(template, part):
    program = {SCRIPT: SET_UP + template.format(part)}
    assert run(program).error == ""
    assert check(program).fixed == program


@pytest.mark.parametrize(
    ("template", "part"), [(RETAINED, ""), (SUMMED, ""), (JACOBIAN, "slope(0)")]
)
def test_without_that_backward_it_is(template, part):
    program = {SCRIPT: SET_UP + template.format(part)}
    assert check(program).fixed != program


@pytest.mark.parametrize("deeper", [False, True])
def test_a_step_ends_a_retained_graph_only_if_that_has_saved_weights(deeper):
    grown = "model.insert(0, torch.nn.Linear(3, 3))\n" if deeper else ""
    text = SET_UP.replace("optimizer = ", f"{grown}optimizer = ") + RETAINED.format("")
    program = {SCRIPT: f"import operator\n{text}operator.methodcaller('sum')(loss)\n"}
    assert (check(program).fixed != program) == deeper
    assert bool(run({SCRIPT: f"{text}loss.backward()\n"}).error) == deeper


CLIPPED = """\
weights = list(model.parameters())
for x in data:
    optimizer.zero_grad()
    loss = model(x).pow(2).mean()
    {}
    torch.nn.utils.clip_grad_norm_(weights, 0.01)
    {}
"""
FIRST_STEP = "loss.backward(); optimizer.step()"
LAST_STEP = "sum(weight.pow(2).sum() for weight in weights).backward(); optimizer.step()"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FIRST_STEP, "step = optimizer.step; step()"),
        (FIRST_STEP, "torch.optim.SGD.step(optimizer)"),
        (FIRST_STEP, "torch.no_grad()(optimizer.step)()"),
        (FIRST_STEP, "timeit.timeit(optimizer.step, number=1)"),
        ("for w, g in zip(weights, torch.autograd.grad(loss, weights)): w.grad = g", LAST_STEP),
        ("timeit.timeit(lambda: loss.backward(), number=1)", LAST_STEP),
        ("statistics.median([loss]).backward()", LAST_STEP),
    ],
)
def test_a_clip_that_works_stays_where_it_is(before, after):
    program = {SCRIPT: SET_UP + CLIPPED.format(before, after)}
    unclipped = {SCRIPT: program[SCRIPT].replace("0.01", "1e9")}
    assert run(program).error == ""
    assert not run(program).learns_as(run(unclipped))
    assert check(program).findings == []


def test_a_clip_after_a_step_that_is_called_by_another_name_is_found():
    program = {SCRIPT: SET_UP + CLIPPED.format("loss.backward(); go = optimizer.step; go()", "")}
    assert [finding.rule for finding in check(program).findings] == ["clip-order"]
