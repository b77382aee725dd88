"""Sorting files into the groups that import each other, without parsing any."""

from __future__ import annotations

import codecs
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autodetach.index.outline import triggers
from autodetach.source.document import Document, SourceError, from_bytes, read
from autodetach.source.imports import Resolver
from autodetach.source.limits import is_notebook
from autodetach.source.settings import Settings


@dataclass
class Component:
    """`texts` has the targets' code, and that of what they import."""

    targets: dict[Path, Settings] = field(default_factory=dict)
    texts: dict[Path, bytes] = field(default_factory=dict)
    importers: dict[Path, list[Path]] = field(default_factory=dict)
    weight: int = 0  # bytes of code that trains

    @property
    def first(self) -> Path:
        """A target to name when something goes wrong with the whole group."""
        return min(self.targets, key=lambda path: not triggers(self.texts[path]))


def _code(path: Path, unsaved: Mapping[Path, Document]) -> bytes:
    """Raises SourceError."""
    if path in unsaved:
        return unsaved[path].code.encode(errors="replace")
    data = read(path)
    if is_notebook(path) or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return from_bytes(path, data).code.encode(errors="replace")
    return data.removeprefix(codecs.BOM_UTF8)


def components(
    targets: Mapping[Path, Settings],
    unsaved: Mapping[Path, Document],
    resolver: Resolver,
    as_one: bool = False,
) -> tuple[list[Component], list[SourceError], set[Path]]:
    """The groups in which something trains, the targets that cannot be read, and all files read."""
    texts: dict[Path, bytes] = {}
    importers: dict[Path, list[Path]] = defaultdict(list)
    linked: dict[Path, list[Path]] = defaultdict(list)
    errors, todo, seen = [], sorted(targets, reverse=True), set(targets)
    while todo:
        path = todo.pop()
        try:
            texts[path] = _code(path, unsaved)
        except SourceError as error:
            errors += [error] if path in targets else []
            continue
        for imported in dict.fromkeys(resolver.imported(path, texts[path].replace(b"\r", b"\n"))):
            importers[imported].append(path)
            linked[path].append(imported)
            linked[imported].append(path)
            if imported not in seen:
                seen.add(imported)
                todo.append(imported)
    found, placed = [], set()
    for start in texts:
        if start in placed:
            continue
        members = list(texts) if as_one else _connected(start, linked)
        placed.update(members)
        component = Component()
        for path in sorted(member for member in members if member in texts):
            component.texts[path], component.importers[path] = texts[path], importers[path]
            component.weight += len(texts[path]) if triggers(texts[path]) else 0
            if path in targets:
                component.targets[path] = targets[path]
        if component.weight or as_one:
            found.append(component)
    return found, errors, seen


def _connected(start: Path, linked: Mapping[Path, list[Path]]) -> list[Path]:
    found, todo = {start}, [start]
    while todo:
        fresh = set(linked[todo.pop()]) - found
        found |= fresh
        todo += fresh
    return list(found)
