"""The rules, found by listing the codemods package."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autodetach.edit.edits import Proposal, SettingsAt
    from autodetach.queries.facts import Facts

PACKAGE = "autodetach.codemods"


@cache
def names() -> tuple[str, ...]:
    """Every rule's name. A rule is a module with a page beside it."""
    pages = (entry.name for entry in files(PACKAGE).iterdir() if entry.name.endswith(".md"))
    return tuple(sorted(name.removesuffix(".md").replace("_", "-") for name in pages))


def page(rule: str) -> str:
    """The rule's Markdown page. Its first paragraph after the title sums the rule up."""
    return files(PACKAGE).joinpath(f"{rule.replace('-', '_')}.md").read_text("utf-8")


def proposals(facts: Facts, settings: SettingsAt) -> list[Proposal]:
    """What every rule makes of the facts."""
    modules = (import_module(f"{PACKAGE}.{rule.replace('-', '_')}") for rule in names())
    return [proposal for module in modules for proposal in module.propose(facts, settings)]
