"""The output folder: what a run leaves for people, and what lets the next run resume."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from autodetach.migrate.entries import Entry
from autodetach.migrate.repositories import Repository
from autodetach.source.text import SourceError, reason

REPORTS = ("report.json", "report.md", "report.html")
_FOLDERS = ("patches", "pull-requests", "clones", "earlier")
_LOCK_PATIENCE = 2.0  # seconds; the workers of a run that was killed take a moment to follow it


@dataclass(frozen=True)
class Record:
    """A finished repository, and what its entry was made from."""

    entry: Entry
    plan: str = ""  # a digest of the options and of autodetach itself
    contents: str = ""  # the commit, or a digest of the files
    imports: tuple[tuple[str, str], ...] = ()  # the other files that were read, with digests


@dataclass(frozen=True)
class Output:
    folder: Path

    @property
    def state(self) -> Path:
        return self.folder / ".autodetach"

    @property
    def scratch(self) -> Path:
        return self.state / "scratch"

    @staticmethod
    def patch(name: str) -> str:
        return f"patches/{name}.patch"

    @staticmethod
    def pull_request(name: str) -> str:
        return f"pull-requests/{name}.md"

    @staticmethod
    def clone(repository: Repository) -> str:
        return f"clones/{repository.key}.git"

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Have the folder for one run. Raises SourceError if it is not ours to use."""
        if not self.state.is_dir():
            for path in (self.folder / name for name in (*REPORTS, *_FOLDERS)):
                if os.path.lexists(path):
                    raise SourceError(path, "would be overwritten; give --out another folder")
        try:
            for folder in (self.state / "records", self.folder / "patches"):
                folder.mkdir(parents=True, exist_ok=True)
            # The output may lie in a repository that is being migrated.
            (self.state / ".gitignore").write_text("*\n")
        except OSError as error:
            raise SourceError(self.folder, f"cannot be written: {reason(error)}") from None
        with (self.state / "lock").open("w") as lock:
            self._lock(lock.fileno())
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir()
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def write(self, name: str | Path, parts: Iterable[bytes]) -> None:
        """Replace a file in one step, so that a kill never leaves half of it."""
        staged, path = self.scratch / f"{os.getpid()}.tmp", self.folder / name
        with staged.open("wb") as file:
            file.writelines(parts)
        path.parent.mkdir(exist_ok=True)
        staged.replace(path)

    def record(self, name: str) -> Record | None:
        try:
            data = json.loads(self._record(name).read_bytes())
            imports = tuple((path, digest) for path, digest in data["imports"])
            return Record(Entry.from_data(data["entry"]), data["plan"], data["contents"], imports)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None  # never finished, cut short by a power failure, or of another version

    def keep(self, record: Record) -> None:
        data = vars(record) | {"entry": record.entry.as_data()}
        self.write(self._record(record.entry.name), [json.dumps(data).encode()])

    def forget(self, name: str) -> None:
        """Remove what an earlier run made of a repository, except a clone with its branch."""
        for path in (self.patch(name), self.pull_request(name), self._record(name)):
            (self.folder / path).unlink(missing_ok=True)

    def keep_only(self, names: Set[str]) -> None:
        """Set aside what an earlier list gave, so that the patches match the report."""
        for name in [path.stem for path in (self.state / "records").iterdir()]:
            if name in names:
                continue
            for path in (self.folder / self.patch(name), self.folder / self.pull_request(name)):
                if path.exists():
                    self._set_aside(path)
            self.forget(name)

    def _set_aside(self, path: Path) -> None:
        folder = self.folder / "earlier"
        folder.mkdir(exist_ok=True)
        names = chain([path.name], (f"{path.stem}.{n}{path.suffix}" for n in count(2)))
        path.rename(next(folder / name for name in names if not os.path.lexists(folder / name)))

    def _record(self, name: str) -> Path:
        # By name, as the patch is: a record then never vouches for another repository's patch.
        return self.state / "records" / f"{name}.json"

    def _lock(self, descriptor: int) -> None:
        deadline = time.monotonic() + _LOCK_PATIENCE
        while True:
            try:
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise SourceError(self.folder, "another migration is using it") from None
                time.sleep(0.05)
