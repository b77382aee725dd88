"""Which files and definitions take part in training, judged from their text alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autodetach.source.program import Definition, Project, SourceFile, blocks

_TRAINS = re.compile(
    r"\.(?:manual_)?backward\b|(?<![\w.])(?<!def )backward\(|clip_grad|autograd\.grad\b"
    r"|(?:retain|create)_graph *=|def training_step"
)
_EVALUATES = re.compile(r"\.eval\(\)|\.train\((?:mode=)?False")
_GRAD_OFF = re.compile(r"no_grad|inference_mode")
_TRIGGER_WORDS = b"backward _grad .grad _graph training_step .eval( .train(".split()
_TRIGGER = re.compile(f"{_TRAINS.pattern}|{_EVALUATES.pattern}".encode())
_PROSE = re.compile(r'"""[\s\S]*?"""' r"|'''[\s\S]*?'''" r"""|#(?<!\S#)[^\r\n]*""")
_WORD = re.compile(r"[^\W\d]\w*")
_IMPORT = re.compile(r"(?<![^\r\n])(?:from|import) [^\r\n;]*")
_BARE_CALL = re.compile(r"(?<![^\r\n])[ \t]*[\w.\[\]]+\(\)[ \t]*(?![^\r\n])")
_LOOP = re.compile(r"\b(?:for|while) ")
_TOO_COMMON = frozenset({"__init__", "__call__", "forward", "main", "backward"})


def triggers(data: bytes) -> bool:
    """Whether a file may itself run a backward, a clip or an evaluation."""
    for word in _TRIGGER_WORDS:  # searching near each is many times faster than all through
        at = data.find(word)
        while at >= 0:
            if _TRIGGER.search(data, max(at - 12, 0), at + 30):
                return True
            at = data.find(word, at + 1)
    return False


@dataclass(eq=False)
class Unit:
    """A function at the top of a file, a method of a class there, or the top level itself.

    It `handles` graphs if it trains or evaluates, or hands values to and from code that does.
    """

    node: Definition | ast.Module
    owner: ast.ClassDef | None
    text: str
    words: frozenset[str]
    handles: bool
    reach: set[Unit] = field(default_factory=set)  # those that handle graphs, which it may call

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")


Names = dict[str, set[Unit]]


@dataclass(eq=False)
class Outline:
    file: SourceFile
    top: Unit
    units: list[Unit]
    classes: list[ast.ClassDef]
    names: Names = field(default_factory=dict)  # the reach of what is defined or imported here


def _definitions(parent: ast.AST) -> Iterator[Definition | ast.ClassDef]:
    for block in blocks(parent):
        for statement in block:
            if isinstance(statement, Definition | ast.ClassDef):
                yield statement
            elif isinstance(statement, ast.If | ast.Try | ast.With):
                yield from _definitions(statement)


def _unit(node: Definition | ast.Module, owner: ast.ClassDef | None, text: str) -> Unit:
    text = _PROSE.sub("", text)
    handles = triggers(text.encode(errors="replace")) and (
        _TRAINS.search(text) or _loops_with_grad(text)
    )
    if not isinstance(node, ast.Module):
        text = text[text.find("(", text.find("def ")) :]
    unit = Unit(node, owner, text, frozenset(_WORD.findall(text)), bool(handles))
    unit.reach = {unit} if handles else set()
    return unit


def _loops_with_grad(text: str) -> bool:
    """Whether a loop starts before `no_grad` does, or after that has ended."""
    off = -1
    for line in text.splitlines():
        bare = line.lstrip()
        indent = len(line) - len(bare)
        if bare.startswith("@") and _GRAD_OFF.search(bare) and text.count("def ") == 1:
            return False
        if bare and indent <= off:
            off = -1
        if off < 0 and bare.startswith("with ") and _GRAD_OFF.search(bare):
            off = indent
        elif off < 0 and _LOOP.search(bare):
            return True
    return False


def _outline(file: SourceFile) -> Outline:
    starts, code = [*file.document.line_starts, len(file.document.code)], file.document.code
    units, classes, rest, done = [], [], [], 0

    def span(node: Definition | ast.ClassDef) -> tuple[int, int]:
        first = min(part.lineno for part in (node, *node.decorator_list))
        return starts[first - 1], starts[node.end_lineno or first]

    for node in _definitions(file.tree):
        owner = node if type(node) is ast.ClassDef else None
        classes += [owner] if owner else []
        for function in _definitions(node) if owner else (node,):
            if isinstance(function, Definition):
                units.append(_unit(function, owner, code[slice(*span(function))]))
        rest.append(code[done : span(node)[0]])
        done = span(node)[1]
    text = _IMPORT.sub("", "".join([*rest, code[done:]]))
    return Outline(file, _unit(file.tree, None, text), units, classes)


def _spread(outline: Outline) -> None:
    """A definition reaches what it names, and a class what its methods and its bases reach."""
    names, size = outline.names, -1
    while size != (size := sum(map(len, names.values()))):
        for unit in (*outline.units, outline.top):
            named = unit.words & names.keys()
            unit.reach.update(*(names[name] for name in named))
            if not unit.handles and _hands_over(unit, named):
                unit.handles = True
                unit.reach.add(unit)
            # PyTorch calls the `backward` of an autograd function; its users do not.
            own = [unit.owner.name] if unit.owner and unit.name != "backward" else []
            for name in {unit.name, *own} - _TOO_COMMON - {""} if unit.reach else ():
                names.setdefault(name, set()).update(unit.reach)
        for cls in outline.classes:
            for base in base_names(cls) & names.keys():
                names.setdefault(cls.name, set()).update(names[base])
        if size == 0 and not names:
            return


def _hands_over(unit: Unit, named: set[str] | frozenset[str]) -> bool:
    """Whether a loop or a method gives arguments to a function that trains, or takes its result."""
    functions = [name for name in named if not name[0].isupper() and f"{name}(" in unit.text]
    if not functions or not (unit.owner or _LOOP.search(unit.text)):
        return False
    text = _BARE_CALL.sub("", unit.text)
    return any(f"{name}(" in text for name in functions)


def base_names(cls: ast.ClassDef) -> set[str]:
    return {getattr(base, "attr", None) or getattr(base, "id", "") for base in cls.bases}


def outlines(
    project: Project, texts: Mapping[Path, bytes], importers: Mapping[Path, list[Path]]
) -> list[Outline]:
    """The files that train, and those that import and name what does, in the order of `texts`."""
    found: dict[Path, Outline] = {}
    words: dict[Path, frozenset[str]] = {}
    todo: dict[Path, Names] = {path: {} for path, data in texts.items() if triggers(data)}
    while todo:
        path = next(iter(todo))
        names, fresh = todo.pop(path), path not in found
        if fresh and (file := project.file(path)):
            found[path] = _outline(file)
        outline = found.get(path)
        if outline is None or not (_merged(outline.names, names) or fresh):
            continue
        _spread(outline)
        for importer in importers.get(path, ()) if outline.names else ():
            if importer not in words:
                words[importer] = frozenset(_WORD.findall(texts[importer].decode(errors="replace")))
            passes_on = importer.name == "__init__.py"
            named = {name: outline.names[name] for name in words[importer] & outline.names.keys()}
            if named or (passes_on and b"*" in texts[importer]):
                _merged(todo.setdefault(importer, {}), outline.names if passes_on else named)
    return [found[path] for path in texts if path in found]


def _merged(names: Names, more: Names) -> bool:
    """Add to the names, and say whether anything was new."""
    new = [name for name, reach in more.items() if not reach <= names.get(name, set())]
    for name in new:
        names.setdefault(name, set()).update(more[name])
    return bool(new)
