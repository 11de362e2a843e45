"""What the agent gets from Neovim: saves, and the knowledge of the user's other language servers."""

import sys
from pathlib import Path

import pytest

from tests.editors.neovim.conftest import ORDERS
from tests.editors.neovim.driver import REPOSITORY, RUFF, second_server
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of

READ = call("Read", file_path="api/orders.py")
FORMATTER = """
vim.api.nvim_create_autocmd({ "BufWritePre", "BufWritePost" }, { command = "call setline(1, 'formatted')" })
"""
LUA_SERVER = f"""
vim.lsp.config("lua", {{
  cmd = {{ [[{REPOSITORY}/.tools/editors/bin/lua-language-server]], "--logpath", vim.fn.tempname() }},
  filetypes = {{ "lua" }},
  root_markers = {{ ".git" }},
}})
vim.lsp.enable("lua")
"""


def edit(path, old, new):
    return call("Edit", file_path=path, old_string=old, new_string=new)


def result(service, index=-1):
    return results_of(service.requests[index])[-1]


def test_the_agent_sees_the_new_error_that_ruff_finds_in_an_open_or_closed_file(accepting, service, shop):
    write(shop, {"api/orders.py": ORDERS + "old = missing_before\n"})
    nvim = accepting("api/orders.py", init=RUFF)
    nvim.until("#vim.diagnostic.get(0) > 0")
    service.script(READ, edit("api/orders.py", "sum(items)", "sum(itemz)"))
    nvim.ask("Break it")
    assert "Undefined name `itemz`" in result(service)
    assert "`missing_before`" not in result(service)

    service.script(call("Read", file_path="web/page.py"), edit("web/page.py", "'Shop'", "shop_name"))
    nvim.ask("And the other")
    assert "Undefined name `shop_name`" in result(service)
    assert (shop / "web/page.py").read_text() == "title = shop_name\n"
    assert nvim.lua("#vim.fn.getbufinfo({ buflisted = true })") == 1
    assert nvim.lua("vim.fn.bufloaded(...)", str(shop / "web/page.py")) == 0


def test_the_signs_follow_an_edit_while_the_user_is_in_the_prompt(accepting, service, shop):
    write(shop, {"api/orders.py": ORDERS.replace("sum(items)", "sum(itemz)")})
    nvim = accepting("api/orders.py", init=RUFF)
    nvim.sees("E     return sum")
    service.script(READ, edit("api/orders.py", "itemz", "items"), edit("api/orders.py", "len(", "size("))
    nvim.type(":Agent<CR>Go<CR>")
    nvim.sees("E     return size")
    assert "E     return sum" not in nvim.screen()


def test_a_file_loaded_unseen_runs_no_modeline_and_leaves_no_swap_file(accepting, service):
    watch = """
    _G.loaded = {}
    vim.o.modeline = true
    vim.api.nvim_create_autocmd("BufWinEnter", { pattern = "new.py", callback = function()
      table.insert(loaded, { vim.bo.tabstop, vim.fn.swapname("%") ~= "" })
    end })
    """
    nvim = accepting("api/orders.py", init=watch)
    service.script(call("Write", file_path="api/new.py", content="# vim: set tabstop=3 :\n"))
    nvim.ask("Write it")
    assert nvim.lua("loaded") == [[4, False]]
    nvim.command("edit api/new.py")
    assert nvim.lua("loaded")[-1] == [3, True]


def test_a_buffer_that_is_not_text_does_the_server_no_harm(nvim, shop):
    (shop / "blob.bin").write_bytes(bytes(range(256)) * 4)
    server = nvim.server()
    nvim.command("edit ++bin blob.bin")
    assert nvim.ask("Hello")["outcome"] == "done"
    nvim.command("%Agent attach")
    assert nvim.ask("And this?")["outcome"] == "done"
    assert nvim.server() == server


def test_only_a_verdict_on_the_present_text_counts_as_checked(accepting, service):
    slow = second_server(sys.executable, Path(__file__).with_name("pushing_server.py"))
    nvim = accepting("api/orders.py", init=slow)
    nvim.until("#vim.lsp.get_clients({ name = 'second', bufnr = 1 }) > 0")
    service.script(READ, edit("api/orders.py", "sum(items)", "BROKEN"))
    nvim.ask("Break it")
    assert "It is broken." in result(service)
    service.script(edit("api/orders.py", "BROKEN", "STALE"))
    nvim.ask("Mend it")
    assert "not checked" in result(service).lower()


def test_with_no_other_server_nothing_is_called_checked(accepting, service):
    nvim = accepting("api/orders.py")
    service.script(
        READ,
        edit("api/orders.py", "sum(items)", "sum(itemz)"),
        call("Navigate", operation="definition", file_path="api/orders.py", line=1, name="total"),
    )
    nvim.ask("Go")
    assert "not checked" in result(service, -2).lower()
    assert "No language server" in result(service)


def test_navigation_and_rename_come_from_a_real_language_server(start, service, shop):
    user = "local emoji = '😀😀' .. greet()\nreturn emoji\n"
    write(shop, {"lib.lua": "\nfunction greet() return 'hi' end\n", "main.lua": user})
    nvim = start("main.lua", init=LUA_SERVER).ready()
    nvim.type("f(h")
    nvim.until(
        """vim.iter(vim.lsp.get_clients({ name = "lua" })):any(function(lua)
          local params = vim.lsp.util.make_position_params(0, lua.offset_encoding)
          return type((lua:request_sync("textDocument/definition", params) or {}).result) == "table"
        end)"""
    )
    place = {"file_path": "main.lua", "line": 1, "name": "greet"}
    service.script(
        call("Navigate", operation="definition", **place),
        call("Navigate", operation="references", **place),
        call("Navigate", operation="symbols", file_path="lib.lua"),
        call("Navigate", operation="symbols", name="greet"),
        call("Navigate", operation="rename", new_name="welcome", **place),
    )
    nvim.command("Agent ask Look")
    assert len(nvim.question()["files"]) == 2
    for index in range(1, 5):
        assert "lib.lua:2" in result(service, index)
    assert "main.lua:1" in result(service, 2)
    assert nvim.lines() == user.splitlines()
    nvim.command("Agent allow")
    nvim.turn_end()
    assert nvim.lines() == user.replace("greet", "welcome").splitlines()
    assert "function welcome()" in (shop / "lib.lua").read_text()


@pytest.mark.parametrize("opened", ["lib.lua", "main.lua"])
def test_renaming_a_function_shows_the_error_in_the_file_that_uses_it(accepting, service, shop, opened):
    files = {
        "lib.lua": "function Greet() end\nfunction Other() end\n",
        "main.lua": "Old()\nGreet()\nOther()\n",
        ".luarc.json": '{"diagnostics": {"severity": {"undefined-global": "Error!"}, "workspaceDelay": 0,'
        ' "workspaceEvent": "OnChange"}}',
    }
    write(shop, files | {"lib.lua": files["lib.lua"] + "Old()\n"})
    nvim = accepting(opened, init=LUA_SERVER)
    nvim.until("#vim.diagnostic.get(0, { severity = 1 }) > 0")
    service.script(reply(edit("lib.lua", "Greet", "Welcome"), edit("lib.lua", "Other", "Another")))
    nvim.ask("Rename them")
    told = text_of(service.requests[-1]["messages"][-1])
    assert told.count("Errors where other files use Greet, Other:\nmain.lua:2: Undefined global `Greet`") == 1
    assert "main.lua:3" in told and "main.lua:1" not in told


def test_read_finds_a_symbol_that_only_the_language_server_knows(accepting, service, shop):
    write(shop, {"lib.lua": "local a = 1\n-- Sizes.\nlocal sizes = {\n  1,\n}\nreturn sizes, a\n"})
    nvim = accepting("lib.lua", init=LUA_SERVER)
    nvim.until(
        """vim.iter(vim.lsp.get_clients({ name = "lua" })):any(function(lua)
          local params = { textDocument = vim.lsp.util.make_text_document_params(0) }
          return type((lua:request_sync("textDocument/documentSymbol", params) or {}).result) == "table"
        end)"""
    )
    service.script(call("Read", file_path="lib.lua", symbol="sizes"))
    nvim.ask("Read it")
    assert result(service) == "2\t-- Sizes.\n3\tlocal sizes = {\n4\t  1,\n5\t}"


def test_a_shells_change_is_loaded_and_a_save_neither_formats_nor_asks(accepting, service, shop):
    nvim = accepting("api/orders.py", init=FORMATTER + "vim.o.autoread = false")
    service.script(
        call("Bash", command="sed -i s/count/size/ api/orders.py"),
        READ,
        edit("api/orders.py", "sum(items)", "0"),
    )
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.command("Agent allow")
    nvim.turn_end()
    expected = ORDERS.replace("count", "size").replace("sum(items)", "0")
    assert nvim.lines() == expected.splitlines()
    assert (shop / "api/orders.py").read_text() == expected
    assert not nvim.lua("vim.bo.modified")


def test_unsaved_work_is_never_saved_over_a_newer_file(nvim, service, shop):
    nvim.type("Go# mine<Esc>")
    nvim.until("vim.bo.modified")
    write(shop, {"api/orders.py": "# theirs\n"})
    service.script(call("Bash", command="touch made"))
    nvim.command("Agent ask Go")
    for count in (1, 2):
        nvim.question(count)
        nvim.command("Agent allow")
    nvim.turn_end()
    assert (shop / "api/orders.py").read_text() == "# theirs\n"
    assert nvim.lines()[-1] == "# mine"


def test_commands_run_in_the_python_environment_chosen_since_the_start(nvim, service):
    nvim.command("let $VIRTUAL_ENV = '/envs/chosen'")
    service.script(call("Bash", command="printenv VIRTUAL_ENV > /dev/stderr"))
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.command("Agent allow")
    nvim.turn_end()
    assert "/envs/chosen" in result(service)


def test_the_server_claims_completion_and_lenses_only_in_instruction_files(nvim):
    assert "lsp" not in nvim.lua("vim.bo.omnifunc .. vim.bo.tagfunc")
    nvim.command("edit api/CLAUDE.md")
    nvim.until("vim.bo.omnifunc == 'v:lua.vim.lsp.omnifunc'")
    nvim.sees("tokens")
