import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import run, save
from support.saved_files import LEAK, MENDED, jupyter
from support.site_samples import UNFOLLOWED, UNFOLLOWED_REASON

import autodetach
from autodetach import api


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_source_in_findings_and_diff_out():
    result = autodetach.check_source(LEAK, "train.py")
    (finding,) = result.findings
    assert (finding.rule, finding.span.start.line) == ("loss-accumulation", 9)
    assert result.rewrites == [finding.rewrite]
    assert "+++ b/train.py\n" in result.diff()
    assert "+    total += loss.item()\n" in result.diff()
    with pytest.raises(ValueError, match="fix_source"):
        result.write()


def test_fix_source_follows_its_options():
    assert autodetach.fix_source(LEAK) == MENDED
    assert autodetach.fix_source(LEAK, ignore=["loss-accumulation"]) == LEAK
    assert autodetach.fix_source(LEAK, select="clip-order") == LEAK
    assert "loss.detach()" in autodetach.fix_source(LEAK, accumulate="detach")
    notebook = jupyter([LEAK]).decode()
    assert autodetach.fix_source(notebook, "a.ipynb") == jupyter([MENDED]).decode()


@pytest.mark.parametrize("head", ["\ufeff", "# coding: ascii\n# é\n", "# coding: gbk\n# 训\n"])
def test_text_is_not_decoded_a_second_time(head):
    assert autodetach.fix_source(head + LEAK) == head + MENDED


def test_paths_in_and_only_the_chosen_rewrites_are_written(capsys):
    a, b = save("a.py", LEAK), save("b.py", LEAK)
    result = autodetach.check()
    assert result.patch() == run("fix", "--diff").stdout
    assert result.contents() == {path.resolve(): MENDED.encode() for path in (a, b)}
    outcome = result.write([result.findings[1].rewrite])
    assert (outcome.written, a.read_text(), b.read_text()) == ([b.resolve()], LEAK, MENDED)
    assert "changed since it was read" in result.write().errors[0].cause
    assert capsys.readouterr() == ("", "")


def test_bad_files_are_listed_and_bad_arguments_raise():
    assert "no such file" in autodetach.check("gone.py").errors[0].cause
    with pytest.raises(autodetach.SourceError, match="syntax error"):
        autodetach.check_source("def f(:")
    with pytest.raises(ValueError, match="did you mean `clip-order`"):
        autodetach.check(select=["clip"])
    with pytest.raises(ValueError, match="another result"):
        autodetach.check_source(LEAK).diff(autodetach.check_source(LEAK).rewrites)


def test_the_package_exports_the_api_without_importing_it():
    assert autodetach.__all__ == api.__all__
    code = "import sys, autodetach; sys.exit('autodetach.api' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_examples_in_the_docs_run(capsys):
    script = save("src/train.py", LEAK)
    page = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    assert "+    total += loss.item()" in capsys.readouterr().out
    assert script.read_text() == MENDED


def test_what_was_not_analysed_has_verdicts_and_one_warning():
    result = autodetach.check_source(UNFOLLOWED)
    assert all(isinstance(verdict, autodetach.Verdict) for verdict in result.verdicts)
    assert [(v.span.start.line, v.kind, v.state, v.reason) for v in result.verdicts] == [
        (line, "backward", "not analysed", UNFOLLOWED_REASON) for line in (3, 4)
    ]
    (warning,) = result.warnings
    assert (warning.position.line, UNFOLLOWED_REASON in warning.cause) == (3, True)


def test_a_broken_training_cell_is_listed_and_not_raised():
    result = autodetach.check_source(jupyter([LEAK, "x.backward("]).decode(), "a.ipynb")
    assert [error.position.cell for error in result.errors] == [2]
    assert [finding.rule for finding in result.findings] == ["loss-accumulation"]
