"""Real Neovim's own client, whose handling of edits has corners that no imitation would find."""

import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import pynvim
import pytest

from tests.support.editor_terminal import PATIENCE, Terminal, program
from tests.support.files import git_init, write
from tests.support.service import call, results_of

START = """
local python, root = ...
vim.lsp.handlers["window/showDocument"] = function() return { success = false } end
vim.lsp.handlers["window/showMessage"] = function(_, said)
  vim.g.done = (vim.g.done or 0) + (said.message:find("Done") and 1 or 0)
end
local config = {
  name = "lsp-agent",
  cmd = { python, "-P", "-m", "lsp_agent", "serve" },
  root_dir = root,
  init_options = { settings = { permissions = { defaultMode = "acceptEdits" } } },
}
vim.api.nvim_create_autocmd("BufReadPost", { callback = function() vim.lsp.start(config) end })
"""
ASK = """
vim.wait(60000, function() return vim.lsp.get_clients({ bufnr = 0 })[1] end)
vim.lsp.get_clients()[1]:request("workspace/executeCommand", {
  command = "lspAgent.prompt", arguments = { { text = "Go" } },
})
"""
CASES = [
    ("a\nb\n", "b\n", "b\nc\n", "a\nb\nc\n"),
    ("a\nb\n", "a\n", "", "b\n"),
    ("a\nb\n", "b\n", "", "a\n"),
    ("a\nb", "b", "b\nc", "a\nb\nc\n"),
    ("a\nb", "b", "b\nc\n", "a\nb\nc\n"),
    ("a\r\nb\r\n", "b\n", "B\nc\n", "a\r\nB\r\nc\r\n"),
    ("a\r\nb\nc\r\n", "c", "C", "a\r\nb\nC\r\n"),
    ("x\ry\nb\n", "b", "B", "x\ry\nB\n"),
    ("\ufeff😀é\f\u2028b\n", "b", "漢", "\ufeff😀é\f\u2028漢\n"),
]


@pytest.fixture
def neovim(service, project):
    editor = pynvim.attach("child", argv=[program("nvim"), "--clean", "-n", "--embed", "--headless"])
    editor.exec_lua(START, sys.executable, str(project))
    yield editor
    with suppress(EOFError):
        editor.quit()
    editor.close()


def wait_for_turn(neovim, number):
    assert neovim.exec_lua(
        f"return vim.wait({PATIENCE * 1000}, function() return vim.g.done == {number} end)"
    )


def test_edits_at_the_ends_of_lines_and_files_come_out_exactly(neovim, service, project):
    for number, (before, old, new, after) in enumerate(CASES, start=1):
        file = write(project, {f"{number}.txt": before}) / f"{number}.txt"
        neovim.command(f"edit {file}")
        service.script(call("Edit", file_path=str(file), old_string=old, new_string=new))
        neovim.exec_lua(ASK)
        wait_for_turn(neovim, number)
        assert file.read_bytes().decode() == before
        neovim.command("write")
        assert file.read_bytes().decode() == after


def test_edits_land_between_keystrokes(neovim, service, project):
    file = write(project, {"a.txt": "\nthe end\n"}) / "a.txt"
    neovim.command(f"edit {file}")
    steps = [f"step {number}" for number in range(5)]
    service.script(
        [
            call("Edit", file_path=str(file), old_string="the end", new_string=f"{step}\nthe end")
            for step in steps
        ]
    )
    neovim.exec_lua(ASK)
    neovim.input("i")
    keys = 0
    while not neovim.vars.get("done"):
        neovim.input("é<CR>")
        keys += 1
        time.sleep(0.09 if keys % 20 else 0.4)  # A quick typist, who breathes now and then.
    assert neovim.current.buffer[:] == ["é"] * keys + ["", *steps, "the end"], results_of(
        service.requests[-1]
    )


def test_the_documented_setup_opens_the_chat_beside_the_file_and_follows_the_reply(service, project, home):
    doc = (Path(__file__).parents[2] / "docs/other-editors.md").read_text(encoding="utf-8")
    (setup,) = re.findall(r"```lua\n(.*?)```", doc, re.DOTALL)
    write(home, {"init.lua": setup})
    git_init(write(project, {"a.py": "# AI: count\n"}))
    service.script("".join(f"Step {number}.\n" for number in range(150)))
    with Terminal([program("nvim"), "--clean", "-n", "-u", home / "init.lua", "a.py"], project) as neovim:
        neovim.until("Agent: ")
        neovim.type("gra")
        neovim.until("1: Agent: Run “count”")
        neovim.type("1\r")
        neovim.until("Step 149.")
        neovim.until("Done · context")
        neovim.type("\rggA twice\x1b:write\r")
        neovim.until(lambda: (project / "a.py").read_text() == "# AI: count twice\n")
