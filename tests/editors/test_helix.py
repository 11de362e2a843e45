"""Real Helix with no plugin, set up by the very lines in the docs."""

import re
from pathlib import Path

import pytest

from tests.support.editor_terminal import Terminal, program
from tests.support.files import git_init, write
from tests.support.questions import BOTH
from tests.support.service import call, reply, text_of

DOC = (Path(__file__).parents[2] / "docs/other-editors.md").read_text(encoding="utf-8")
SOURCE = "# AI: make it add\ndef total(a, b):\n    return 'é' and a - b\n"


@pytest.fixture
def helix(service, project, home):
    languages, config = re.findall(r"```toml\n(.*?)```", DOC, re.DOTALL)
    write(home / ".config/helix", {"languages.toml": languages, "config.toml": config})
    git_init(
        write(project, {"api/orders.py": SOURCE, "api/CLAUDE.md": "API rule.", "web/CLAUDE.md": "Web rule."})
    )
    with Terminal([program("hx"), "api/orders.py"], project) as terminal:
        terminal.until("Agent: ")
        yield terminal


def first_action(helix, title):
    helix.press("Space", "a")
    helix.until(f"Agent: {title}")
    helix.press("Enter")


def test_a_comment_asks_an_action_approves_and_one_undo_takes_the_edit_back(helix, service, project):
    file = project / "api/orders.py"
    edit = call("Edit", file_path=str(file), old_string="a - b", new_string="a + b")
    service.script(reply("The sign is wrong.", edit), "It adds now.")

    first_action(helix, "Run “make it add”")
    helix.until("+    return 'é' and a + b")
    assert "API rule." in text_of(service.requests[0])
    assert "Web rule." not in text_of(service.requests[0])
    first_action(helix, "Allow: Edit")
    helix.until("It adds now.")
    helix.until("Done · context")

    helix.press("C-w", "h")
    helix.type(":write\r")
    helix.until(lambda: file.read_text() == SOURCE.replace("a - b", "a + b"))
    # Until Helix has noted its own save, it takes the file for one that another program changed.
    helix.until(lambda: "api/orders.py [+]" not in helix.screen)
    helix.type("u:write\r")
    helix.until(lambda: file.read_text() == SOURCE)


def test_the_chat_sends_a_message_and_a_bare_command_denies(helix, service, project):
    service.script(call("Bash", command="touch made"), "As you wish.")
    helix.type(":lsp-workspace-command lspAgent.chat\r")
    helix.until("Type below this line")
    helix.type("iPlease make a file")
    helix.until("Please make a file")
    helix.press("Escape")
    helix.until("NOR")
    first_action(helix, "Send “Please make a file”")
    helix.until("Question:")
    helix.type(":lsp-workspace-command lspAgent.deny\r")
    helix.until("As you wish.")
    assert "API rule." in text_of(service.requests[0])
    assert not (project / "made").exists()


def test_the_first_action_saves_a_new_check_and_typing_a_breach_shows_its_rule(helix, service, project):
    enforce = call(
        "Enforce", name="no-eval", rule="Never use eval.", forbid_text="eval", examples={"breaks": "eval"}
    )
    service.script(enforce, "Noted.")
    helix.type(':lsp-workspace-command lspAgent.prompt "Never use eval."\r')
    helix.until("Done · context")
    helix.press("C-w", "h")
    helix.type("j")
    first_action(helix, "Save to project: no-eval")
    helix.until((project / ".claude/checks/no-eval.yml").exists)
    helix.type("Ox = eval")
    helix.until("x = eval")
    helix.press("Escape")
    helix.until(lambda: re.search(r"x = eval +Never use eval", helix.screen))


def test_an_action_picks_an_option_and_the_chat_takes_several(helix, service):
    service.script(BOTH, "Decided.")
    helix.type(':lsp-workspace-command lspAgent.prompt "Go"\r')
    helix.until("2. SQLite: One file")
    first_action(helix, "Answer: 1. Postgres")
    helix.until("3. Docs")
    helix.type("geA1 3")
    helix.until("1 3")
    helix.press("Escape")
    helix.until("NOR")
    first_action(helix, "Answer “1 3”")
    helix.until("Decided.")
    assert "user: Postgres\n\nQ: Which parts?\nThe user: API; Docs" in text_of(service.requests[1])
