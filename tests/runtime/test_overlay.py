"""What only the overlay covers, on systems with several mounts and users."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.command_line import save

import autodetach

NOBODY = 65534


def test_other_programs_and_unknown_native_code_are_covered(overlay, files):
    save("runs/1", "old")
    save("log", "old")
    before = files()
    source = """\
import ctypes, os
os.system("rm -r runs; echo new > log")
ctypes.CDLL(None).mkdir(b"native", 0o777)
print(sorted(os.listdir()), open("log").read())
"""
    result = overlay.trace(source)
    assert result.printed == ["['log', 'native', 'train.py'] new"]
    assert "redirected" not in result.err
    assert files() == before


def test_devices_sockets_and_shared_memory_work(overlay):
    source = """\
import os, pty, socket
print(len(open("/dev/urandom", "rb").read(3)), os.isatty(pty.openpty()[1]))
print(open({name!r}).read())
open({name!r}, "w").write("changed")
open({name!r} + ".new", "w").close()
socket.socket(socket.AF_UNIX).connect({address!r})
print("connected")
"""
    with (
        tempfile.NamedTemporaryFile("w+", dir="/dev/shm") as shared,
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        socket.create_server(f"{short}/socket", family=socket.AF_UNIX) as server,
    ):
        print("data", end="", file=shared, flush=True)
        result = overlay.trace(source.format(name=shared.name, address=server.getsockname()))
        assert result.printed == ["3 True", "data", "connected"]
        assert Path(shared.name).read_text() == "data"
        assert not Path(f"{shared.name}.new").exists()


@pytest.mark.parametrize("size", [3, 2 << 20])
def test_a_mount_inside_the_project_is_covered_with_the_files_beside_it(overlay, files, size):
    save("volume/log", "old")
    save("last.pt", "x" * size)
    Path("a, b:c").mkdir()
    before = files()
    source = """\
for name in ("a, b:c/log", "last.pt", "new"):
    open(name, "a").write("+")
    print(open(name).read()[-4:])
"""
    result = overlay.after("mount --bind volume 'a, b:c'").trace(source)
    assert result.printed == ["old+", "xxx+", "+"]
    assert files() == before


def test_the_scratch_folder_is_not_put_in_memory(overlay, tmp_path):
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", "/var/tmp"], text=True)
    if kind.strip() == "tmpfs":
        pytest.skip("this system has no temporary folder on a disk")
    system = overlay.after('mkdir memory; mount -t tmpfs t memory; export TMPDIR="$PWD/memory"')
    [scratch] = system.trace("import os\nprint(os.environ['AUTODETACH_SCRATCH'])").printed
    assert not Path(scratch).is_relative_to(tmp_path)


@pytest.mark.skipif(os.geteuid(), reason="only root can make the files of another user")
def test_root_keeps_its_access_to_the_files_of_others(overlay, files):
    os.chown(save("theirs/log", "old"), NOBODY, NOBODY)
    os.chown("theirs", NOBODY, NOBODY)
    os.chmod("theirs", 0o700)
    before = files()
    result = overlay.trace("import os\nos.system('echo + >> theirs/log; cat theirs/log')")
    assert result.printed == ["old+"]
    assert files() == before


@pytest.mark.skipif(os.geteuid(), reason="the other tests already run as an ordinary user")
@pytest.mark.parametrize("group", [NOBODY, 0], ids=["own group", "shared group"])
def test_an_ordinary_user_is_covered_below_the_folders_of_root(overlay, group):
    """The supervisor alone runs, from a copy, as this user may not reach the tests' interpreter."""
    become = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    able = "python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' && unshare -Urm true"
    variables = {"PATH": os.defpath, "PYTHONDONTWRITEBYTECODE": "1"}
    if subprocess.run(able, shell=True, cwd="/", env=variables, **become).returncode:
        pytest.skip("an ordinary user has no Python 3.11, or no user namespace")
    driver = """\
from autodetach.runtime import command, runner
from autodetach.runtime.trial.request import Limits
outcome = runner.execute(command.from_text("python3 train.py"), "trace", Limits(2, 120))
print(outcome.output, outcome.protection.name)
"""
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        os.chmod(top, 0o755)
        shutil.copytree(Path(autodetach.__file__).parent, f"{top}/autodetach")
        log = save(f"{top}/team/project/log", "old")
        source = "import os\nopen('log', 'a').write('+')\nprint(open('log').read(), os.getuid())"
        save(log.with_name("train.py"), source)
        for path in (log, log.parent):
            os.chown(path, NOBODY, group)
        printed = subprocess.check_output(
            ["python3", "-c", driver], cwd=log.parent, env=variables | {"PYTHONPATH": top}, **become
        )
        used = "OVERLAY" if group == NOBODY else "OVERLAY|REDIRECTION"
        assert printed.decode().split() == ["old+", str(NOBODY), used]
        assert log.read_text() == "old"
