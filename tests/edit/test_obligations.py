"""The level of a repair follows from its obligations."""

from itertools import permutations

import pytest

from autodetach.edit.edits import Repair
from autodetach.edit.obligations import AS_MEANT, AUDITED, UNUSED, note_of, safety_of
from autodetach.edit.safety import Safety

ASSUMED = AS_MEANT.assuming("the model keeps no graph")
OPEN = AUDITED.left_open("a caller was not read")


@pytest.mark.parametrize(
    ("obligations", "safety", "note"),
    [
        ([UNUSED, AUDITED], Safety.SAFE, ""),
        ([UNUSED, ASSUMED], Safety.REVIEW, ASSUMED.note),
        ([UNUSED, ASSUMED, OPEN], Safety.UNPROVEN, OPEN.note),
    ],
)
def test_the_weakest_obligation_gives_the_level_and_the_note(obligations, safety, note):
    for order in permutations(obligations):
        assert (safety_of(order), note_of(order)) == (safety, note)


def test_each_note_of_the_deciding_level_is_given_once():
    obligations = [UNUSED.assuming("a"), AS_MEANT.assuming("b"), AUDITED.assuming("a")]
    assert note_of(obligations) == "a; b"


def test_an_assumption_does_not_close_an_open_obligation():
    assert OPEN.assuming("all is well") == OPEN
    assert safety_of([ASSUMED.left_open("it may not be")]) is Safety.UNPROVEN


def test_an_obligation_is_lowered_only_when_the_condition_holds():
    assert UNUSED.assuming("a", when=[]).left_open("b", when=None) == UNUSED
    assert safety_of([UNUSED.assuming("a", when=["a reason"])]) is Safety.REVIEW


def test_one_more_obligation_can_only_lower_a_repair():
    repair = Repair("Detach", (ASSUMED,), ())
    assert repair.owing(UNUSED).safety is Safety.REVIEW
    assert repair.owing(OPEN).safety is Safety.UNPROVEN
