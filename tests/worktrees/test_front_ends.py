"""Worktrees in an editor and on the command line."""

from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import PLUGIN, launch  # noqa: F401
from tests.support.cli import run, run_json
from tests.support.service import call, text_of
from tests.worktrees.conftest import LINES, edit, replace

FREE = ("--permission-mode", "bypassPermissions")


async def output_of(editor, command, **argument):
    count = len(editor.of_type("output"))
    await editor.command(command, **argument)
    return (await editor.until(lambda: editor.of_type("output")[count:]))[0]["text"]


@pytest.mark.parametrize("profile", ["vscode", "neovim"])
async def test_unsaved_text_goes_along_and_the_merge_lands_in_the_buffer(launch, service, repo, profile):  # noqa: F811
    editor = await launch(profile, PLUGIN | {"diagnostics": True}, free=True)
    buffer, clean = editor.open(repo / "a.txt"), editor.open(repo / "src/b.py")
    editor.type(buffer, "typed before\n", 0)
    conversation = (await editor.command("new", worktree="fix"))["conversation"]
    await editor.until(lambda: editor.status.get("conversation", {}).get("id") == conversation)
    assert editor.status["conversations"][-1]["worktree"] == "fix" and "worktree fix" in editor.status["line"]
    assert Path(editor.status["cwd"], "a.txt").read_text() == buffer.text
    service.script(edit("line 3", "three"), call("Bash", command="echo 'b = 2' > src/b.py"), "Done.")
    await editor.ask("Work", conversation=conversation)
    assert "Not checked by a language server: a.txt" in text_of(service.requests[-1])
    editor.type(buffer, "typed after\n")
    mine = buffer.text

    await output_of(editor, "merge")
    assert buffer.text == mine.replace("line 3", "three") and (repo / "a.txt").read_text() == LINES
    assert clean.text == (repo / "src/b.py").read_text() == "b = 2\n"
    uris = [buffer.uri, clean.uri]
    await editor.until(lambda: [each["uri"] for each in editor.reviews[-1]["files"]] == uris)
    await output_of(editor, "revert", text="all")
    assert (buffer.text, clean.text) == (mine, "b = 1\n") and (repo / "a.txt").read_text() == LINES
    await output_of(editor, "merge")
    await output_of(editor, "undo")
    assert (buffer.text, clean.text) == (mine, "b = 1\n")


async def test_with_no_plugin(launch, service, repo):  # noqa: F811
    editor = await launch("helix", free=True)
    buffer = editor.open(repo / "a.txt")
    await editor.command("new", text="worktree fix")
    service.script(edit("line 3", "three"), "Done.")
    await editor.ask("Work")
    assert buffer.text == LINES
    await editor.command("merge")
    await editor.until(
        lambda: "three" in buffer.text and any("Merged" in b.text for b in editor.buffers.values())
    )


async def test_lsp_agent_new_says_why_there_is_none(launch):  # noqa: F811
    editor = await launch("vscode", PLUGIN)
    with pytest.raises(JsonRpcException, match="needs a git repository"):
        await editor.command("new", worktree="")


def test_headless(service, repo):
    service.script(edit("line 3", "three"), "Done.")
    done = run(repo, "-p", "Work", "-w", "fix", *FREE)
    assert (done.returncode, done.stdout) == (0, "Done.\n") and "/merge fix" in done.stderr
    service.script(edit("line 6", "six"), "Done.")
    assert run(repo, "-p", "More", "-c", *FREE).returncode == 0
    assert (repo / "a.txt").read_text() == LINES
    assert "worktree fix" in run(repo, "-p", "Hi", "-c", "-w", "other").stderr
    assert run(repo, "context", "-c").returncode == 0

    merge = run_json(repo, "/merge fix")
    assert (repo / "a.txt").read_text() == LINES.replace("line 3", "three").replace("line 6", "six")
    run_json(repo, "/undo", "-r", merge["session_id"])
    assert (repo / "a.txt").read_text() == LINES

    replace(repo / "a.txt", "line 3", "user")
    assert run(repo, "-p", "/merge fix").returncode == 1
    service.script(call("Bash", command="echo both > a.txt"), "Resolved.")
    assert run(repo, "-p", "/merge fix resolve", *FREE).stdout == "Resolved.\n"
    assert run(repo, "-p", "/merge", "--worktree", "fix").returncode == 0
    assert (repo / "a.txt").read_text() == "both\n"


def test_headless_runs_nothing_without_its_worktree(service, project):
    done = run(project, "-p", "Work", "-w")
    assert done.returncode == 1 and "needs a git repository" in done.stderr and not service.requests
