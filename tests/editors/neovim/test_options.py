"""Questions with options, on a small screen."""

from tests.editors.neovim.test_questions import choosing
from tests.support.questions import BOTH, DATABASE, PARTS, ask
from tests.support.service import results_of

CHAT = "lsp-agent-chat"


def test_enter_picks_and_ticks_and_keys_type_and_skip(start, service):
    nvim = start("api/orders.py", size=(80, 24)).ready()
    service.script(ask(DATABASE, PARTS, DATABASE | {"question": "%{1+1} <CR>?"}, PARTS))
    nvim.type(":Agent<CR>Go<CR><Esc>")
    nvim.sees("Postgres")
    nvim.go_to(CHAT, "SQLite")
    nvim.type("<CR>")
    for part in ("Docs", "API"):
        nvim.go_to(CHAT, f"[ ] {part}")
        nvim.type("<CR>")
        nvim.sees(f"[x] {part}")
    nvim.type("\\a")
    nvim.sees("? %{1+1} <CR>?")
    nvim.type("\\e2<CR>")
    nvim.sees("(4 of 4)")
    nvim.type("\\d")
    nvim.turn_end()
    (result,) = results_of(service.requests[1])
    assert all(part in result for part in ("user: SQLite", "user: API; Docs", "user: 2\n", "skipped"))
    nvim.until(lambda: "Which parts?\n    → Skipped" in nvim.chat())
    assert "Which parts?\n    → API; Docs" in nvim.chat()


def test_a_question_of_a_background_conversation_waits_and_a_picker_answers_it(start, service):
    nvim = start("api/orders.py", init=choosing("Postgres", "Web", "Docs", "Send these")).ready()
    service.script(BOTH)
    nvim.type(":Agent<CR>Go<CR><Esc>")
    nvim.question()
    nvim.command("Agent new")
    nvim.sees("waits: Which database?")
    nvim.command("Agent question")
    nvim.sees("Needs a server")
    nvim.command("Agent allow")
    nvim.question(2)
    nvim.command("Agent allow")
    nvim.turn_end()
    (result,) = results_of(service.requests[1])
    assert "user: Postgres" in result and "user: Web; Docs" in result
