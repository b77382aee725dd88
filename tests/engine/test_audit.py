"""The index's second opinion: code that no run visited keeps a rewrite from being applied."""

import pytest
from support.snippets import MAIN, indexed

from autodetach import check
from autodetach.edit.obligations import AUDITED, Status
from autodetach.edit.safety import Safety
from autodetach.engine.audit import Audit
from autodetach.engine.entries import Entry, Session

START = """\
import torch
model = torch.nn.Linear(2, 2)
def step(x):
    loss = model(x).exp().sum()
    loss.backward(retain_graph=True)
    return loss
last = step(torch.ones(2))
"""


def doubt_after_the_top_level(lines):
    """The audit's doubt about the needless flag, where only the top level has run."""
    index, file = indexed(START + lines)
    run = Session(index, file, False).run(Entry(MAIN))
    [fact] = Audit(index, [run], [], {}).of(run.observed.facts).retained
    return fact.doubt


@pytest.mark.parametrize(
    ("lines", "doubted"),
    [
        ("def later():\n    last.backward()", "last"),
        ("def later():\n    learn(last)\ndef learn(y):\n    y.backward()", "last"),
        ("def get():\n    return last\ndef later():\n    get().backward()", "last"),
        ("def later(x):\n    step(x)", "step"),
    ],
)
def test_code_that_did_not_run_and_may_need_the_graph_is_a_doubt(lines, doubted):
    doubt = doubt_after_the_top_level(lines)
    assert (doubt.site.text, doubt.site.node.lineno) == (doubted, 9)


@pytest.mark.parametrize(
    "lines",
    [
        "print(last)",
        "def later():\n    print(last)",
        "def later(last):\n    last.backward()",
        "def later(other):\n    other.backward()",
    ],
)
def test_code_that_cannot_backpropagate_the_graph_is_none(lines):
    assert doubt_after_the_top_level(lines) is None


@pytest.mark.parametrize(
    ("caller", "status", "safety"),
    [
        ("from main import step\nprint(step(torch.ones(2)))", Status.PROVED, Safety.SAFE),
        ("from main import step\nstep(torch.ones(2)).backward(", Status.OPEN, Safety.UNPROVEN),
    ],
)
def test_a_caller_that_cannot_be_read_leaves_the_audit_open(caller, status, safety, tmp_path):
    (tmp_path / "main.py").write_text(START)
    (tmp_path / "caller.py").write_text(f"import torch\n{caller}")
    [rewrite] = check(tmp_path).rewrites
    assert {one.status for one in rewrite.obligations if one.claim == AUDITED.claim} == {status}
    assert rewrite.safety is safety
    assert ("caller.py" in rewrite.note) == (status is Status.OPEN)
