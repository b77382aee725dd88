"""Every training site gets a verdict."""

import pytest
from support.snippets import report_on

START = """\
import torch, outside
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loss = model(torch.ones(2)).exp().sum()
"""


def verdicts(lines):
    found = report_on(START + lines).verdicts
    return [(verdict.kind, verdict.state) for verdict in found]


def test_each_kind_of_site_in_a_sound_step():
    assert verdicts("""\
torch.autograd.grad(model(torch.ones(2)).sum(), model.weight)
loss.backward()
torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
optimizer.step()
""") == [("autograd.grad", "sound"), ("backward", "sound"), ("clip", "sound"), ("step", "sound")]


def test_a_faulty_site_has_the_message_of_its_finding():
    report = report_on(START + "loss.backward(retain_graph=True)")
    [verdict], [finding] = report.verdicts, report.findings
    assert (verdict.state, verdict.reason) == ("faulty", finding.message)


@pytest.mark.parametrize(
    "lines",
    [
        "TRAIN = False\nif TRAIN:\n    loss.backward()",
        "try:\n    print()\nexcept OSError:\n    loss.backward()",
        "def objective(trial):\n    loss.backward()\noutside.optimize(objective)",
        "def never_called():\n    model(torch.ones(2)).sum().backward()",
        "class Unused:\n    def fit(self, x):\n        model(x).sum().backward()",
    ],
)
def test_a_site_off_the_usual_path_is_analysed(lines):
    assert [state for kind, state in verdicts(lines) if kind == "backward"] == ["sound"]


def test_a_site_that_no_run_reaches_is_said_to_be_not_analysed():
    [verdict] = report_on(START + "def f():\n    return\n    loss.backward()").verdicts
    assert (verdict.state, verdict.span.start.line) == ("not analysed", 7)
    assert "no run" in verdict.reason


def test_a_method_of_the_project_that_is_named_backward_is_no_site():
    lines = "class Tape:\n    def backward(self): pass\nTape().backward()\nloss.backward()"
    assert [verdict.span.start.line for verdict in report_on(START + lines).verdicts] == [8]


def test_a_needed_flag_says_who_needs_it_and_when():
    lines = "TWICE = False\nloss.backward(retain_graph=True)\nif TWICE:\n    loss.backward()"
    report = report_on(START + lines)
    kept = report.verdicts[0]
    assert report.findings == []
    assert kept.state == "sound"
    assert "`TWICE` is true" in kept.reason
    assert [label.span.start.line for label in kept.labels] == [8]


def test_a_call_that_takes_a_graph_out_of_sight_is_listed():
    assert ("call", "not followed") in verdicts("outside.use(loss)\nloss.backward()")
