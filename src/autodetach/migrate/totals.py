"""A run in numbers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from autodetach.edit.safety import Safety
from autodetach.migrate.entries import Entry, State
from autodetach.report.terminal import counted

NO_REWRITE = "no rewrite"
LEVELS = (*map(str, Safety), NO_REWRITE)


@dataclass
class Totals:
    statuses: Counter[State] = field(default_factory=Counter)
    findings: Counter[tuple[str, str]] = field(default_factory=Counter)  # by rule and level
    files: int = 0
    rewrites: int = 0  # those in the patches
    errors: int = 0
    not_analysed: int = 0  # sites
    need_a_person: int = 0  # repositories

    def add(self, entry: Entry) -> None:
        self.statuses[entry.status] += 1
        for finding in entry.findings:
            level = (
                NO_REWRITE if finding.rewrite is None else entry.rewrites[finding.rewrite].safety
            )
            self.findings[finding.rule, level] += 1
        self.files += entry.files
        self.rewrites += entry.included
        self.errors += len(entry.errors)
        self.not_analysed += len(entry.not_analysed)
        self.need_a_person += bool(entry.open_points)

    def table(self) -> list[tuple[str, list[int]]]:
        """For each rule and then for all, its findings at each of `LEVELS`, and their sum."""
        rules = sorted({rule for rule, _ in self.findings})
        rows = [(rule, [self.findings[rule, level] for level in LEVELS]) for rule in rules]
        rows.append(("all rules", [sum(row[i] for _, row in rows) for i in range(len(LEVELS))]))
        return [(rule, [*row, sum(row)]) for rule, row in rows]

    def sentence(self) -> str:
        count = self.statuses.total()
        states = ", ".join(f"{self.statuses[s]} {s}" for s in State if self.statuses[s])
        gaps = f" Training code was not analysed in {counted(self.not_analysed, 'place')}."
        return (
            f"{count} {'repository' if count == 1 else 'repositories'}: {states}."
            f" {counted(self.findings.total(), 'finding')} in {counted(self.files, 'file')};"
            f" {counted(self.rewrites, 'rewrite')} in the patches."
        ) + (gaps if self.not_analysed else "")

    def as_data(self) -> dict[str, object]:
        keys = [level.replace(" ", "_") for level in (*LEVELS, "all")]
        *by_rule, (_, by_safety) = self.table()
        return {
            "repositories": self.statuses.total(),
            "files": self.files,
            "findings": self.findings.total(),
            "rewrites": self.rewrites,
            "errors": self.errors,
            "not_analysed": self.not_analysed,
            "need_a_person": self.need_a_person,
            "by_status": {state.value: self.statuses[state] for state in State},
            "by_safety": dict(zip(keys, by_safety, strict=True)),
            "by_rule": {rule: dict(zip(keys, row, strict=True)) for rule, row in by_rule},
        }
