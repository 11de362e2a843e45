"""What the chat shows of the agent's work, and what can be done from there."""

import difflib
import random
import re
import threading
import unicodedata

from tests.support.service import call, reply, say, text_of, thinking

CHAT, PROMPT = "lsp-agent-chat", "lsp-agent-prompt"
EDIT = call("Edit", file_path="api/orders.py", old_string="len(items)", new_string="len(list(items))")
TABLE = """\
| File | 説明 | Lines |
|:--|--|--:|
| `a\\|b.py` | 注文の合計 **total** | 12 |
| web/page.py | The page that shows the total to the customer | 1200 |
"""
DRAW = """
local page, source, width = require("lsp-agent.page").new(), ...
require("lsp-agent.chat.markdown").draw(page, source, width)
return page.lines
"""
DRAW_DIFF = """
local page = require("lsp-agent.page").new()
require("lsp-agent.chat.diff").draw(page, ..., { path = "a", context = 1 })
return page.lines
"""


def cells(text):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in text)


def test_calls_show_what_they_did_and_a_turn_ends_with_its_changes(accepting, service):
    nvim = accepting("api/orders.py")
    service.script(
        [call("Read", file_path="api/orders.py"), call("Grep", pattern="Shop")],
        reply(thinking("One more."), call("Read", file_path="CLAUDE.md"), call("Read", file_path="gone.py")),
        EDIT,
        call("Write", file_path="web/new.py", content="x = 1\n"),  # Held for the rule of web.
        call("Bash", command="seq 101 120; sh -c 'touch made; exit 3'"),
        call("Bash", command="sh -c 'touch no'"),
    )
    nvim.command("Agent ask Go")
    nvim.question()
    nvim.sees("? Bash seq")
    assert nvim.chat().count("Bash seq") == 1
    nvim.command("Agent allow")
    nvim.question(2)
    nvim.sees("? Bash sh")
    nvim.command("Agent deny Not that")
    nvim.sees("Changed 2 files, +1 −1")
    nvim.sees("→ Review changes")
    assert nvim.lua("require('lsp-agent').statusline()").endswith(" · 2 to review")
    chat = nvim.chat()
    assert "✓ Read 2 files, searched once  orders.py, CLAUDE.md\n▸ ✗ Read gone.py" in chat
    assert "✓ Edit api/orders.py:6  +1 −1" in chat
    assert "6 -    return len(items)\n  6 +    return len(list(items))" in chat
    assert "↻ Write web/new.py" in chat
    assert "Rule of web." not in chat
    assert "exit 3 · " in chat
    assert " s · allowed" in chat
    assert "    119\n    120" in chat
    assert "    101" not in chat
    assert "⊘ Bash sh -c 'touch no'" in chat
    assert "Denied: Not that" in chat
    assert nvim.style_of("⊘") == nvim.style_of("↻") != nvim.style_of("✗")
    assert nvim.style_of("+    return len(list")["background"] != nvim.style_of("-    return")["background"]
    assert nvim.style_of("list(items")["background"] != nvim.style_of("+    return len(list")["background"]

    nvim.go_to(CHAT, "✓ Edit")
    nvim.type("<CR>")
    nvim.until(lambda: nvim.lua("{ vim.fn.expand('%:t'), vim.fn.line('.') }") == ["orders.py", 6])
    nvim.go_to(CHAT, "Read 2 files")
    nvim.type("<CR>")
    nvim.go_to(CHAT, "✓ Read CLAUDE.md")
    assert "Root rule." not in nvim.chat()
    nvim.type("<CR>")
    nvim.sees("Root rule.")

    nvim.type("zM")
    nvim.command("Agent mode")
    nvim.until(lambda: nvim.status()["mode"] == "auto")
    service.script(say("This reply never comes to its end.", hold=threading.Event()))
    nvim.command("Agent ask More")
    nvim.sees("This reply")
    nvim.command("Agent cancel")
    nvim.sees("■ Stopped")
    assert "Mode" not in nvim.chat()
    nvim.command("Agent restart")
    nvim.until(lambda: len(nvim.events("pastTurn")) == 2)
    nvim.sees("■ Stopped")
    nvim.until(lambda: "6 +    return len(list(items))" in nvim.chat())
    assert "Changed 2 files, +1 −1" in nvim.chat()


def test_tables_and_task_lists_fit_the_window(nvim, service):
    service.script(f"{TABLE}\n- [x] Done\n- [ ] To do\n\n```\n- [ ] code\n| a |\n|---|\n```")
    nvim.ask("Sum up")
    nvim.sees("☐ To do")
    assert "- ☑ Done\n- ☐ To do\n\n```\n- [ ] code\n| a |\n|---|" in nvim.chat()
    assert "a|b.py      │ 注文の合計 total" in nvim.chat()
    assert nvim.style_of("total  ").get("bold")
    nvim.command("Agent open tab")
    nvim.sees("│ The page that shows the total to the customer │  1200")
    nvim.resize(30, 40)
    nvim.sees("• File: web/page.py")

    chance, words = random.Random(1), ["a", "漢字", "naïve", "🙂", "`x_y`", "**b c**", "long" * 9, "字" * 15]
    for _ in range(150):
        columns, width = chance.randint(1, 4), chance.randint(12, 90)
        rows = [
            [" ".join(chance.choices(words, k=chance.randint(1, 4))) for _ in range(columns)] for _ in "abc"
        ]
        rule = chance.choices(["-", ":-:", "-:"], k=columns)
        source = "\n".join(f"|{'|'.join(row)}|" for row in [rows[0], rule, *rows[1:]])
        lines = nvim.run(DRAW, source, width)
        if lines[0].startswith("• "):
            assert len(lines) == 2 * columns
            continue
        assert max(map(cells, lines)) <= width
        parts = [line.replace("┼", "│").split("│") for line in lines]
        assert len({tuple(map(cells, each[:-1])) for each in parts}) == 1
        for column in range(columns):
            written = "".join(row[column] for row in rows).translate(dict.fromkeys(map(ord, " `*")))
            assert "".join(each[column] for each in parts).replace(" ", "").replace("─", "") == written


def test_a_name_in_a_commands_output_reads_as_it_was_written(nvim):
    nvim.command("Agent open")
    nvim.command("Agent rename a*b [c] \\d")
    nvim.sees("“a*b [c] \\d”")


def test_a_diff_shows_every_changed_line_with_its_number(start):
    nvim, chance = start(init="vim.g.lsp_agent = { autostart = false }"), random.Random(2)
    texts = ["", "a", "b", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ no", " c"]
    for _ in range(150):
        old = chance.choices(texts, k=chance.randint(0, 25))
        new = list(old)
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randint(0, 2)] = chance.choices(texts, k=chance.randint(0, 2))
        diff = list(difflib.unified_diff(old, new, "a", "b", lineterm=""))
        drawn = [line for line in nvim.run(DRAW_DIFF, "\n".join(diff)) if line.strip() != "⋮"]
        rows = [re.fullmatch(r" +(\d+) ([-+ ])(.*)", line).groups() for line in drawn]
        assert all((old if sign == "-" else new)[int(number) - 1] == text for number, sign, text in rows)
        changed = [line for line in diff[2:] if line[0] in "+-"]
        assert [sign + text for _, sign, text in rows if sign != " "] == changed


def test_rewinding_from_a_prompt_puts_it_above_what_is_typed(start, service):
    picker = "vim.ui.select = function(items, _, choose) choose(items[1]) end"
    nvim = start("api/orders.py", init=picker).ready()
    service.script("First answer.", "Second answer.")
    nvim.ask("One")
    nvim.ask("Two")
    nvim.sees("<CR> rewind")
    nvim.type(":Agent ask<CR>half typed<Esc>")
    nvim.sees("half typed")
    nvim.go_to(CHAT, "❯ Two")
    nvim.type("<CR>")
    nvim.until(lambda: nvim.text_in(PROMPT) == "Two\n\nhalf typed")
    nvim.until(lambda: "First answer." in nvim.chat() and "Second answer." not in nvim.chat())
    nvim.go_to(CHAT, "❯ One")  # The rewind has replayed it.
    nvim.type("<CR>")
    nvim.until(lambda: nvim.text_in(PROMPT) == "One\n\nTwo\n\nhalf typed")


def test_the_prompt_answers_only_a_question_that_was_seen_before_the_typing(nvim, service, shop):
    hold = threading.Event()
    long = call("Write", file_path="api/long.py", content="".join(f"x{n} = 1\n" for n in range(99)))
    service.script(reply("Here is the file.", long, hold=hold), call("Bash", command="sh -c 'touch no'"))
    nvim.type(":Agent<CR>Go<CR>yes")
    nvim.until(lambda: nvim.text_in(PROMPT) == "yes")
    hold.set()
    nvim.sees("? Write api/long.py")
    nvim.sees("this will be queued")
    assert " Amend" in nvim.screen()
    assert "x98" not in nvim.screen()
    nvim.type("<CR>")
    nvim.until(lambda: "(queued) yes" in nvim.chat())
    assert not nvim.events("answered")

    nvim.sees("<CR> answers")
    nvim.type("yes<CR>")
    nvim.sees("? Bash sh")
    assert (shop / "api/long.py").exists()
    nvim.sees("<CR> answers")
    nvim.type("use make<CR>")
    nvim.sees("Denied: use make")
    nvim.turn_end()
    assert "use make" in text_of(service.requests[-1])
    assert not (shop / "no").exists()
