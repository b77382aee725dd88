"""What each fixture learns under real PyTorch, before and after its repair."""

import pytest
from support.fixture_folders import fixtures
from support.training_runs import check, run


@pytest.mark.parametrize("fixture", fixtures("rewrite", "report"), ids=str)
def test_the_fault_shows_before_the_repair_and_not_after(fixture):
    before, after = run(fixture.before), run(fixture.after)
    assert after.error == ""
    assert after.weights or after.numbers
    assert after.starved == fixture.starved
    assert before.symptoms(after) == set(fixture.shows) != set()
    if not before.error:
        assert after.retained <= before.retained

    # In the same test, so that one worker makes all the runs of a fixture.
    safely_fixed = check(fixture.before).safely_fixed
    if not before.error and safely_fixed != fixture.before:
        safe = run(safely_fixed)
        assert safe.error == ""
        assert safe.weights == before.weights
        assert safe.prints_as(before)


@pytest.mark.parametrize("fixture", fixtures("silence", "doubt"), ids=str)
def test_a_look_alike_really_trains(fixture):
    done = run(fixture.before)
    assert done.error == ""
    assert done.weights or done.numbers
    assert done.starved == fixture.starved
