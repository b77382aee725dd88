"""Programs that fail, hang or take no step, and what is left of them afterwards."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support.command_line import run, save


def trace(source, *flags, python=sys.executable):
    save("train.py", source)
    return run("trace", *flags, "--", str(python), "train.py")


def test_the_program_sees_what_python_would_give_it(tmp_path):
    save("job/helper.py", "")
    save(
        "job/train.py",
        "import sys, helper, __main__\n"
        "seen = __name__, __file__, __main__.__file__, sys.argv, sys.path, sys.stdin.read()\n"
        "print(seen)\n",
    )
    for words in (["job/train.py", "--steps", "a b"], ["-m", "train", "-v"]):
        os.chdir(tmp_path / "job" if words[0] == "-m" else tmp_path)
        plain = subprocess.check_output([sys.executable, *words], input="", text=True)
        result = run("trace", "--", sys.executable, *words)
        assert f"| {plain}" in result.err
        assert "side effects" in result.err.splitlines()[0]
        assert "ended without an optimizer step" in result.err
        assert result.status == 2


def test_another_failure_is_shown_with_its_line_and_as_plain_text():
    result = trace("print('loading \\x1b[2J')\nopen('data.csv')\n")
    assert result.status == 2
    assert "the program failed at train.py:2 after 0 steps: FileNotFoundError" in result.err
    assert "probe" not in result.err
    assert "| loading \\x1b[2J" in result.err


def test_a_killed_program_is_reported():
    result = trace("import os\nos.kill(os.getpid(), 9)\n")
    assert result.status == 2
    assert "killed by signal 9" in result.err


def test_an_interpreter_needs_pytorch_but_not_autodetach(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    result = trace("import torch\n", python=tmp_path / "bare/bin/python")
    assert result.status == 2
    assert "interpreter has no PyTorch" in result.err


def test_a_hanging_program_is_stopped_with_its_children(line):
    result = trace(line.opening + "os.fork(); time.sleep(600)\n", "--timeout", "3")
    assert result.status == 2
    assert "stopped at train.py:3 after 3 s and 0 steps" in result.err
    assert line.rest() == ""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")
@pytest.mark.parametrize("flags", [[], ["--allow-side-effects"]])
def test_a_daemon_is_stopped_too(line, flags):
    source = """\
ready, tell = os.pipe()
if not os.fork():
    os.setsid()
    if not os.fork():
        line.sendall(b"detached")
        os.write(tell, b".")
        time.sleep(600)
    os._exit(0)
os.read(ready, 1)
"""
    trace(line.opening + source, *flags)
    assert line.rest() == "detached"


def test_an_endless_loop_is_stopped_with_its_loader_workers_and_saves_nothing(line):
    source = """\
import torch
net = torch.nn.Linear(3, 1)
sgd = torch.optim.SGD(net.parameters(), lr=0.1)
loader = torch.utils.data.DataLoader(torch.randn(64, 3), 2, num_workers=2)
try:
    while True:
        for x in loader:
            sgd.zero_grad()
            net(x).pow(2).mean().backward()
            sgd.step()
finally:
    torch.save(net, "checkpoint.pt")
"""
    result = trace(line.opening + source, "--steps", "3", "--allow-side-effects")
    assert result.status == 0
    assert "Stopped after 3 steps. The run showed no fault." in result.err
    assert not Path("checkpoint.pt").exists()
    assert line.rest() == ""


def test_training_in_a_thread_is_watched():
    source = """\
import threading, torch
def train():
    weight, state = torch.ones(3, requires_grad=True), 0
    for x in torch.randn(5, 3):
        state = (state + x * weight).tanh()
        state.sum().backward()
        weight.data -= weight.grad
thread = threading.Thread(target=train)
thread.start()
thread.join()
"""
    result = trace(source)
    assert "Failed after 1 step: RuntimeError: Trying to backward" in result.err
    assert "observed: `state` carries a graph from one step into the next" in result.out
    assert result.status == 1


def test_no_module_of_the_users_stands_in_for_one_of_the_supervisors(monkeypatch):
    save("subprocess.py", "raise SystemExit(3)")
    monkeypatch.setenv("PYTHONPATH", ".")
    assert "| ran" in trace("print('ran')").err
