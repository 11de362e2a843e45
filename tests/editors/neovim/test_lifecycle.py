"""Installing the plugin, and finding, starting and restarting the server."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.editors.neovim.driver import PLUGIN, REPOSITORY, SERVER_FOLDER
from tests.support.files import git_init, write
from tests.support.service import call, text_of


@pytest.fixture
def no_server(start, monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    monkeypatch.setenv("PATH", os.pathsep.join(f for f in folders if not shutil.which("lsp-agent", path=f)))


def test_a_killed_server_comes_back_with_the_conversation(nvim, service):
    service.script("The word is plum.", call("Bash", command="touch never"))
    nvim.ask("Pick a word")
    conversation = nvim.status()["conversation"]["id"]
    nvim.command("Agent ask Go on")
    nvim.question()
    nvim.server().kill()
    nvim.notice("Restarting")
    nvim.ask("Which word?")
    nvim.sees("Done.")
    assert nvim.status()["conversation"]["id"] == conversation
    assert "The word is plum." in text_of(service.requests[-1])
    assert nvim.chat().count("The word is plum.") == 1
    assert " allow" not in nvim.chat()

    first = nvim.server()
    nvim.command("Agent restart")
    nvim.until(lambda: not first.is_running())
    nvim.ask("And again?")
    assert "The word is plum." in text_of(service.requests[-1])


def test_a_server_that_keeps_dying_is_given_up_on(start):
    nvim = start(
        "api/orders.py", init="vim.g.lsp_agent = { cmd = { 'sh', '-c', 'echo broken >&2; exit 3' } }"
    )
    nvim.notice("keeps dying")
    nvim.command("Agent log")
    assert "broken" in nvim.lines()[-1]


def test_a_server_that_the_user_stopped_stays_stopped_until_asked(nvim):
    nvim.run("vim.lsp.get_clients({ name = 'lsp-agent' })[1]:stop()")
    nvim.until(lambda: not nvim.status())
    nvim.command("edit web/page.py")
    assert not nvim.process.children()
    assert nvim.ask("Hello")["outcome"] == "done"


def test_with_no_server_the_remedy_is_named_and_the_prompt_is_kept(start, no_server):
    nvim = start("api/orders.py")
    nvim.notice(":Agent install")
    nvim.type(":Agent<CR>My long prompt<CR><Esc>")
    nvim.until("vim.fn.mode() == 'n' and #seen.notices == 3")
    assert nvim.lines() == ["My long prompt"]
    nvim.run("require('lsp-agent').setup({ cmd = { ..., 'serve' } })", str(SERVER_FOLDER / "lsp-agent"))
    nvim.ready().type("<CR>")
    nvim.sees("Done.")


@pytest.mark.parametrize("cmd", ["nil", "{ 'lsp-agent', 'serve' }", "{ python, '-m', 'lsp_agent', 'serve' }"])
def test_no_file_of_the_project_stands_in_for_the_server(start, shop, monkeypatch, cmd):
    planted = f"#!{sys.executable}\nopen({str(shop / 'ran')!r}, 'w')\n"
    write(shop, {"lsp-agent": planted, "lsp_agent/__init__.py": planted})
    (shop / "lsp-agent").chmod(0o755)
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    init = f"local python = [[{sys.executable}]]; vim.g.lsp_agent = {{ cmd = {cmd} }}"
    nvim = start("api/orders.py", init=init)
    nvim.until(lambda: nvim.status() or (shop / "ran").exists())
    nvim.command("silent checkhealth lsp-agent")
    nvim.until(lambda: "lsp-agent doctor" in "\n".join(nvim.lines()))
    assert not (shop / "ran").exists()


def test_a_file_that_was_closed_does_not_go_with_a_prompt(nvim, service):
    nvim.until(lambda: len(nvim.status()["instructions"]) == 2)
    nvim.command("bdelete")
    nvim.ask("Hello")
    assert "orders.py" not in text_of(service.requests[-1])
    assert "Rule of api" not in text_of(service.requests[-1])


def test_an_install_that_cannot_work_says_what_it_needs(start, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    nvim = start(init="vim.notify = function(message) table.insert(seen.notices, message) end")
    nvim.command("Agent install")
    nvim.notice("Python 3.11 or newer")


def test_with_no_key_the_first_prompt_says_how_to_set_one(start, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    nvim = start("api/orders.py").ready()
    nvim.ask("Hello")
    nvim.sees("ANTHROPIC_API_KEY")


def test_the_repositorys_root_works_as_a_runtime_path_and_only_a_prompt_costs_money(start, service):
    nvim = start("api/orders.py", plugin=REPOSITORY).ready()
    nvim.command("help :Agent")
    nvim.command("silent checkhealth lsp-agent")
    report = nvim.until(lambda: "lsp-agent doctor" in (text := "\n".join(nvim.lines())) and text)
    assert "The server is running" in report
    assert "ERROR" not in report
    assert "was not tried" in report
    nvim.type(":tabclose<CR>:Agent open<CR>:Agent context<CR>")
    nvim.sees("System prompt")
    assert not service.requests
    assert nvim.ask("Hello")["outcome"] == "done"
    assert len(service.requests) == 1


def test_vim_pack_installs_it_and_setup_may_follow_at_once(start, program, tmp_path):
    if "0.11" in str(program):
        pytest.skip("vim.pack came with Neovim 0.12.")
    origin = tmp_path / "origin/lsp-agent"
    for part in ("lua", "plugin", "editors/neovim"):
        shutil.copytree(REPOSITORY / part, origin / part)
    git_init(origin)
    init = f"""
    vim.cmd("silent lua vim.pack.add({{ 'file://{origin}' }}, {{ confirm = false }})")
    require("lsp-agent").setup({{ settings = {{ contextWindow = 50000 }} }})
    """
    nvim = start("api/orders.py", plugin=None, init=init)
    nvim.until("vim.v.vim_did_enter == 1")
    nvim.ready()
    assert nvim.status()["context"]["window"] == 50000


def test_it_maps_no_global_key_and_starts_nothing_without_a_file(start):
    nvim = start()
    maps = nvim.lua(
        "vim.tbl_map(function(map) return { map.lhs, map.desc or '' } end, vim.api.nvim_get_keymap(''))"
    )
    own = [key for key, description in maps if "Agent" in description]
    assert "<Plug>(lsp-agent-ask)" in own
    assert all(key.startswith("<Plug>") for key in own)
    assert nvim.lua("require('lsp-agent').statusline()") == ""
    assert not nvim.process.children()
    nvim.run("require('lsp-agent').setup({ chat = { wdith = 50 } })")
    nvim.notice("no option chat.wdith")
    assert nvim.ask("Hello")["outcome"] == "done"


def test_the_help_tags_are_current(program, tmp_path):
    shutil.copy(PLUGIN / "doc/lsp-agent.txt", tmp_path)
    subprocess.run(
        [program, "--clean", "--headless", "-c", "helptags .", "-c", "quit"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "tags").read_text() == (PLUGIN / "doc/tags").read_text()
