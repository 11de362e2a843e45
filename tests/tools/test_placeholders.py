"""What the model is shown in place of a key, or of text that was left out, never reaches a file."""

import json

import pytest

from lsp_agent.context.items import Item
from lsp_agent.log import store
from lsp_agent.log.entries import Reply, Result
from lsp_agent.system import credentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.arguments import checked
from lsp_agent.tools.mcp_call import McpCall
from lsp_agent.tools.placeholders import placeholder_in
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import KEY, call

MARK = "[ANTHROPIC_API_KEY]"
CLEARED = "[759 characters, cleared to make room. Recall with id 7 returns them.]"


@pytest.mark.parametrize("mark", [MARK, CLEARED, "[759 characters, cleared to make room…]"])
async def test_no_tool_writes_one(project, service, mark):
    script = f"export KEY={KEY}\necho old\n"
    write(project, {"run.sh": script})
    writing = [
        call("Write", file_path="run.sh", content=f"export KEY={mark}\necho new\n"),
        call("Write", file_path="copy.sh", content=f"export KEY={mark}\n"),
        call("Edit", file_path="run.sh", old_string="old", new_string=mark),
        call("Edit", file_path="copy.sh", old_string="", new_string=mark),
        call("Edit", file_path="run.sh", old_string=f"KEY={mark}", new_string="KEY="),
        call("Bash", command=f"cat > copy.sh <<'E'\nexport KEY={mark}\nE"),
        call("Bash", command=f"echo '{mark}' | tee copy.sh", run_in_background=True),
        call("Bash", command=rf"sed -i 's/old/\{mark[:-1]}\]/' run.sh"),
        call("Memory", action="save", name="key", description="The key", body=mark),
    ]
    service.script(call("Read", file_path="run.sh"), writing, "Done.")
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.say("Go")
        assert agent.session.checkout.memory.topics() == []
    assert json.dumps(service.requests[-1]["messages"]).count("is not real text") == len(writing)
    assert {path.name: path.read_text() for path in project.iterdir()} == {"run.sh": script}


def test_an_mcp_server_is_not_handed_one():
    with pytest.raises(UserError, match="not real text"):
        checked({"name": "mcp__fs__write", "arguments": {"edits": [{"text": CLEARED}]}}, McpCall(None))


async def test_a_file_that_really_holds_one_stays_editable(bench, project):
    write(project, {"notes.md": f"We show {MARK} and {CLEARED}.\n"})
    await bench.edit("notes.md", f"show {MARK}", f"log {MARK}, then {MARK}")
    await bench.call("Read", file_path="notes.md")
    await bench.call("Write", file_path="notes.md", content=f"{CLEARED}\n{MARK}\n")
    assert await bench.bash(f"grep -cF '{MARK}' notes.md") == "1"
    await bench.call("Write", file_path="a.py", content="key = os.environ[ANTHROPIC_API_KEY]\n")


def test_a_list_of_a_variable_is_code_and_a_quoted_mark_beside_it_is_not():
    code = f'const ANTHROPIC_API_KEY = defineSecret("KEY");\nonCall({{secrets: {MARK}}});\n'
    assert placeholder_in(code) is None
    assert placeholder_in(f'{code}const key = "{MARK}";\n') == MARK


async def test_a_real_mark_does_not_cover_for_the_key_beside_it(bench, project, service):
    write(project, {"run.sh": f"# Logged as {MARK}\nKEY={KEY}\n"})
    await bench.call("Read", file_path="run.sh")
    for content in (f"# Logged as {MARK}\nKEY={MARK}\n", f"KEY={MARK}\n"):
        with pytest.raises(UserError, match="in place of the user's key"):
            await bench.call("Write", file_path="run.sh", content=content)
    await bench.edit("run.sh", "Logged", "Shown")
    assert KEY in (project / "run.sh").read_text()


async def test_every_placeholder_that_the_product_makes_is_known(bench, project, monkeypatch):
    write(project, {"long": "x" * 9000 + "\nshort\n", "many": "x\n" * 3000})
    bench.result_bytes = 4000
    result = Result("x" * 900, "id", "Read", "Read", False)
    reply = Reply(
        [{"type": "tool_use", "id": "id", "name": "Write", "input": {"content": "x" * 900}}], "model"
    )
    shown = [
        head_and_tail("x" * 9000, 200, "Recall with id 3 returns all of it"),
        *(Item(3, result, form).blocks[0]["content"] for form in ("cleared", "dropped")),
        Item(3, reply, "cleared").blocks[0]["input"]["content"],
        *[await bench.text("Read", file_path=name) for name in ("long", "many")],
        *[
            await bench.text("Grep", pattern="^x", path=name, output_mode="content")
            for name in ("long", "many")
        ],
    ]
    for name in credentials._KEY_VARIABLES:
        monkeypatch.setenv(name, f"the-value-of-{name}")
        shown.append(store.as_stored(f"KEY=the-value-of-{name}"))
    assert [text[-100:] for text in shown if not placeholder_in(text)] == []
    assert placeholder_in(store.as_stored("a\0b"), "a\0b")
