import os
import pickle
import sys
from pathlib import Path

import pytest
from support.built_reports import replacing
from support.saved_files import LEAK, MENDED, SCRIPT_LAYOUTS

from autodetach.source import limits
from autodetach.source.document import (
    Document,
    Position,
    SourceError,
    Splice,
    from_bytes,
    from_text,
    load,
)

PATH = Path("/project/train.py")


def failure(data: bytes) -> SourceError:
    with pytest.raises(SourceError) as caught:
        from_bytes(PATH, data).parse()
    return caught.value


@pytest.mark.parametrize("layout", SCRIPT_LAYOUTS)
def test_an_edit_leaves_every_other_byte(layout):
    save = SCRIPT_LAYOUTS[layout]
    document = from_bytes(PATH, save(LEAK))
    assert len(document.parse().body) == 4
    assert document.rewritten([replacing(document, "+= loss", "+= loss.item()")]) == save(MENDED)


def test_columns_count_characters_and_only_line_ends_end_lines():
    document = from_bytes(PATH, "\ufeffa = 1\r\n\fé = '\u2028'\rb = é\n".encode())
    offset = document.code.rindex("é")
    assert document.position(offset) == Position(None, 3, 5)
    assert document.offset(Position(None, 3, 5)) == offset
    assert document.line(Position(None, 2, 3)) == "\fé = '\u2028'"


def test_a_character_with_two_spellings_keeps_its_own():
    data = b"# coding: cp932\n# \x87\x90\nx = 1\n"
    assert data.decode("cp932").encode("cp932") != data
    document = from_bytes(PATH, data)
    assert document.rewritten([replacing(document, "1", "2")]) == data.replace(b"= 1", b"= 2")


def test_text_that_the_encoding_lacks_is_not_editable():
    document = from_bytes(PATH, b"# coding: latin-1\nx = 1\n")
    assert document.editable(replacing(document, "x", "é"))
    assert not document.editable(replacing(document, "x", "总"))


def test_overlapping_edits_are_refused():
    with pytest.raises(SourceError, match="overlap"):
        from_text(PATH, "abc\n").rewritten([Splice(0, 2, "x"), Splice(1, 3, "y")])


def test_an_editor_has_already_decoded_its_text():
    assert from_text(PATH, "# coding: gbk\nx = 'é'\n").parse().body[0].value.value == "é"


@pytest.mark.parametrize(
    ("data", "cause", "line"),
    [
        (b"x = 1\nprint 'loss', x\n", "Python 2", 2),
        (b"try: pass\nexcept OSError, e: pass\n", "Python 2", 2),
        (b"raise ValueError, 'no'\n", "Python 2", 1),
        (b"x = y.cuda(async=True)\n", "non_blocking", 1),
        (b"x = 1\n\ny = 'caf\xe9'\n", "byte 0xe9 is not valid utf-8", 3),
        (b"\xef\xbb\xbfx = 1\n\ny = 'caf\xe9'\n", "byte 0xe9 is not valid utf-8", 3),
        (b"# caf\xe9\n", "byte 0xe9", 1),
        (b"# coding: klingon\n", "unknown encoding: klingon", None),
        (b"# coding: hex\n", "not a text encoding", None),
        ("x = 1\n".encode("utf-16"), "UTF-16", None),
        (b"x = 1\ny = \0\n", "null byte", 2),
        (b"x = 1\n<<<<<<< HEAD\n", "merge conflict", 2),
        (b"!pip install torch\n", "IPython", 1),
        (b"x = 1\ndef f(:\n", "syntax error", 2),
        (b"x = 'print 1 <> 2' +\n", "syntax error", 1),
        (b"x = " + b"(" * 500 + b")" * 500, "nested more deeply", 1),
        (b"x = " + b"-" * 100_000 + b"1", "nested more deeply", None),
        (b"x = 1" + b"+1" * 200_000, "nested more deeply", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_source_gets_its_cause_and_place(data, cause, line):
    error = failure(data)
    assert cause in error.cause
    assert (error.position and error.position.line) == line


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ("type Batch = list[int]", (3, 12)),
        ("def first[T](xs: list[T]): ...", (3, 12)),
        ('print(f"{log["loss"]}")', (3, 12)),
        ('x = t"{loss}"', (3, 14)),
        ("try: pass\nexcept KeyError, OSError: pass", (3, 14)),
    ],
)
def test_newer_syntax_names_the_version_it_needs(source, version):
    if sys.version_info >= version:
        assert from_text(PATH, source).parse().body
    else:
        assert "needs Python {}.{}".format(*version) in failure(source.encode()).cause


def test_parsing_is_silent(recwarn):
    Document(PATH, b"", "x = '\\d'\ny = 1if x else 2\n").parse()
    assert not recwarn


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    path = tmp_path / "huge.py"
    with path.open("wb") as file:
        file.truncate(limits.CODE_BYTES + 1)
    monkeypatch.delattr(Path, "read_bytes")
    with pytest.raises(SourceError, match="limit of 10 MB"):
        load(path)


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with pytest.raises(SourceError, match="not a regular file"):
        load(tmp_path / "pipe.py")
    with pytest.raises(SourceError, match="no such file"):
        load(tmp_path / "gone.py")


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(failure(b"def f(:\n")))
    assert str(error).startswith(f"{PATH}:1:7: syntax error")
