"""A check's rule is found again in the file that it came from."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.checks.parsing import parse_check
from lsp_agent.checks.sources import lost_source, rule_line, source_line
from tests.support.files import write

RULE = "Log with the logger, never with print."


@pytest.mark.parametrize(
    ("rule", "text", "line"),
    [
        (RULE, f"# Shop\n\n{RULE}", 2),
        (RULE, "\ufeff1. Be brief.\r\n2. **Log** with the `logger`, _never_\r\n   with `print()`", 1),
        (RULE, "> - [x] Log with the [logger](docs/log.md),\n> never with print", 0),
        (RULE, f"a\rb\rBe brief. {RULE} Use tabs.", 2),
        (RULE, f"| rule | why |\n|---|---|\n| {RULE} | noise |", 2),
        (f"- **{RULE}**", RULE, 0),
        ("Never edit migrations/", "Never edit:\n\n1. `migrations/`", 0),
        ("Use tabs.", "In YAML, do not use tabs.\n- Use tabs.", 1),
        ("不要使用打印", "# 规则\n请写测试。不要使\n用打印。", 1),
        ("Café first", "\ncafe\u0301 first", 1),
        (RULE, f"<!-- a\nb -->\n{RULE}", 2),
        (RULE, f"<!--\n{RULE}\n-->", None),
        (RULE, "Log with the logger, or with print.", None),
        ("No var", "No variables", None),
        ("Never use ==", "Never use ===", None),
        ("…", "Anything", None),
        (RULE, "", None),
    ],
)
def test_the_line_of_a_rule(rule, text, line):
    assert rule_line(rule, text) == line


@given(
    words=st.lists(st.text("abcé", min_size=1, max_size=8), min_size=1, max_size=20),
    above=st.lists(st.text("xyz #-*`", max_size=20), max_size=5),
    marker=st.sampled_from(["", "- ", "12. ", "> * ", "## "]),
    emphasis=st.sampled_from(["", "*", "__", "`"]),
    width=st.integers(20, 80),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_no_layout_hides_a_rule(words, above, marker, emphasis, width, end):
    wrapped = textwrap.wrap(" ".join(f"{emphasis}{word}{emphasis}" for word in words), width)
    text = end.join([*above, marker + f"{end}  ".join(wrapped) + ". Xyz."])
    assert rule_line(" ".join(words).capitalize() + ".", text) == len(above)


@pytest.mark.parametrize(
    ("source", "line", "fault"),
    [
        ("CLAUDE.md", 1, ""),
        ("./CLAUDE.md:40", 1, ""),
        ("CLAUDE.md#logging", 1, ""),
        ("docs/utf 16.md", 0, ""),
        ("AGENTS.md", None, "AGENTS.md no longer has this rule"),
        ("gone.md", None, "gone.md does not exist"),
        ("CLAUDE.local.md", None, ""),
        ("~/.claude/CLAUDE.md", None, ""),
        ("https://example.invalid/style.md", None, ""),
        ("the review of March", None, ""),
        ("", None, ""),
    ],
)
def test_only_a_shared_file_that_lacks_the_rule_is_a_fault(project, source, line, fault):
    write(project, {"CLAUDE.md": f"\n{RULE}", "AGENTS.md": "Other", "docs/utf 16.md": RULE.encode("utf-16")})
    fields = {"rule": RULE, "source": source, "forbid_text": "print"}
    check = parse_check(fields, "no-print", project, project / ".claude/checks/no-print.yml")
    assert (source_line(check) or (None, None))[1] == line
    assert lost_source(check).partition(", but")[0] == fault
