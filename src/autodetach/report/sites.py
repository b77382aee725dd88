"""The sites of a file for people, each with its source and all that is known of it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from autodetach.report.inspection import Documents, Known, obligations
from autodetach.report.terminal import Painter, Style, place
from autodetach.report.text import excerpts, ways_out

_STYLE = {
    "sound": Style.GREEN,
    "proved": Style.GREEN,
    "faulty": Style.RED,
    "open": Style.RED,
}


def described(site: Known, documents: Documents, root: Path, paint: Painter) -> str:
    """Raises SourceError."""
    return "".join(f"{line}\n" for line in (*_lines(site, documents, root, paint), ""))


def _lines(site: Known, documents: Documents, root: Path, paint: Painter) -> Iterator[str]:
    def led(word: str, text: str) -> str:
        return f"{paint(f'{word}:', Style.BOLD, _STYLE.get(word, Style.YELLOW))} {paint(text)}"

    yield f"{paint(place(site.span.path, site.span.start, root), Style.BOLD)} {site.kind}"
    labels = [*site.labels, *(label for finding in site.findings for label in finding.labels)]
    yield from excerpts(site.span, dict.fromkeys(labels), documents, root, paint)
    yield from (f"   {led(*remark)}" for remark in site.remarks)
    for finding in site.findings:
        yield f"   {led('faulty', f'{finding.rule}: {finding.message}')}"
        yield from ways_out(finding, paint)
        if finding.rewrite:
            yield from (f"      {led(*one)}" for one in obligations(finding.rewrite))
