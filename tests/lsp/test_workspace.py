import subprocess
import sys

import pytest
from lsprotocol import types
from support.command_line import PROGRAM
from support.editor_samples import ENCODER, LOOP, STEPS, SUM, SUM_AND_CLIP, TRAIN
from support.scripted_editor import started

session = pytest.mark.asyncio(loop_scope="session")

LEAKS = ["loss-accumulation"]
TABLE = "[tool.autodetach]\n"


@session
async def test_settings_are_followed_and_reloaded(editor):
    editor.open("train.py", SUM_AND_CLIP)
    await editor.diagnostics("train.py", ["clip-order", *LEAKS])
    editor.write("pyproject.toml", TABLE + 'ignore = ["clip-order"]\naccumulate = "detach"\n')
    editor.notice("pyproject.toml", types.FileChangeType.Created)
    await editor.diagnostics("train.py", LEAKS)
    editor.apply((await editor.actions("train.py", "total +="))[0])
    assert "total += loss.detach()\n" in editor.text("train.py")
    editor.write("pyproject.toml", TABLE)  # and no one says so
    await editor.diagnostics("train.py", ["clip-order"])
    editor.write("pyproject.toml", TABLE + 'exclude = ["train.py"]\n')
    assert await editor.diagnostics("train.py", []) == []


@session
async def test_with_safe_only_a_review_rewrite_is_not_preferred(editor):
    editor.write("pyproject.toml", TABLE + "safe-only = true\n")
    editor.open("train.py", SUM_AND_CLIP)
    fixes = [(await editor.actions("train.py", at))[0] for at in ("total +=", "clip_grad")]
    assert [fix.is_preferred for fix in fixes] == [True, False]


@session
async def test_bad_settings_get_one_message_until_they_are_mended(editor):
    editor.write("pyproject.toml", TABLE + '"selct[a](command:b)" = []\n')
    for name in ("a.py", "b.py"):
        editor.open(name, SUM)
        editor.replace(name, "import", "\nimport")
        assert await editor.diagnostics(name) == []
    message = editor.client.messages.pop().message
    assert "pyproject.toml" in message
    assert "unknown key `selct[a] (command:b)`" in message
    editor.write("pyproject.toml", TABLE)
    editor.notice("pyproject.toml")
    assert await editor.diagnostics("a.py", LEAKS)


@session
async def test_each_workspace_folder_has_its_own_settings_and_modules(editor, tmp_path_factory):
    first, second = editor.root, tmp_path_factory.mktemp("second")
    editor.write("pyproject.toml", TABLE + 'ignore = ["detach-state"]\n')
    editor.write("models/encoder.py", ENCODER)
    (second / "models").mkdir()
    (second / "models/encoder.py").write_text(ENCODER)
    for folder in (first, second):
        (folder / "train.py").write_text(TRAIN.replace("from encoder", "from models.encoder"))
    ours, theirs = ((folder / "models/encoder.py").as_uri() for folder in (first, second))
    editor.open(ours, ENCODER)
    editor.open(theirs, ENCODER)
    assert await editor.diagnostics(theirs) == []
    editor.change_folders(added=[second])
    await editor.diagnostics(theirs, ["detach-state"])
    assert await editor.diagnostics(ours) == []
    editor.change_folders(removed=[second])
    assert await editor.diagnostics(theirs, []) == []


@session
async def test_a_folder_opened_through_a_link_keeps_its_spelling(editor, tmp_path_factory):
    editor.write("steps.py", STEPS)
    link = tmp_path_factory.mktemp("links") / "project"
    link.symlink_to(editor.root)
    editor.change_folders(added=[link], removed=[editor.root])
    editor.root = link
    editor.open("train.py", LOOP)
    changes = (await editor.actions("train.py", "outputs, state"))[0].edit.document_changes
    assert [c.text_document.uri for c in changes] == list(map(editor.uri, ("train.py", "steps.py")))


@session
@pytest.mark.parametrize("folder", ["vendor", "site-packages"])
async def test_excluded_and_installed_files_are_not_marked(editor, folder):
    editor.write("pyproject.toml", TABLE + 'exclude = ["vendor/"]\n')
    editor.open(f"{folder}/train.py", SUM)
    assert await editor.diagnostics(f"{folder}/train.py") == []


@session
async def test_an_excluded_file_is_not_edited_even_while_it_is_open(editor):
    editor.write("pyproject.toml", TABLE + 'exclude = ["steps.py"]\n')
    editor.open("steps.py", STEPS)
    editor.open("train.py", LOOP)
    actions = await editor.actions("train.py", "outputs, state")
    edited = {c.text_document.uri for action in actions for c in action.edit.document_changes}
    assert edited == {editor.uri("train.py")}


@session
async def test_a_file_outside_any_folder_is_taken_with_its_neighbours(tmp_path):
    async with started("neovim@0.7") as editor:
        editor.root = tmp_path
        editor.write("train.py", TRAIN)
        editor.open("encoder.py", ENCODER)
        fix = (await editor.actions("encoder.py", "self.memory = torch.tanh"))[0]
        editor.apply(fix)
        assert "retain_graph" not in editor.text("train.py")
        assert editor.registered == []


@session
async def test_diagnostics_are_pushed_only_and_settings_files_are_watched(editor):
    assert editor.server.diagnostic_provider is None
    await editor.until(lambda: editor.registered)
    (registration,) = editor.registered
    assert {"globPattern": "**/pyproject.toml"} in registration.register_options["watchers"]


@pytest.mark.parametrize("flags", [[], ["--stdio"]])
def test_the_server_ends_when_its_editor_is_gone(flags):
    ended = subprocess.run([*PROGRAM, "lsp", *flags], input=b"", capture_output=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, b"", b"")


def test_other_commands_do_not_load_the_server():
    code = "import sys, autodetach.cli; sys.exit('pygls' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
