"""Text that commands put into Markdown is shown as it was written."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lsp_agent.commands.markdown import plain

MARKDOWN = MarkdownIt().enable("strikethrough")
PIECES = st.sampled_from([*"_*~`\\[]()<>&#;!./ aé1", "__", "~~", "&amp;", "&#35;"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES, max_size=12).map("".join))
@example("api/__init__.py, _old_.py")
def test_plain_text_does_not_format(text):
    [line] = MARKDOWN.parseInline(plain(text))
    assert {token.type for token in line.children} <= {"text"}
    assert "".join(token.content for token in line.children) == " ".join(text.split())


@pytest.mark.parametrize("text", ["test_orders.py", "mcp__db__query", "~/notes", "make && make test"])
def test_what_cannot_format_gets_no_backslash(text):
    assert plain(text) == text
