import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.built_reports import leak_in, leaks_in, replacing, report_of, rewrite_of
from support.saved_files import LEAK, MENDED, NOTEBOOK_LAYOUTS, SCRIPT_LAYOUTS

from autodetach.report import hunks, patches
from autodetach.report.patches import FilePatch
from autodetach.source.document import Splice, load, spliced

TOOLS = (["git", "apply", "--whitespace=nowarn"], ["patch", "-p1", "--fuzz=0", "--silent"])
NAMES = [
    "a.py",
    "my dir/a b.py",
    "训练.py",
    'q"\\.py',
    "t\tn\n\x1b.py",
    os.fsdecode(b"\xe9.py"),
    "s.py ",
]


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return load(path)


def assert_all_give(expected, document, splices, root):
    patch = FilePatch.of(document, splices)
    assert patch.applied() == document.rewritten(splices) == expected
    for tool in TOOLS:
        document.path.write_bytes(document.data)
        subprocess.run(tool, input=patch.as_bytes(root), cwd=root, check=True)
        assert document.path.read_bytes() == expected


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data())
def test_git_patch_and_our_own_reader_agree_for_any_text(data):
    pieces = [
        "x",
        "é",
        " ",
        "\t",
        "\f",
        "\n",
        "\n",
        "\nx\n" * 4,
        "\r\n",
        "\r",
        "-- ",
        "++ ",
        "@@",
        "\\",
    ]
    text = st.lists(st.sampled_from(pieces), max_size=25).map("".join)
    head, codec = data.draw(
        st.sampled_from([("", "utf-8"), ("", "utf-8-sig"), ("# coding: gbk\n", "gbk")])
    )
    code = head + data.draw(text)
    cuts = sorted(data.draw(st.lists(st.integers(len(head), len(code)), min_size=2, max_size=8)))
    splices = [Splice(a, b, data.draw(text)) for a, b in zip(cuts[::2], cuts[1::2], strict=False)]
    splices.append(Splice(cuts[-1], cuts[-1], "changed"))
    with tempfile.TemporaryDirectory() as folder:
        document = saved(Path(folder, data.draw(st.sampled_from(NAMES))), code.encode(codec))
        assert_all_give(spliced(code, splices).encode(codec), document, splices, Path(folder))


@pytest.mark.parametrize("layout", [*SCRIPT_LAYOUTS, *NOTEBOOK_LAYOUTS])
def test_the_patch_and_the_write_agree_in_a_subfolder_of_a_repository(tmp_path, layout):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    if layout in SCRIPT_LAYOUTS:
        name, before, after = "a.py", *map(SCRIPT_LAYOUTS[layout], (LEAK, MENDED))
    else:
        name, before, after = "a.ipynb", *map(NOTEBOOK_LAYOUTS[layout], ([LEAK], [MENDED]))
    document = saved(tmp_path / "sub" / name, before)
    splice = replacing(document, "+= loss", "+= loss.item()")
    rewrite = rewrite_of((document, splice))
    assert patches.apply(report_of([document], []), [rewrite]).applied == [rewrite]
    assert document.path.read_bytes() == after
    assert_all_give(after, document, [splice], tmp_path / "sub")


def test_a_long_repetitive_file_gets_small_hunks():
    text = "x = 1\n" * 50_000
    diff = hunks.hunks(text, [Splice(64, 65, "2"), Splice(240_000, 240_000, "y\n")])
    assert [line for line in diff.splitlines() if line[0] != " "] == [
        *("@@ -8,7 +8,7 @@", "-x = 1", "+x = 2"),
        *("@@ -39998,6 +39998,7 @@", "+y"),
    ]


@pytest.mark.parametrize("diff", ["garbage\n", "@@ -1 +1 @@\n-b\n+c\n", "@@ -1,2 +1 @@\n-a\n"])
def test_a_patch_that_does_not_fit_is_refused(diff):
    with pytest.raises(ValueError, match="the patch"):
        hunks.apply("a\n", diff)


def test_a_file_that_fails_holds_back_its_whole_rewrite_and_no_other(tmp_path):
    a, b, c = (saved(tmp_path / name, LEAK.encode()) for name in ("a.py", "b.py", "c.py"))
    joint = rewrite_of(*((d, replacing(d, "+= loss", "+= loss.item()")) for d in (a, b)))
    report = report_of([a, b, c], [replace(leak_in(a), rewrite=joint), leak_in(c)])
    b.path.chmod(0o444)
    outcome = patches.apply(report, report.rewrites)
    assert [d.path.read_text() for d in (a, b, c)] == [LEAK, LEAK, MENDED]
    assert (outcome.written, [error.path for error in outcome.errors]) == ([c.path], [b.path])


def test_a_helper_that_two_rewrites_need_is_written_once(tmp_path):
    document = saved(tmp_path / "a.py", b"a\nb\n")
    helper = (document, Splice(0, 0, "import h\n"))
    rewrites = [rewrite_of(helper, (document, replacing(document, x, f"h({x})"))) for x in "ab"]
    patches.apply(report_of([document], []), rewrites)
    assert document.path.read_text() == "import h\nh(a)\nh(b)\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.py", LEAK.encode()), ("a.ipynb", NOTEBOOK_LAYOUTS["colab"]([LEAK]))],
    ids=["script", "notebook"],
)
def test_a_result_that_does_not_parse_is_never_written(tmp_path, name, data):
    document = saved(tmp_path / name, data)
    broken = rewrite_of((document, replacing(document, "+= loss", "+= (")))
    assert "not written" in patches.apply(leaks_in(document), [broken]).errors[0].cause
    assert document.path.read_bytes() == data
