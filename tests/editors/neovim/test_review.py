"""Keeping and reverting the agent's changes."""

import pytest

from tests.editors.neovim.conftest import ORDERS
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
    nvim.until("vim.fn.maparg(']h', 'n', false, true).desc == 'mine'")
    nvim.command("Agent next")
    assert nvim.lines() == ["RATE = 0.2"]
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
