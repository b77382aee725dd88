"""Changes the files in the folder that it is given in many ways, and checks that it sees that."""

import importlib
import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path


def append(path):
    with open(path, "a") as file:
        file.write("+")


def from_python(folder):
    (folder / "log").write_text("new")
    os.chmod(folder / "log", 0o600)
    with tempfile.TemporaryDirectory() as links:
        os.symlink(folder / "stale", f"{links}/stale")
        append(f"{links}/stale")
    os.remove(folder / "stale")
    shutil.rmtree(folder / "runs")
    (folder / "runs/2").mkdir(parents=True)
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
        draft.write("value = 1")
    os.replace(draft.name, folder / "runs/2/made.py")
    sys.path.append(str(folder / "runs/2"))
    assert importlib.import_module("made").value == 1
    assert [path.name for path in folder.glob("runs/*")] == ["2"]
    assert not (folder / "stale").exists()
    with sqlite3.connect(folder / "runs.db") as database:
        database.execute("insert into runs values (2)")
    again = sqlite3.connect(f"file:{folder}/runs.db?mode=ro", uri=True)
    assert again.execute("select * from runs").fetchall() == [(1,), (2,)]


def from_children(folder):
    log = folder / "log"
    for method in multiprocessing.get_all_start_methods():
        worker = multiprocessing.get_context(method).Process(target=append, args=(log,))
        worker.start()
        worker.join()
    code = f"open({str(log)!r}, 'a').write('-')"
    subprocess.run([sys.executable, "-c", code], env={}, check=True)
    subprocess.run(f'"{sys.executable}" -c "{code}" 2>/dev/null', shell=True, check=True)
    assert log.read_text() == "new+++--"


def from_native_code(folder):
    import h5py
    import numpy
    import torch
    from safetensors.torch import load_file, save_file

    ones = torch.ones(2)
    torch.save(ones, folder / "last.pt")
    assert torch.load(folder / "last.pt", mmap=True).equal(ones)
    save_file({"w": ones}, folder / "model.safetensors")
    assert load_file(folder / "model.safetensors")["w"].equal(ones)
    with h5py.File(folder / "data.h5", "a") as file:
        file["new"] = [1]
    with h5py.File(folder / "data.h5") as file:
        assert list(file) == ["new", "old"]
    ones.numpy().tofile(folder / "raw")
    numpy.memmap(folder / "raw", "float32")[0] = 3
    assert torch.from_file(str(folder / "raw"), size=2).tolist() == [3, 1]
    for number, scripted in enumerate(
        [torch.jit.script(torch.nn.ReLU()), torch.jit.trace(lambda x: x * 1, ones)]
    ):
        scripted.save(str(folder / f"{number}.pt"))
        assert torch.jit.load(folder / f"{number}.pt")(ones).equal(ones)
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=0, world_size=1)
    loader = torch.utils.data.DataLoader(torch.ones(4), 2, num_workers=1)
    assert sum(batch.sum() for batch in loader) == 4


if __name__ == "__main__":
    for write in (from_python, from_children, from_native_code):
        write(Path(sys.argv[1]))
    print("saw its own writes")
