"""Which files and definitions take part in training, judged from their text alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autodetach.source.program import Definition, Project, SourceFile, blocks

_TRAINS = (
    r"(?<!def )backward\b(?<!_backward)|manual_backward\(|clip_grad|autograd\.grad\b"
    r"|retain_graph|def training_step|create_graph"
)
_EVALUATES = r"\.eval\(\)|\.train\((?:mode=)?False"
_TRIGGER_WORDS = (b"backward", b"clip_grad", b"grad(", b"training_step", b".eval()", b"(False)")
_TRIGGER = re.compile(f"{_TRAINS}|{_EVALUATES}".encode())
_TRAINS_TEXT, _EVALUATES_TEXT = re.compile(_TRAINS), re.compile(_EVALUATES)
_WORD = re.compile(r"[^\W\d]\w*")
_TOO_COMMON = frozenset({"__init__", "__call__", "forward", "main", "backward"})


def triggers(data: bytes) -> bool:
    """Whether a file may itself run a backward, a clip or an evaluation."""
    return any(word in data for word in _TRIGGER_WORDS) and _TRIGGER.search(data) is not None


@dataclass(eq=False)
class Unit:
    """A function at the top of a file, or a method of a class there."""

    node: Definition
    owner: ast.ClassDef | None
    words: frozenset[str]
    relevant: bool


@dataclass(eq=False)
class Outline:
    file: SourceFile
    units: list[Unit] = field(default_factory=list)
    classes: list[ast.ClassDef] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # relevant ones, defined or imported here


def _definitions(parent: ast.AST) -> Iterator[ast.stmt]:
    for block in blocks(parent):
        for statement in block:
            if isinstance(statement, Definition | ast.ClassDef):
                yield statement
            elif isinstance(statement, ast.If | ast.Try | ast.With):
                yield from _definitions(statement)


def _outline(file: SourceFile) -> Outline:
    outline = Outline(file)
    starts, code = file.document.line_starts, file.document.code
    for node in _definitions(file.tree):
        owner = node if type(node) is ast.ClassDef else None
        outline.classes += [owner] if owner else []
        for function in _definitions(node) if owner else (node,):
            if isinstance(function, Definition):
                last = function.end_lineno or 0
                text = code[
                    starts[function.lineno - 1] : starts[last] if last < len(starts) else None
                ]
                loops = "for " in text or "while " in text
                relevant = _TRAINS_TEXT.search(text) or (loops and _EVALUATES_TEXT.search(text))
                words = frozenset(_WORD.findall(text, text.find("(")))
                outline.units.append(Unit(function, owner, words, bool(relevant)))
    return outline


def _spread(outline: Outline) -> None:
    """A definition that names a relevant one is relevant, and so is its class."""
    names, size = outline.names, -1
    while size != len(names):
        size = len(names)
        for unit in outline.units:
            unit.relevant = unit.relevant or not names.isdisjoint(unit.words)
            if unit.relevant:
                names.update(
                    {unit.node.name} - _TOO_COMMON, [unit.owner.name] if unit.owner else ()
                )
        for cls in outline.classes:
            if any(ast.unparse(base).rpartition(".")[2] in names for base in cls.bases):
                names.add(cls.name)


def outlines(
    project: Project, texts: Mapping[Path, bytes], importers: Mapping[Path, list[Path]]
) -> list[Outline]:
    """The files that train, and those that import and name what does, in the order of `texts`."""
    found: dict[Path, Outline] = {}
    words: dict[Path, frozenset[str]] = {}
    todo: list[tuple[Path, set[str]]] = [(p, set()) for p, data in texts.items() if triggers(data)]
    while todo:
        path, names = todo.pop()
        fresh = path not in found
        if fresh and (file := project.file(path)):
            found[path] = _outline(file)
        outline = found.get(path)
        if outline is None or not (fresh or names - outline.names):
            continue
        outline.names |= names
        _spread(outline)
        for importer in importers.get(path, ()):
            if importer not in words:
                words[importer] = frozenset(_WORD.findall(texts[importer].decode(errors="replace")))
            passes_on = importer.name == "__init__.py"
            named = outline.names & words[importer]
            if named or (passes_on and b"*" in texts[importer]):
                todo.append((importer, set(outline.names) if passes_on else named))
    return [found[path] for path in texts if path in found]
