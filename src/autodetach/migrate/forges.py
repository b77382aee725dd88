"""The words on which GitHub, GitLab and their like act, each made harmless by a space within it."""

from __future__ import annotations

import re

# What closes an issue, skips the checks or credits someone. Each match ends where the space goes.
_COMMAND = re.compile(
    r"""(?ix)
      (?: clos|fix|resolv|implement|reopen ) [a-z]* :? \s+ (?: issues? \s+ )?
      (?: [\w./-]* [#!] (?=\d) | [a-z]\w* - (?=\d) | https?:/ (?=/) )
    | \[ (?= (?: skip|no ) [ _-] \w+ \] | \w+ [ _-] skip \] )
    | \*\*\* (?= NO_CI )
    | (?: \w-by | skip-checks ) (?= : )
    """
)
# What notifies a person, or shows in the history of an issue or a request.
_REFERENCE = re.compile(r"(?i)[@#](?=\w)|[!&%$](?=\d)|\bGH-(?=\d)|:/(?=/)")


def without_commands(markdown: str) -> str:
    """Code spans keep references quiet, but a squash makes a commit message of a description."""
    return _COMMAND.sub(r"\g<0> ", markdown)


def inert(text: str) -> str:
    """For a commit message, where no markup protects anything."""
    return _REFERENCE.sub(r"\g<0> ", without_commands(text))
