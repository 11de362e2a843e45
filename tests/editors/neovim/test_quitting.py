"""Quitting while a turn is running."""

import pytest

from tests.editors.neovim.test_conversations import go, long_turn


@pytest.fixture
def busy(nvim, service):
    """The turn is in the background, and the chat is open."""
    long_turn(nvim, service)
    go(nvim, "new")
    return nvim


@pytest.mark.parametrize("keys", [":wqa<CR>", ":wq<CR>", ":w | qa<CR>", "ZZ"])
def test_the_first_quit_writes_and_warns_and_the_second_quits(busy, shop, keys):
    busy.type(f"ggO# mine<Esc>{keys}")
    busy.notice("A turn is running")
    assert (shop / "api/orders.py").read_text().startswith("# mine")
    assert busy.window("lsp-agent-chat")
    busy.quit(keys)


@pytest.mark.parametrize("keys", [":qa!<CR>", "ZQ", ":lua vim.cmd.qall()<CR>"])
def test_a_forced_or_scripted_quit_is_not_stopped(busy, keys):
    busy.quit(keys)


def test_closing_one_window_of_several_gives_no_warning(busy):
    busy.type(":split<CR>:q<CR>:Agent ask<CR><Esc>:q<CR>")
    busy.until("vim.fn.winnr('$') == 1 and vim.fn.histget(':', -2) == 'Agent ask'")
    assert not [notice for notice in busy.lua("seen.notices") if "running" in notice]
    busy.type(":help<CR>:wincmd p<CR>:q<CR>")
    busy.notice("A turn is running")


def test_with_no_turn_running_it_quits_at_once(nvim):
    nvim.ask("Hello")
    nvim.until(lambda: nvim.status()["state"] == "idle")
    nvim.quit(":qa<CR>")
