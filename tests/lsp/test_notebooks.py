import pytest
from lsprotocol import types
from support.command_line import run
from support.editor_samples import LOOP, STEPS, SUM, SUM_AND_CLIP
from support.saved_files import cell_sources, jupyter
from support.scripted_editor import FIX_ALL

pytestmark = pytest.mark.asyncio(loop_scope="session")

LEAKS = ["loss-accumulation"]


def as_cells(program):
    setup, loop = program.removesuffix("\nprint(total)\n").split("for x")
    return [None, f"%matplotlib inline\n{setup}", f"%%time\nfor x{loop}", "print(total)"]


async def test_findings_and_quick_fixes_lie_in_their_cells(editor):
    editor.write("a.ipynb", jupyter(as_cells(SUM_AND_CLIP)))
    _, *cells = editor.open_notebook("a.ipynb", as_cells(SUM_AND_CLIP))
    setup, loop, _ = cells
    _, found = await editor.diagnostics(loop, ["clip-order", "loss-accumulation"])
    assert editor.covered(loop, found.range) == "total += loss"
    assert await editor.diagnostics(setup) == []
    assert "+++ b/a.ipynb:cell 3\n" in await editor.hover(loop, "total +=")
    for place in ("total +=", "clip_grad_norm_"):
        editor.apply((await editor.actions(loop, place))[0])
    assert await editor.diagnostics(loop) == []
    assert run("fix", "--yes", "--jobs", "1").status == 0
    assert [None, *map(editor.text, cells)] == cell_sources((editor.root / "a.ipynb").read_bytes())


async def test_cells_that_come_and_go_change_the_findings_of_others(editor):
    _, _, loop, _ = editor.open_notebook("a.ipynb", as_cells(SUM))
    await editor.diagnostics(loop, LEAKS)
    (added,) = editor.splice_cells("a.ipynb", 0, sources=["# autodetach: ignore-file"])
    await editor.diagnostics(loop, [])
    editor.splice_cells("a.ipynb", 0, removed=[added])
    await editor.diagnostics(loop, LEAKS)
    editor.splice_cells("a.ipynb", 2, removed=[loop])
    assert await editor.diagnostics(loop) == []


async def test_a_broken_cell_is_left_out_and_closing_clears_the_rest(editor):
    _, _, loop, _, broken = editor.open_notebook("a.ipynb", [*as_cells(SUM), "def f(:"])
    await editor.diagnostics(loop, LEAKS)
    assert await editor.diagnostics(broken) == []
    editor.close("a.ipynb")
    assert await editor.diagnostics(loop) == []


async def test_ignoring_at_the_very_end_of_a_cell(editor):
    _, _, loop, _ = editor.open_notebook("untitled:Untitled-1.ipynb", as_cells(SUM))
    editor.apply((await editor.actions(loop, "total +=", "quickfix"))[-1])
    assert editor.text(loop).endswith("+= loss  # autodetach: ignore[loss-accumulation]")
    assert await editor.diagnostics(loop) == []


async def test_fix_all_is_offered_once_among_the_cells_and_once_for_the_notebook(editor):
    cells = editor.open_notebook("a.ipynb", as_cells(SUM))
    by_cell = [await editor.actions(cell, only=FIX_ALL) for cell in cells]
    assert list(map(len, by_cell)) == [0, 0, 1, 0]
    (whole,) = await editor.actions(cells[0], only="notebook.source.fixAll")
    assert whole.edit == by_cell[2][0].edit
    editor.apply(whole)
    assert editor.text(cells[2]).endswith("total += loss.item()")


async def test_a_rewrite_that_edits_a_closed_notebook_waits_until_that_is_open(editor):
    editor.write("steps.py", STEPS)
    editor.write("train.ipynb", jupyter([None, LOOP]))
    editor.notice("train.ipynb", types.FileChangeType.Created)
    editor.open("steps.py")
    (ignore,) = await editor.actions("steps.py", "loss.backward")
    assert ignore.title.startswith("Ignore")
    assert "Open train" in await editor.hover("steps.py", "loss.backward")
    _, cell = editor.open_notebook("train.ipynb", [None, LOOP])
    editor.apply((await editor.actions("steps.py", "loss.backward"))[0])
    assert editor.text("steps.py") == STEPS.replace("retain_graph=True", "")
    assert ".detach()" in editor.text(cell)
