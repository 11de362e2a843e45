"""The keys that answer: they work everywhere, approve only what was seen, and never fall through."""

import sys
import threading

import pytest

from tests.editors.neovim.conftest import ORDERS
from tests.editors.neovim.driver import RUFF
from tests.editors.neovim.test_questions import EDIT, READ, choosing
from tests.support.files import write
from tests.support.service import call, reply, text_of

SEEN = "(require('lsp-agent.questions').seen() or {}).id"
MODE = "vim.api.nvim_get_mode().mode"
THREE_EDITS = reply(
    EDIT,
    call("Edit", file_path="api/orders.py", old_string="len(items)", new_string="len(list(items))"),
    call("Write", file_path="api/tax.py", content="RATE = 0.2\n"),
)


def touch(name):
    return call("Bash", command=f"touch {name}")


def read(nvim, count):
    """Waits until that question has been in view for as long as the plugin wants."""
    wanted = nvim.question(count)["id"]
    nvim.until(lambda: nvim.lua(SEEN) == wanted)


def test_the_keys_on_screen_answer_in_each_window_and_mode(nvim, service, shop):
    places = [
        ("", "n", "\\a"),
        ("V", "V", "\\a"),
        ("<Esc>:edit web/page.py<CR>", "n", "\\a"),
        ("A # \\a<Cmd>silent write<CR>", "i", "<C-G>a"),
        ("<Esc>:Agent question<CR>", "n", "\\a"),
        ("i", "i", "<C-G>a"),
        ("\\alpha in C:\\app too", "i", "<C-G>a"),
        ("<Esc>:1wincmd w<CR>:split | terminal cat<CR>i", "t", "<C-G>a"),
    ]
    service.script(*(touch(number) for number in range(len(places))))
    nvim.command("Agent ask Go")
    for count, (there, mode, key) in enumerate(places, 1):
        nvim.question(count)
        nvim.type(there)
        nvim.until(f"{MODE} == '{mode}'")
        nvim.until(lambda key=key: f"{key} Allow" in nvim.chat())
        window = nvim.lua("vim.fn.win_getid()")
        assert len(nvim.events("answered")) == count - 1
        nvim.type(key)
        nvim.until(lambda count=count: len(nvim.events("answered")) == count)
        assert nvim.lua(f"{{ vim.fn.win_getid(), {MODE} }}") == [window, mode]
    nvim.turn_end()
    assert all((shop / str(number)).exists() for number in range(len(places)))
    assert nvim.lines(1) == ORDERS.splitlines()
    assert nvim.lines(nvim.lua("vim.fn.bufnr('page.py')")) == ["title = 'Shop' # \\a"]
    assert "\\alpha in C:\\app too" in text_of(service.requests[-1])
    assert nvim.text_in("lsp-agent-prompt") == ""


def test_no_key_falls_through_and_the_users_maps_come_back(start, service):
    own = """
    _G.pressed = {}
    vim.keymap.set('n', '<LocalLeader>e', function() table.insert(pressed, 'e') end)
    vim.keymap.set('n', '<LocalLeader>A', function() table.insert(pressed, 'A') end, { buffer = 1 })
    """
    nvim, before, between = start("api/orders.py", init=own).ready(), threading.Event(), threading.Event()

    def press_idly(keys):
        for key in keys:
            count = nvim.lua("#seen.notices")
            nvim.type(f"\\{key}")
            nvim.until(f"#seen.notices > {count}")
        assert nvim.lua(f"{{ {MODE}, vim.fn.line('.'), vim.fn.col('.') }}") == ["n", 2, 5]
        assert nvim.lines() == ORDERS.splitlines()

    service.script(reply(touch("one"), hold=before), reply(touch("two"), hold=between))
    nvim.type("2G^:Agent ask Go<CR>")
    nvim.until(lambda: nvim.status()["state"] == "working")
    press_idly("adrkcyv")
    before.set()
    nvim.question()
    nvim.type("\\a")
    nvim.until(lambda: nvim.events("answered"))
    press_idly("aAdeErkc")
    assert not nvim.lua("pressed")
    between.set()
    nvim.question(2)
    nvim.type("\\a")
    nvim.turn_end()
    nvim.until("not vim.fn.maparg('<LocalLeader>A', 'n', false, true).desc")
    press_idly("adrkc")
    nvim.type("\\e\\A")
    nvim.until(lambda: nvim.lua("pressed") == ["e", "A"])


def test_a_pause_in_a_longer_map_of_the_users_approves_nothing(start, service, shop):
    own = "vim.o.timeoutlen = 1; vim.keymap.set('n', '<Leader>at', function() _G.pressed = true end)"
    nvim = start("api/orders.py", init=own).ready()
    service.script(touch("one"))
    nvim.command("Agent ask Go")
    nvim.sees("<C-G>a Allow")
    nvim.sees("\\d Deny")
    nvim.type("\\at\\a")
    assert "use <C-G>a" in nvim.notice("begins a map of yours")
    assert nvim.lua(f"{{ pressed, {MODE} }}") == [True, "n"]
    assert not nvim.events("answered")
    nvim.type("<C-g>a")
    nvim.turn_end()
    assert (shop / "one").exists()
    nvim.until("vim.fn.maparg('<C-g>a', 'n', false, true).buffer ~= 1")
    nvim.type("<C-g>a")
    nvim.notice("No question is waiting")


def test_a_key_pressed_early_or_twice_or_out_of_sight_approves_nothing(start, service, shop):
    nvim = start("api/orders.py").ready()
    service.script(touch("one"), touch("two"))
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.command("Agent close")
    nvim.type("\\a")
    nvim.sees("$ touch one")
    assert "not answered" in nvim.notice("press the key again")
    assert nvim.lua("vim.fn.bufnr()") == 1
    nvim.type("\\a")
    nvim.question(2)
    nvim.run("require('lsp-agent').setup({ answer_delay = 3600 * 1000 }); seen.notices = {}")
    nvim.type("\\a\\A\\y\\d")
    nvim.until("#seen.notices == 4")
    nvim.command("Agent cancel")
    nvim.turn_end()
    assert [event["choice"] for event in nvim.events("answered")] == ["allow", "cancelled"]
    assert not (shop / "two").exists()


def test_always_takes_one_key_and_another_edits_the_rule(start, service, shop):
    nvim = start("api/orders.py", init=choosing("this conversation")).ready()
    service.script(
        touch("one"), touch("one"), call("Bash", command="mkdir a"), call("Bash", command="mkdir b")
    )
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.type("\\A")
    assert "mkdir a" in nvim.question(2)["title"]
    nvim.type("\\E<C-u>Bash(mkdir *)<CR>")
    nvim.turn_end()
    assert (shop / "b").exists()
    assert not (shop / ".claude/settings.local.json").exists()


def test_a_replys_edits_are_seen_together_and_allowed_with_one_key(start, service, shop):
    nvim = start("api/orders.py", size=(80, 24)).ready()
    service.script(READ, THREE_EDITS)
    nvim.type(":Agent<CR>Go<CR>")
    nvim.sees("1 of 3")
    nvim.type("<C-g>v")
    for part in ("sum(items, 0)", "len(list(items))", "RATE = 0.2", "\\y "):
        nvim.sees(part)
    assert nvim.style_of(", 0)")["background"] != nvim.style_of("sum(items, 0)")["background"]
    nvim.type("\\a")
    nvim.sees("2 of 3")
    nvim.type("\\y")
    nvim.turn_end()
    assert len(nvim.events("question")) == 2
    assert (shop / "api/tax.py").exists()
    assert nvim.lua("{ vim.fn.tabpagenr('$'), vim.bo.filetype }") == [1, "lsp-agent-prompt"]


def test_amending_opens_at_the_change_and_the_amendment_is_never_lost(start, service, shop):
    write(shop, {"api/orders.py": "pass\n" * 80 + ORDERS})
    nvim = start("api/orders.py").ready()
    service.script(READ, EDIT, EDIT)
    nvim.command("tab split | tabprevious | Agent ask Go")
    nvim.question()
    nvim.type("\\e")
    nvim.until("vim.wo.diff")
    assert nvim.lua("{ vim.fn.line('.'), vim.fn.foldclosed('.') }") == [82, -1]
    nvim.type("A  # my way")
    nvim.sees("<C-G>d")
    nvim.type("<C-g>dLike this<CR>")
    nvim.question(2)
    assert "# my way" in text_of(service.requests[-1])
    assert nvim.lua(f"{{ vim.fn.tabpagenr(), {MODE} }}") == [1, "n"]
    nvim.type("\\eA  # unsent<Esc>:wq<CR>")
    nvim.sees("You have amended this")
    assert nvim.lua("{ vim.fn.tabpagenr(), vim.fn.tabpagenr('$') }") == [1, 2]
    nvim.command("Agent cancel")
    kept = int(nvim.notice("was not sent").rpartition(" ")[2].rstrip(")"))
    assert nvim.lines(kept)[81].endswith("# unsent")


def test_a_plan_is_sent_back_as_edited_or_approved_with_auto_accept(nvim, service):
    plan = call("ExitPlanMode", plan="# Plan\n\n1. Add tax.\n")
    service.script(plan, plan)
    nvim.command("Agent plan Add tax")
    nvim.sees("\\a Approve  \\A Approve and auto-accept")
    nvim.go_to("markdown", "1. Add tax.")
    nvim.type("o2. Round it.<Esc>:Agent ask<CR>Not yet<CR>")
    nvim.notice("send your amendment too")
    nvim.type("<C-g>d<Esc>")
    nvim.question(2)
    assert "Not yet" in text_of(service.requests[-1])
    assert "2. Round it." in text_of(service.requests[-1])
    nvim.type("\\A")
    nvim.turn_end()
    nvim.until(lambda: nvim.status()["mode"] == "acceptEdits")


@pytest.mark.parametrize(
    ("mode", "keys"),
    [
        ("default", ["\\a", "\\a", "\\a"]),
        pytest.param("auto", ["\\k"], marks=pytest.mark.skipif(sys.platform != "linux", reason="Sandbox")),
    ],
)
def test_a_fix_with_a_test_run_and_a_lint_run_takes_six_keys_or_two(start, service, shop, mode, keys):
    test = "from api.orders import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    write(shop, {"api/orders.py": ORDERS.replace("sum(items)", "sum(itemz)"), "test_orders.py": test})
    write(shop, {".gitignore": "__pycache__\n.*_cache\n"})
    settings = f"{{ permissions = {{ defaultMode = '{mode}' }} }}"
    options = f"vim.g.lsp_agent = {{ answer_delay = 500, settings = {settings} }}"
    nvim = start("api/orders.py", init=RUFF + choosing("Agent: Fix") + options, size=(80, 24)).ready()
    nvim.until("#vim.diagnostic.get(0) > 0")
    service.script(
        READ,
        call("Edit", file_path="api/orders.py", old_string="itemz", new_string="items"),
        call("Bash", command="python -m pytest -q"),
        call("Bash", command="ruff check ."),
    )
    nvim.type("2Ggra")
    for count, key in enumerate(keys, 1):
        if mode == "default":
            read(nvim, count)
        else:
            nvim.turn_end()
            nvim.sees("\\k keep")
        nvim.type(key)
    assert nvim.turn_end()["outcome"] == "done"
    nvim.until(
        lambda: [nvim.status()[name] for name in ("state", "pending", "unreviewed")] == ["idle", [], 0]
    )
    nvim.until(lambda: "\\k keep" not in nvim.screen())
    assert len("".join(keys)) == {"default": 6, "auto": 2}[mode]
    assert "1 passed" in text_of(service.requests[-1])
    assert "All checks passed" in text_of(service.requests[-1])
    assert (shop / "api/orders.py").read_text() == ORDERS
    layout = f"{{ {MODE}, vim.fn.bufnr(), vim.fn.winnr('$'), vim.fn.tabpagenr('$'), vim.bo.modified }}"
    assert nvim.lua(layout) == ["n", 1, 3, 1, False]  # The file, and the chat's two windows.
