"""However a program is saved, it gets the rewrite of a clean file, by patch and by write."""

import ast
import re
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.command_line import run, save
from support.saved_files import NOTEBOOK_LAYOUTS, SCRIPT_LAYOUTS, cell_sources

import autodetach

SETUP = """\
import torch

model = torch.nn.GRU(1, 1)
optimizer = torch.optim.SGD(model.parameters())
state = torch.zeros(1, 1)
total = 0

"""
# Its rewrites wrap an expression, drop an argument, insert a line and move one.
STEP = [
    "optimizer.zero_grad()",
    "out, state = model(x, state)",
    "loss = out.mean()",
    "loss.backward(retain_graph=True)",
    "optimizer.step()",
    "torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)",
    "total += loss",
]
LOOP = "for x in torch.rand(3, 2, 1):"
FAULTY = SETUP + LOOP + "".join(f"\n    {line}" for line in STEP) + "\nprint(total)\n"
# Its state has no known shape, so the rewrite adds a helper above the last line of the file.
NEEDS_A_HELPER = """\
import torch


def train(model, optimizer, loader):
    state = None
    for x in loader:
        optimizer.zero_grad()
        out, state = model(x, state)
        out.mean().backward()
        optimizer.step()
"""


@pytest.fixture(scope="module")
def repaired():
    text = autodetach.fix_source(FAULTY)
    for edit in ("state.detach()", "backward()", "1.0)\n    optimizer.step()", "loss.item()"):
        assert edit in text
    return text


def rewritten(name, data):
    """What `fix --yes` makes of the file, which must be what its patch makes of it."""
    path = save(f"my runs/{name}", data)
    diff = run("fix", "--diff", str(path))
    assert (diff.status, path.read_bytes()) == (1, data), diff.err
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff.stdout, check=True)
    patched = path.read_bytes()
    path.write_bytes(data)
    assert (run("fix", "--yes", str(path)).status, path.read_bytes()) == (0, patched)
    assert run("check", str(path)).status == 0
    return patched


def tree(code):
    return ast.dump(ast.parse(code))


def as_cells(program):
    setup, loop = program.removesuffix("\nprint(total)\n").split("\nfor x")
    shell = "!nvidia-smi\n%matplotlib inline\nfiles = !ls\nawait ready()"
    return [None, shell, setup, "oops(", "%%bash\nls", f"%%time\nfor x{loop}", "print(total)"]


@pytest.mark.parametrize("program", [FAULTY, NEEDS_A_HELPER], ids=["four-edits", "helper"])
@pytest.mark.parametrize("layout", sorted(SCRIPT_LAYOUTS.keys() - {"mixed", "form-feed"}))
def test_a_script_keeps_its_layout(layout, program):
    saved = SCRIPT_LAYOUTS[layout]
    assert rewritten("a b.py", saved(program)) == saved(autodetach.fix_source(program))


def test_form_feeds_stay(repaired):
    def paged(text):
        return text.replace("\n\n", "\n\f\n").replace("\nfor x", "\n\ffor x").encode()

    assert rewritten("a.py", paged(FAULTY)) == paged(repaired)


def test_among_mixed_line_ends_a_new_line_has_its_neighbours(repaired):
    def mixed(text):
        setup, loop = text.split(LOOP)
        return (setup + LOOP + loop.replace("\n", "\r\n")).encode()

    assert rewritten("a.py", mixed(FAULTY)) == mixed(repaired)


@pytest.mark.parametrize("layout", NOTEBOOK_LAYOUTS)
def test_a_notebook_keeps_its_layout(layout, repaired):
    saved = NOTEBOOK_LAYOUTS[layout]
    assert rewritten("a b.ipynb", saved(as_cells(FAULTY))) == saved(as_cells(repaired))


def test_a_notebooks_helper_is_defined_before_the_cell_that_uses_it():
    imports, function = NEEDS_A_HELPER.split("\n\n\n")
    cells = cell_sources(rewritten("a.ipynb", NOTEBOOK_LAYOUTS["colab"]([imports, function])))
    assert tree("\n".join(cells)) == tree(autodetach.fix_source(NEEDS_A_HELPER))


@pytest.mark.parametrize("opening", [" ", "\n    "], ids=["one-line-for", "semicolons"])
@pytest.mark.parametrize(("between", "end"), [("; ", ""), (";", ";"), (" ; ", "  # step")])
def test_statements_on_one_line_get_the_same_edits(opening, between, end, repaired):
    after = rewritten("a.py", f"{SETUP}{LOOP}{opening}{between.join(STEP)}{end}\n".encode())
    assert tree(after + b"print(total)") == tree(repaired)
    assert after.startswith(SETUP.encode())
    assert (b"# step" in after) == ("# step" in end)


@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data())
def test_any_mixture_of_layouts_gets_the_same_rewrite(repaired, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    indent = one_of("\t", "  ", "    ")
    gaps = ["\n", "  # é\n", "\n\n", "\n\f\n", ";\n", f"\n{indent}# é\n"]
    body = "".join(line + one_of("; ", *(gap + indent for gap in gaps)) for line in STEP[:-1])
    text = f"{SETUP}{LOOP}\n{indent}{body}{STEP[-1]}\nprint(total)" + one_of("", "\n")
    text = re.sub("\n", lambda _: one_of("\n", "\r\n"), text)
    encoding = one_of("utf-8", "utf-8-sig", "latin-1", "gbk")
    head = "" if encoding.startswith("utf") else f"# coding: {encoding}\n"
    after = rewritten("a.py", (head + text).encode(encoding))
    assert tree(after) == tree(repaired)
    kept = after.decode(encoding)
    assert (kept.count("# é"), kept.count("\f")) == (text.count("# é"), text.count("\f"))
