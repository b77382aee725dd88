"""Constants that people edit count both ways, but only in a run of the alternatives."""

import pytest
from support.snippets import Interpreted

from autodetach.domain.events import Backward
from autodetach.domain.graph import compatible

START = "import torch\nloss = torch.ones(2, requires_grad=True).exp().sum()\n"


def backwards(lines, alternatives):
    return Interpreted(START + lines, alternatives).events(Backward)


@pytest.mark.parametrize(
    "lines",
    [
        "DEBUG = False\nif DEBUG: loss.backward()",
        "MODE = 'eval'\nif MODE == 'train': loss.backward()",
        "STEPS = 0\nif STEPS: loss.backward()",
        "OPTIONS = {'debug': False}\nif OPTIONS['debug']: loss.backward()",
        "def f(debug=False):\n    if debug: loss.backward()\nf()",
        "class A:\n    def __init__(self): self.on = False\nif A().on: loss.backward()",
        "try: print()\nexcept OSError: loss.backward()",
    ],
)
def test_code_behind_a_setting_runs_only_among_the_alternatives(lines):
    usual = Interpreted(START + lines)
    assert usual.events(Backward) == []
    assert usual.run.skipped
    assert len(backwards(lines, alternatives=True)) == 1


def test_a_variable_that_the_program_sets_itself_is_no_setting():
    assert backwards("done = True\ndone = False\nif done: loss.backward()", alternatives=True) == []


def test_a_setting_has_one_value_within_a_run():
    lines = "A, B = True, True\nif A: loss.backward()\nif not A: loss.backward()\n"
    on, off, other = backwards(lines + "if not B: loss.backward()", alternatives=True)
    assert not compatible(on.path, off.path)
    assert compatible(on.path, other.path)
