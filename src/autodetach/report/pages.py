"""What the rules' pages say: their summaries, and the PyTorch errors that they deal with."""

from __future__ import annotations

import re

from autodetach.engine import rules


def summary(rule: str) -> str:
    """The first paragraph after the page's title, on one line."""
    paragraphs = (p for p in re.split(r"\n\s*\n", rules.page(rule)) if not p.startswith("#"))
    return " ".join(next(paragraphs, rule).split())


def error_fragments(rule: str) -> list[str]:
    """The backticked fragment that opens each bullet of the page's `## Errors` section."""
    section = re.search(r"^## Errors[ \t]*$(.*?)(?=^## |\Z)", rules.page(rule), re.M | re.S)
    bullets = re.findall(r"^[-*] +(`+)(.+?)\1", section[1] if section else "", re.M | re.S)
    return [" ".join(fragment.split()) for _, fragment in bullets]


def rules_for_error(message: str) -> dict[str, str]:
    """The rules that deal with a pasted error message, each with the fragment that matched.

    Case, punctuation and line wrapping do not count. A few words of a fragment match it too.
    """
    pasted = _letters(message)
    enough = len(message.split()) >= 3 and pasted
    found: dict[str, str] = {}
    for rule in rules.names():
        for fragment in error_fragments(rule):
            if _letters(fragment) in pasted or (enough and pasted in _letters(fragment)):
                found.setdefault(rule, fragment)
    return found


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
