"""The language features of instruction files, through the real server and with no model."""

import re

import pytest
from lsprotocol import types

from tests.support.editor import running_editor
from tests.support.files import git_init, write


async def diagnostics(editor, uri, *codes):
    """Waits until the file has exactly these."""
    await editor.until(
        lambda: uri in editor.diagnostics and [d.code for d in editor.diagnostics[uri]] == [*codes]
    )
    return editor.diagnostics[uri]


async def fix(editor, buffer, title, at):
    actions = await editor.actions(buffer, at)
    [action] = [action for name, action in actions.items() if name.startswith(title)]
    if action.command:
        await editor.run(action.command)
        return
    for uri, edits in action.edit.changes.items():
        editor.buffers[uri].apply(edits)
    editor.report()


async def lens(editor, buffer):
    found = await editor.request(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensParams(buffer.id))
    return found[0].command if found else None


@pytest.mark.parametrize(
    ("profile", "encoding"), [("neovim", "utf-8"), ("vscode", "utf-16"), ("eglot", "utf-32")]
)
async def test_an_import_is_diagnosed_mended_followed_and_completed_as_it_is_typed(
    project, profile, encoding
):
    write(project, {"CLAUDE.md": "# Shop\r\n", "docs/style guide.md": "Use tabs.", "docs/.env": "KEY=1"})
    async with running_editor([project], profile) as editor:
        assert editor.encoding == encoding
        buffer = editor.open(project / "CLAUDE.md")
        await diagnostics(editor, buffer.uri)

        editor.type(buffer, "😀 é @docs/")
        await diagnostics(editor, buffer.uri, "broken-import")
        del editor.diagnostics[buffer.uri]
        where = buffer.position(len(buffer.text))
        offers = await editor.request(
            types.TEXT_DOCUMENT_COMPLETION, types.CompletionParams(buffer.id, where)
        )
        assert [(item.label, item.text_edit.range.start) for item in offers] == [("style\\ guide.md", where)]

        editor.type(buffer, "style-guide.md, says @maria")
        [broken] = await diagnostics(editor, buffer.uri, "broken-import")
        assert broken.range == buffer.range_of("@docs/style-guide.md")
        assert str(project / "docs/style-guide.md") in broken.message

        await fix(editor, buffer, "Change to", "@docs")
        assert buffer.text.endswith("😀 é @docs/style\\ guide.md, says @maria")
        await diagnostics(editor, buffer.uri)

        target = (project / "docs/style guide.md").as_uri()
        place = types.DefinitionParams(buffer.id, buffer.range_of("guide").start)
        assert (await editor.request(types.TEXT_DOCUMENT_DEFINITION, place)).uri == target
        [link] = await editor.request(types.TEXT_DOCUMENT_DOCUMENT_LINK, types.DocumentLinkParams(buffer.id))
        assert (link.target, link.range) == (target, buffer.range_of("@docs/style\\ guide.md"))
        assert re.search(r"(?s)\d+ tokens.*Use tabs\.", await editor.hover(buffer, "guide"))
        assert await editor.hover(buffer, "maria") is None

        editor.type(buffer, " @docs/.env")
        await diagnostics(editor, buffer.uri, "unapproved-import")
        assert "KEY" not in await editor.hover(buffer, ".env")


async def test_each_quick_fix_removes_its_diagnostic(project):
    files = {
        "CLAUDE.md": "Always run the tests.\n",
        "AGENTS.md": "Orders are in `api/orders.py`.\n",
        "CLAUDE.local.md": "Mine",
        ".claude/rules/cursor.md": "---\nglobs: **/*.py\n---\n- Always run the tests",
        ".claude/rules/open.md": "---\npaths: src/**\n\nBe brief.",
        ".gitignore": "dist/",
    }
    write(git_init(write(project, {"src/orders.py": ""})), files)
    steps = [
        (".claude/rules/cursor.md", ["globs-key", "repeated-rule"], "Change to `paths:`", "globs"),
        (".claude/rules/cursor.md", ["repeated-rule"], "Remove the repeated rule", "Always"),
        (".claude/rules/open.md", ["front-matter"], "Close the front matter", "---"),
        ("AGENTS.md", ["hidden-agents-file", "stale-path"], "Import AGENTS.md", "Orders"),
        ("AGENTS.md", ["stale-path"], "Change to src/orders.py", "api/"),
        ("CLAUDE.local.md", ["local-not-ignored"], "Add CLAUDE.local.md to .gitignore", "Mine"),
    ]
    async with running_editor([project]) as editor:
        buffers = {name: editor.open(project / name) for name in files if name.endswith(".md")}
        for name, codes, title, at in steps:
            await diagnostics(editor, buffers[name].uri, *codes)
            await fix(editor, buffers[name], title, at)
        for buffer in buffers.values():
            await diagnostics(editor, buffer.uri)
    assert buffers["CLAUDE.md"].text == "@AGENTS.md\n\nAlways run the tests.\n"
    assert buffers[".claude/rules/cursor.md"].text == "---\npaths: **/*.py\n---\n"
    assert (project / ".gitignore").read_text() == "dist/\nCLAUDE.local.md\n"


async def test_the_lens_gives_the_cost_and_the_moment_of_loading(project, memory):
    expected = {
        "CLAUDE.md": r"\d+ tokens, \d+ with imports · loads in every conversation",
        "docs/a.md": r"\d+ tokens · imported by CLAUDE.md",
        "AGENTS.md": r"does not load: CLAUDE.md is used instead",
        "db/CLAUDE.md": r"loads for files in db/",
        ".claude/rules/sql.md": r"loads for files that match \*\.sql",
        ".claude/skills/ship/SKILL.md": r"loads when it is used",
        memory.index_path: r"loads in every conversation",
    }
    write(project, dict.fromkeys([*expected, "README.md", "db/a.sql", "db/b.sql"], "Some text."))
    write(project, {"CLAUDE.md": "@docs/a.md", ".claude/rules/sql.md": "---\npaths: ['*.sql']\n---\nRule"})
    async with running_editor([project], plugin={}) as editor:
        buffers = {name: editor.open(project / name) for name in expected}
        for name, pattern in expected.items():
            assert re.search(pattern, (await lens(editor, buffers[name])).title), name
        assert await lens(editor, editor.open(project / "README.md")) is None

        hover = await editor.hover(buffers[".claude/rules/sql.md"], "*.sql")
        assert hover == "`*.sql` matches 2 files\n\n- `db/a.sql`\n- `db/b.sql`"

        before = await lens(editor, buffers["db/CLAUDE.md"])
        editor.type(buffers["db/CLAUDE.md"], " word" * 50)
        after = await lens(editor, buffers["db/CLAUDE.md"])
        assert int(after.title.split()[0]) > int(before.title.split()[0]) + 40

        await editor.run(after)
        [output] = await editor.until(lambda: editor.of_type("output"))
        assert "db/CLAUDE.md" in output["text"]


async def test_an_import_from_outside_is_mended_by_trusting_it(project, home):
    write(home, {"notes.md": "Mine"})
    write(project, {"sub/CLAUDE.md": "@~/notes.md"})
    async with running_editor([project], plugin={}) as editor:
        buffer = editor.open(project / "sub/CLAUDE.md")
        await diagnostics(editor, buffer.uri, "unapproved-import")
        await fix(editor, buffer, "Review this project", "@")
        [output] = await editor.until(lambda: editor.of_type("output"))
        assert "~/notes.md" in output["text"]
        await editor.command("prompt", text=output["offers"][0]["text"])
        await diagnostics(editor, buffer.uri)


async def test_diagnostics_follow_other_files_and_leave_with_the_buffer(project):
    write(
        project,
        {"CLAUDE.md": "@new.md", ".claude/settings.json": '{\n"permissions": {"deny": ["Read(/tmp/x)"]}}'},
    )
    settings = project / ".claude/settings.json"
    async with running_editor([project]) as editor:
        buffer = editor.open(project / "CLAUDE.md")
        await diagnostics(editor, buffer.uri, "broken-import")
        [warning] = await diagnostics(editor, settings.as_uri(), "settings")
        assert (warning.range.start.line, "//" in warning.message) == (1, True)

        editor.save(editor.open(project / "new.md", "New"))
        await diagnostics(editor, buffer.uri)
        editor.save(editor.open(settings, "{}"))
        await diagnostics(editor, settings.as_uri())

        editor.type(buffer, " @gone.md")
        await diagnostics(editor, buffer.uri, "broken-import")
        editor.close(buffer)
        await diagnostics(editor, buffer.uri)
