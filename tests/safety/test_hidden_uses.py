"""No default rewrite changes what a correct program computes, wherever its later use is hidden.

SAFETY_EXAMPLES in the environment sets how many nestings are drawn, and SAFETY_SEED which.
`sweep.py` takes every pair of a need and a place, and saves the programs that are harmed.
"""

import os

import pytest
from safety.catalogue import PLACES, covering_pairs, nestings, pairs
from safety.grammar_places import PLAIN
from safety.harm import harm
from support.training_runs import check

SEED = int(os.environ.get("SAFETY_SEED", "0"))
EXAMPLES = int(os.environ.get("SAFETY_EXAMPLES", "40"))
PROGRAMS = [
    *pairs(places=[PLAIN]),
    *covering_pairs(SEED, places=[place for place in PLACES if place is not PLAIN]),
    *nestings(EXAMPLES, SEED),
]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_the_default_rewrites_leave_the_result_as_it_was(program):
    files = program.files
    assert harm(files) == "", "\n".join([*check(files).messages, *files.values()])
