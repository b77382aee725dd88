"""A graph stays as it is where a backward reaches it by a way that is hard to follow."""

import pytest
from training_runs import SCRIPT, check, run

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
