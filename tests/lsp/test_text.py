from hypothesis import example, given, settings
from hypothesis import strategies as st
from lsprotocol import types
from pygls.workspace import PositionCodec

from autodetach.lsp.text import Text
from autodetach.source.text import Splice

pieces = st.lists(st.sampled_from(["a", "é", "😀", "\f", "\u2028", "\n", "\r\n"])).map("".join)
encodings = st.sampled_from(["utf-8", "utf-16", "utf-32"])


@settings(derandomize=True, deadline=None, max_examples=500)
@example("", "a\r\na", "\r\na", "", "utf-8")
@example("", "\r\na", "a\r\na", "", "utf-8")
@given(pieces, pieces, pieces, pieces, encodings)
def test_a_trimmed_edit_sent_back_as_a_change_makes_the_splice(head, old, new, tail, encoding):
    text = Text("file:///a.py", 1, head + old + tail, PositionCodec(encoding))
    edit = text.edit(Splice(len(head), len(head + old), new))
    change = types.TextDocumentContentChangePartial(edit.range, edit.new_text)
    assert text.changed(2, [change]).content == head + new + tail


def test_a_position_past_an_end_means_that_end():
    text = Text("file:///a.py", 1, "ab\r\ncd", PositionCodec())
    assert [text.offset(types.Position(*at)) for at in ((0, 9), (1, 9), (9, 0))] == [2, 6, 6]


def test_a_change_without_a_range_replaces_the_text():
    change = types.TextDocumentContentChangeWholeDocument("new")
    assert Text("file:///a.py", 1, "old", PositionCodec()).changed(2, [change]).content == "new"
