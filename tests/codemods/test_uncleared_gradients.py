"""Gradients count as cleared however, and wherever, the program clears them."""

import pytest
from support.training_runs import SCRIPT, check

PROGRAM = """\
import sys, torch
from elsewhere import reset
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
CLEAR = False
for n, x in enumerate(torch.randn(8, 4, 3)):
    model(x).pow(2).mean().backward()
    if n % 2:
        optimizer.step()
        {line}
"""


@pytest.mark.parametrize(
    "line",
    [
        "optimizer.zero_grad()",
        "model.zero_grad(set_to_none=False)",
        "for p in model.parameters(): p.grad = None",
        "for p in model.parameters(): p.grad.mul_(0.9)",
        "for p in optimizer.param_groups[0]['params']: p.grad.zero_()",
        "if CLEAR: optimizer.zero_grad()",
        "if sys.argv[1:]: optimizer.zero_grad()",
        "getattr(optimizer, 'zero_grad')()",
        "reset(optimizer)",
        "reset(model)",
    ],
)
def test_what_may_clear_the_gradients_gets_no_finding(line):
    assert check({SCRIPT: PROGRAM.format(line=line)}).messages == []


def test_the_clearing_keeps_a_window_of_several_batches():
    fixed = check({SCRIPT: PROGRAM.format(line="print(n)")}).fixed[SCRIPT]
    assert fixed == PROGRAM.format(line="optimizer.zero_grad()\n        print(n)")
