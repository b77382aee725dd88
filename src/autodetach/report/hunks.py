"""The hunks of a unified diff: making them from splices, and applying them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate

from autodetach.source.document import Splice, spliced

CONTEXT = 3
NO_NEWLINE = "\\ No newline at end of file\n"


@dataclass(frozen=True)
class _Replacement:
    """Old lines `start` to `end` give way to `lines`."""

    start: int
    end: int
    lines: Sequence[str]


def split(text: str) -> list[str]:
    """Lines as patches count them: only a line feed ends one, and it is kept."""
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])


def hunks(text: str, splices: Iterable[Splice]) -> str:
    """The hunks that make the splices in `text`."""
    old, starts = _indexed(text)
    groups: list[list[_Replacement]] = []
    for change in _replacements(text, old, starts, splices):
        if groups and change.start - groups[-1][-1].end <= 2 * CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    out, shift = [], 0
    for group in groups:
        first, last = max(group[0].start - CONTEXT, 0), min(group[-1].end + CONTEXT, len(old))
        growth = sum(len(change.lines) - (change.end - change.start) for change in group)
        size = last - first
        out.append(f"@@ -{_range(first, size)} +{_range(first + shift, size + growth)} @@\n")
        at = first
        for change in group:
            out += _marked(" ", old[at : change.start])
            out += _marked("-", old[change.start : change.end])
            out += _marked("+", change.lines)
            at = change.end
        out += _marked(" ", old[at:last])
        shift += growth
    return "".join(out)


def apply(text: str, patch_hunks: str) -> str:
    """`text` after the hunks, which must fit exactly where they say. Raises ValueError."""
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        files = PatchSet(["--- a\n", "+++ b\n", *split(patch_hunks)])
    except UnidiffParseError as error:
        raise ValueError(f"the patch is malformed: {error}") from None
    if len(files) != 1 or not files[0]:
        raise ValueError("the patch is malformed")
    old, new, done = split(text), [], 0
    for hunk in files[0]:
        lines: list[tuple[str, str]] = []
        for line in hunk:
            if line.line_type == "\\":
                lines[-1] = (lines[-1][0], lines[-1][1].removesuffix("\n"))
            else:
                lines.append((line.line_type, line.value))
        start = hunk.source_start - bool(hunk.source_length)
        end = start + hunk.source_length
        if start < done or old[start:end] != [value for mark, value in lines if mark != "+"]:
            raise ValueError(f"the patch does not fit at line {hunk.source_start}")
        new += old[done:start] + [value for mark, value in lines if mark != "-"]
        done = end
    return "".join(new + old[done:])


@lru_cache(maxsize=4)
def _indexed(text: str) -> tuple[list[str], list[int]]:
    """The lines and their offsets, once for all the rewrites of a file."""
    lines = split(text)
    return lines, [0, *accumulate(map(len, lines))]


def _replacements(
    text: str, old: list[str], starts: list[int], splices: Iterable[Splice]
) -> Iterator[_Replacement]:
    """difflib is quadratic on repetitive text, so it sees only the lines that splices touch."""
    windows: list[tuple[int, int, list[Splice]]] = []
    for splice in sorted(splices, key=lambda s: (s.start, s.end)):
        first = max(min(bisect_right(starts, splice.start), len(old)) - 1, 0)
        last = min(bisect_right(starts, splice.end), len(old))
        if windows and first <= windows[-1][1]:
            first, _, inside = windows.pop()
        else:
            inside = []
        inside.append(splice)
        windows.append((first, last, inside))
    for first, last, inside in windows:
        base = starts[first]
        moved = (Splice(s.start - base, s.end - base, s.text) for s in inside)
        new = split(spliced(text[base : starts[last]], moved))
        for tag, i, j, k, m in SequenceMatcher(None, old[first:last], new).get_opcodes():
            if tag != "equal":
                yield _Replacement(first + i, first + j, new[k:m])


def _marked(mark: str, lines: Iterable[str]) -> list[str]:
    return [mark + line if line.endswith("\n") else f"{mark}{line}\n{NO_NEWLINE}" for line in lines]


def _range(start: int, size: int) -> str:
    return str(start + 1) if size == 1 else f"{start + bool(size)},{size}"
