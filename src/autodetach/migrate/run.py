"""A whole migration. Entries pass through memory one at a time, however many there are."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from importlib.metadata import version

from autodetach.migrate import markdown, page
from autodetach.migrate.entries import Entry, State
from autodetach.migrate.output import REPORTS, Output, Record
from autodetach.migrate.plan import Plan
from autodetach.migrate.repositories import Repository
from autodetach.migrate.task import Task
from autodetach.migrate.totals import Totals
from autodetach.migrate.workers import Done, in_parallel

JSON_VERSION = 1


def migrate(
    repositories: Sequence[Repository],
    plan: Plan,
    output: Output,
    *,
    jobs: int,
    timeout: float,
    finished: Callable[[Entry, bool], None],
    waiting: Callable[[], None],
) -> Totals:
    """Do each repository and write the reports. Raises SourceError if `output` cannot be used.

    `finished` is given each entry, and whether it is an earlier run's that still holds.
    """

    def work(repository: Repository, tell: Callable[[str], None]) -> bool:
        return Task(repository, plan, output, tell).run()

    totals = Totals()
    rank: dict[str, tuple[int, bool]] = {}
    with output.opened():
        for name in REPORTS:  # a run that is killed must not leave the last one's as its own
            (output.folder / name).unlink(missing_ok=True)
        output.keep_only({repository.name for repository in repositories})
        with closing(in_parallel(work, repositories, jobs, timeout)) as results:
            for done in results:
                if done is None:
                    waiting()
                    continue
                entry = _settled(done, output)
                totals.add(entry)
                rank[entry.name] = (list(State).index(entry.status), not entry.open_points)
                finished(entry, done.unchanged)
        names = [repository.name for repository in repositories]
        urgent_first = partial(_entries, output, sorted(names, key=rank.__getitem__))
        texts = (
            _json(totals, _entries(output, names)),
            markdown.report(totals, urgent_first),
            page.page(totals, urgent_first),
        )
        for name, pieces in zip(REPORTS, texts, strict=True):
            output.write(name, map(str.encode, pieces))
    return totals


def _settled(done: Done, output: Output) -> Entry:
    """The repository's entry. For a worker that was ended, it is recorded here."""
    record = output.record(done.repository.name)
    if record and not done.cause:
        return record.entry
    # A worker that was ended while it pushed has a commit to show; any other has nothing.
    if record and record.entry.commit and not record.plan:
        entry = record.entry
    else:
        entry = Entry.of(done.repository)
        output.forget(entry.name)
    entry = entry.failed(done.cause or "its record was removed during the run")
    output.keep(Record(entry))
    return entry


def _entries(output: Output, names: Iterable[str]) -> Iterator[Entry]:
    return (record.entry for name in names if (record := output.record(name)))


def _json(totals: Totals, entries: Iterable[Entry]) -> Iterator[str]:
    yield f'{{\n"version": {JSON_VERSION},\n"autodetach": {json.dumps(version("autodetach"))},\n'
    yield f'"totals": {json.dumps(totals.as_data())},\n"repositories": ['
    for number, entry in enumerate(entries):
        yield f"{',' if number else ''}\n{json.dumps(entry.as_data())}"
    yield "\n]\n}\n"
