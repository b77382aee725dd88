"""Reads the folders under `fixtures/`. Run as a script, it writes their `after` files anew.

cd tests && python -m support.fixture_folders [--accept] [PART-OF-A-NAME ...]
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from support.training_runs import SCRIPT, Files, check, run, save

ROOT = Path(__file__).resolve().parents[2] / "fixtures"


@dataclass(frozen=True)
class Fixture:
    """A folder, and the keys of its `about.toml`, which `fixtures/README.md` explains."""

    folder: Path
    expect: Literal["rewrite", "report", "doubt", "silence"]
    story: str
    shows: tuple[str, ...] = ()
    starved: int = 0
    source: str = ""

    def __str__(self) -> str:
        return f"{self.rule}/{self.folder.name}"

    @property
    def rule(self) -> str:
        return self.folder.parent.name

    @property
    def before(self) -> Files:
        files = _modules(self.folder)
        files[SCRIPT] = files.pop("before.py")
        return {name: text for name, text in files.items() if Path(name).parts[0] not in _AFTER}

    @property
    def after(self) -> Files:
        script = (self.folder / "after.py").read_bytes().decode()
        return {**self.before, **_modules(self.folder / "after"), SCRIPT: script}

    def store_after(self, files: Files) -> None:
        shutil.rmtree(self.folder / "after", ignore_errors=True)
        modules = dict(files.items() - self.before.items())
        modules.pop(SCRIPT, None)
        save(modules, self.folder / "after")
        save({"after.py": files[SCRIPT]}, self.folder)


_AFTER = ("after", "after.py")


def _modules(folder: Path) -> dict[str, str]:
    paths = sorted(folder.rglob("*.py"))
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in paths}


def fixtures(*expected: str) -> list[Fixture]:
    """The fixtures with one of these values of `expect`, or all of them."""
    found = [
        Fixture(folder, **tomllib.loads((folder / "about.toml").read_text("utf-8")))
        for folder in sorted(ROOT.glob("*/*/"))
    ]
    return [fixture for fixture in found if not expected or fixture.expect in expected]


def regenerate(fixture: Fixture, *, accept: bool) -> bool:
    """Store today's rewrite, unless it behaves worse than the stored one."""
    fixed = check(fixture.before).fixed
    if (fixture.folder / "after.py").exists():
        if fixed == fixture.after:
            return True
        if not accept and (symptoms := run(fixed).symptoms(run(fixture.after))):
            print(f"refused {fixture}: {', '.join(sorted(symptoms))}")
            return False
    fixture.store_after(fixed)
    print(f"wrote   {fixture}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description="Write the fixtures' `after` files anew.")
    parser.add_argument("names", nargs="*", help="only fixtures with one of these in their name")
    parser.add_argument("--accept", action="store_true", help="also where the behaviour changes")
    options = parser.parse_args()
    chosen = [f for f in fixtures("rewrite") if any(n in str(f) for n in options.names or [""])]
    if not chosen:
        parser.error("no fixture with a rewrite has such a name")
    refused = [fixture for fixture in chosen if not regenerate(fixture, accept=options.accept)]
    return int(bool(refused))


if __name__ == "__main__":
    sys.exit(main())
