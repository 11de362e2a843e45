"""`AI:` comments are found in any language, and nothing else is taken for one."""

import pytest

from lsp_agent.lsp.lines import Counting, Lines
from lsp_agent.lsp.plain.comments import comment_at


def found(source, line=0):
    comment = comment_at(Lines.of(source, Counting()).line, line, line)
    return comment and comment.text


@pytest.mark.parametrize(
    "form",
    [
        *(
            f"{leader} @"
            for leader in ("#", "//", "///", "--", ";;", "%", "!", '"', "'", "REM", "..", "dnl", "C", "⍝")
        ),
        *("/* @ */", "<!-- @ -->", "(* @ *)", "{- @ -}", "{# @ #}", "{/* @ */}", "<%# @ %>", "{{!-- @ --}}"),
        *('"""@"""', "--[[ @ ]]", "#= @ =#", "{ @ }", "<# @ #>", "\t#@"),
        *("x = 1  # @", 'print("a")  // @', "<p>hi</p> <!-- @ -->", "x = 1; // @"),
    ],
)
def test_a_comment_in_any_syntax_gives_its_words(form):
    assert found(form.replace("@", "AI: round to cents") + "\ncode()\n\n") == "round to cents"


@pytest.mark.parametrize(
    "line",
    [
        'say("AI: hello")',
        'url = "see # AI: this"',
        "AI: int = 3",
        "# OpenAI: a vendor",
        "# AI:",
        "# the AI: it",
    ],
)
def test_strings_code_and_prose_are_not_requests(line):
    assert found(line) is None


@pytest.mark.parametrize(
    "source",
    [
        "# AI: round\n# to cents\ncode()  # other\n",
        "/* AI: round\n   to cents */\ncode()\n",
        "/**\n * AI: round\n * to cents\n */\ncode()\n",
        "<!--\nAI: round\nto cents\n-->\ncode()\n",
    ],
)
def test_a_comment_goes_on_over_several_lines(source):
    lines = source.splitlines()
    assert found(source, next(n for n, line in enumerate(lines) if "cents" in line)) == "round\nto cents"
    assert found(source, len(lines) - 1) is None
