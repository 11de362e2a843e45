"""Instruction files and attachments reach the model at the right moment, once."""

import itertools

import pytest

from lsp_agent.api import events
from lsp_agent.api.requests import Selection
from tests.support.agent import extends, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of

RULE = "---\npaths: '**/*.py'\n---\nPython rule\n"


async def test_the_active_folders_file_goes_once_and_no_siblings(agent, project, service):
    write(project, {"CLAUDE.md": "Root rule", "api/CLAUDE.md": "Api rule", "web/CLAUDE.md": "Web rule"})
    agent.host.focus(agent.root, project / "web/a.js")
    agent.host.focus(agent.root, project / "api/a.py")
    assert agent.session.status().instructions == [str(project / "CLAUDE.md"), str(project / "api/CLAUDE.md")]
    await agent.say("One")
    assert "Api rule" in text_of(service.requests[0])
    await agent.say("Two", "api/b.py")
    sent = text_of(service.requests[-1])
    assert [sent.count(rule) for rule in ("Root rule", "Api rule", "Web rule")] == [1, 1, 0]


async def test_a_write_is_held_until_its_instructions_are_seen(free_agent, project, service):
    write(project, {"db/CLAUDE.md": "Db rule", "db/old.sql": "select 1"})
    create = call("Write", file_path="db/new.sql", content="x")
    existed = []

    def again(request):
        existed.append((project / "db/new.sql").exists())
        return create

    service.script(reply(call("Read", file_path="db/old.sql"), create), again)
    await free_agent.say("Go")
    assert existed == [False]
    assert "Db rule" in text_of(service.requests[1])
    assert (project / "db/new.sql").read_text() == "x"


@pytest.mark.parametrize(
    "command", ["echo x > db/new.sql", "echo x | tee db/new.sql", "cd db && touch new.sql"]
)
async def test_a_write_by_the_shell_is_held_too(free_agent, project, service, command):
    write(project, {"db/CLAUDE.md": "Db rule"})
    service.script(call("Bash", command=command))
    await free_agent.say("Go")
    assert not (project / "db/new.sql").exists()
    assert "Db rule" in text_of(service.requests[1])


async def test_searching_through_a_folder_loads_nothing(agent, project, service):
    write(project, {"db/CLAUDE.md": "Db rule", "db/a.sql": "needle"})
    service.script(reply(call("Grep", pattern="needle"), call("Glob", pattern="*.sql", path="db")))
    await agent.say("Go")
    assert "Db rule" not in text_of(service.requests[-1])


async def test_thirty_files_bring_their_rule_once(agent, project, service):
    write(project, {".claude/rules/py.md": RULE, **{f"p{n}/a.py": "x" for n in range(30)}})
    service.script(
        *(reply(*(call("Read", file_path=f"p{n + m}/a.py") for m in range(5))) for n in range(0, 30, 5))
    )
    await agent.say("Go")
    assert text_of(service.requests[-1]).count("Python rule") == 1


async def test_an_edited_a_new_and_a_deleted_file_are_appended(agent, project, service):
    write(project, {"CLAUDE.md": "Use npm", "api/a.py": ""})
    await agent.say("One", "api/a.py")
    write(project, {"CLAUDE.md": "Use pnpm", "api/CLAUDE.md": "Api rule"})
    await agent.say("Two")
    added = text_of(service.requests[-1]["messages"][-1])
    assert all(text in added for text in ("Use pnpm", "replaces its earlier text", "Api rule"))
    (project / "api/CLAUDE.md").unlink()
    await agent.say("Three")
    assert "no longer applies" in text_of(service.requests[-1]["messages"][-1])
    await agent.say("Four")
    assert text_of(service.requests[-1]["messages"][-1]) == "Four"
    assert all(extends(*pair) for pair in itertools.pairwise(service.requests))
    assert len(agent.notices("instructions")) == 3


async def test_mentions_attach_content_and_bring_instructions(agent, project, service):
    lines = "".join(f"line{n}\n" for n in range(1, 12))
    write(
        project, {"api/Orders.cs": lines, "api/CLAUDE.md": "Api rule", "web/app.js": "", "b.txt": "whole b"}
    )
    await agent.say("See #Orders.cs#L5-9, @web/ and @b.txt, for #12")
    sent = text_of(service.requests[0])
    assert all(text in sent for text in ("line5", "line9", "Api rule", "app.js", "whole b"))
    assert "line4" not in sent
    assert "line10" not in sent


async def test_a_secret_is_not_attached_or_imported_without_a_yes(agent, project, service):
    write(project, {".env": "TOKEN=hunter2", "CLAUDE.md": "See @.env"})
    turn = agent.send("Look at @.env", ".env", selection=Selection(1, 1, "TOKEN=hunter2"))
    await agent.answer("deny")
    await agent.answer("deny")
    await turn
    assert "hunter2" not in text_of(service.requests[0])
    turn = agent.send("Look at @.env")
    await agent.answer("allow")
    await turn
    assert "hunter2" in text_of(service.requests[1])


async def test_a_deny_rule_holds_for_mentions_and_the_selection(project, home, service):
    user_settings(home, permissions={"deny": ["Read(private/**)"]})
    write(project, {"private/pay.txt": "salary 42"})
    async with running_agent(project) as agent:
        selection = Selection(1, 1, "salary 42")
        await agent.say("@private/pay.txt @./", "private/pay.txt", action="explain", selection=selection)
    assert "salary" not in text_of(service.requests[0])
    assert "Read(private/**)" in agent.notices()[0]


async def test_an_import_from_outside_waits_for_trust(agent, project, home, service):
    write(home, {"private.md": "My diary"})
    write(project, {"CLAUDE.md": "@~/private.md"})
    turn = agent.send("One")
    assert "private.md" in (await agent.answer("deny")).detail
    await turn
    await agent.say("Two")
    assert "My diary" not in text_of(service.requests[-1])
    await agent.say("/trust yes")
    await agent.say("Three")
    assert "My diary" in text_of(service.requests[-1])


async def test_the_instructions_for_a_file_are_shown_with_reasons(agent, project):
    write(project, {"CLAUDE.md": "Root @gone.md", ".claude/rules/py.md": RULE})
    shown = await agent.say("/instructions a.py")
    assert all(text in shown for text in ("CLAUDE.md", "py.md", "*.py", "Not loaded", "gone.md"))
    assert "py.md" not in await agent.say("/instructions a.js")


async def test_init_only_proposes_changes_to_an_existing_file(free_agent, project, service):
    write(project, {"CLAUDE.md": "Ours\n"})
    service.script(call("Read", file_path="CLAUDE.md"), call("Write", file_path="CLAUDE.md", content="New"))
    turn = free_agent.send("/init interview 40")
    await free_agent.answer("deny")
    await turn
    assert all(
        text in text_of(service.requests[0]) for text in ("40 lines", "one question", "Do not replace")
    )
    assert (project / "CLAUDE.md").read_text() == "Ours\n"


async def test_audit_sees_what_the_user_said_before(agent, service):
    await agent.say("Again: we use pnpm here")
    await agent.say("/clear")
    await agent.say("/audit")
    assert "we use pnpm here" in text_of(service.requests[-1])


async def test_commands_and_mentions_are_completed(agent, project):
    write(project, {"api/orders.py": "", ".claude/commands/compare.md": "Compare"})
    assert [item.text for item in (await agent.host.complete(agent.session, "/comp")).items] == [
        "/compact",
        "/compare",
    ]
    assert [item.text for item in (await agent.host.complete(agent.session, "see @ord")).items] == [
        "@api/orders.py"
    ]


SAVE = call("Memory", action="save", name="pm", type="feedback", description="use pnpm, not npm")


async def test_a_memory_is_announced_reaches_the_next_conversation_and_can_be_undone(agent, service):
    service.script(SAVE)
    await agent.say("Remember that")
    assert "use pnpm" in agent.notices("memory")[0]
    async with running_agent(agent.root) as other:
        await other.say("Hi")
        assert "use pnpm, not npm" in text_of(service.requests[-1])
        await agent.say("/undo")
        await other.say("/clear")
        await other.say("Hi")
        assert "use pnpm" not in text_of(service.requests[-1])


async def test_auto_memory_can_ask_or_be_off(agent, service):
    await agent.say("/memory ask")
    service.script(SAVE)
    turn = agent.send("One")
    await agent.answer("deny")
    await turn
    await agent.say("/memory off")
    service.script(SAVE)
    await agent.say("Two")
    assert "set to off" in results_of(service.requests[-1])[0]
    assert not agent.session.checkout.memory.topics()


async def test_memory_lists_and_creates_files(agent, project):
    assert "CLAUDE.local.md" in await agent.say("/memory")
    await agent.say("/memory local")
    assert (project / "CLAUDE.local.md").exists()


async def test_an_attached_range_is_named_by_the_lines_that_there_are(agent, project):
    write(project, {"short.py": "a\nb\nc\n"})
    await agent.say("See @short.py#L2-40")
    assert list(agent.of(events.Prompt)[-1].attachments) == ["short.py#L2-3"]
