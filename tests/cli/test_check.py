import json

import pytest
from support.command_line import run, save
from support.saved_files import LEAK, MENDED, jupyter

from autodetach.engine import rules
from autodetach.report.pages import error_fragments

RETAINED = LEAK.replace("backward()", "backward(retain_graph=True)").replace("loss\n", "1\n")


def findings(*arguments, stdin=b""):
    result = run("check", "--output-format", "json", *arguments, stdin=stdin)
    return [(f["path"], f["cell"], f["line"], f["rule"]) for f in json.loads(result.out)]


def test_a_finding_is_shown_with_its_source_and_nothing_is_written():
    path = save("train.py", LEAK)
    result = run("check")
    assert result.status == 1
    assert result.out.startswith("train.py:9:5 loss-accumulation: ")
    assert "   9 |     total += loss\n" in result.out
    assert "1 finding in 1 file" in result.err
    assert path.read_text() == LEAK
    assert run("check", "--exit-zero").status == 0


def test_right_code_passes():
    save("train.py", MENDED)
    result = run("check")
    assert (result.status, result.out, result.err) == (0, "", "No findings in 1 file.\n")


def test_a_file_that_does_not_parse_gets_one_line_and_spares_the_others():
    save("old.py", LEAK.replace("print(total)", "print total"))
    save("train.py", LEAK)
    save("unrelated.py", "print 'not training code'\n")
    result = run("check", "--output-format", "concise", "--exit-zero")
    assert result.status == 2
    assert result.out.startswith("train.py:9:5")
    (error,) = (line for line in result.err.splitlines() if line.startswith("error"))
    assert error.startswith("error: old.py:10:1: this is Python 2")


def test_flags_and_settings_choose_rules_and_files():
    save("a.py", LEAK)
    save("sub/b.py", RETAINED)
    a, b = ("a.py", None, 9, "loss-accumulation"), ("sub/b.py", None, 7, "retain-graph")
    assert findings() == findings("--jobs", "1") == [a, b]
    assert findings("--select", "retain-graph") == findings("--exclude", "a.py") == [b]
    assert findings("--ignore", "retain-graph,clip-order") == [a]
    save("sub/pyproject.toml", '[tool.autodetach]\nignore = ["retain-graph"]\n')
    assert findings() == [a]


def test_a_comment_hides_a_finding_and_a_mistyped_one_gets_a_suggestion():
    save("a.py", LEAK.replace("+= loss", "+= loss  # autodetach: ignore[loss-accumulation]"))
    assert run("check").status == 0
    save("a.py", LEAK.replace("+= loss", "+= loss  # autodetach: ignore[loss-acumulation]"))
    result = run("check")
    assert result.status == 1
    assert "a.py:9:20: unknown rule `loss-acumulation`; did you mean" in result.err


def test_standard_input_stands_in_for_the_named_file():
    save("train.py", MENDED)
    found = findings("-", "--stdin-filename", "train.py", stdin=LEAK.encode())
    assert found == [("train.py", None, 9, "loss-accumulation")]
    assert findings("-", stdin=LEAK.encode()) == [("-", None, 9, "loss-accumulation")]


def test_a_notebook_is_one_program_whatever_its_other_cells_hold():
    setup, loop = LEAK.split("for x")
    save("a.ipynb", jupyter([None, f"!ls\n{setup}", "oops(", "%%bash\nls", f"%%time\nfor x{loop}"]))
    assert findings() == [("a.ipynb", 5, 7, "loss-accumulation")]
    result = run("check")
    assert result.status == 1
    assert "warning: a.ipynb:cell 3:1:5: cell left out" in result.err
    assert "cell 4" not in result.err


def test_a_training_cell_that_is_left_out_is_mentioned_even_without_findings():
    save("a.ipynb", jupyter([LEAK + "oops("]))
    save("b.ipynb", jupyter([f"%%writefile train.py\n{LEAK}"]))
    save("c.ipynb", jupyter(["oops("]))
    said = [line.split(":")[:2] for line in run("check").err.splitlines() if "left out" in line]
    assert said == [["warning", " b.ipynb"], ["error", " a.ipynb"]]


@pytest.mark.parametrize("rule", rules.names())
def test_explain_finds_each_rule_by_the_errors_on_its_page(rule):
    assert "## Errors" not in rules.page(rule) or error_fragments(rule)
    for fragment in error_fragments(rule):
        assert rule in run("explain", f"RuntimeError: {fragment}.").out


def test_explain_takes_pytorchs_own_message_from_a_pipe():
    import torch

    loss = torch.ones(1, requires_grad=True).exp()
    loss.backward()
    with pytest.raises(RuntimeError) as caught:
        loss.backward()
    result = run("explain", "-", stdin=f"Traceback:\nRuntimeError: {caught.value}".encode())
    assert result.status == 0
    assert "detach-state" in result.out
    assert "clip-order" not in result.out
