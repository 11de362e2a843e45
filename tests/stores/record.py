"""Has a release work through one conversation, and dumps what it stored. Run by `scripts/dump-store`."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.stores import dump
from tests.support import scratch
from tests.support.editor import running_editor
from tests.support.service import call
from tests.support.settings import hook

SETTINGS = {
    "permissions": {"allow": ["Bash(sh build.sh)", "mcp__plain__echo", "Move", "Delete"]},
    "hooks": {"UserPromptSubmit": [hook("echo The hook ran.")]},
}
COMMITTED = {
    "CLAUDE.md": "Money is whole cents.\n",
    ".claude/settings.json": json.dumps(SETTINGS),
    ".claude/skills/ship/SKILL.md": "---\ndescription: Ships\n---\nTag before you push.\n",
    ".mcp.json": json.dumps({"mcpServers": {"plain": {"command": "python3", "args": [".git/mcp.py"]}}}),
    "build.sh": "printf '\\000\\377new' >logo.bin; printf 'more\\r\\n' >>windows.txt; echo built >out.txt\n",
    "logo.bin": "\0\xffold",
    "windows.txt": "caf\xe9\r\n",
    "notes.txt": "The heron waits at pier nine.\n",
    "orders.py": "tax = 0\n",
    "reverted.py": "kept = True\n",
    "before-move.txt": "Moves.\n",
    "obsolete.txt": "Goes.\n",
}


def edit(name, old, new):
    return [call("Read", file_path=name), call("Edit", file_path=name, old_string=old, new_string=new)]


async def slash(editor, text):
    before = len(editor.events)
    await editor.command("prompt", text=text)
    await editor.until(lambda: [event for event in editor.events[before:] if event["type"] == "output"])
    await editor.until(lambda: editor.status["state"] == "idle")


async def converse(editor, service):
    service.summary = "The summary: tax is planned."
    service.script(
        call("ExitPlanMode", plan="Rewrite it in Rust."),
        call("ExitPlanMode", plan="The plan: add tax."),
        call("Skill", skill="ship"),
        call("mcp__plain__echo", word="first"),
        call("Memory", action="save", name="tool", type="feedback", description="Use pnpm, not npm"),
        "Planned.",
    )
    await editor.command("prompt", text="/plan Plan the tax, after reading @notes.txt")
    answers = [{"choice": "allow"}, {"choice": "deny", "feedback": "Stay in Python."}, {"choice": "always"}]
    for number, answer in enumerate(answers, 1):
        await editor.command("answer", id=(await editor.question(number))["id"], **answer)
    await editor.until(lambda: editor.turns)
    for text in ("/pin The port is 8443.", "/pin The port is 80.", "/unpin 2", "/rename Tax", "/compact"):
        await slash(editor, text)

    service.script(*edit("orders.py", "0", "19"), *edit("reverted.py", "True", "False"))
    service.script(call("Agent", prompt="Write the rates.", subagent_type="general-purpose"))
    service.script(call("Write", file_path="rates.py", content="rates = [19]\n"), "Written.", "Edited.")
    await editor.ask("Edit the files")
    await slash(editor, "/revert reverted.py")

    service.script(
        call("Bash", command="sh build.sh"),
        call("Move", source="before-move.txt", destination="after-move.txt"),
        call("Delete", file_path="obsolete.txt"),
        "Built.",
    )
    await editor.ask("Build and tidy")

    service.script(
        *edit("orders.py", "19", "99"), call("Write", file_path="wrong.py", content="x\n"), "Tried."
    )
    await editor.ask("Try a wrong turn")
    await slash(editor, "/rewind 1")
    failed = {event["text"] for event in editor.of_type("toolResult") if event["isError"]}
    assert len(failed) == 1, f"Only the first plan should have failed: {failed}"
    assert not service.refused, service.refused


async def record(checkout, name, base):
    project, home = base / "project", base / "home"
    home.mkdir()
    for variable in filter(scratch.is_inherited, list(os.environ)):
        del os.environ[variable]
    os.environ |= scratch.home_variables(home)
    os.environ["TIKTOKEN_CACHE_DIR"] = str(scratch.fill_tokenizer_cache(base / "tiktoken"))
    os.environ["PYTHONPATH"] = str(checkout)
    os.umask(0o022)
    package = next(Path(checkout).glob("lsp_agent/*/log.py")).parent.name  # It differs between releases.
    describe = f"from lsp_agent.{package} import entries; print(entries.__file__, *entries.KINDS, sep='\\n')"
    source, *kinds = subprocess.check_output([sys.executable, "-Pc", describe], text=True).splitlines()
    assert Path(source).is_relative_to(checkout), f"{source} is not of the release"

    places = dump.Places(project, home)
    dump.begin_project(project, COMMITTED)
    with dump.PlacelessService(places) as service:
        os.environ |= service.variables
        async with running_editor([project], plugin={}) as editor:
            await converse(editor, service)
            status = editor.status
    with closing(sqlite3.connect(places.store / "log.sqlite3")) as db:
        missing = set(kinds) - {kind for (kind,) in db.execute("SELECT kind FROM entries")}
    missing.discard("OtherChange")  # It takes a second conversation, and a dump holds one.
    assert not missing, f"The conversation has no entry of these kinds: {missing}"
    facts = {"conversation": status["conversation"]["id"], "cost": status["costUsd"], "committed": COMMITTED}
    dump.save(dump.FOLDER / name, places, facts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(record(Path(sys.argv[1]), sys.argv[2], Path(folder).resolve()))
