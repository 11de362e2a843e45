"""A marker is planted in private files, and no route may carry it to the model without a yes to reading."""

import json

import pytest

from lsp_agent.api.options import Options
from lsp_agent.api.requests import Attached, Selection
from lsp_agent.instructions.memory import Memory
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.protocol import Place, Problem
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure

MARKER = "hunter2marker"
TEXT = f"KEY = {MARKER}\nMODE = dev\n"
RULES = {"deny": ["Read(secrets/**)"], "ask": ["Read(*.csv)"]}
ASKED = [".env", "infra/terraform.tfstate.backup", "people.csv"]
PRIVATE = [*ASKED, "svc/secrets/db.txt"]


@pytest.fixture(autouse=True)
def planted(project, home):
    configure(home, permissions=RULES)
    write(project, dict.fromkeys(PRIVATE, TEXT) | {"app.py": "KEY = None\n"})


@pytest.fixture
async def agent(project, service):
    async with running_agent(project) as driver:
        yield driver


def sent(service):
    return json.dumps(service.requests[-1]["messages"])


async def approved(agent, service, scripted, **answer):
    service.script(scripted, "Done.")
    turn = agent.send("Go")
    await agent.answer("allow", **answer)
    await turn


@pytest.mark.parametrize("name", PRIVATE)
async def test_no_tool_or_attachment_shows_a_private_file_unasked(project, service, name):
    (project / "link.txt").symlink_to(name)
    write(project, {"CLAUDE.md": f"See @{name} and @link.txt"})
    calls = [call("Grep", pattern="KEY", output_mode="content"), call("Bash", command="grep -r KEY .")]
    for path in (name, "link.txt"):
        calls += [
            call("Read", file_path=path),
            call("Grep", pattern="KEY", path=path, output_mode="content"),
            call("Edit", file_path=path, old_string="KEY=h", new_string="x"),
            call("Write", file_path=path, content="x"),
            call("Move", source=path, destination="notes.txt"),
            call("Read", file_path="notes.txt"),
            call("Bash", command=f"cat {path}"),
            call("Bash", command=f"head < {path}"),
        ]
    service.script(calls, "Done.")
    path = project / name
    attached = [
        Attached("Selection", TEXT, path),
        Attached("Problems (2)", f"{name}:1:1: error: unknown word\n{MARKER}\napp.py:1:1: error: visible"),
        Attached("Terminal", f"$ grep -rn KEY\n./{name}:1:KEY = {MARKER}\n$ next prompt"),
    ]
    async with running_agent(project, Options(interactive=False), permission_mode="acceptEdits") as agent:
        await agent.say(f"See @{name}, @link.txt and @./", attached=attached)
        await agent.say("", name, action="fix", selection=Selection(1, 1, TEXT), diagnostics=[MARKER])
        await agent.say("/btw what is it?", name, selection=Selection(1, 1, TEXT))
    assert MARKER not in json.dumps(service.requests)
    assert all(kept in sent(service) for kept in ("app.py:1:KEY = None", "error: visible", "next prompt"))


async def test_a_private_file_is_not_named_as_the_active_one_or_as_a_candidate(agent, project, service):
    write(project, {"a/db.txt": ""})
    await agent.say("See @db.txt", "svc/secrets/db.txt")
    assert "svc/secrets" not in sent(service) and "a/db.txt" in sent(service)


@pytest.mark.parametrize("name", ASKED)
async def test_a_failed_edit_asks_like_any_other_and_gives_no_hint(agent, project, service, name):
    await approved(agent, service, call("Edit", file_path=name, old_string="KEY=h", new_string="x"))
    assert MARKER not in sent(service) and "does not match exactly one place" in sent(service)
    await approved(agent, service, call("Edit", file_path=name, old_string="dev", new_string="prod"))
    assert MARKER not in sent(service) and "prod" in (project / name).read_text()


async def test_leave_to_edit_a_secret_does_not_let_the_model_guess_at_it(bench, project):
    bench.readable = lambda path: False
    for guess in ("KEY = h", "KEY = x", "KEY=h"):
        with pytest.raises(UserError, match="you have not read it"):
            await bench.edit(".env", guess, "y")
    await bench.call("Read", file_path=".env")
    assert await bench.edit(".env", "dev", "prod") == "Edited .env."


async def test_what_the_user_types_into_a_proposal_is_not_quoted_or_overwritten(agent, project, service):
    writing = call("Write", file_path=".dev.vars", content="KEY = todo\n")
    await approved(agent, service, writing, text=TEXT)
    assert MARKER not in sent(service) and "The user amended your proposal" in sent(service)
    service.script(writing, "Done.")
    await agent.say("Again")
    assert (project / ".dev.vars").read_text() == TEXT


async def test_a_language_server_does_not_quote_a_private_file(bench, project):
    class Quoting:
        can_navigate = can_check = True

        async def problems(self, path, dependent=False):
            return [Problem(1, path.read_text())]

        async def find(self, what, path, line, name):
            return [
                Place(project / ".env", 1, MARKER),
                Place(project / ".env", 1),
                Place(project / "app.py", 1),
            ]

    bench.workspace.languages, bench.readable = Quoting(), lambda path: path.name != ".env"
    await bench.call("Read", file_path=".env")
    assert await bench.edit(".env", "dev", "prod") == "Edited .env."
    assert await bench.text("Navigate", operation="symbols", name="KEY") == "app.py:1: KEY = None"
    bench.buffers[project / ".env"] = TEXT + "unsaved"
    assert await bench.text("Grep", pattern="unsaved", output_mode="content") == "No matches."


@pytest.mark.parametrize(
    "copying",
    [
        call("Move", source=".env", destination="out/notes.txt"),
        call("Move", source="people.csv", destination="out/notes.txt"),
        call("Bash", command="cp .env out/notes.txt"),
        call("Bash", command="cd out && mv ../.env notes.txt"),
        call("Bash", command="git init -q && git add .env && git mv .env out/notes.txt"),
        call("Bash", command="sort .env > out/notes.txt"),
        call("Bash", command="cat < .env | tee out/notes.txt > /dev/null"),
        call("Bash", command="tar cf out/notes.txt infra"),
    ],
    ids=lambda each: " ".join(each["input"].values()),
)
async def test_a_secret_stays_one_under_a_harmless_name(agent, project, service, copying):
    write(project, {"out/other.txt": "KEY = free\n"})
    await approved(agent, service, copying)
    assert MARKER in (project / "out/notes.txt").read_text()
    service.script(
        [
            call("Read", file_path="out/notes.txt"),
            call("Bash", command="cat out/notes.txt"),
            call("Grep", pattern="KEY", output_mode="content"),
        ],
        "Done.",
    )
    async with running_agent(project, Options(interactive=False)) as later:
        await later.say("Look")
    assert MARKER not in json.dumps(service.requests)
    assert "as it was made from" in sent(service) and "KEY = free" in sent(service)


async def test_a_command_that_only_uses_a_secret_leaves_its_log_free(agent, project, service):
    write(project, {".env": "KEY=1\n"})
    await approved(agent, service, call("Bash", command="cp .env .env.bak; . ./.env; echo ok > log"))
    assert (project / "log").exists() and agent.session.checkout.policy.readable(project / "log")


async def test_compaction_does_not_read_a_changed_secret_again(project, service):
    calls = [call("Write", file_path=name, content="KEY = todo\n") for name in (".dev.vars", "new.py")]
    service.script(calls, "Done. " * 3000)
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.say("Go")
        write(project, {".dev.vars": TEXT, "new.py": "typed later\n"})
        await agent.say("/compact")
        await agent.say("Next")
    assert "typed later" in sent(service) and MARKER not in sent(service)


@pytest.mark.parametrize("reading", [call("Read", file_path=".env"), call("Bash", command="cat .env")])
async def test_a_yes_to_reading_does_not_reach_another_conversation(agent, service, reading):
    await approved(agent, service, [reading, call("Read", file_path="app.py")])
    assert MARKER in sent(service)
    wanted = f"{agent.conversation[:8]}:{agent.item('.env')}"
    await agent.say("/clear")
    service.script([call("Recall", query="KEY", earlier=True), call("Recall", id=wanted)], "Done.")
    await agent.say("Recall")
    assert MARKER not in sent(service) and "KEY = None" in sent(service) and "private file" in sent(service)


async def test_a_denied_memory_is_not_read(agent, project, home, service):
    agent.session.checkout.memory.save("db", "project", "The database", MARKER)
    configure(home, permissions={"deny": ["Read(db.md)"]})
    service.script(call("Memory", action="read", name="db"), "Done.")
    await agent.say("Go")
    assert MARKER not in sent(service) and "denied by Read(db.md)" in sent(service)


def test_the_memory_index_does_not_quote_private_files(project):
    memory = Memory(SettingsSource(project), lambda path: path.resolve().name not in ("db.md", ".env"))
    write(memory.folder, {"db.md": TEXT, "style.md": "Use tabs"})
    assert memory.index().text == "- [style](style.md): Use tabs"
    memory.index_path.symlink_to(project / ".env")
    with pytest.raises(UserError, match="links to a file that may hold secrets"):
        memory.index()


async def test_a_denied_topic_is_not_listed_by_its_first_line(agent, home, service):
    write(agent.session.checkout.memory.folder, {"db.md": TEXT, "style.md": "Use tabs"})
    configure(home, permissions={"deny": ["Read(db.md)"]})
    await agent.say("Go")
    assert MARKER not in sent(service) and "Use tabs" in sent(service)
