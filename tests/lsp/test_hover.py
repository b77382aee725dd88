import pytest
from editor_samples import LOOP, STEPS, SUM, TWO_PASSES
from markdown_it import MarkdownIt

from autodetach import check_source

pytestmark = pytest.mark.asyncio(loop_scope="session")


def rendered(markdown):
    """The prose as a reader sees it, the diffs, and the kinds of markup that were used."""
    blocks = MarkdownIt().parse(markdown)
    inline = [child for block in blocks for child in block.children or ()]
    prose = "".join(f"`{t.content}`" if t.type == "code_inline" else t.content for t in inline)
    return prose, [b.content for b in blocks if b.info == "diff"], {t.type for t in inline}


async def test_hover_shows_the_reason_and_the_diff_of_every_file(editor):
    editor.write("steps.py", STEPS)
    editor.open("train.py", LOOP)
    (found,) = await editor.diagnostics("train.py")
    prose, (diff,), _ = rendered(await editor.hover("train.py", "state = model"))
    assert found.message in prose
    assert "(review)" in prose
    assert diff.startswith("--- a/steps.py\n+++ b/steps.py\n@@ ")
    assert "\n+++ b/train.py\n" in diff
    assert "\n-    loss.backward(retain_graph=True)\n+    loss.backward()\n" in diff
    assert await editor.hover("train.py", "optimizer =") is None


async def test_without_a_rewrite_hover_gives_the_ways_out(editor):
    editor.open("train.py", TWO_PASSES)
    prose, diffs, _ = rendered(await editor.hover("train.py", "backward()\nprint"))
    (finding,) = check_source(TWO_PASSES).findings
    assert finding.advice.splitlines()[0].strip() in prose
    assert diffs == []


async def test_the_users_text_stays_text(editor):
    holder = "sums['`![i](a.png)<b>[l](command:x)']"
    program = SUM.replace("total = 0", f"sums = {{}}\n{holder} = 0").replace("total", holder)
    editor.open("train.py", program.replace("print(", 'note = """\n```\n[l](b)"""\nprint('))
    _, (diff,), markup = rendered(await editor.hover("train.py", "+= loss"))
    assert markup <= {"text", "code_inline", "strong_open", "strong_close"}
    assert f"+    {holder} += loss" in diff
    assert diff.endswith(' ```\n [l](b)"""\n')
