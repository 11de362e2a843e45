"""Keeping and reverting the agent's changes."""

import re
import threading
from random import Random

import pytest

from tests.editors.neovim.conftest import ORDERS
from tests.editors.neovim.test_questions import EDIT, READ
from tests.support.files import write
from tests.support.service import call, reply, text_of

LISTED = "vim.tbl_map(function(item) return item.text end, vim.fn.getqflist())"
OWN_MAP = "vim.keymap.set('n', ']h', '<Nop>', { buffer = 1, desc = 'mine' })"


@pytest.fixture
def changed(accepting, service):
    nvim = accepting("api/orders.py", init=OWN_MAP)
    service.script(
        call("Read", file_path="api/orders.py"),
        reply(
            call("Edit", file_path="api/orders.py", old_string="sum(items)", new_string="0"),
            call("Edit", file_path="api/orders.py", old_string="len(items)", new_string="1"),
            call("Write", file_path="api/tax.py", content="RATE = 0.2\n"),
        ),
    )
    nvim.ask("Go")
    nvim.command("Agent close")
    nvim.sees("return len(items)")
    return nvim


def test_hunks_are_marked_and_kept_or_reverted_one_by_one_while_the_user_edits(changed, service):
    nvim = changed
    assert nvim.style_of("return 0")["background"] != nvim.style_of("return sum(items)")["background"]
    nvim.type("ggO# mine<Esc>]h")
    nvim.until("vim.fn.line('.') == 3")
    nvim.type("\\k")
    nvim.until(lambda: "return sum(items)" not in nvim.screen())
    nvim.type("]h\\r")
    nvim.until(lambda: nvim.lines() == ["# mine", *ORDERS.replace("sum(items)", "0").splitlines()])
    nvim.until(lambda: "\\k keep" not in nvim.screen())
    nvim.type("]h")
    nvim.until(lambda: nvim.lines() == ["RATE = 0.2"])
    nvim.type("\\K<C-o>")
    nvim.until("vim.fn.maparg(']h', 'n', false, true).desc == 'mine'")
    nvim.ask("And now?")
    assert "revert" in text_of({"messages": service.requests[-1]["messages"][-1:]}).lower()


def test_the_quickfix_list_follows_the_review(changed, shop):
    nvim = changed
    nvim.until(lambda: nvim.command("Agent changes") or "created" in nvim.lua(LISTED))
    assert nvim.lua(LISTED)[:2] == ["+1 -1  return 0", "+1 -1  return 1"]
    nvim.type("gg\\k")
    nvim.until(lambda: nvim.lua(LISTED)[0] == "+1 -1  return 1")
    nvim.command("Agent revert all")
    nvim.until(lambda: not nvim.lua(LISTED))
    assert not (shop / "api/tax.py").exists()
    assert nvim.lines(1) == ORDERS.replace("sum(items)", "0").splitlines()


def test_open_buffers_follow_a_move_and_windows_outlast_a_delete(nvim, service, shop):
    service.script(call("Move", source="api/orders.py", destination="api/sales.py"))
    nvim.command("Agent ask Move it")
    nvim.question()
    nvim.command("Agent allow")
    nvim.turn_end()
    assert nvim.lua("vim.api.nvim_buf_get_name(0)") == str(shop / "api/sales.py")
    service.script(call("Delete", file_path="api/sales.py"))
    nvim.command("Agent ask Delete it")
    nvim.question(2)
    nvim.command("Agent allow")
    nvim.turn_end(2)
    assert not (shop / "api/sales.py").exists()
    assert nvim.lua("vim.fn.winnr('$')") == 3


def test_the_hunk_keys_outlast_a_plugin_that_maps_them_late_and_then_go_back_to_it(changed):
    nvim = changed
    nvim.command("edit web/page.py")
    nvim.run("vim.keymap.set('n', ']h', function() _G.theirs = true end, { buffer = true })")
    page = nvim.lua("vim.fn.bufnr()")
    nvim.until("vim.fn.maparg(']h', 'n', false, true).desc == 'Agent: next'")
    nvim.type("]h")
    nvim.until("vim.fn.bufnr() == 1 and vim.fn.line('.') == 2")
    nvim.command(f"buffer {page} | Agent keep all")
    nvim.until("not require('lsp-agent.review').files()[1]")
    assert not nvim.lua("_G.theirs")
    nvim.type("]h")
    nvim.until("_G.theirs")


def test_a_key_away_from_the_change_takes_the_only_one_in_view_and_no_other(accepting, service):
    nvim = accepting("api/orders.py")
    service.script(READ, EDIT)
    nvim.ask("Go")
    nvim.sees("\\k keep")
    nvim.type(":Agent ask<CR>")
    nvim.until(lambda: "\\k keep" not in nvim.screen())  # In Insert mode it would be text.
    nvim.type("<Esc>\\r")
    nvim.until(lambda: nvim.lines(1) == ORDERS.splitlines())
    nvim.until("not require('lsp-agent.review').files()[1]")
    nvim.type("\\r")
    nvim.notice("no changes to review")
    assert nvim.lua("vim.bo.filetype") == "lsp-agent-prompt"


@pytest.mark.parametrize("path", ["a.py", "a.lua"])  # Neovim comes with a parser for only one of them.
def test_a_proposed_line_has_syntax_colours_and_its_changed_word_stands_out(start, service, shop, path):
    write(shop, {path: "return one + alpha\n"})
    nvim = start(path, init="vim.g.lsp_agent = { chat = { auto_open = false } }").ready()
    service.script(
        call("Read", file_path=path), call("Edit", file_path=path, old_string="alpha", new_string="beta")
    )
    nvim.command("highlight Statement guifg=#ff00ff | Agent ask Go")
    nvim.sees("one + beta")
    backgrounds = set()
    for background in ("dark", "light"):
        nvim.command(f"set background={background} | highlight Statement guifg=#ff00ff")
        assert nvim.style_of("return one + beta")["foreground"] == 0xFF00FF
        backgrounds |= {
            nvim.style_of(text)["background"] for text in ("one + alpha", "alpha", "one + beta", "beta")
        }
    assert len(backgrounds) == 8


def test_the_diff_view_shows_every_file_side_by_side_and_follows_the_review(changed, shop):
    nvim = changed
    nvim.resize(80, 24)
    nvim.until("#require('lsp-agent.review').files() == 2")
    nvim.type("\\v")
    nvim.until(lambda: re.search(r"2- +return sum\(items\) +│ 2\+ +return 0", nvim.screen()))
    for part in ("api/orders.py  +2 −2", "api/tax.py  +1 −0  created", "RATE = 0.2", "gK/gR all", "q close"):
        nvim.sees(part)
    nvim.type("\\r")
    nvim.sees("api/orders.py  +1 −1")
    assert "len(items)" in nvim.lua("vim.fn.getline('.')")
    assert nvim.lines(1) == ORDERS.replace("len(items)", "1").splitlines()
    nvim.type(f"gT5GA  # {'é語' * 20}end<Esc>gt")
    nvim.until(lambda: nvim.screen().count("語") == 40 and nvim.screen().count("end") == 2)
    nvim.type("]h\\R")
    nvim.until(lambda: "tax.py  +" not in nvim.screen() and not (shop / "api/tax.py").exists())
    nvim.type("<CR>")
    nvim.until("vim.fn.bufnr() == 1 and vim.fn.line('.') == 6 and vim.fn.tabpagenr('$') == 1")
    nvim.type(":Agent diff<CR>gK")
    nvim.sees("There are no changes to review.")
    nvim.type("q")
    nvim.until("vim.fn.tabpagenr('$') == 1 and vim.fn.bufexists('agent://diff') == 0")
    assert nvim.lua("{ vim.fn.bufnr(), vim.wo.winbar, vim.wo.wrap }") == [1, "", True]


def test_the_two_sides_of_any_diff_are_the_two_texts(start):
    nvim, random = start(), Random(18)
    sides = """
    local before, after, width = ...
    local files = { { path = "a.txt", before = before, after = after } }
    local question = { files = files, upcoming = {}, header = "" }
    local file = require("lsp-agent.diff.files").of_question(question)[1]
    local widths = {}
    for _, row in ipairs(require("lsp-agent.diff.columns").rows({ file }, width)) do
      local line = table.concat(vim.tbl_map(function(chunk) return chunk[1] end, row.chunks))
      if row.line then
        table.insert(widths, vim.tbl_map(vim.api.nvim_strwidth, { line:match("^(.*)│"), line }))
      end
    end
    return { file.parts, widths }
    """
    for _ in range(60):
        words = ["a", "b c", "", "\té語 " * 9, "x" * 50]
        before = random.choices(words, k=random.randrange(30))
        after = [line for old in before for line in random.choices([[old], [], [old, "new"]], [8, 1, 1])[0]]
        width = random.randrange(20, 100)
        parts, widths = nvim.run(sides, *("".join(f"{line}\n" for line in s) for s in (before, after)), width)
        rebuilt = list(before)
        for part in reversed(parts):
            assert before[part["old"] :][: len(part["removed"])] == part["removed"]
            assert after[part["new"] :][: len(part["added"])] == part["added"]
            rebuilt[part["old"] : part["old"] + len(part["removed"])] = part["added"]
        assert rebuilt == after
        assert all(left == (width - 1) // 2 and whole <= width for left, whole in widths)


def test_following_shows_the_agents_file_but_waits_for_a_user_who_is_typing(accepting, service, shop):
    nvim, hold = accepting("api/orders.py"), threading.Event()
    page = str(shop / "web/page.py")
    service.script(call("Read", file_path="web/page.py"), "Read it.", READ, EDIT, reply("Done.", hold=hold))
    nvim.type(":Agent follow<CR>:Agent<CR>Look<CR>A draft")
    nvim.turn_end()
    nvim.until("vim.fn.bufname(vim.fn.winbufnr(1)):match('page.py') and vim.fn.getline('.') == 'A draft'")
    nvim.type("<Esc>:1wincmd w<CR>:Agent ask Go<CR>A # mine")
    nvim.until(lambda: len(nvim.events("toolResult")) == 3)
    assert nvim.lua("{ vim.api.nvim_buf_get_name(0), vim.fn.mode() }") == [page, "i"]
    nvim.type("<Esc>")
    nvim.until("vim.fn.bufnr() == 1 and vim.fn.line('.') == 2")
    hold.set()
    assert nvim.lines(nvim.lua("vim.fn.bufnr(...)", page)) == ["title = 'Shop' # mine"]

    nvim.turn_end(2)
    nvim.ask("Again")
    nvim.type(":edit CLAUDE.md<CR>:Agent ask<CR>")
    nvim.until("vim.fn.mode() == 'i'")
    nvim.run("vim.ui.select = function(items, _, choose) choose(items[1]) end")
    nvim.command("Agent rewind")
    nvim.until(lambda: nvim.events("draft"))
    assert nvim.lua("vim.fs.basename(vim.fn.bufname(vim.fn.winbufnr(1)))") == "CLAUDE.md"
