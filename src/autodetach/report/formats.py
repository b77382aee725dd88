"""The output formats, by name."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path

from autodetach.engine.results import Report
from autodetach.report import machine, text
from autodetach.report.terminal import Painter


class OutputFormat(StrEnum):
    FULL = "full"
    CONCISE = "concise"
    JSON = "json"
    GITHUB = "github"
    SARIF = "sarif"

    @property
    def for_people(self) -> bool:
        return self in (OutputFormat.FULL, OutputFormat.CONCISE)


def formatted(report: Report, output: OutputFormat, root: Path, paint: Painter) -> str:
    """The report's findings, with paths as seen from `root`. Raises SourceError."""
    match output:
        case OutputFormat.FULL:
            return text.full(report, root, paint)
        case OutputFormat.CONCISE:
            return text.concise(report, root, paint)
        case OutputFormat.JSON:
            return machine.as_json(report, root)
        case OutputFormat.GITHUB:
            return machine.github(report, root)
        case OutputFormat.SARIF:
            from autodetach.report.sarif import sarif

            return sarif(report, root)
