"""What a run was asked to do in each repository."""

from __future__ import annotations

import hashlib
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from autodetach.engine import rules
from autodetach.source.settings import Overrides, Settings


@dataclass(frozen=True)
class Plan:
    overrides: Overrides
    exclude: tuple[str, ...] = ()
    branch: str | None = None
    push: bool = False

    @cached_property
    def digest(self) -> str:
        """Changes with the options, and with autodetach's own code even if its version does not."""
        options = (spelled(self.overrides), self.exclude, self.branch, self.push)
        digest = hashlib.sha256(ascii((options, sys.version_info[:2])).encode())
        for package in ("autodetach", rules.PACKAGE):
            for path in sorted(Path(str(files(package))).rglob("*.py")):
                digest.update(path.read_bytes())
        return digest.hexdigest()


def spelled(settings: Settings | Overrides) -> str:
    """The same text in every process, which the `repr` of a set is not."""
    values = vars(settings).values()
    return ascii([sorted(value) if isinstance(value, frozenset) else value for value in values])
