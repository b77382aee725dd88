"""Programs that fail, hang or take no step, and what is left of them afterwards."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from command_line import PROGRAM, run, save

# Each process of these programs holds a shared lock, which is free only once all have ended.
HOLD_LOCK = """\
import fcntl, os, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_SH)
"""


def trace(source, *flags, python=sys.executable):
    save("train.py", source)
    return run("trace", *flags, "--", str(python), "train.py")


def wait_until_all_have_ended():
    locker = "import fcntl; fcntl.flock(open('lock'), fcntl.LOCK_EX)"
    subprocess.run([sys.executable, "-c", locker], timeout=30, check=True)


def test_the_program_sees_what_python_would_give_it(tmp_path):
    save("job/helper.py", "")
    save(
        "job/train.py",
        "import sys, helper, __main__\n"
        "seen = __name__, __file__, __main__.__file__, sys.argv, sys.path, sys.stdin.read()\n"
        "open('seen', 'w').write(repr(seen))\n",
    )
    for words in (["job/train.py", "--steps", "a b"], ["-m", "train", "-v"]):
        os.chdir(tmp_path / "job" if words[0] == "-m" else tmp_path)
        subprocess.run([sys.executable, *words], stdin=subprocess.DEVNULL, check=True)
        plain = Path("seen").read_text()
        Path("seen").unlink()
        result = run("trace", "--", sys.executable, *words)
        assert Path("seen").read_text() == plain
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


def test_a_hanging_program_is_stopped_with_its_children():
    result = trace(HOLD_LOCK + "os.fork(); time.sleep(600)\n", "--timeout", "3")
    assert result.status == 2
    assert "stopped at train.py:4 after 3 s and 0 steps" in result.err
    wait_until_all_have_ended()


def test_the_program_ends_when_autodetach_is_killed():
    os.mkfifo("started")
    save("train.py", HOLD_LOCK + "os.fork() or open('started', 'w').close()\ntime.sleep(600)\n")
    command = [*PROGRAM, "trace", "--", sys.executable, "train.py"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": "."}) as process:
        Path("started").read_text()
        process.kill()
    wait_until_all_have_ended()


def test_an_endless_loop_is_stopped_with_its_loader_workers_and_saves_nothing():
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
    result = trace(HOLD_LOCK + source, "--steps", "3")
    assert result.status == 0
    assert "Stopped after 3 steps. The run showed no fault." in result.err
    assert not Path("checkpoint.pt").exists()
    wait_until_all_have_ended()
