"""Random operations on files in the current folder. It prints a digest of what each one gave."""

import hashlib
import os
import random
import shutil
import sys
from pathlib import Path

choose = random.choice


def name():
    return Path(*(choose("abc") for _ in range(choose([1, 1, 2, 2, 3]))))


def write(mode):
    with open(name(), mode) as file:
        file.write(choose("xyz"))


def inside():
    home = os.getcwd()
    os.chdir(name())
    try:
        Path(choose("abc")).touch()
        return os.path.relpath(os.getcwd(), home), sorted(os.listdir()), sorted(os.listdir(".."))
    finally:
        os.chdir(home)


def tree():
    return [
        (folder, sorted(folders), [(f, read(Path(folder, f))) for f in sorted(files)])
        for folder, folders, files in sorted(os.walk("."))
    ]


def read(path):
    return os.readlink(path) if path.is_symlink() else path.read_text()


OPERATIONS = [
    lambda: write("w"),
    lambda: write("a"),
    lambda: write("x"),
    lambda: write("r+"),
    lambda: name().read_text(),
    lambda: name().mkdir(),
    lambda: name().mkdir(parents=True, exist_ok=True),
    lambda: name().unlink(),
    lambda: name().rmdir(),
    lambda: os.replace(name(), name()),
    lambda: os.rename(name(), name()),
    lambda: os.truncate(name(), 1),
    lambda: os.symlink(choose("abc"), name()),
    lambda: str(shutil.copy2(name(), name())),
    lambda: shutil.rmtree(Path(name(), choose("abc"))),
    lambda: os.path.relpath(os.path.realpath(name())),
    inside,
]

for top in sorted(os.listdir("cases")):
    os.chdir(f"cases/{top}")
    random.seed(sys.argv[1] + top)
    results = []
    for _ in range(40):
        try:
            results.append(choose(OPERATIONS)())
        except OSError:
            results.append("failed")
        results.append(tree())
    print(top, hashlib.sha256(repr(results).encode()).hexdigest())
    os.chdir("../..")
