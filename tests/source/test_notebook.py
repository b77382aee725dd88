import ast
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.built_reports import replacing
from support.saved_files import NOTEBOOK_LAYOUTS, cell_sources, jupyter

from autodetach.source.document import (
    Position,
    SourceError,
    Splice,
    from_bytes,
    from_cells,
    spliced,
)

PATH = Path("/project/train.ipynb")


def notebook(*sources):
    return from_bytes(PATH, jupyter(sources))


@pytest.mark.parametrize(
    ("cell", "program"),
    [
        ("%matplotlib inline\nimport torch", "import torch"),
        ("!echo it's (\nx = 1", "x = 1"),
        ("!pip install \\\n  torch\nx = 1", "x = 1"),
        ("  !ls\nx = 1", "x = 1"),
        ("pip install torch\ncd ..\nx = 1", "x = 1"),
        ("torch.load?\n??model\nx = 1", "x = 1"),
        ("if colab:\n    !pip install torch\nx = 1", "if colab:\n    0\nx = 1"),
        ("files = !ls", "files = __"),
        ("a, b = %sx ls", "a, b = __"),
        ("%time x = f()", "pass\nx = f()"),
        ("%timeit -n 1 -r1 f()", "pass\nf()"),
        ("x = %time f()", "x = f()"),
        ("%time for i in r: f()\nx = 1", "x = 1"),
        ("%%time\nfor i in r:\n    f()", "for i in r:\n    f()"),
        ("#@title Train\n\n%%capture out\n!ls\nf()", "f()"),
        ("await train()", "await train()"),
        ("  x = 1\n  y = 2", "if True:\n    x = 1\n    y = 2"),
        ("!ls\nx = (a\n% b)\ny = (a\n!= b)", "x = a % b\ny = a != b"),
        ("!ls\nx = a \\\n% b", "x = a % b"),
        ("!ls\ns = '''\n!ls\n%time\n'''", "s = '\\n!ls\\n%time\\n'"),
        (
            "cd = 1\nls += [\n1]\nrun (a,\nb)\nenv .reset()",
            "cd = 1\nls += [1]\nrun(a, b)\nenv.reset()",
        ),
        (
            "f(a='%d')\ns = 'a=%d' % 1\nprint('a=%d' % 1)",
            "f(a='%d')\ns = 'a=%d' % 1\nprint('a=%d' % 1)",
        ),
    ],
)
def test_magics_are_hidden_and_python_is_not(cell, program):
    document = notebook(cell)
    assert not document.skipped
    assert ast.dump(document.parse()) == ast.dump(ast.parse(program))


def test_broken_and_foreign_cells_do_not_hide_the_others():
    document = notebook("a = 1", None, "%%bash\nb=2", "c = 1\nd = (", "'''", "\0", "", "e = 5")
    assert ast.unparse(document.parse()) == "a = 1\ne = 5"
    left_out = [(c.position.cell, c.position.line, c.broken) for c in document.skipped]
    assert left_out == [(3, 1, False), (4, 2, True), (5, 1, True), (6, 1, True)]


def test_a_cell_that_vs_code_marks_as_another_language_is_not_read():
    cell = {"cell_type": "code", "metadata": {"vscode": {"languageId": "sql"}}, "source": "x"}
    assert from_bytes(PATH, json.dumps({"cells": [cell]}).encode()).code == ""


def test_places_count_all_cells_and_show_the_authors_line():
    document = notebook("import torch", None, "%%time\n%time é = f()")
    offset = document.code.index("f()")
    assert document.position(offset) == Position(3, 2, 11)
    assert document.offset(Position(3, 2, 11)) == offset
    assert document.line(Position(3, 2, 11)) == "%time é = f()"
    assert document.data[document.byte_offset(offset) :].startswith(b"f()")


def test_magics_and_the_gaps_between_cells_are_not_editable():
    document = notebook("a = 1", "%%time\nb = 2\n!ls\n%time c = 3")
    first, second = document.cells
    at = {text: second.start + second.source.index(text) for text in ("b =", "!ls", "%time c", "3")}
    assert document.editable(Splice(first.end, first.end, "x\n"))
    assert document.editable(Splice(at["b ="], at["b ="], "x\n"))
    assert document.editable(Splice(at["!ls"], at["!ls"], "x\n"))
    assert document.editable(Splice(at["3"], at["3"] + 1, "4"))
    assert not document.editable(Splice(first.start, at["b ="], ""))
    assert not document.editable(Splice(second.start, second.start, "x\n"))
    assert not document.editable(Splice(at["!ls"] + 3, at["!ls"] + 3, "; x"))
    assert not document.editable(Splice(at["%time c"], second.end, ""))


@pytest.mark.parametrize("layout", NOTEBOOK_LAYOUTS)
def test_edits_give_the_bytes_that_the_same_tool_would_save(layout):
    save = NOTEBOOK_LAYOUTS[layout]
    document = from_bytes(PATH, save(["a = '😀' < b / c\nclip()", None, "go()", "x = 1\nstep()\n"]))
    first, second, third = document.cells
    splices = [
        replacing(document, "clip()\n", ""),
        Splice(first.start, first.start, "import é\n"),
        Splice(second.end, second.end, 'clip("x")\n'),
        replacing(document, "1", "2"),
        Splice(third.end, third.end, "done()\n"),
    ]
    after = ["import é\na = '😀' < b / c", None, 'go()\nclip("x")', "x = 2\nstep()\ndone()\n"]
    assert document.rewritten(splices) == save(after)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_any_edit_of_any_layout_changes_just_that_source(data):
    line = st.sampled_from(["x = 1", "é = '😀\\n'", '# "\\ </', "", "# \f\u2028"])
    end = data.draw(st.sampled_from(["\n", "\r\n"]))
    source = end.join([*data.draw(st.lists(line, max_size=4)), "z"]) + data.draw(
        st.sampled_from(["", end])
    )
    save = data.draw(st.sampled_from(list(NOTEBOOK_LAYOUTS.values())))
    document = from_bytes(PATH, save(["before", None, source, "after"]))
    cell = document.cells[1]
    places = [at for at in range(cell.start, cell.end + 1) if document.code[at - 1] != "\r"]
    cuts = sorted(data.draw(st.lists(st.sampled_from(places), max_size=6)))
    text = st.sampled_from(["", "q", f"q{end}", f'"é\\{end}😀{end}'])
    splices = [Splice(a, b, data.draw(text)) for a, b in zip(cuts[::2], cuts[1::2], strict=False)]

    code = spliced(document.code, splices)
    expected = code[cell.start : len(code) - (len(document.code) - cell.end)]
    if not source.endswith("\n"):
        expected = expected.removesuffix("\n").removesuffix("\r")
    result = document.rewritten(splices)
    assert cell_sources(result) == ["before", None, expected, "after"]
    assert (
        json.loads(result)["cells"][2]["outputs"] == json.loads(save(["x"]))["cells"][0]["outputs"]
    )


def test_an_editors_cells_get_splices_on_their_own_text():
    document = from_cells(PATH, [None, "!ls\nx = 1"])
    (cell,) = document.cells
    (local,) = document.by_cell([Splice(cell.end, cell.end, "y = 2\n")]).values()
    assert (cell.number, spliced(cell.source, local)) == (2, "!ls\nx = 1\ny = 2")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b'{"cells": [', "not valid JSON"),
        (b'{"cells": [\n<<<<<<< HEAD\n', "merge conflict"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"[]", "no list of cells"),
        (b'{"cells": [1]}', "cell 1 is not an object"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 is not text"),
        (b'{"worksheets": []}', "format 3"),
        (b'{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "language is R"),
        (b"[" * 200_000, "nested"),
        (b'{"cells": ["\xff"]}', "not valid utf-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_no_python_notebook_gets_its_cause(data, cause):
    with pytest.raises(SourceError, match=cause):
        from_bytes(PATH, data)


def test_outputs_do_not_count_against_the_limit_on_code():
    cell = {"cell_type": "code", "outputs": ["A" * 11_000_000], "source": "x = 1"}
    data = json.dumps({"cells": [cell]}).encode()
    document = from_bytes(PATH, data)
    assert document.rewritten([replacing(document, "1", "2")]) == data.replace(b"= 1", b"= 2")
    with pytest.raises(SourceError, match="10 MB of code"):
        notebook("#" * 11_000_000)
