"""The lines that end a run: how many findings there are, and what to type next."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from autodetach.edit.safety import Safety
from autodetach.engine.results import Report, Rewrite
from autodetach.report.terminal import counted
from autodetach.report.unanalysed import unanalysed


def found(report: Report, files: int) -> str:
    if report.findings:
        affected = {finding.span.path for finding in report.findings}
        words = f"{counted(len(report.findings), 'finding')} in {counted(len(affected), 'file')}"
        return words + ending(report, "and")
    if report.errors:
        return f"No findings, but {counted(len(report.errors), 'error')}{ending(report, 'and')}"
    return f"No findings in {counted(files, 'file')}{ending(report, 'but')}"


def ending(report: Report, link: str) -> str:
    """The end of a sentence about findings, which says so if they may not be all."""
    if count := len(unanalysed(report)):
        return f", {link} training code was not analysed in {counted(count, 'place')}."
    return "."


def held_back(report: Report, allows: Callable[[Rewrite], bool]) -> Iterator[str]:
    """A line for each level of safety at which rewrites are not applied."""
    held = [rewrite.safety for rewrite in report.rewrites if not allows(rewrite)]
    if count := held.count(Safety.REVIEW):
        yield f"{counted(count, 'rewrite')} to review held back by `safe-only`."
    if count := held.count(Safety.UNPROVEN):
        yield f"{counted(count, 'unproven rewrite')} held back; see --unsafe-fixes."


def unwritten(rewrites: Collection[Rewrite], flag: str) -> list[str]:
    """Never a bare `autodetach fix --yes`, which would also change what was not shown."""
    if not rewrites:
        return []
    files = {path for rewrite in rewrites for path in rewrite.splices}
    pending = f"{counted(len(rewrites), 'rewrite')} to {counted(len(files), 'file')}"
    return [f"Nothing was written. The same command with {flag} applies {pending}."]
