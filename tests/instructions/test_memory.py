"""Saving, forgetting and loading memories."""

import json
import subprocess
import sys
from dataclasses import asdict

import pytest
import yaml

from lsp_agent.instructions import memory as memory_module
from lsp_agent.instructions.memory import MemoryChange
from lsp_agent.instructions.memory_folder import slug
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.tools.memory import MemoryTool
from tests.instructions.conftest import instructions_for
from tests.support.files import git, git_init, write


def index_in_next_conversation(root):
    return "".join(file.text for file in instructions_for(root).load().files if file.kind == "memory")


def on_disk(memory):
    return {path.name: path.read_text() for path in memory.folder.iterdir()}


def test_a_saved_memory_is_in_claude_codes_folder_and_format(project, home, memory):
    memory.save("Package manager", "feedback", "Use pnpm: not npm", "npm breaks the lock file.")
    folder = home / ".claude/projects" / slug(str(project)) / "memory"
    assert (
        folder / "MEMORY.md"
    ).read_text() == "- [package-manager](package-manager.md): Use pnpm: not npm\n"
    _, front, body = (folder / "package-manager.md").read_text().split("---\n")
    assert yaml.safe_load(front) == {
        "name": "package-manager",
        "description": "Use pnpm: not npm",
        "type": "feedback",
    }
    assert body.strip() == "npm breaks the lock file."


def test_slugs_count_utf16_units_and_long_ones_stay_apart():
    assert slug("/a_b/é😀.x") == "-a-b-----x"
    first, second = slug("/" + "a" * 300), slug("/" + "a" * 301)
    assert first != second
    assert first[:201] == second[:201] == "-" + "a" * 199 + "-"


def test_subfolders_and_worktrees_share_the_repositorys_memory(project, tmp_path):
    git_init(write(project, {"api/a.py": ""}))
    git(project, "worktree", "add", "-q", tmp_path / "tree")
    instructions_for(project / "api").memory.save("db", "project", "We use Postgres", "")
    assert all("Postgres" in index_in_next_conversation(root) for root in (project, tmp_path / "tree"))


def test_projects_with_one_slug_do_not_share(tmp_path):
    write(tmp_path, {"a_b/x": "", "a-b/x": ""})
    for name in ("a_b", "a-b"):
        instructions_for(tmp_path / name).memory.save("who", "project", f"This is {name}", "")
    for name in ("a_b", "a-b"):
        assert index_in_next_conversation(tmp_path / name) == f"- [who](who.md): This is {name}"


@pytest.mark.parametrize("filler", [["- a note"] * 199, ["- " + "x" * 248] * 99 + ["y" * 130]])
def test_a_correction_to_a_full_index_loads_and_the_user_hears_of_the_overflow(project, memory, filler):
    write(memory.folder, {"MEMORY.md": "\n".join(["- use npm", *filler]) + "\n"})
    change = memory.save("pnpm", "feedback", "use pnpm, not npm", "")
    assert "the last line does not" in change.warning
    assert "use pnpm, not npm" in index_in_next_conversation(project)
    assert [skip.cause for skip in instructions_for(project).load().skipped] == ["cut"]
    assert memory.index_path.read_text().endswith(filler[-1] + "\n")


def test_an_update_keeps_unknown_keys_and_a_hash_sign(memory):
    old = "---\nname: Release\ndescription: Tracks PR #762\nowner: [a, b]\n"
    old += "metadata:\n  type: project\n  x: 1\n---\nBody"
    write(
        memory.folder,
        {"release_notes.md": old, "MEMORY.md": "# Notes\n\n- [Release](release_notes.md) — old\n"},
    )
    [topic] = memory.topics()
    assert (topic.description, topic.type) == ("Tracks PR #762", "project")
    memory.save("Release", "reference", topic.description, "New body")
    assert yaml.safe_load(topic.path.read_text().split("---\n")[1]) == {
        "name": "Release",
        "description": "Tracks PR #762",
        "owner": ["a", "b"],
        "metadata": {"type": "reference", "x": 1},
    }
    assert memory.index_path.read_text() == "# Notes\n\n- [Release](release_notes.md): Tracks PR #762\n"


def test_a_topic_that_the_index_lacks_is_listed_by_its_description(project, memory):
    write(memory.folder, {"lost.md": "---\ndescription: Tracks PR #762\n---\nBody"})
    assert index_in_next_conversation(project) == "- [lost](lost.md): Tracks PR #762"


def test_two_editors_saving_at_once_lose_nothing(project, memory):
    script = (
        "import sys, pathlib\n"
        "from lsp_agent.instructions.memory import Memory\n"
        "from lsp_agent.settings.source import SettingsSource\n"
        "memory = Memory(SettingsSource(pathlib.Path(sys.argv[1])))\n"
        "print(flush=True); input()\n"
        "for n in range(15): memory.save(f'{sys.argv[2]}{n}', 'user', 'A fact', '')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    editors = [subprocess.Popen([sys.executable, "-c", script, project, name], **pipes) for name in "ab"]
    for editor in editors:
        editor.stdout.readline()
    for editor in editors:
        editor.stdin.write(b"\n")
        editor.stdin.flush()
    for editor in editors:
        editor.communicate()
    assert len(memory.index_path.read_text().splitlines()) == len(memory.topics()) == 30


@pytest.mark.parametrize(
    "act",
    [
        lambda memory: memory.save("new", "user", "New", ""),
        lambda memory: memory.save("b", "user", "Changed", "Other"),
        lambda memory: memory.forget("b"),
        lambda memory: memory.forget("use npm"),
    ],
)
def test_a_change_can_be_undone_from_its_stored_form(memory, act):
    write(memory.folder, {"MEMORY.md": "- use npm\n- [B](b.md): b\n- last\n", "b.md": "B"})
    before = on_disk(memory)
    stored = json.dumps(asdict(act(memory)))
    assert on_disk(memory) != before
    memory.undo(MemoryChange(**json.loads(stored)))
    assert on_disk(memory) == before


def test_undo_keeps_later_memories_and_refuses_to_lose_a_later_edit(memory):
    first = memory.save("a", "user", "A", "")
    second = memory.save("b", "user", "B", "")
    memory.undo(first)
    assert memory.index().text == "- [b](b.md): B"
    write(memory.folder, {"b.md": "Edited by hand"})
    with pytest.raises(UserError, match="has changed since"):
        memory.undo(second)
    assert memory.read("b") == "Edited by hand"


@pytest.mark.parametrize(
    "name", ["../../CLAUDE", "/tmp/x", "a\\b", "..", "", "MEMORY.md", "memory", "x" * 300, "link"]
)
def test_a_name_cannot_leave_the_folder_or_replace_the_index(home, memory, name):
    write(home, {"mine.md": "mine"})
    memory.folder.mkdir(parents=True)
    (memory.folder / "link.md").symlink_to(home / "mine.md")
    for act in (memory.read, memory.forget, lambda name: memory.save(name, "user", "x", "x")):
        with pytest.raises(UserError):
            act(name)
    assert "mine" not in memory.index().text
    assert (home / "mine.md").read_text() == "mine"


def test_a_full_disk_gives_a_clear_error_and_changes_nothing(memory, monkeypatch):
    memory.save("a", "user", "Old", "")
    before, write_atomic = on_disk(memory), memory_module.write_atomic

    def no_room_for_the_index(path, data):
        if path.name == "MEMORY.md":
            raise UserError(f"Cannot write {path}: No space left on device.")
        write_atomic(path, data)

    monkeypatch.setattr(memory_module, "write_atomic", no_room_for_the_index)
    for name in "ab":
        with pytest.raises(UserError, match="No space"):
            memory.save(name, "user", "New", "")
    assert on_disk(memory) == before


def test_settings_move_the_folder_or_turn_memory_off(project, home):
    write(home, {".claude/settings.json": '{"autoMemoryDirectory": "~/notes"}', "notes/MEMORY.md": "- moved"})
    assert index_in_next_conversation(project) == "- moved"
    write(project, {".claude/settings.local.json": '{"autoMemoryEnabled": false}'})
    assert index_in_next_conversation(project) == ""


async def test_the_tool_saves_reads_and_forgets_and_tells_of_each_change(memory, project):
    changes = []
    tool = MemoryTool(memory, SettingsSource(project), changes.append)

    async def use(**arguments):
        return (await (await tool.prepare(arguments, None)).run(None)).text

    await use(action="save", name="tabs", type="user", description="Likes tabs", body="Always.")
    assert "Always." in await use(action="read", name="tabs")
    await use(action="forget", name="tabs")
    assert [change.summary for change in changes] == ["Saved memory tabs: Likes tabs", "Forgot memory tabs"]
    with pytest.raises(UserError, match="No memory is named"):
        await use(action="forget", name="tabs")
