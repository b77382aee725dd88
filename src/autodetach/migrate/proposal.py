"""How one repository's change is put to its maintainers: a commit message and a pull request."""

from __future__ import annotations

import textwrap

from autodetach.migrate import forges, markdown
from autodetach.migrate.entries import Entry
from autodetach.report.terminal import counted, visible

_WIDTH = 72
_WHY = (
    "autodetach looks for autograd graphs that outlive their training step, and for gradients"
    " that are clipped at the wrong point of it. It read this code without running it."
)
_MEANING = {
    "safe": "A safe rewrite leaves what a program learns as it was.",
    "review": "A rewrite marked review changes what is learned, or rests on an assumption:"
    " check its note.",
    "unproven": "An unproven rewrite could not be shown to be right: test it.",
}


def title(entry: Entry) -> str:
    return f"Repair {counted(entry.included, 'autograd fault')} in PyTorch training code"


def commit_message(entry: Entry) -> str:
    paragraphs = [title(entry), _wrapped(_introduction(entry), "", "")]
    for rewrite, findings in entry.repairs(included=True):
        lines = [_wrapped(f"{rewrite.heading} ({rewrite.safety})", "* ", "  ")]
        lines += [_wrapped(f"{f.place} {f.rule}: {f.message}", "  ", "    ") for f in findings]
        lines += [_wrapped(f"Note: {rewrite.note}", "  ", "    ")] if rewrite.note else []
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs) + "\n"


def description(entry: Entry) -> str:
    """The body of the pull request. Its own diff is left to the request's page."""
    blocks = [_introduction(entry), "## Changes"]
    blocks += markdown.rewrites(entry, included=True, diffs=False)
    if entry.open_points:
        blocks += ["## Not in this change", *markdown.open_points(entry)]
    return forges.without_commands("\n\n".join(blocks)) + "\n"


def _introduction(entry: Entry) -> str:
    levels = {rewrite.safety for rewrite in entry.rewrites if rewrite.included}
    return " ".join([_WHY, *(words for level, words in _MEANING.items() if level in levels)])


def _wrapped(text: str, first: str, rest: str) -> str:
    return textwrap.fill(
        forges.inert(visible(text)),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
