"""Builds a correct program from a need and the places that hide its later use.

In a template, `<<x>>` is the hole where the later use is applied to the expression `x`. Alone on
its line it takes statements, and elsewhere an expression whose value is None. In a place, `$it` is
the value that the use needs, and any other `$name` is a name that no other place will have.
"""

import re
from dataclasses import dataclass, replace
from textwrap import dedent, indent

HOLE = re.compile(r"<<(\S.*?)>>")
# A file imports those of these that it names.
MODULES = """
    argparse asyncio bisect collections concurrent.futures contextlib contextvars copy dataclasses
    functools heapq importlib itertools json logging numpy operator os pickle queue re runpy sched
    scipy.optimize signal sys threading torch.utils.checkpoint types weakref
"""
IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
DATA = "batches = [(torch.randn(4, 3), torch.randn(4, 1)) for _ in range(4)]\n"


@dataclass(frozen=True)
class Need:
    """A correct program in which a rewrite looks right to one who misses a later use."""

    name: str
    code: str
    use: str  # an expression whose value is None, and which names only `$it` and `torch`
    wrong: dict[str, str]  # the tempting rewrite, as replacements in the code

    def wrongly_rewritten(self):
        code = dedent(self.code)
        for old, new in self.wrong.items():
            assert code.count(old) == 1, f"{self.name} must have {old!r} once"
            code = code.replace(old, new)
        return replace(self, code=code)

    def without_use(self):
        return replace(self, use="None")


@dataclass(frozen=True)
class Place:
    """Code that runs its one hole exactly once, with gradients on, before it ends."""

    name: str
    code: str  # stands where the use would
    top: str = ""  # stands at the top of the same file
    module: str = ""  # the text of another file, `$helpers`


@dataclass(frozen=True)
class Program:
    need: Need
    places: tuple[Place, ...]  # the outermost first

    @property
    def name(self):
        return "+".join(part.name for part in (self.need, *self.places))

    @property
    def files(self):
        files = {}
        top, code = self._fill(dedent(self.need.code), 0, files)
        return files | {"train.py": _file(top, DATA, code)}

    def _fill(self, text, depth, files):
        """The definitions that the text's hole needs, and the text with the hole filled."""
        if not (hole := HOLE.search(text)):
            return "", text
        before, after = text[: hole.start()], text[hole.end() :]
        if depth == len(self.places):
            return "", before + self.need.use.replace("$it", hole[1]) + after
        margin = before.rpartition("\n")[2]
        if not margin.strip() and not after.partition("\n")[0]:
            top, code = self._hide(hole[1], depth, files)
            return top, before + indent(code, margin).strip() + after
        top, code = self._hide("held", depth, files)
        function = f"def hidden{depth}(held):\n{indent(code, '    ')}"
        return _joined(top, function), f"{before}hidden{depth}({hole[1]}){after}"

    def _hide(self, value, depth, files):
        """The definitions and the statements of the place at this depth."""
        place, inner = self.places[depth], depth + 1

        def filled(template):
            text = re.sub(
                r"\$(\w+)", lambda name: value if name[1] == "it" else f"{name[1]}{inner}", template
            )
            return self._fill(dedent(text).strip(), inner, files)

        if place.module:
            files[f"helpers{inner}.py"] = _file(*filled(place.module))
        definitions, code = filled(place.code)
        return _joined(definitions, *filled(place.top)), code


def _joined(*parts):
    return "\n\n".join(part.strip("\n") for part in parts if part)


def _file(*parts):
    text = _joined(*parts)
    named = [name for name in MODULES.split() if re.search(rf"(?<![\w.]){name}\.", text)]
    return _joined("".join(f"import {name}\n" for name in named), IMPORTS, text) + "\n"
