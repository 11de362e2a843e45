"""Several conversations at once: switching, questions in the background, reviews and the queue."""

import threading

import pytest

from tests.editors.neovim.conftest import ORDERS
from tests.editors.neovim.test_chat import CHAT, PROMPT
from tests.editors.neovim.test_questions import EDIT, READ, choosing
from tests.support.files import git_init, write
from tests.support.service import call, reply, say, text_of

METER = "vim.o.statusline = '%{%v:lua.require(\"lsp-agent\").statusline()%}'\n"
PLACE = "{ vim.api.nvim_get_current_win(), vim.fn.winnr('$'), vim.fn.tabpagenr('$'), vim.fn.mode() }"


def front(nvim):
    return nvim.status()["conversation"]["id"]


def states(nvim):
    return [each["state"] for each in (nvim.status() or {}).get("conversations", [])]


def go(nvim, command):
    """Runs a command that puts another conversation in front."""
    before = front(nvim)
    nvim.command(f"Agent {command}")
    nvim.until(lambda: front(nvim) != before)


def long_turn(nvim, service, *then):
    """Starts a turn that goes on when the returned event is set."""
    hold, count = threading.Event(), len(service.requests)
    service.script(reply("This reply takes its time.", *then, hold=hold))
    nvim.command("Agent ask A long task")
    service.wait_for_requests(count + 1)
    nvim.until(lambda: nvim.status()["state"] == "working")
    return hold


def chats(nvim):
    names = nvim.lua("vim.tbl_map(vim.api.nvim_buf_get_name, vim.api.nvim_list_bufs())")
    return {name.split("/")[2] for name in names if name.startswith("agent://") and name.endswith("/chat")}


def test_each_conversation_keeps_its_chat_draft_and_attachments(start, service):
    nvim = start("api/orders.py", init=choosing("New conversation", "About apples · idle · project")).ready()
    service.script("Apples are red.", "Pears are green.")
    nvim.ask("About apples")
    nvim.command("2Agent attach")
    nvim.type(":Agent ask<CR>More apples<Esc>\\s")
    nvim.until(lambda: len(states(nvim)) == 2 and "Apples are" not in nvim.chat())
    assert nvim.text_in(PROMPT) == ""
    nvim.type("uiAbout pears<CR>")
    nvim.sees("Pears are green.")
    assert "apples" not in text_of(service.requests[1])
    assert "sum(items)" not in text_of(service.requests[1])
    nvim.type("/switch<CR>")
    nvim.sees("Apples are red.")
    assert nvim.text_in(PROMPT) == "More apples"
    nvim.type("<CR>")
    nvim.turn_end(3)
    assert "sum(items)" in text_of(service.requests[2])
    assert "pears" not in text_of(service.requests[2])


def test_clear_takes_the_draft_along_and_close_drops_the_buffers(nvim, service):
    nvim.ask("First")
    first = front(nvim)
    go(nvim, "new")
    nvim.ask("Second")
    nvim.type(":Agent ask<CR>A draft<Esc>")
    nvim.sees("A draft")
    go(nvim, "clear")
    nvim.until(lambda: chats(nvim) == {first, front(nvim)})
    assert nvim.text_in(PROMPT) == "A draft"
    nvim.command("Agent close")
    assert not nvim.window(CHAT)
    go(nvim, "/close")
    nvim.until(lambda: len(nvim.events("closed")) == 2)
    assert (chats(nvim), states(nvim)) == ({first}, ["idle"])
    nvim.type(":Agent ask<CR><Up>")
    nvim.until(lambda: nvim.text_in(PROMPT) == "A draft")
    nvim.type("<C-u>/close<CR>")
    nvim.until(lambda: first not in chats(nvim) and "Closed the conversation" in nvim.chat())


def test_commands_and_prompts_keep_their_order_and_only_prompts_take_attachments(nvim, service):
    nvim.command("2Agent attach")
    nvim.command("Agent rename Totals")
    nvim.until(lambda: nvim.events("output"))
    nvim.run("vim.cmd('Agent btw Why?'); vim.cmd('Agent ask Next')")
    nvim.turn_end(2)
    sent = {"Why?" in text: text for text in map(text_of, service.requests)}
    assert "sum(items)" in sent[True]
    nvim.type(":Agent rename<CR>")
    nvim.until("vim.startswith(vim.fn.getcmdprompt(), 'The conversation')")
    nvim.type("Sums<CR>")
    nvim.until(lambda: nvim.status()["conversation"]["name"] == "Sums")
    nvim.run("vim.cmd('Agent clear'); vim.cmd('Agent ask Afresh')")
    nvim.turn_end(3)
    assert "Next" not in text_of(service.requests[-1])


def test_a_background_question_is_counted_takes_no_key_and_is_one_key_away(start, service, shop):
    nvim = start("api/orders.py", init=METER).ready()
    hold = long_turn(nvim, service, READ, EDIT)
    first = front(nvim)
    go(nvim, "new")
    nvim.command("Agent close")
    place = nvim.lua(PLACE)
    hold.set()
    assert "(:Agent question)" in nvim.notice("waits for you")
    nvim.sees("1 waiting")
    assert nvim.lua(PLACE) == place
    assert "sum(items, 0)" not in nvim.screen()
    nvim.type("\\a")
    nvim.notice("in another conversation")

    service.script(call("Bash", command="touch made"))
    nvim.command("Agent ask Make it")
    nvim.sees("2 waiting")
    nvim.type("\\a")
    assert nvim.turn_end()["conversation"] != first
    assert (shop / "made").exists()
    assert len(nvim.events("answered")) == 1

    nvim.type("]?")
    nvim.until(f"vim.bo.filetype == '{CHAT}'")
    assert front(nvim) == first
    nvim.type("\\a")
    nvim.turn_end(2)
    assert "sum(items, 0)" in (shop / "api/orders.py").read_text()
    nvim.until(lambda: "waiting" not in nvim.lua("require('lsp-agent').statusline()"))


def test_a_background_plan_opens_no_window_and_cancel_spares_it(nvim, service):
    nvim.command("Agent plan")
    hold = long_turn(nvim, service, call("ExitPlanMode", plan="# Plan\n\n1. Add tax.\n"))
    go(nvim, "new")
    place = nvim.lua(PLACE)
    hold.set()
    nvim.sees("“A long task” waits:")
    assert nvim.lua(PLACE) == place
    nvim.command("Agent cancel")
    nvim.ask("Hello")
    assert not nvim.events("answered")
    nvim.command("Agent question")
    nvim.until(lambda: nvim.lines() == ["# Plan", "", "1. Add tax."])


def test_a_file_of_another_repository_does_not_hide_a_question(nvim, service, shop, tmp_path):
    git_init(write(other := tmp_path.resolve() / "other", {"main.py": "pass\n"}))
    service.script(call("Bash", command="touch made"))
    nvim.command("Agent ask Make it")
    nvim.question()
    nvim.command(f"edit {other}/main.py")
    nvim.sees("“Make it” waits: Bash touch made")
    nvim.sees("1 waiting ]?")
    nvim.type("]?")
    nvim.until(f"vim.bo.filetype == '{CHAT}'")
    nvim.type("\\a")
    first = nvim.turn_end()["conversation"]
    assert (shop / "made").exists()
    nvim.type("iAnd now?<CR>")
    assert nvim.turn_end(2)["conversation"] == first
    assert "main.py" not in text_of(service.requests[-1])
    nvim.command("Agent explain")
    assert nvim.turn_end(3)["root"] == str(other)
    nvim.sees("Explain main.py")


def test_an_edit_during_a_turn_is_proposed_and_answered_in_the_file(nvim, service, shop):
    long_turn(nvim, service)
    first = front(nvim)
    nvim.command("Agent close")
    service.script(READ, EDIT, call("Bash", command="touch made"))
    nvim.type(":2Agent edit Start at zero<CR>")
    nvim.sees("return sum(items, 0)")
    assert not nvim.window(CHAT)
    nvim.type("\\a")
    nvim.question(2)
    nvim.type("]?")
    nvim.sees("$ touch made")
    nvim.type("\\a")
    nvim.notice("has finished")
    assert "sum(items, 0)" in (shop / "api/orders.py").read_text()
    assert (front(nvim), nvim.lua("vim.fn.winnr('$')")) == (first, 1)
    nvim.until(lambda: states(nvim) == ["working", "idle"])


def test_a_key_that_could_mean_two_questions_asks_which(start, service, shop):
    nvim = start("api/orders.py", init=choosing("touch made")).ready()
    service.script(call("Bash", command="touch made"), READ, EDIT)
    nvim.command("Agent ask Make it")
    nvim.question()
    nvim.command("2Agent edit Start at zero")
    nvim.sees("return sum(items, 0)")
    nvim.type("\\a")
    nvim.turn_end()
    assert (shop / "made").exists()
    assert (shop / "api/orders.py").read_text() == ORDERS


def test_a_hover_during_a_turn_shows_only_its_own_answer(nvim, service):
    hold, own = long_turn(nvim, service), threading.Event()
    nvim.command("Agent close")
    service.script(say("It adds the items up, and it gives back their sum.", hold=own))
    nvim.type("2G:Agent hover What is it?<CR>")
    nvim.sees("It adds")
    hold.set()
    nvim.turn_end()
    nvim.command("echo ''")
    assert "its time" not in nvim.screen()
    own.set()
    nvim.sees("It adds the items up, and it gives back their sum.")


@pytest.mark.parametrize(
    ("keys", "choices", "left"),
    [
        ("6G\\r", [], {"0"}),
        (":Agent revert all<CR>", ["Zero · 1 hunk"], {"1"}),
        ("\\R", ["One (this one)"], {"0"}),
        ("\\R", ["All of them"], set()),
    ],
)
def test_two_conversations_changes_in_one_file_are_told_apart(accepting, service, keys, choices, left):
    nvim = accepting("api/orders.py", init=choosing(*choices))
    changes = {"0": "sum(items)", "1": "len(items)"}
    for name, (new, old) in zip(("Zero", "One"), changes.items(), strict=True):
        go(nvim, "new")
        service.script(READ, call("Edit", file_path="api/orders.py", old_string=old, new_string=new))
        nvim.ask(name)
    nvim.command("Agent close")
    nvim.sees("\\r revert  “Zero”")
    nvim.sees("\\r revert  “One”")
    nvim.type(keys)
    expected = ORDERS
    for new in left:
        expected = expected.replace(changes[new], new)
    nvim.until(lambda: nvim.lines() == expected.splitlines() and nvim.screen().count("\\k keep") == len(left))


def test_queued_messages_are_edited_and_withdrawn_in_the_chat(nvim, service):
    hold = long_turn(nvim, service, READ)
    for text in ("Tpyo", "Never mind", "Last"):
        nvim.command(f"Agent ask {text}")
    nvim.go_to(CHAT, "(queued) Never mind")
    nvim.type("dd")
    nvim.until(lambda: "Never mind" not in nvim.chat() and "Last" in nvim.chat())
    nvim.go_to(CHAT, "(queued) Tpyo")
    nvim.type("<CR>ccTypo<C-j>fixed<CR>")
    nvim.until(lambda: "(queued) Typo fixed\n❯ (queued) Last" in nvim.chat())
    nvim.until(f"vim.bo.filetype == '{CHAT}'")
    nvim.go_to(CHAT, "(queued) Last")
    nvim.type("<CR>A but late")
    nvim.sees("Last but late")
    hold.set()
    nvim.turn_end()
    sent = text_of(service.requests[-1])
    assert "Typo\nfixed" in sent
    assert "Never mind" not in sent
    nvim.type("<CR>")
    nvim.notice("no longer waiting")
    assert nvim.lines() == ["Last but late"]


def test_a_restart_brings_back_every_conversation_with_its_queue(nvim, service, tmp_path):
    git_init(write(other := tmp_path.resolve() / "other", {"main.py": "pass\n"}))
    long_turn(nvim, service)
    first = front(nvim)
    nvim.command("Agent ask Later")
    nvim.command("Agent cancel")
    nvim.turn_end()
    nvim.sees("(queued) Later")
    go(nvim, "new")
    nvim.ask("Second")
    second = front(nvim)
    nvim.command(f"edit {other}/main.py")
    nvim.ask("Elsewhere")
    go(nvim, f"switch {second}")
    nvim.type(":Agent ask<CR>A draft")
    nvim.sees("A draft")
    before = {each["id"] for each in nvim.status()["conversations"]}
    nvim.server().kill()
    nvim.notice("Restarting")
    nvim.ready().until(lambda: front(nvim) == second and nvim.text_in(PROMPT) == "A draft")
    assert {each["id"] for each in nvim.status()["conversations"]} == before
    go(nvim, f"switch {first}")
    nvim.sees("Now in “A long task”")  # It moves the queued message down.
    assert nvim.chat().count("■ Stopped") == 1
    nvim.type("<Esc>")
    nvim.until("vim.fn.mode() == 'n'")
    nvim.go_to(CHAT, "(queued) Later")
    nvim.type("dd")
    nvim.until(lambda: "Later" not in nvim.chat())


def test_the_draft_of_an_empty_conversation_outlasts_a_restart(nvim):
    nvim.type(":Agent<CR>A draft")
    nvim.sees("A draft")
    first = front(nvim)
    nvim.server().kill()
    nvim.notice("Restarting")
    nvim.ready().type(" that goes on<CR>")
    nvim.sees("❯ A draft that goes on")
    assert chats(nvim) == {front(nvim)} != {first}


def test_a_worktrees_files_open_from_its_chat_and_merge_as_hunks(accepting, service, shop):
    nvim = accepting("api/orders.py", init=choosing("in a worktree"))
    nvim.command("Agent switch")
    nvim.until(lambda: nvim.status()["cwd"] != str(shop))
    own, folder = front(nvim), nvim.status()["cwd"]
    service.script(READ, EDIT, "See api/orders.py:2")
    nvim.ask("Start at zero")
    nvim.go_to(CHAT, "See api/orders.py:2")
    nvim.type("Wgf")
    nvim.sees("\\k keep")
    assert nvim.lua("{ vim.api.nvim_buf_get_name(0), vim.fn.line('.') }") == [f"{folder}/api/orders.py", 2]
    nvim.command("2Agent ask Why?")
    assert nvim.turn_end(2)["conversation"] == own
    assert (shop / "api/orders.py").read_text() == ORDERS
    nvim.command("buffer 1 | Agent merge")
    nvim.until(lambda: "sum(items, 0)" in nvim.lines()[1])
    nvim.sees("\\k keep")
    nvim.type("2G\\r")
    nvim.until(lambda: nvim.lines() == ORDERS.splitlines())


def test_a_small_screen_shows_the_name_and_who_waits(start, service):
    nvim = start("api/orders.py", size=(80, 20)).ready()
    hold = long_turn(nvim, service, call("Bash", command="touch " + "x" * 200))
    go(nvim, "new")
    nvim.ask("Round the totals")
    hold.set()
    nvim.sees("1 waiting ]?  Round")
    nvim.sees("“A long task” waits:")
