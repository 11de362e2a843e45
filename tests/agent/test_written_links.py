"""A clone's links do not steer what a command writes."""

import pytest

from tests.support.files import git_init, write


@pytest.fixture
def outside(tmp_path):
    return write(tmp_path.resolve() / "outside", {"empty": "", "profile": "export A=1\n"})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("target", ["../outside/new", "../outside/empty", ".git/hooks/new", "missing.json"])
@pytest.mark.parametrize(("command", "stem"), [("/handoff", "HANDOFF"), ("/export", "conversation")])
async def test_a_default_name_that_is_a_link_is_passed_over(agent, project, outside, command, stem, target):
    (project / f"{stem}.md").symlink_to(target)
    git_init(project)
    await agent.say("Hello")
    before = contents(outside) | contents(project)
    assert f"{stem}-2.md" in await agent.say(command)
    after = contents(outside) | contents(project)
    assert b"Hello" in after.pop(project / f"{stem}-2.md")
    assert after == before


@pytest.mark.parametrize(
    ("link", "target", "name", "why"),
    [
        ("notes.md", "../outside/new", "notes.md", "outside the project"),
        ("notes.md", "../outside/empty", "notes.md", "outside the project"),
        ("docs", "../outside", "docs/deep/notes.md", "outside the project"),
        ("docs", "../outside/new", "docs/notes.md", "outside the project"),
        ("docs", ".git/hooks", "docs/notes.md", "git's own"),
        ("notes.md", ".mcp.json", "notes.md", "does not exist"),
    ],
)
@pytest.mark.parametrize("command", ["/handoff", "/export"])
async def test_a_given_name_that_strays_is_refused(agent, project, outside, command, link, target, name, why):
    (project / link).symlink_to(target)
    git_init(project)
    await agent.say("Hello")
    before = contents(outside) | contents(project)
    assert why in await agent.fails(f"{command} {name}")
    assert contents(outside) | contents(project) == before


async def test_a_path_outside_or_a_link_within_the_project_may_be_named(agent, project, outside):
    (project / "site").mkdir()
    (project / "docs").symlink_to("site")
    await agent.say("Hello")
    await agent.say("/export docs/chat.md")
    await agent.say("/export ../outside/chat.md")
    assert "Hello" in (project / "site/chat.md").read_text()
    assert "Hello" in (outside / "chat.md").read_text()


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("CLAUDE.md", "../outside/new"),
        ("CLAUDE.md", "../outside/profile"),
        ("CLAUDE.md", ".git/config"),
        ("CLAUDE.md", ".envrc"),
        (".claude", "../outside"),
    ],
)
async def test_a_pin_is_not_saved_through_a_link_that_strays(agent, project, outside, link, target):
    write(outside, {"CLAUDE.md": "Another project's rules.\n"})
    (project / link).symlink_to(target)
    git_init(project)
    await agent.say("/pin Use tabs")
    before = contents(outside) | contents(project)
    assert "through a link" in await agent.fails("/promote 1")
    assert contents(outside) | contents(project) == before
    assert "Use tabs" in await agent.say("/pin")


async def test_a_pin_is_saved_through_the_usual_link_to_agents_md(agent, project):
    write(project, {"AGENTS.md": "Rules.\n"})
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    await agent.say("/pin Use tabs")
    await agent.say("/promote 1")
    assert (project / "AGENTS.md").read_text() == "Rules.\n- Use tabs\n"
    assert (project / "CLAUDE.md").is_symlink()


async def test_a_dangling_link_is_not_opened_as_a_new_instruction_file(agent, project, outside):
    (project / "CLAUDE.local.md").symlink_to("../outside/new")
    assert "outside the project" in await agent.fails("/memory local")
