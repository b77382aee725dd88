"""Trial runs on a system that offers no overlay."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import save

from autodetach.runtime.guard.programs import culprit, words_of
from autodetach.runtime.trial import landlock

PROGRAMS = Path(__file__).with_name("programs")


def test_random_operations_give_what_they_give_on_real_files(redirection, files):
    for case, name in itertools.product(range(15), ("a/a/a", "a/a/b", "a/b", "b/c/a", "c")):
        save(f"cases/{case}/{name}", name)
    before, words = files(), [sys.executable, str(PROGRAMS / "file_operations.py"), "0"]
    result = redirection.run("trace", "--verbose", "--", *words)
    assert "writes were redirected" in result.err
    assert files() == before
    assert result.printed == subprocess.check_output(words, text=True).splitlines()
    assert files() != before


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("io.FileIO('log', 'w')", "log in a way that cannot be redirected"),
        ("os.fchmod(os.open('log', os.O_RDONLY), 0)", "log in a way that cannot be redirected"),
        ("os.system('rm log')", "start `rm`"),
        ("subprocess.run(['cp', 'train.py', 'log'])", "start `cp`"),
        ("subprocess.run([sys.executable, '-I', '-c', 'open(\"log\", \"w\")'])", "start `python"),
        ("sqlite3.connect('').execute(\"attach 'other.db' as other\")", "attach other.db"),
    ],
)
def test_the_run_stops_before_a_write_that_cannot_be_redirected(
    redirection, files, statement, said
):
    save("log", "old")
    before = files()
    source = f"import io, os, sqlite3, subprocess, sys\ntry: {statement}\nfinally: print('went on')"
    result = redirection.trace(source)
    assert "stopped at train.py:2, as it was about to" in result.err
    assert said in result.err and "--allow-side-effects" in result.err
    assert (result.status, result.printed) == (2, [])
    assert files() == before


def test_a_side_effect_that_only_the_repaired_program_reaches_rejects_nothing(redirection):
    source = """\
import os, torch
rnn = torch.nn.RNN(3, 4)
sgd = torch.optim.SGD(rnn.parameters(), lr=0.1)
state = None
for x in torch.randn(4, 2, 3):
    out, state = rnn(x, state)
    sgd.zero_grad()
    out.mean().backward()
    sgd.step()
os.system("touch done")
"""
    save("train.py", source)
    result = redirection.run("fix", "--yes", "--verify", f'"{sys.executable}" train.py')
    assert "not verified" in result.out and "rejected" not in result.out
    assert "about to start `touch`" in result.err
    assert (result.status, Path("done").exists()) == (2, False)


@pytest.mark.skipif(
    sys.platform != "linux" or not landlock.available(), reason="this system has no Landlock"
)
def test_linux_refuses_the_write_of_unknown_native_code(redirection):
    log = save("log", "old")
    result = redirection.trace("import ctypes\nprint(ctypes.CDLL(None).unlink(b'log'))")
    assert (result.printed, log.read_text()) == (["-1"], "old")


@pytest.mark.parametrize(
    ("command", "stopped"),
    [
        (["git", "-C", ".", "rev-parse", "HEAD"], ""),
        ("nvidia-smi -q | grep Free 2>/dev/null", ""),
        ([sys.executable, "-u", "worker.py", "-I"], ""),
        (["tar", "--version"], ""),
        (["not-installed"], ""),
        (["git", "stash"], "git"),
        (["git", "diff", "--output=patch"], "git"),
        (["./script.sh"], "script.sh"),
        ("git diff > patch", "sh"),
        ("echo $(rm log)", "sh"),
        ("ls\nrm log", "rm"),
        ("ls && A=1 rm log", "rm"),
        ("eval 'rm log'", "eval"),
        (f"PYTHONPATH=. {sys.executable} worker.py", "PYTHONPATH"),
    ],
)
def test_which_programs_may_start(command, stopped):
    assert culprit(words_of(command), None) == stopped
