"""A total becomes a number only if all that the program does with it later still works."""

import pytest
from support.training_runs import SCRIPT, check, run

PROGRAM = """\
import json, pickle, statistics
import numpy, torch

model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
total, losses = 0, []
for x in torch.randn(3, 4, 3):
    optimizer.zero_grad()
    loss = model(x).pow(2).mean()
    loss.backward()
    optimizer.step()
    {keep}
{use}
"""
NEED_A_TENSOR = [
    "print(int((total < 9).item()))",
    "better = total < 9\nprint(better.float())",
    "sane = total > 0 and total < 9\nprint(sane.float())",
    "print(torch.where(total < 9, 1.0, 0.0))",
    "print(int(~(total < 9)))",
    "def above(value):\n    return (value > 1).sum()\nprint(above(total))",
    "print(total.item() if isinstance(total, torch.Tensor) else -1)",
    "print(total.item() if hasattr(total, 'item') else -1)",
    "print(int(torch.is_tensor(total)))",
    "print(int(total.requires_grad in (True, False)))",
    "torch.save({'loss': total}, 'last.pt')\nprint(torch.load('last.pt')['loss'].item())",
    "print(min(2 ** (total + 2000), 9))",
    "print(min(total / int((x > 9).sum()), 9))",
    "with torch.no_grad():\n    print(numpy.array(losses).itemsize)",
    "print(json.dumps([total], default=lambda value: round(value.item(), 1)))",
    "class Result:\n    def __init__(self):\n        self.loss = total\n"
    "print(min([Result(), Result()], key=lambda one: 0).loss.item())",
    "print([(a > b).sum() for a, b in zip(losses, losses[1:])])",
    "print(statistics.median_low(losses).item())",
    "with open('curve', 'wb') as file:\n    pickle.dump(losses, file)\n"
    "with open('curve', 'rb') as file:\n    print(pickle.load(file)[0].item())",
]
TAKE_A_NUMBER = [
    "if total < 9 and not total < 0:\n    print(total)",
    "print(1 if total < 9 else 0)",
    "print(len([value for value in losses if value > 0]))",
    "missing = total is None\nprint(int(missing))",
]


def assert_rewritten_and_prints_the_same(keep, use, method):
    program = {SCRIPT: PROGRAM.format(keep=keep.format(""), use=use)}
    fixed = check(program).fixed
    assert fixed[SCRIPT] == PROGRAM.format(keep=keep.format(f".{method}()"), use=use)
    before, after = run(program), run(fixed)
    assert before.error == after.error == ""
    assert after.numbers
    assert after.prints_as(before)


@pytest.mark.parametrize(
    ("use", "method"),
    [(use, "detach") for use in NEED_A_TENSOR] + [(use, "item") for use in TAKE_A_NUMBER],
)
def test_a_later_use_still_works(use, method):
    keep = "losses.append(loss{})" if "losses" in use else "total += loss{}"
    assert_rewritten_and_prints_the_same(keep, use, method)


@pytest.mark.parametrize(
    "keep",
    [
        "total += torch.hstack([loss, loss * 2]){}",
        "total += loss.expand_as(x){}",
        "total += (loss * x).sum(**json.loads('{{\"dim\": 0}}')){}",
        "total += torch.nn.functional.mse_loss(loss * x, x, None, False){}",
        "total += torch.nn.L1Loss(None, None, 'none')(loss * x, x){}",
        'total += torch.nn.L1Loss(**json.loads(\'{{"reduction": "none"}}\'))(loss * x, x){}',
        "losses.append(loss{}); loss /= 2",
        "losses.append(loss{}); loss.clamp_(max=0.01)",
    ],
)
def test_a_term_with_several_values_or_that_changes_later_stays_a_tensor(keep):
    use = "print(torch.as_tensor(total).tolist(), [float(value) for value in losses])"
    assert_rewritten_and_prints_the_same(keep, use, "detach")
