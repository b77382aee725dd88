"""Judges by running whether a rewrite changed what a program computes."""

from support.training_runs import check, run


class InvalidProgram(Exception):
    """The program fails as it was generated, which is no fault of autodetach."""


def difference(files, rewritten):
    """How the rewritten program departs from the original, or "" if it does not."""
    if (before := run(files)).error:
        raise InvalidProgram(before.error)
    if (after := run(rewritten)).error:
        return f"crashes with {after.error.splitlines()[0][:70]}"
    if not after.learns_as(before):
        return "learns other weights"
    return "" if after.prints_as(before) else "prints other numbers"


def harm(files):
    """What the default rewrites do to a program. One that they leave alone is not run."""
    fixed = check(files).fixed
    return "" if fixed == files else difference(files, fixed)
