"""The chat window and its prompt buffer."""

import os
import threading

from tests.support.files import git_init, write
from tests.support.service import call, cut, reply, say, text_of, thinking

CHAT, PROMPT = "lsp-agent-chat", "lsp-agent-prompt"
MENU = "vim.tbl_map(function(item) return item.word end, vim.fn.complete_info({ 'items' }).items)"


def test_a_reply_streams_beside_the_file_while_the_user_types(nvim, service):
    hold = threading.Event()
    service.script(say("The **first** half of it, and the second half.", hold=hold))
    nvim.type(":Agent ask What is this?<CR>Go# typed")
    nvim.sees("The first half")
    assert "second half" not in nvim.chat()
    hold.set()
    nvim.sees("second half.")
    nvim.type(" on")
    nvim.until(lambda: nvim.lines()[-1] == "# typed on")
    assert nvim.lua("vim.fn.mode()") == "i"
    assert nvim.style_of("first").get("bold")


def test_calls_and_thinking_are_folded_until_opened(nvim, service):
    service.script(reply(thinking("A private thought."), call("Read", file_path="web/page.py")), "Seen.")
    nvim.ask("Read it")
    nvim.sees("Seen.")
    assert "title = 'Shop'" not in nvim.chat()
    assert "A private thought." not in nvim.chat()
    nvim.go_to(CHAT, "Read web/page.py")
    nvim.type("<CR>")
    nvim.sees("title = 'Shop'")
    nvim.type("zR")
    nvim.sees("A private thought.")
    nvim.type("zM")
    nvim.until(lambda: "title = 'Shop'" not in nvim.chat())


def test_the_chat_follows_the_stream_only_from_its_end(nvim, service):
    hold = threading.Event()
    service.script(say("\n\n".join(f"row {n}." for n in range(200)), hold=hold), "Later.")
    nvim.command("Agent ask Count")
    nvim.until(lambda: "row 80." in nvim.chat())
    assert "row 0." not in nvim.screen()
    nvim.go_to(CHAT, "row 0.")
    nvim.command("wincmd p")
    hold.set()
    nvim.until(lambda: "row 199." in nvim.chat())
    assert "row 0." in nvim.screen()
    nvim.ask("More")
    nvim.sees("Later.")


def test_the_prompt_completes_sends_and_remembers(nvim, service):
    nvim.type(":Agent<CR>/comp")
    nvim.until(lambda: "/compact" in nvim.lua(MENU))
    nvim.type("<C-u>Compare @pag")
    nvim.until(lambda: nvim.lua(MENU) == ["@web/page.py"])
    nvim.type("<Tab><CR><C-j>with this<CR>")
    nvim.turn_end()
    sent = text_of(service.requests[0])
    assert "Compare @web/page.py\nwith this" in sent
    assert "title = 'Shop'" in sent
    assert "Rule of api." in sent
    nvim.type("a draft<Up>")
    nvim.until(lambda: nvim.text_in(PROMPT) == "Compare @web/page.py\nwith this")
    nvim.type("<Down>")
    nvim.until(lambda: nvim.text_in(PROMPT) == "a draft")
    nvim.type("<S-Tab>")
    nvim.sees("Auto-accept edits")


def test_live_output_and_a_subagents_steps_show_under_their_call(nvim, service, shop):
    os.mkfifo(shop / "gate")
    service.script(
        call("Agent", description="Look around", prompt="Find the page"),
        call("Read", file_path="web/page.py"),
        "It is in web.",
        call("Bash", command="printf '\\033[32m%s\\033[0m\\n' $((6 * 7))! && cat gate"),
    )
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.command("Agent allow")
    nvim.sees("    42!")
    (shop / "gate").write_text("")
    nvim.sees("Done.")
    assert "    42!" in nvim.chat()
    assert "Read web/page.py" not in nvim.chat()
    nvim.go_to(CHAT, "Look around")
    nvim.type("za")
    nvim.sees("    ✓ Read web/page.py")
    assert nvim.chat().count("It is in web.") == 1


def test_a_message_sent_meanwhile_waits_in_view_and_then_joins(nvim, service):
    hold = threading.Event()
    service.script(reply("Looking.", call("Read", file_path="web/page.py"), hold=hold))
    nvim.command("Agent ask First")
    nvim.until(service.holding.is_set)
    nvim.command("Agent ask Second")
    nvim.sees("(queued) Second")
    hold.set()
    nvim.sees("Done.")
    assert "(queued)" not in nvim.chat()
    assert nvim.chat().count("Second") == 1
    assert "Second" in text_of(service.requests[1])


def test_control_c_stops_the_turn(nvim, service):
    service.script(say("This reply never comes to its end.", hold=threading.Event()))
    nvim.type(":Agent<CR>Go<CR>")
    nvim.sees("working…")
    nvim.until(service.holding.is_set)
    nvim.type("<C-c>")
    assert nvim.turn_end()["outcome"] == "cancelled"
    nvim.sees("ready")


def test_a_reply_that_was_cut_is_not_shown_twice(nvim, service):
    service.script(cut("A false start that goes on and on for a good while."), "The real answer.")
    nvim.ask("Go")
    nvim.sees("The real answer.")
    assert "A false" not in nvim.chat()


def test_a_side_question_keeps_its_answer_apart(nvim, service):
    hold = threading.Event()
    service.script(say("One long answer that is all of a piece.", hold=hold), "Aside.")
    nvim.command("Agent ask Go")
    nvim.sees("One long")
    nvim.command("Agent btw And this?")
    nvim.sees("Aside.")
    hold.set()
    nvim.sees("One long answer that is all of a piece.")


def test_selections_a_terminal_and_the_quickfix_list_can_be_attached(nvim, service, shop):
    write(shop, {".env": "TOKEN=hunter2\n"})
    nvim.command("silent vimgrep /Shop\\|TOKEN/j web/page.py .env")
    nvim.command("Agent attach quickfix")
    nvim.command(
        "new | call jobstart(['sh', '-c', 'echo from the shell; echo left out; cat'], {'term': v:true})"
    )
    nvim.sees("left out")
    nvim.type("ggV:Agent attach<CR>:wincmd p<CR>")
    nvim.notice("terminal:1-1")
    nvim.type("2G^wve:Agent ask Why?<CR>")
    nvim.until(lambda: nvim.events("question") or nvim.events("turnEnd"))
    nvim.command("Agent deny")
    nvim.turn_end()
    sent = text_of(service.requests[0])
    assert "web/page.py:1: title = 'Shop'" in sent
    assert "from the shell" in sent
    assert "left out" not in sent
    assert "hunter2" not in sent
    assert "\nsum\n" in sent
    nvim.ask("Again")
    assert text_of(service.requests[1]).count("from the shell") == 1


def test_a_hidden_chat_stays_hidden_and_gives_quiet_notices(start, service):
    nvim = start("api/orders.py", init="vim.g.lsp_agent = { chat = { auto_open = false } }").ready()
    service.script(call("Bash", command="touch " + "x" * 200), "It is made.\n\n" + "Really. " * 100)
    nvim.command("Agent ask Make it")
    nvim.notice(":Agent question")
    nvim.command("Agent allow")
    nvim.notice("Done. It is made.")
    assert nvim.lua("vim.fn.winnr('$')") == 1


def test_the_models_text_stays_text(nvim, service):
    hostile = "%{execute('let g:ran = 1')}%#Error#"
    service.script(
        call("Bash", command="touch *a* __b__ `c` | let g:ran = 1"),
        "Odd \0 \x1b[31m bytes\r\n```\nnever closed\n\nvim: set tabstop=3 :",
    )
    nvim.command(f"Agent rename {hostile}")
    nvim.command("Agent ask Go | let g:ran = 1")
    nvim.sees("$ touch *a* __b__ `c` | let g:ran = 1")
    nvim.command("Agent deny")
    nvim.go_to(CHAT, "tabstop=3")
    nvim.command("doautocmd BufRead")
    assert nvim.lua("vim.bo.tabstop") == 8
    part = nvim.lua("require('lsp-agent').statusline({ full = true })")
    assert hostile in nvim.lua("vim.api.nvim_eval_statusline(..., { maxwidth = 200 }).str", part)
    assert nvim.lua("vim.g.ran") is None


def test_each_project_has_its_own_chat(nvim, service, tmp_path):
    other = tmp_path.resolve() / "other"
    write(other, {"main.py": "pass\n"})
    git_init(other)
    service.script("For the shop.", "For the other.")
    nvim.ask("One")
    nvim.command(f"edit {other}/main.py")
    nvim.ask("Two")
    nvim.sees("For the other.")
    assert "For the shop." not in nvim.chat() + text_of(service.requests[1])
    nvim.command("buffer orders")
    nvim.sees("For the shop.")


def test_the_chat_survives_its_windows_and_buffers_being_closed(nvim):
    nvim.ask("Hello")
    nvim.go_to(CHAT, "Done.")
    nvim.command("bwipeout")
    nvim.until("vim.fn.winnr('$') == 1")
    nvim.command("Agent open")
    nvim.sees("Done.")
    nvim.command("tabnew | Agent open")
    nvim.sees("Done.")
    nvim.command("quit")
    assert nvim.lua("{ vim.fn.tabpagenr('$'), vim.fn.winnr('$') }") == [1, 1]


def test_hover_streams_into_a_float_and_stays_on_the_range(nvim, service):
    hold = threading.Event()
    service.script(say("It adds the items up, and it gives back their sum.", hold=hold))
    nvim.type("2G:Agent hover What does it return?<CR>")
    nvim.sees("It adds")
    assert not nvim.window(CHAT)
    assert "What does it return?" in text_of(service.requests[0])
    hold.set()
    nvim.sees("their sum.")
    nvim.turn_end()
    nvim.type("$")
    nvim.until("#vim.api.nvim_list_wins() == 1")
    nvim.type("K")
    nvim.sees("their sum.")
    assert len(service.requests) == 1


def test_a_long_write_shows_its_progress_until_it_is_whole(nvim, service):
    hold = threading.Event()
    service.script(reply(call("Write", file_path="long.py", content="x = 1\n" * 500), hold=hold))
    nvim.command("Agent ask Write it")
    nvim.sees("characters so far")
    hold.set()
    nvim.until(lambda: "characters so far" not in nvim.chat() and "long.py" in nvim.chat())
