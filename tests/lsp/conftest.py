import pytest_asyncio
from support.scripted_editor import started


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_editor():
    async with started() as editor:
        yield editor


@pytest_asyncio.fixture(loop_scope="session")
async def editor(shared_editor, tmp_path, monkeypatch):
    """The one server that most tests share, with an empty workspace folder for this test."""
    editor = shared_editor
    editor.root = tmp_path
    editor.client.messages.clear()
    editor.change_folders(added=[tmp_path])
    monkeypatch.chdir(tmp_path)
    yield editor
    for uri in list(editor.notebooks):
        editor.close(uri)
    for uri in list(editor.texts):
        editor.close(uri)
    editor.change_folders(removed=[editor.root])
    assert [message.message for message in editor.client.messages] == []
