"""Decides, from runs of the program with and without them, which rewrites hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from autodetach.edit.safety import Safety
from autodetach.engine.results import Report, Rewrite
from autodetach.report import patches
from autodetach.report.terminal import place
from autodetach.runtime.comparison import caveat, failure, first_difference, harm, ran, same
from autodetach.runtime.coverage import unreached
from autodetach.runtime.probe.records import Run
from autodetach.runtime.trial.request import Outcome

Execute = Callable[[Mapping[Path, bytes]], Outcome]
"""Runs the program with these contents in place of its files."""


@dataclass(frozen=True)
class Verdict:
    kind: Literal["verified", "rejected", "not verified"]
    reason: str = ""


@dataclass
class Verification:
    """`after` is the run with all the rewrites that were not rejected."""

    before: Outcome
    after: Outcome
    verdicts: dict[Rewrite, Verdict] = field(default_factory=dict)


def verify(
    report: Report, rewrites: Sequence[Rewrite], execute: Execute, root: Path
) -> Verification:
    """Judge each rewrite. Places are named as seen from `root`. Raises SourceError."""
    trials = _Trials(report, execute)
    before = trials.outcome([])
    if before.run.ending in ("no-torch", "broken", "timeout", "refused"):
        verdict = Verdict("not verified", "the program did not run")
        return Verification(before, before, dict.fromkeys(rewrites, verdict))
    try:
        trials.select(list(rewrites))
    except _Refused as refused:
        verdict = Verdict("not verified", f"the program {failure(refused.outcome.run)}")
        return Verification(before, refused.outcome, dict.fromkeys(rewrites, verdict))
    except _Unrepeatable:
        verdict = Verdict("not verified", "the program does not repeat itself, even when seeded")
        return Verification(before, trials.outcome(rewrites), dict.fromkeys(rewrites, verdict))
    kept = [rewrite for rewrite in rewrites if rewrite not in trials.rejected]
    result = Verification(before, trials.outcome(kept))
    run = result.after.run
    missed = unreached(report, kept, run)
    for rewrite in rewrites:
        if rewrite in trials.rejected:
            verdict = Verdict("rejected", trials.rejected[rewrite])
        elif not ran(run):
            verdict = Verdict("not verified", f"the program still {failure(run)}")
        elif not run.steps:
            verdict = Verdict("not verified", "the program takes no step")
        elif missed[rewrite]:
            places = ", ".join(place(path, position, root) for path, position in missed[rewrite])
            verdict = Verdict("not verified", f"its lines never ran: {places}")
        else:
            note = caveat(before.run, run) if rewrite.safety > Safety.SAFE else ""
            verdict = Verdict("verified", note)
        result.verdicts[rewrite] = verdict
    return result


class _Unrepeatable(Exception):
    """Two runs of the same files differ, so a difference cannot be laid to a rewrite."""


@dataclass
class _Refused(Exception):
    """A rewritten program got as far as a side effect, which is no fault of a rewrite."""

    outcome: Outcome


class _Trials:
    def __init__(self, report: Report, execute: Execute) -> None:
        self.report, self.execute = report, execute
        self.kept: list[Rewrite] = []
        self.rejected: dict[Rewrite, str] = {}
        self._outcomes: dict[frozenset[Rewrite], Outcome] = {}
        self._repeats: set[frozenset[Rewrite]] = set()

    def outcome(self, rewrites: Sequence[Rewrite]) -> Outcome:
        key = frozenset(rewrites)
        if key not in self._outcomes:
            self._outcomes[key] = self._execute(rewrites)
        return self._outcomes[key]

    def run(self, rewrites: Sequence[Rewrite]) -> Run:
        if (outcome := self.outcome(rewrites)).run.ending == "refused":
            raise _Refused(outcome)
        return outcome.run

    def select(self, rewrites: list[Rewrite]) -> None:
        """Fill `rejected`. Two runs are enough where the rewrites change nothing."""
        before, after = self.run([]), self.run(rewrites)
        if ran(before) and same(before, after) and not harm(before, after):
            return
        if first_difference(before, after):
            self._require_repeat([])
        # Safe ones come second, so that they are compared with a program that no longer crashes.
        self._admit([rewrite for rewrite in rewrites if rewrite.safety > Safety.SAFE])
        self._admit([rewrite for rewrite in rewrites if rewrite.safety == Safety.SAFE])
        self._unmask()

    def _admit(self, group: list[Rewrite]) -> None:
        """Keep the group if it does no harm, and otherwise try its halves."""
        if not group:
            return
        so_far, trial = self.run(self.kept), self.run([*self.kept, *group])
        problem = harm(self.run([]), trial) or harm(so_far, trial)
        step = first_difference(so_far, trial)
        if not problem and step and group[0].safety == Safety.SAFE:
            problem = f"it is marked safe, but changes the weights at step {step}"
        if not problem:
            self.kept += group
        elif len(group) > 1:
            self._admit(group[: len(group) // 2])
            self._admit(group[len(group) // 2 :])
        else:
            self._require_repeat(self.kept)
            self.rejected[group[0]] = problem

    def _unmask(self) -> None:
        """Find a rewrite whose failure comes no sooner than the one that the others repair."""
        before, failing = self.run([]), self.run(self.kept)
        unchanged = (before.error, before.steps) == (failing.error, failing.steps)
        if ran(failing) or len(self.kept) < 2 or (unchanged and not before.steps):
            return
        for suspect in self.kept:
            if not any(str(path) in failing.lines for path in suspect.splices):
                continue
            others = [rewrite for rewrite in self.kept if rewrite is not suspect]
            if ran(self.run(others)) and not harm(before, self.run(others)):
                self.rejected[suspect] = f"the program {failure(failing)}"
                return

    def _require_repeat(self, rewrites: Sequence[Rewrite]) -> None:
        key = frozenset(rewrites)
        if key not in self._repeats and not same(self.run(rewrites), self._execute(rewrites).run):
            raise _Unrepeatable
        self._repeats.add(key)

    def _execute(self, rewrites: Sequence[Rewrite]) -> Outcome:
        changes = patches.changes(self.report, rewrites)
        return self.execute({change.path: change.new for change in changes})
