import json
from pathlib import Path

import pytest
from support.command_line import run, run_at_terminal, save
from support.saved_files import LEAK, MENDED, jupyter

CLIP = "    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)\n"
STEP = "    optimizer.step()\n"
SETUP = "model = torch.nn.Linear(1, 1)\noptimizer = torch.optim.SGD(model.parameters())\ntotal = 0"
# One rewrite within a line, and one that moves a line.
FAULTY = LEAK.replace("total = 0", SETUP).replace(STEP, STEP + CLIP)


def test_without_a_terminal_it_shows_and_names_yes():
    path = save("train.py", LEAK)
    result = run("fix", stdin=b"y\n")
    assert (result.status, path.read_text()) == (1, LEAK)
    assert "-    total += loss\n+    total += loss.item()\n" in result.out
    assert "--yes" in result.err


@pytest.mark.parametrize(
    ("flags", "change"), [([], "`--yes`"), (["--diff"], "`--yes` in place of `--diff`")]
)
def test_the_hint_keeps_to_the_paths_that_were_shown(flags, change):
    save("shown.py", LEAK)
    save("other.py", LEAK)
    hint = f"The same command with {change} applies 1 rewrite to 1 file.\n"
    assert run("fix", *flags, "shown.py").err.endswith(hint)


@pytest.mark.parametrize(
    ("typed", "status", "after"), [(b"y\n", 0, MENDED), (b"n\n", 1, LEAK)], ids="yn"
)
def test_at_a_terminal_it_shows_a_coloured_diff_and_asks(typed, status, after):
    path = save("train.py", LEAK)
    ended, screen = run_at_terminal("fix", typed=typed)
    assert (ended, path.read_text()) == (status, after)
    assert screen.index("\x1b[32m+    total += loss.item()") < screen.index("Apply this rewrite?")


def test_a_terminal_gets_a_notebooks_code_and_no_raw_control_characters():
    save("a.ipynb", jupyter([LEAK.replace("+= loss", "+= loss  # \x1b[2J")]))
    _, screen = run_at_terminal("fix", "--diff")
    assert "+++ b/a.ipynb:cell 1" in screen
    assert "+    total += loss.item()  # \\x1b[2J" in screen


def test_what_remains_fails_the_run_and_is_listed_at_its_new_place():
    path = save("train.py", FAULTY)
    result = run("fix", "--yes", "--safe-only", "--output-format", "json")
    assert path.read_text() == FAULTY.replace("+= loss", "+= loss.item()")
    assert (result.status, [f["rule"] for f in json.loads(result.out)]) == (1, ["clip-order"])
    assert result.out == run("check", "--output-format", "json").out
    assert "held back" in result.err


def test_settings_choose_how_to_accumulate():
    save("pyproject.toml", '[tool.autodetach]\naccumulate = "detach"\n')
    path = save("train.py", LEAK)
    run("fix", "--yes")
    assert path.read_text() == LEAK.replace("+= loss", "+= loss.detach()")


def test_a_read_only_file_is_an_error_that_spares_the_others():
    locked, free = save("a.py", LEAK), save("b.py", LEAK)
    locked.chmod(0o444)
    result = run("fix", "--yes")
    assert (result.status, locked.read_text(), free.read_text()) == (2, LEAK, MENDED)
    assert "error: a.py: not written: the file is read-only" in result.err


def test_a_link_stays_a_link():
    real = save("elsewhere/train.py", LEAK)
    Path("link.py").symlink_to(real)
    assert run("fix", "--yes", "link.py").status == 0
    assert (Path("link.py").is_symlink(), real.read_text()) == (True, MENDED)


@pytest.mark.parametrize(
    ("given", "status", "back"),
    [(LEAK, 0, MENDED), (MENDED, 0, MENDED), (LEAK + "(", 2, LEAK + "(")],
    ids=["faulty", "right", "broken"],
)
def test_standard_input_always_comes_back_whole(given, status, back):
    on_disk = save("train.py", LEAK)
    result = run("fix", "--yes", "-", "--stdin-filename", "train.py", stdin=given.encode())
    assert (result.status, result.out, on_disk.read_text()) == (status, back, LEAK)


def test_a_patch_that_git_would_refuse_comes_with_a_warning(monkeypatch):
    save("train.py", LEAK)
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert "outside the current folder" in run("fix", "--diff", "..").err
