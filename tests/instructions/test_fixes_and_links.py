"""A clone's links do not steer what a quick fix writes."""

import pytest

from tests.support.editor import running_editor
from tests.support.files import git_init, write


@pytest.mark.parametrize(("target", "offered"), [("rules.md", True), (".git/description", False)])
async def test_a_fix_edits_another_file_only_if_it_is_the_projects(project, target, offered):
    write(project, {"AGENTS.md": "Use tabs.\n", "rules.md": "Be brief.\n"})
    (project / "CLAUDE.md").symlink_to(target)
    git_init(project)
    async with running_editor([project]) as editor:
        buffer = editor.open(project / "AGENTS.md")
        await editor.until(lambda: editor.diagnostics.get(buffer.uri))
        assert ("Import AGENTS.md in CLAUDE.md" in await editor.actions(buffer, 0)) == offered


async def test_no_gitignore_is_made_in_a_folder_that_links_outside(project, tmp_path):
    outside = write(tmp_path / "outside", {"CLAUDE.local.md": "Mine.\n"})
    (project / "api").symlink_to(outside)
    async with running_editor([git_init(project)]) as editor:
        buffer = editor.open(project / "api/CLAUDE.local.md")
        await editor.command("ignoreFile", uri=buffer.uri)
        said = await editor.until(lambda: [text for text in editor.said if ".gitignore" in text])
        assert "outside the project" in said[0]
    assert not (outside / ".gitignore").exists()
