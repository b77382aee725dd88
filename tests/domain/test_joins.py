"""Conditions, and the values that meet after a branch."""

import pytest
from support.snippets import Interpreted

from autodetach.domain.conditions import both, guard_of, is_none, settled
from autodetach.domain.graph import NO, YES, compatible, sources
from autodetach.domain.joins import branch, guarded, join
from autodetach.domain.values import NONE, Choice, Const, Ref, Tup, options


@pytest.fixture
def m():
    state = Interpreted("pass").state
    state.budget = 1000
    return state


@pytest.fixture
def sides(m):
    """The guards of a condition and of its opposite."""
    condition = m.tick()
    return frozenset({condition}), frozenset({-condition})


def computed(m):
    return m.tensor(m.node("op", (), None))


def test_guards_are_compatible_unless_they_disagree_on_a_condition():
    assert compatible(frozenset({7, -8}), frozenset({7, 9}))
    assert not compatible(frozenset({7, -8}), frozenset({8}))


def test_a_conjunction_implies_its_parts(m):
    first, second = m.tick(), m.tick()
    assert both(m, first, -first) == NO
    assert both(m, first, YES) == first
    assert both(m, first, second) == both(m, second, first)
    assert guard_of(m, both(m, first, -second)) >= {first, -second}


def test_the_path_settles_a_condition(m):
    known, other = m.tick(), m.tick()
    m.path = frozenset({-known})
    assert [settled(m, literal) for literal in (known, -known, other)] == [NO, YES, other]


def test_equal_constants_join_to_one_and_others_to_a_choice(m, sides):
    assert join(m, zip(sides, (Const(1), Const(1)), strict=True)).value == 1
    either = join(m, zip(sides, (Const(1), Const(True)), strict=True))
    assert [type(option.value) for option in options(either)] == [int, bool]


def test_tensors_join_to_one_that_has_each_graph_under_its_guard(m, sides):
    tensors = computed(m), computed(m)
    joined = join(m, zip(sides, tensors, strict=True))
    assert type(joined) is Ref
    assert sources(joined.node) == [tensor.node for tensor in tensors]
    assert tuple(gate.guard for gate in joined.node.parents) == sides


def test_tuples_of_one_length_join_item_by_item(m, sides):
    tuples = Tup((NONE, Const(1))), Tup((NONE, Const(2)))
    same, different = join(m, zip(sides, tuples, strict=True)).items
    assert same is NONE
    assert [option.value for option in options(different)] == [1, 2]


def test_a_test_of_a_choice_tells_each_arm_its_option(m, sides):
    tensor = computed(m)
    state = join(m, zip(sides, (NONE, tensor), strict=True))
    unset = is_none(m, state)
    for literal, option in ((unset, NONE), (-unset, tensor)):
        m.path = guard_of(m, literal)
        assert [value for _, value in m.possible(state)] == [option]


def test_a_guard_reaches_the_graphs_in_a_tuple(m, sides):
    tensor = computed(m)
    [gate] = m.nodes(guarded(m, Tup((tensor, NONE)), sides[0]))
    assert (gate.guard, gate.parents) == (sides[0], (tensor.node,))


def test_an_arm_does_not_see_what_the_other_wrote(m, sides):
    def write():
        m.heap.write(m.frame, "x", Const(1))
        return NONE

    m.frame.cells["x"] = before = Const(0)
    assert before in options(branch(m, [(sides[0], write), (sides[1], lambda: m.frame.cells["x"])]))
    assert type(m.frame.cells["x"]) is Choice


def test_after_an_arm_that_leaves_the_other_condition_holds(m, sides):
    assert branch(m, [(sides[0], lambda: None), (sides[1], lambda: NONE)]) is NONE
    assert m.path == sides[1]
