import pytest
from lsprotocol import types
from support.editor_samples import ENCODER, SUM, TRAIN
from support.scripted_editor import started

pytestmark = pytest.mark.asyncio(loop_scope="session")

LEAKS = ["loss-accumulation"]
PLAIN_TRAIN = TRAIN.replace("retain_graph=True", "")


async def test_the_unsaved_text_is_checked_on_open_change_and_save(editor):
    editor.write("train.py", "")
    editor.open("train.py", SUM)
    (found,) = await editor.diagnostics("train.py")
    assert (found.code, found.source) == ("loss-accumulation", "autodetach")
    assert editor.covered("train.py", found.range) == "total += loss"
    editor.replace("train.py", "+= loss", "+= loss.item()")
    assert await editor.diagnostics("train.py") == []
    editor.replace("train.py", ".item()", "")
    assert await editor.diagnostics("train.py") == [found]
    editor.published.clear()
    editor.save("train.py")
    assert await editor.diagnostics("train.py") == [found]


async def test_closing_a_file_clears_its_diagnostics(editor):
    editor.open("train.py", SUM)
    await editor.diagnostics("train.py", LEAKS)
    editor.close("train.py")
    assert await editor.diagnostics("train.py") == []


@pytest.mark.parametrize(
    "damage", ["(", "\0", "\ud800", "x" + "+x" * 90_000, "#" * 10_000_001], ids=len
)
async def test_text_that_cannot_be_parsed_is_met_with_silence_and_survived(editor, damage):
    editor.write("train.py", SUM)
    editor.open("train.py")
    await editor.diagnostics("train.py", LEAKS)
    editor.replace("train.py", "print(total)", damage)
    assert await editor.diagnostics("train.py") == []
    assert await editor.actions("train.py", "total +=") == []
    assert await editor.hover("train.py", "total +=") is None
    editor.close("train.py")
    editor.open("train.py")
    assert [found.code for found in await editor.diagnostics("train.py")] == LEAKS


async def test_related_information_leads_to_the_line_that_carries_the_graph(editor):
    editor.write("encoder.py", ENCODER)
    editor.open("train.py", TRAIN)
    (found,) = await editor.diagnostics("train.py", ["retain-graph"])
    places = {(r.location.uri, r.location.range.start.line) for r in found.related_information}
    carrier = ENCODER[: ENCODER.index("self.memory = torch.tanh")].count("\n")
    assert (editor.uri("encoder.py"), carrier) in places


async def test_a_fault_in_a_closed_import_is_shown_while_its_script_is_open(editor):
    editor.write("encoder.py", ENCODER)
    editor.open("train.py", PLAIN_TRAIN)
    assert len(await editor.diagnostics("encoder.py", ["detach-state"])) == 1
    editor.close("train.py")
    assert await editor.diagnostics("encoder.py", []) == []


async def test_a_model_file_gets_the_findings_that_only_its_closed_script_reveals(editor):
    editor.write("train.py", PLAIN_TRAIN)
    editor.write("encoder.py", ENCODER)
    editor.open("encoder.py")
    assert [found.code for found in await editor.diagnostics("encoder.py")] == ["detach-state"]


@pytest.mark.parametrize("how", ["typed", "saved", "reported", "unreported"])
async def test_a_change_to_an_import_refreshes_the_files_that_depend_on_it(editor, how):
    editor.write("sums.py", "def number(x):\n    return x\n")
    script = "from sums import number\n" + SUM.replace("+= loss", "+= number(loss)")
    editor.open("train.py", script)
    await editor.diagnostics("train.py", LEAKS)
    if how in ("typed", "saved"):
        editor.open("sums.py")
        editor.replace("sums.py", "return x", "return x.item()")
    else:
        editor.write("sums.py", "def number(x):\n    return x.item()\n")
    if how == "saved":
        editor.save("sums.py")
    if how == "reported":
        editor.notice("sums.py")
    assert await editor.diagnostics("train.py", []) == []


async def test_a_script_that_appears_on_disk_is_taken_into_account(editor):
    editor.write("encoder.py", ENCODER)
    editor.open("encoder.py")
    assert await editor.diagnostics("encoder.py") == []
    editor.write("runs/train.py", PLAIN_TRAIN)
    editor.notice("runs/train.py", types.FileChangeType.Created)
    await editor.diagnostics("encoder.py", ["detach-state"])
    (editor.root / "runs/train.py").unlink()
    editor.notice("runs/train.py", types.FileChangeType.Deleted)
    assert await editor.diagnostics("encoder.py", []) == []


async def test_each_publication_is_right_for_its_version_during_fast_typing(editor):
    editor.open("train.py", SUM)
    uri = editor.uri("train.py")
    lines = {editor.versions[uri]: SUM[: SUM.index("total +=")].count("\n")}
    for _ in range(40):
        editor.replace("train.py", "import torch", "\nimport torch")
        lines[editor.versions[uri]] = max(lines.values()) + 1
    await editor.diagnostics("train.py")
    seen = [
        (p.version, p.diagnostics[0].range.start.line) for p in editor.published if p.uri == uri
    ]
    assert seen == sorted(seen)
    assert set(seen) <= set(lines.items())


@pytest.mark.parametrize("name", ["untitled:Untitled-1", "my runs/训练 #1%.py", "virtual.ipynb"])
async def test_text_is_checked_whatever_it_is_called(editor, name):
    editor.open(name, SUM)
    await editor.diagnostics(name, LEAKS)
    editor.apply((await editor.actions(name, "total +="))[0])
    assert editor.text(name) == SUM.replace("+= loss", "+= loss.item()")


async def test_a_mistyped_suppression_gets_a_suggestion(editor):
    editor.open("a.py", SUM.replace("+= loss", "+= loss  # autodetach: ignore[loss-acumulation]"))
    _, typo = await editor.diagnostics("a.py")
    assert "did you mean `loss-accumulation`" in typo.message


async def test_the_users_code_is_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trap = "open('ran', 'w').close()\n"
    async with started(root=tmp_path) as editor:
        for module in ("encoder", "libcst", "difflib", "unidiff"):
            editor.write(f"{module}.py", trap + ENCODER)
        editor.open("train.py", trap + TRAIN)
        assert "+++ b/" in await editor.hover("train.py", "loss.backward")
    assert not (tmp_path / "ran").exists()
