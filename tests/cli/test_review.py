import io

import pytest
from support.built_reports import leak_in, report_of
from support.saved_files import LEAK

from autodetach.cli.console import Console
from autodetach.cli.review import Mode, choose
from autodetach.edit.safety import Safety
from autodetach.source.document import from_text

LEVELS = {"a": Safety.SAFE, "b": Safety.UNPROVEN, "c": Safety.REVIEW}


@pytest.fixture
def review(tmp_path, monkeypatch, capsys):
    def run(mode, typed="", limit=Safety.REVIEW):
        documents = [from_text(tmp_path / f"{name}.py", LEAK) for name in LEVELS]
        report = report_of(documents, [leak_in(d, LEVELS[d.path.stem]) for d in documents])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        chosen = choose(report, mode, lambda rewrite: rewrite.safety <= limit, Console(tmp_path))
        out = capsys.readouterr().out
        shown = "".join(name for name in LEVELS if f"+++ b/{name}.py" in out)
        return shown, "".join(path.stem for rewrite in chosen for path in rewrite.splices)

    return run


@pytest.mark.parametrize(
    ("typed", "shown", "chosen"),
    [
        ("y\nYES\nn\n", "abc", "ab"),
        ("\n\n\n", "abc", "ac"),
        ("a\n", "ac", "ac"),
        ("n\nall\n", "abc", "bc"),
        ("y\nq\n", "ab", "a"),
        ("y\n", "ab", "a"),
        ("what\nn\nn\ny\n", "abc", "c"),
    ],
)
def test_answers_choose_and_an_unproven_rewrite_needs_its_own_yes(review, typed, shown, chosen):
    assert review(Mode.ASK, typed) == (shown, chosen)


def test_without_a_prompt_only_what_is_allowed_is_shown(review):
    assert review(Mode.SHOW) == ("ac", "")
    assert review(Mode.YES) == ("ac", "ac")
    assert review(Mode.YES, limit=Safety.UNPROVEN) == ("abc", "abc")


def test_safe_only_offers_nothing_else_at_the_prompt(review):
    assert review(Mode.ASK, "y\ny\ny\n", limit=Safety.SAFE) == ("a", "a")
