"""What autodetach says of each fixture, and the text that it writes."""

import io
import tokenize
from collections import Counter

import pytest
from support.fixture_folders import fixtures
from support.training_runs import check

from autodetach.engine import rules

rewritten = pytest.mark.parametrize("fixture", fixtures("rewrite"), ids=str)


def comments(text):
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return Counter(token.string for token in tokens if token.type == tokenize.COMMENT)


@pytest.mark.parametrize("fixture", fixtures("rewrite", "report"), ids=str)
def test_a_fault_is_found_by_the_rule_it_is_filed_under(fixture):
    assert fixture.rule in {finding.rule for finding in check(fixture.before).findings}


@rewritten
def test_the_rewrite_is_the_stored_one(fixture):
    """If only its wording has changed, see `fixtures/README.md`."""
    fixed = check(fixture.before).fixed
    assert fixed != fixture.before
    for name, text in fixture.after.items():
        assert fixed[name] == text


@rewritten
def test_the_rewrite_compiles_and_keeps_every_comment(fixture):
    for name, text in check(fixture.before).fixed.items():
        compile(text, name, "exec")
        assert not comments(fixture.before[name]) - comments(text)


@rewritten
def test_a_second_run_finds_nothing(fixture):
    assert check(check(fixture.before).fixed).messages == []


@pytest.mark.parametrize("fixture", fixtures("report"), ids=str)
def test_a_fault_with_several_repairs_is_explained_and_not_rewritten(fixture):
    checked = check(fixture.before)
    assert checked.fixed == fixture.before
    assert any(finding.advice or finding.rewrite for finding in checked.findings)


@pytest.mark.parametrize("fixture", fixtures("report"), ids=str)
def test_a_repair_that_the_user_makes_ends_the_report(fixture):
    assert check(fixture.after).messages == []


@pytest.mark.parametrize("fixture", fixtures("silence"), ids=str)
def test_a_correct_program_gets_no_finding_at_any_safety(fixture):
    assert check(fixture.before).messages == []


@pytest.mark.parametrize("fixture", fixtures("doubt"), ids=str)
def test_a_program_that_unseen_code_makes_correct_is_not_rewritten(fixture):
    checked = check(fixture.before)
    assert {str(finding.rewrite.safety) for finding in checked.findings} == {"unproven"}
    assert checked.fixed == fixture.before


@pytest.mark.parametrize("rule", rules.names())
def test_every_rule_has_a_fault_and_a_look_alike(rule):
    assert rule in {fixture.rule for fixture in fixtures("rewrite", "report")}
    assert rule in {fixture.rule for fixture in fixtures("silence")}


def test_a_folder_name_tells_a_look_alike_from_a_fault():
    named = [str(fixture) for fixture in fixtures() if fixture.folder.name.startswith("correct-")]
    assert named == [str(fixture) for fixture in fixtures("silence", "doubt")]
    assert {fixture.expect for fixture in fixtures()} == {"rewrite", "report", "doubt", "silence"}


def test_a_step_of_other_weights_is_not_named_as_the_cause():
    (fixture,) = (f for f in fixtures() if f.folder.name == "other-head-stepped-between-passes")
    (message,) = check(fixture.before).messages
    assert message == "stale-graph: an earlier backward has freed the graph behind `z`"
