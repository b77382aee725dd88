"""The journal by which a branch is run, undone and merged."""

import pytest

from autodetach.domain.graph import ALWAYS
from autodetach.domain.heap import Heap, Outcome
from autodetach.domain.values import Choice, Const, Obj

OLD, NEW, OTHER = Const("old"), Const("new"), Const("other")
BRANCH = 10  # when the branch begins
TRUE, FALSE = frozenset({7}), frozenset({-7})


@pytest.fixture
def heap():
    heap = Heap()
    heap.barrier = BRANCH
    return heap


@pytest.fixture
def obj():
    obj = Obj(born=1)
    obj.cells = {"a": OLD, "b": OLD}
    return obj


def arm(heap, obj, guard, **writes):
    for key, value in writes.items():
        heap.write(obj, key, value)
    outcome = Outcome(guard, heap.changes(0, BRANCH), BRANCH)
    heap.undo(0, BRANCH)
    return outcome


def merge(heap, *outcomes, common=ALWAYS):
    heap.merge(list(outcomes), common, lambda cell, found: Choice(found))


def test_undo_takes_back_writes_deletions_and_new_cells(heap, obj):
    for key, value in [("a", NEW), ("a", OTHER), ("b", None), ("c", NEW)]:
        heap.write(obj, key, value)
    assert obj.cells == {"a": OTHER, "c": NEW}
    heap.undo(0, BRANCH)
    assert obj.cells == {"a": OLD, "b": OLD}
    assert heap.journal == []


def test_undo_stops_at_its_mark(heap, obj):
    heap.write(obj, "a", NEW)
    mark = len(heap.journal)
    heap.write(obj, "a", OTHER)
    heap.undo(mark, BRANCH)
    assert obj.cells["a"] is NEW


def test_an_object_that_a_branch_made_keeps_its_cells(heap):
    young = Obj(born=BRANCH + 1)
    assert arm(heap, young, TRUE, a=NEW).changes == {}
    assert young.cells == {"a": NEW}


def test_a_cell_that_one_arm_wrote_has_both_values(heap, obj):
    merge(heap, arm(heap, obj, TRUE, a=NEW), arm(heap, obj, FALSE))
    assert obj.cells["a"].options == [(TRUE, NEW), (FALSE, OLD)]
    assert obj.cells["b"] is OLD


def test_arms_that_agree_need_no_join(heap, obj):
    merge(heap, arm(heap, obj, TRUE, a=NEW, b=None), arm(heap, obj, FALSE, a=NEW, b=None))
    assert obj.cells == {"a": NEW}


def test_a_cell_that_one_arm_made_is_there_on_its_terms(heap, obj):
    outer = frozenset({5})
    merge(heap, arm(heap, obj, outer | TRUE, c=NEW), arm(heap, obj, outer | FALSE), common=outer)
    assert obj.cells["c"].options == [(TRUE, NEW)]
