"""What the probe sees. Starting PyTorch is slow, so the programs run as parts of one process."""

import sys
from pathlib import Path

import pytest

from autodetach.runtime.command import from_words
from autodetach.runtime.runner import execute
from autodetach.runtime.trial.request import Limits
from autodetach.runtime.wording import observations

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """For each function of `faults.py` and `correct.py`, its observations with their lines."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("run"))
        command = from_words([sys.executable, "-B", str(PROGRAMS / "run_all.py")])
        outcome = execute(command, "trace", Limits(10_000, 600))
    assert outcome.run.ending == "finished", outcome.run.error or outcome.output
    found = {name: {} for name in outcome.output.split()}
    for words, places in observations(outcome.run):
        lines = {label: source(stack[0]) for label, stack in places}
        found[function_at(places[-1][1])][words] = lines
    return found


def source(place):
    return Path(place.path).read_text().splitlines()[place.line - 1].strip()


def function_at(stack):
    place = [place for place in stack if not place.path.endswith("run_all.py")][-1]
    above = Path(place.path).read_text().splitlines()[: place.line]
    return next(line for line in reversed(above) if line.startswith("def "))[4:].split("(")[0]


CARRIES = "carries a graph from one step into the next"
SHARED = "holds one graph that several backward passes go through"


@pytest.mark.parametrize(
    ("program", "words", "made", "reused"),
    [
        ("final_state", f"`state` {CARRIES}", "out, state = rnn(", "out, state = rnn("),
        ("hidden_by_retain", f"`mean` {CARRIES}", "mean = 0.9 *", "mean = 0.9 *"),
        ("layer_in_sequential", f"`net.1.mem` {CARRIES}", "self.mem = self", "self.mem = self"),
        ("no_loop", f"`self.encoder.mem` {CARRIES}", "self.mem = self", "self.mem = self"),
        ("dict_of_states", f"`cache` {CARRIES}", "cache.update(", "out, fresh["),
        ("replay", f"`memory` {CARRIES}", "memory.append(", "loss = critic("),
        ("after_long_preparation", f"`state` {CARRIES}", "out, state", "out, state"),
        ("made_once", f"`targets` {SHARED}", "targets = teacher(", "update(sgd, (net(x) - t"),
        ("made_on_first_use", f"`scale` {SHARED}", "scale = torch", "update(sgd, net(x) * s"),
        ("fakes_retained", f"`fake` {SHARED}", "fake = maker(", "update(maker_sgd"),
    ],
)
def test_the_holder_is_named_with_both_its_lines(seen, program, words, made, reused):
    assert list(seen[program]) == [words]
    assert seen[program][words]["made at"].startswith(made)
    assert seen[program][words]["reused at"].startswith(reused)


def test_a_growing_holder_is_named_but_not_what_is_derived_from_it(seen):
    grown = {words.split("`")[1]: lines["grows at"] for words, lines in seen["growing"].items()}
    assert grown == {
        "total": "total += loss",
        "history['loss']": 'history["loss"].append(loss)',
    }


def test_validation_without_no_grad(seen):
    [words] = seen["validation"]
    assert words.startswith("`score` keeps the unused graphs")


def test_a_retained_graph_that_nothing_uses(seen):
    assert list(seen["needless_flag"]) == ["a graph was retained 5 times, and never used"]


def test_a_loaded_tensor_that_requires_grad(seen):
    assert list(seen["loaded"]) == ["a tensor from `x.pt` requires grad, and no optimizer has it"]


def test_clips_that_do_nothing(seen):
    assert list(seen["late_clip"]) == ["a clip came after the step"]
    assert list(seen["early_clip"]) == ["a clip acted on no gradient"]


def test_correct_programs_show_nothing(seen):
    lines = (PROGRAMS / "correct.py").read_text().splitlines()
    names = [line[4:].split("(")[0] for line in lines if line.startswith("def ")]
    assert {name: seen[name] for name in names} == {name: {} for name in names}
