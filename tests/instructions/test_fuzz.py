"""Seeded random input for the parsers and the linter."""

import tempfile
from pathlib import Path

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lsp_agent.instructions import front_matter
from lsp_agent.instructions.lint import insights
from lsp_agent.instructions.lint.findings import Replace
from lsp_agent.instructions.lint.linter import lint
from lsp_agent.instructions.lint.subject import study
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.mentions import resolve_mentions
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.rules import rule_scope
from tests.instructions.conftest import instructions_for
from tests.support.files import write

seeded = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

PIECES = [
    *"@@#`'\"\\[]{}(),:!*~/.-> \t\n\n\r\x0c\u2028é😀",
    *[
        "---\n",
        "paths: ",
        "globs: ",
        "\n- ",
        "```",
        "<!--",
        "-->",
        " @a.md",
        " @../",
        "src/",
        "a.md",
        "**",
        "#L5",
    ],
    *["Never edit ", "](", "\r\n", "%00", "    ", "description: "],
]
junk = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
documents = (
    junk | st.builds("---\n{}\n---\n{}".format, junk, junk) | st.builds("---\npaths: {}\n---\nx".format, junk)
)
globs = st.lists(st.sampled_from(["**/", "*", "src/", "{a,b}", ".ts", "x", "?"]), min_size=1, max_size=4).map(
    "".join
)


@seeded
@given(documents)
def test_an_imports_span_covers_its_name(text):
    page = Page(text)
    for found in page.imports:
        written = page.lines[found.span.line][found.span.start : found.span.end]
        assert written.replace("\\ ", " ") == f"@{found.name}"


@seeded
@given(documents)
def test_line_ends_make_no_difference(text):
    text = text.replace("\r", "")
    plain, windows = Page(text), Page(text.replace("\n", "\r\n"))
    assert (plain.text, plain.imports, plain.front) == (windows.text, windows.imports, windows.front)


@seeded
@given(st.lists(globs, min_size=1, max_size=4))
def test_every_spelling_of_a_list_gives_the_same_globs(patterns):
    spellings = [
        yaml.safe_dump({"paths": patterns}),
        yaml.safe_dump({"paths": patterns}, default_flow_style=None, width=20),
        yaml.safe_dump({"paths": ", ".join(patterns)}),
        "paths:\n" + "".join(f"  - {pattern}\n" for pattern in patterns),
        f"paths: [{','.join(patterns)}]\n",
        f"paths: {', '.join(patterns)}\n",
    ]
    for spelling in spellings:
        front, _ = front_matter.split(f"---\n{spelling}---\n")
        assert (front.items("paths"), front.fault) == (patterns, None), spelling


@seeded
@given(junk.map(lambda text: " ".join(text.split())), st.sampled_from([None, '"', "'", "|", ">"]))
def test_prose_that_yaml_wrote_reads_back(description, style):
    dumped = yaml.safe_dump({"description": description}, default_style=style, width=20)
    assert front_matter.split(f"---\n{dumped}---\n")[0].text("description") == description


@seeded
@given(junk, junk)
def test_junk_around_paths_never_makes_a_rule_global(before, after):
    before, after = (
        text.replace("---", "").replace("...", "").replace("paths", "") for text in (before, after)
    )
    front, _ = front_matter.split(f"---\n{before}\npaths: src/**\n{after}\n---\nrule")
    assert not rule_scope(front).always


@settings(seeded, max_examples=150)
@given(
    documents,
    st.sampled_from(["CLAUDE.md", ".claude/rules/a.md", ".claude/agents/a.md", ".claude/commands/a.md"]),
)
def test_all_that_the_editor_is_told_lies_inside_the_text(tmp_path, text, name):
    root = write(Path(tempfile.mkdtemp(dir=tmp_path)).resolve(), {"a.md": "@CLAUDE.md", "src/a.ts": ""})
    instructions, tree = instructions_for(root), Tree(root, ["a.md", "src/a.ts"])
    subject = study(instructions, root / name, {root / name: text})
    findings = lint(subject, tree)
    spans = [finding.span for finding in findings] + [span for span, _ in insights.targets(subject)]
    spans += [fix.span for finding in findings for fix in finding.fixes if isinstance(fix, Replace)]
    for number, line in enumerate(subject.page.lines):
        hover = insights.describe(subject, number, len(line) // 2, tree, len)
        offers = insights.completions(subject, number, len(line), instructions.readable)
        spans += [found[0] for found in (hover, offers) if found]
    assert insights.cost_line(subject, len)
    assert all(0 <= span.start <= span.end <= len(subject.page.lines[span.line]) for span in spans)


@settings(seeded, max_examples=80)
@given(junk)
async def test_a_mention_is_always_something_that_exists(project, text):
    write(project, {"a.md": "", "src/a.md": ""})
    for mention in (await resolve_mentions(text, project, project / "src/a.md")).found:
        assert mention.path.is_dir() if mention.is_folder else mention.path.is_file()
        assert mention.first_line is None or 1 <= mention.first_line <= mention.last_line
