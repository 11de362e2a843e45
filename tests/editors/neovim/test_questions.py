"""Code actions, and the questions that the agent asks before it acts."""

import threading

from tests.editors.neovim.conftest import ORDERS
from tests.editors.neovim.driver import RUFF
from tests.support.files import write
from tests.support.service import call, reply, text_of

READ = call("Read", file_path="api/orders.py")
EDIT = call("Edit", file_path="api/orders.py", old_string="sum(items)", new_string="sum(items, 0)")


def choosing(*titles):
    """Configuration that picks, from each list, the next of these."""
    return f"""
    local wanted = vim.split({"|".join(titles)!r}, "|")
    vim.ui.select = function(items, options, on_choice)
      local title = table.remove(wanted, 1)
      for index, item in ipairs(items) do
        if (options.format_item or tostring)(item):find(title, 1, true) then return on_choice(item, index) end
      end
      error("Not offered: " .. title)
    end
    """


def test_fix_on_a_diagnostic_shows_a_diff_and_one_undo_takes_it_back(start, service, shop):
    broken = ORDERS.replace("sum(items)", "sum(itemz)")
    write(shop, {"api/orders.py": broken})
    meter = "vim.o.statusline = '%{%v:lua.require(\"lsp-agent\").statusline()%}'"
    nvim = start("api/orders.py", init=RUFF + choosing("Agent: Fix") + meter).ready()
    nvim.sees(f"agent {nvim.status()['context']['percent']}%")
    assert nvim.status()["context"]["used"] > 0
    nvim.until("#vim.diagnostic.get(0) > 0")
    service.script(READ, call("Edit", file_path="api/orders.py", old_string="itemz", new_string="items"))
    nvim.type("2Ggra")
    nvim.sees("+    return sum(items)")
    assert nvim.lines() == broken.splitlines()
    sent = text_of(service.requests[0])
    assert "Undefined name `itemz`" in sent
    assert "Rule of api." in sent
    assert "Rule of web." not in sent
    nvim.type("\\a")
    nvim.turn_end()
    assert nvim.lines() == ORDERS.splitlines()
    assert (shop / "api/orders.py").read_text() == ORDERS
    nvim.type("u")
    nvim.until(lambda: nvim.lines() == broken.splitlines())


def test_the_edit_action_asks_what_to_do_and_a_range_command_need_not(start, service):
    nvim = start("api/orders.py", init=choosing("Agent: Edit")).ready()
    nvim.type("Vjgra")
    nvim.until("vim.fn.getcmdprompt() == 'Edit: '")
    nvim.type("Add a docstring<CR>")
    nvim.turn_end()
    assert "Add a docstring" in text_of(service.requests[0])
    assert "return sum(items)" in text_of(service.requests[0])
    nvim.type("<Esc>:5,6Agent edit Use a loop<CR>")
    nvim.turn_end(2)
    assert "Use a loop" in text_of(service.requests[1])
    assert "return len(items)" in text_of(service.requests[1])


def test_an_edit_is_its_own_undo_step_amid_the_users_typing(accepting, service, shop):
    nvim, hold = accepting("api/orders.py"), threading.Event()
    service.script(READ, reply(EDIT, hold=hold))
    nvim.type(":Agent ask Go<CR>Go# mine")
    nvim.until(lambda: nvim.lines()[-1] == "# mine")
    hold.set()
    nvim.turn_end()
    assert nvim.lines()[1] == "    return sum(items, 0)"
    assert (shop / "api/orders.py").read_text() == ORDERS
    nvim.type("<Esc>u")
    nvim.until(lambda: nvim.lines() == [*ORDERS.splitlines(), "# mine"])


def test_a_denial_carries_feedback_and_a_closed_dialog_answers_nothing(nvim, service):
    service.script(READ, EDIT)
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.type("\\d<Esc>:Agent question<CR>")
    nvim.until("vim.bo.filetype == 'lsp-agent-chat'")
    assert not nvim.events("answered")
    nvim.type("\\dNot like that<CR>")
    nvim.sees("Denied: Not like that")
    nvim.turn_end()
    assert "Not like that" in text_of(service.requests[-1])


def test_always_shows_its_rule_for_editing_and_can_save_it(start, service, shop):
    nvim = start("api/orders.py", init=choosing("from now on")).ready()
    service.script(call("Bash", command="touch one"), call("Bash", command="touch two"))
    nvim.command("Agent ask Go")
    rule = nvim.question()["rule"]
    nvim.sees("Always: touch commands")
    nvim.type(":Agent always<CR>")
    nvim.until(lambda: nvim.lua("vim.fn.getcmdline()") == rule)
    nvim.type("<C-u>Bash(touch *)<CR>")
    nvim.turn_end()
    assert (shop / "two").exists()
    assert "Bash(touch *)" in (shop / ".claude/settings.local.json").read_text()


def test_a_tweak_to_a_proposal_is_kept_and_saving_it_accepts_nothing(start, service, shop):
    (shop / "api/orders.py").write_bytes(ORDERS.replace("\n", "\r\n").encode())
    nvim = start("api/orders.py").ready()
    service.script(READ, EDIT)
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.type("\\e:%s/, 0/, 10/<CR>:write<CR>")
    nvim.notice("Your changes are kept")
    assert nvim.lua("vim.wo.diff")
    assert not nvim.events("answered")
    nvim.type("\\a")
    nvim.turn_end()
    expected = ORDERS.replace("sum(items)", "sum(items, 10)").replace("\n", "\r\n")
    assert (shop / "api/orders.py").read_bytes() == expected.encode()
    assert nvim.lua("vim.fn.tabpagenr('$')") == 1


def test_a_plan_opens_as_a_buffer_to_edit_and_approve(nvim, service):
    service.script(call("ExitPlanMode", plan="# Plan\n\n1. Add tax.\n"))
    nvim.command("Agent plan Add tax")
    nvim.go_to("markdown", "1. Add tax.")
    nvim.type("o2. Round it.<Esc>\\a")
    nvim.turn_end()
    assert "2. Round it." in text_of(service.requests[-1])
    assert not nvim.window("markdown")
    nvim.until(lambda: nvim.status()["mode"] != "plan")
