"""The server's copy of a buffer stays the editor's, whatever is typed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types

from lsp_agent.lsp.buffer_edits import text_edits
from lsp_agent.lsp.documents import Documents
from lsp_agent.lsp.freshness import State
from lsp_agent.lsp.lines import Counting, Lines
from tests.support.editor_buffer import WIDTHS, Buffer

texts = st.lists(
    st.sampled_from(["a", "bc", "\n", "\r\n", "é", "漢", "😀", "\f", "\u2028", "\x85", "\t"])
).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def opened(text, counting=None, uri="untitled:one"):
    documents = Documents(counting or Counting())
    return documents.open(types.TextDocumentItem(uri=uri, language_id="", version=0, text=text))


def where(line, character, end_line=None, end_character=None):
    start = types.Position(line=line, character=character)
    end = start if end_line is None else types.Position(line=end_line, character=end_character)
    return types.Range(start=start, end=end)


def retype(document, text):
    document.update(document.version + 1, [types.TextDocumentContentChangeWholeDocument(text=text)])


@seeded
@given(st.sampled_from(list(WIDTHS)), st.booleans(), texts, st.data())
def test_incremental_changes_keep_the_text_in_every_encoding(encoding, lone_cr, text, data):
    buffer, document = Buffer("", None, text, encoding), opened(text, Counting(encoding, lone_cr))
    for _ in range(4):
        places = [n for n in range(len(buffer.text) + 1) if buffer.text[n - 1 : n + 1] != "\r\n"]
        start, end = sorted(data.draw(st.sampled_from(places)) for _ in "12")
        assert document.position(start) == buffer.position(start)
        buffer.replace(start, end, data.draw(texts))
        document.update(buffer.version, [buffer.unreported.pop()])
        assert document.text == buffer.text


@seeded
@given(st.sampled_from(list(WIDTHS)), texts, texts)
def test_edits_turn_the_buffer_into_the_wanted_text(encoding, old, new):
    buffer = Buffer("", None, old, encoding)
    buffer.apply(text_edits(Lines.of(old, Counting(encoding)), new))
    assert buffer.text == new


@pytest.mark.parametrize(
    ("text", "place", "counting", "expected"),
    [
        ("ab", where(0, 99), Counting(), "abX"),
        ("ab\r\ncd", where(0, 99), Counting(), "abX\r\ncd"),
        ("ab\n", where(9, 0), Counting(), "ab\nX"),
        ("a\rb\nc", where(1, 0), Counting(), "a\rXb\nc"),
        ("a\rb\nc", where(1, 0), Counting(lone_cr_ends_line=False), "a\rb\nXc"),
        ("ab", where(1, 0), Counting(implied_last_newline=True), "ab\nX"),
        ("😀b", where(0, 1), Counting(), "X😀b"),
    ],
)
def test_odd_positions_land_where_the_editor_means(text, place, counting, expected):
    assert Lines.of(text, counting).replaced(place, "X").text == expected


def test_a_save_that_typing_overtook_leaves_the_typing_unsaved(project):
    (file := project / "a.txt").write_text("one\n")
    document = opened("one\n", uri=file.as_uri())
    retype(document, "two\n")
    retype(document, "two and more\n")
    file.write_text("two\n")
    document.freshness.saved()
    assert document.state is State.UNSAVED


def test_a_file_rewritten_right_after_a_save_is_newer_than_its_buffer(project):
    (file := project / "a.txt").write_text("one\n")
    document = opened("one\n", uri=file.as_uri())
    retype(document, "two\n")
    file.write_text("formatted\n")
    document.freshness.saved()
    assert document.state is State.STALE


def test_a_buffer_that_the_editor_reloaded_is_still_clean(project):
    (file := project / "a.txt").write_text("one\n")
    document = opened("one\n", uri=file.as_uri())
    file.write_text("second\n")
    retype(document, "second\n")
    file.write_text("the third\n")
    assert document.state is State.STALE


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"a\r\nb\r\n", "a\nb\n"),
        (b"\xef\xbb\xbfa\n", "a\n"),
        ("héllo\n".encode("utf-16"), "héllo\n"),
        (b"price \x80 5, caf\xe9\n", "price \x80 5, café\n"),
        (b"", "\n"),
    ],
)
def test_what_an_editor_changes_as_it_loads_is_not_unsaved_work(project, data, text):
    (file := project / "a.txt").write_bytes(data)
    assert opened(text, uri=file.as_uri()).state is State.CLEAN
