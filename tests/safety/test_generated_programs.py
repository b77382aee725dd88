"""The generated programs are valid, and the check of them can fail."""

import ast
import json
from dataclasses import replace

import pytest
from safety.catalogue import NEEDS, PLACES, nestings, pairs
from safety.grammar_places import PLAIN
from safety.harm import difference
from safety.programs import HOLE, Need, Program
from support.training_runs import check, run

# These came after Python 3.11.
NOT_IN_GRAMMAR = {"TypeAlias", "TemplateStr", "Interpolation"}
PROBE = Need(
    "probe",
    """
    for factor in (7.0, 8.0):
        weight = torch.ones(1, requires_grad=True)
        loss = weight * torch.tensor(factor)
        loss.backward(retain_graph=True)
        <<(loss, weight)>>
    """,
    use="print(torch.autograd.grad($it[0], $it[1])[0].item())",
    wrong={"retain_graph=True": ""},
)
IN_TURN = """
import contextlib, io, json, os, runpy, sys

outcomes = []
for folder in sorted(filter(str.isdigit, os.listdir()), key=int):
    sys.path[0] = os.path.abspath(folder)
    for name in [name for name in sys.modules if name.startswith("helpers")]:
        del sys.modules[name]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_path(f"{folder}/train.py", run_name="__main__")
        except Exception as error:
            print(repr(error))
    outcomes.append(output.getvalue().split())
print(json.dumps(outcomes))
"""


def outcomes_of(programs):
    """The words of each program's output and error. They share a process, as forks are slow."""
    files = {
        f"{number}/{name}": text
        for number, program in enumerate(programs)
        for name, text in program.files.items()
    }
    done = run(files | {"train.py": IN_TURN})
    assert done.error == ""
    return json.loads(done.output)


def name_of(part):
    return part.name


def test_names_are_unique_and_each_template_has_one_hole():
    for parts in (NEEDS, PLACES):
        assert len({part.name for part in parts}) == len(parts)
    assert [need.name for need in NEEDS if len(HOLE.findall(need.code)) != 1] == []
    assert [p.name for p in PLACES if len(HOLE.findall(p.code + p.top + p.module)) != 1] == []


def test_every_construct_of_the_grammar_is_in_some_place():
    bare = replace(PROBE, code="<<value>>", use="value")
    texts = [text for program in pairs([bare]) for text in program.files.values()]
    seen = {type(node).__name__ for text in texts for node in ast.walk(ast.parse(text))}
    kinds = (ast.stmt, ast.expr, ast.pattern)
    grammar = {construct.__name__ for kind in kinds for construct in kind.__subclasses__()}
    assert grammar - NOT_IN_GRAMMAR - seen == set()


@pytest.mark.parametrize("need", NEEDS, ids=name_of)
def test_a_need_is_rewritten_when_its_use_is_left_out(need):
    """Otherwise no hiding place could make autodetach harm it."""
    files = Program(need.without_use(), (PLAIN,)).files
    assert check(files).fixed != files


@pytest.mark.parametrize("need", NEEDS, ids=name_of)
def test_a_need_runs_and_its_tempting_rewrite_breaks_it(need):
    right, wrong = (Program(each, (PLAIN,)) for each in (need, need.wrongly_rewritten()))
    assert difference(right.files, wrong.files)


@pytest.mark.parametrize(
    "programs", [pairs([PROBE]), nestings(100, seed=0, needs=[PROBE])], ids=["alone", "nested"]
)
def test_a_place_runs_the_use_once_and_the_tempting_rewrite_breaks_it(programs):
    wrong = [replace(program, need=PROBE.wrongly_rewritten()) for program in programs]
    outcomes = outcomes_of(programs + wrong)
    assert [
        (program.name, right, broken)
        for program, right, broken in zip(
            programs, outcomes[: len(programs)], outcomes[len(programs) :], strict=True
        )
        if right != ["7.0", "8.0"] or "7.0" in broken
    ] == []
