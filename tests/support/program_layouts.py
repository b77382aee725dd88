"""Ways to write one training program down: its names, its functions and its files."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from hypothesis import strategies as st
from support.program_parts import Recipe, block, under
from support.training_runs import SCRIPT, Files

# Variables that outlive a batch. In a trainer class they are attributes.
LASTING = (
    *("model", "optimizer", "second", "critic", "tutor", "criterion", "batches", "limit"),
    *("state", "window", "total"),
)
VARIABLES = (*LASTING, "position", "inputs", "targets", "outputs", "loss", "slope", "score")
IMPORTS = "import torch\nfrom torch import nn\n"


def replaced(code: str, names: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), code)


def variables(code: str, context: type = ast.expr_context) -> list[str]:
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    used = {name.id for name in names if isinstance(name.ctx, context)}
    return [name for name in VARIABLES if name in used]


@dataclass(frozen=True)
class Layout:
    scope: str  # the loop is at the top of the "module", in a "function" or in a "class"
    extracted: frozenset[str]  # the parts that are a function or a method of their own
    files: str  # "one", sibling "modules", or a "package"
    qualified: bool  # `import parts` in place of `from parts import ...`
    names: tuple[str, ...]  # what each of VARIABLES is called

    def write(self, recipe: Recipe) -> Files:
        writer = _Writer(self, recipe)
        program = writer.program()
        modules = {"parts": recipe.definitions(), "steps": writer.definitions}
        if self.files == "one":
            texts = [text for module in modules.values() for text in module.values()]
            files = {SCRIPT: block(IMPORTS, *texts, program)}
        else:
            files = self._spread(modules, program)
        renaming = dict(zip(VARIABLES, self.names, strict=True))
        return {path: replaced(text, renaming) + "\n" for path, text in files.items()}

    def _spread(self, modules: dict[str, dict[str, str]], program: str) -> dict[str, str]:
        in_package = self.files == "package"

        def importing(code: str, sources: list[str], package: str) -> str:
            lines = []
            for source in sources:
                used = [name for name in modules[source] if re.search(rf"\b{name}\(", code)]
                if used and self.qualified:
                    lines.append(f"{in_package * f'from {package} '}import {source}")
                    code = replaced(code, {name: f"{source}.{name}" for name in used})
                elif used:
                    prefix = in_package * f"{package.rstrip('.')}."
                    lines.append(f"from {prefix}{source} import {', '.join(used)}")
            return block(IMPORTS, *lines, code)

        folder = "lab/" if in_package else ""
        files = {
            SCRIPT: importing(program, ["parts", "steps"], "lab"),
            f"{folder}parts.py": importing(block(*modules["parts"].values()), [], "."),
        }
        if modules["steps"]:
            steps = block(*modules["steps"].values())
            files[f"{folder}steps.py"] = importing(steps, ["parts"], ".")
        return files | ({"lab/__init__.py": ""} if in_package else {})


@dataclass
class _Writer:
    layout: Layout
    recipe: Recipe
    definitions: dict[str, str] = field(default_factory=dict)

    def program(self) -> str:
        recipe = self.recipe
        step = block(
            self._part("predict", recipe.forward(), gives=("outputs", "loss")),
            self._part("learn", recipe.update()),
            self._part("wrap_up", recipe.wrap_up()),
        )
        batches = "for position, (inputs, targets) in enumerate(batches):"
        epoch = block(
            recipe.before_batches(),
            under(batches, self._part("train_batch", step)),
            recipe.after_batches(),
        )
        loop = under(
            "for epoch in range(2):",
            self._part("train_epoch", epoch),
            self._part("evaluate", recipe.evaluate()),
        )
        guard = 'if __name__ == "__main__":'
        if self.layout.scope == "module":
            return block(recipe.set_up(), loop)
        if self.layout.scope == "function":
            return block(under("def main():", recipe.set_up(), loop), under(guard, "main()"))
        trainer = under(
            "class Trainer:",
            under("def __init__(self):", recipe.set_up()),
            *self.definitions.values(),
            under("def fit(self):", loop),
        )
        attributes = {name: f"self.{name}" for name in LASTING}
        self.definitions = {"Trainer": replaced(trainer, attributes)}
        return under(guard, "Trainer().fit()")

    def _part(self, name: str, code: str, gives: tuple[str, ...] = ()) -> str:
        """The code, or a call of a new function that holds it."""
        if not code or name not in self.layout.extracted:
            return code
        bound = variables(code, ast.Store)
        outer = set(LASTING)
        if name == "train_epoch":
            outer -= set(variables(self.recipe.before_batches(), ast.Store))
        taken = [v for v in variables(code) if v in outer or v not in bound]
        given = [*gives, *(v for v in bound if v in outer)]
        owner = []
        if self.layout.scope == "class":
            taken, given = ([v for v in names if v not in LASTING] for names in (taken, given))
            owner = ["self"]
        results = ", ".join(given)
        header = f"def {name}({', '.join(owner + taken)}):"
        self.definitions[name] = under(header, code, results and f"return {results}")
        call = f"{'.'.join([*owner, name])}({', '.join(taken)})"
        return f"{results} = {call}" if results else call


PARTS = ("predict", "learn", "wrap_up", "train_batch", "train_epoch", "evaluate")

layouts = st.builds(
    Layout,
    scope=st.sampled_from(["module", "function", "class"]),
    extracted=st.frozensets(st.sampled_from(PARTS)),
    files=st.sampled_from(["one", "modules", "package"]),
    qualified=st.booleans(),
    # As they are, without a meaning, and with one another's meaning.
    names=st.one_of(
        st.sampled_from([VARIABLES, tuple(f"v{n}" for n in range(len(VARIABLES)))]),
        st.permutations(VARIABLES).map(tuple),
    ),
)
