"""Training code that was passed over is never passed over in silence."""

import json
from pathlib import Path

import jsonschema
import pytest
from support.command_line import run, save
from support.saved_files import LEAK, MENDED, jupyter
from support.site_samples import UNFOLLOWED, UNFOLLOWED_REASON

WORDS = f"training code not analysed: {UNFOLLOWED_REASON}"
WARNING = f"warning: train.py:3:1: {WORDS} (also at 4:1)"


@pytest.mark.parametrize("command", [["check"], ["fix"], ["fix", "--diff"], ["fix", "--yes"]])
def test_one_warning_names_the_places_and_the_reason(command):
    save("train.py", UNFOLLOWED)
    result = run(*command)
    assert (result.status, result.out) == (0, "")
    assert result.err.splitlines() == [
        WARNING,
        "No findings in 1 file, but training code was not analysed in 2 places.",
    ]


def test_many_sites_are_counted_and_each_file_has_its_warning():
    save("a.py", "import pkg\n" + "pkg.get().backward()\n" * 30)
    save("b.ipynb", jupyter([None, UNFOLLOWED]))
    first, second, _ = run("check").err.splitlines()
    assert first.endswith("(also at 3:1, 4:1, 5:1, 6:1, 7:1 and 24 more)")
    assert second == f"warning: b.ipynb:cell 2:3:1: {WORDS} (also at cell 2:4:1)"


def test_the_closing_line_after_a_rewrite_says_so_too():
    save("train.py", UNFOLLOWED)
    save("leak.py", LEAK)
    assert [f["path"] for f in json.loads(run("check", "--output-format", "json").out)] == [
        "leak.py"
    ]
    result = run("fix", "--yes")
    assert result.status == 0
    assert "no findings left, but training code was not analysed in 2 places." in result.err


@pytest.mark.parametrize(
    ("old", "comment", "left"),
    [
        ("import pkg", "ignore-file", []),
        ("get().backward()", "ignore", ["4:1"]),
        ("    1,", "ignore", ["3:1"]),
        ("import pkg", "ignore", ["3:1", "4:1"]),
        ("import pkg", "ignore-file[clip-order]", ["3:1", "4:1"]),
    ],
)
def test_a_comment_that_ignores_every_rule_silences_it(old, comment, left):
    save("train.py", UNFOLLOWED.replace(old, f"{old}  # autodetach: {comment}"))
    err = run("check").err
    assert [place for place in ("3:1", "4:1") if place in err] == left
    assert ("not analysed" in err) == bool(left)


def test_sarif_has_a_notification_with_every_place():
    save("train.py", UNFOLLOWED)
    log = json.loads(run("check", "--output-format", "sarif").out)
    schema = Path(__file__).parents[1] / "report/sarif-schema-2.1.0.json"
    jsonschema.validate(log, json.loads(schema.read_text("utf-8")))
    (invocation,) = log["runs"][0]["invocations"]
    (notice,) = invocation["toolExecutionNotifications"]
    assert invocation["executionSuccessful"]
    assert (notice["level"], notice["message"]["text"]) == ("warning", WORDS)
    assert [at["physicalLocation"]["region"]["startLine"] for at in notice["locations"]] == [3, 4]


def test_github_has_a_warning_annotation():
    save("train.py", UNFOLLOWED)
    assert run("check", "--output-format", "github").out == (
        "::warning title=autodetach (not analysed),file=train.py,line=3,endLine=3,col=1,"
        f"endColumn=21::{WARNING.removeprefix('warning: ')}\n"
    )


def test_a_training_cell_that_cannot_be_parsed_is_an_error_and_the_rest_is_done():
    book = save("a.ipynb", jupyter([LEAK, "other.backward()\noops("]))
    result = run("fix", "--yes")
    assert result.status == 2
    assert "error: a.ipynb:cell 2:2:5: cell left out" in result.err
    assert book.read_bytes() == jupyter([MENDED, "other.backward()\noops("])
    assert run("check", "--exit-zero").err.endswith("No findings, but 1 error.\n")


def test_a_broken_cell_that_trains_only_in_a_comment_is_no_error():
    save("a.ipynb", jupyter([MENDED, "# other.backward()\noops("]))
    result = run("check")
    assert result.status == 0
    assert "warning: a.ipynb:cell 2:2:5: cell left out" in result.err


@pytest.mark.parametrize(
    ("text", "arguments", "status", "cause"),
    [
        ("#" * 10_000_001, [], 2, "limit of 10 MB"),
        ("#" * 10_000_001, ["train.py"], 0, "limit of 10 MB"),
        ("model = (", ["train.py"], 0, "never closed"),
    ],
    ids=["too large", "too large and not checked", "broken and not checked"],
)
def test_an_import_that_cannot_be_read_is_named_where_it_is_made(text, arguments, status, cause):
    save("nets/__init__.py", "from .large import model\n" if arguments else "")
    save("nets/large.py", text)
    module = "nets" if arguments else "nets.large"
    save("train.py", f"from {module} import model\n{MENDED}")
    result = run("check", *arguments)
    (warning,) = (line for line in result.err.splitlines() if line.startswith("warning"))
    assert result.status == status
    assert warning.startswith("warning: train.py:1:1: training code not analysed: ")
    assert "nets/large.py" in warning
    assert cause in warning


def test_an_internal_error_names_the_linked_files_whose_findings_it_costs(monkeypatch):
    def propose(facts, settings):
        raise KeyError("planted")

    monkeypatch.setattr("autodetach.codemods.clip_order.propose", propose)
    save("a.py", LEAK)
    save("b.py", f"import a\n{LEAK}")
    save("unrelated.py", "")
    result = run("check", "--jobs", "1")
    assert result.status == 2
    error = result.err.splitlines()[0]
    assert error.startswith("error: a.py: internal error")
    assert error.endswith("findings may be missing in the files linked to it by imports: b.py")
