"""Real Helix with no plugin, set up by the very lines in the docs."""

import re
import threading
from pathlib import Path

import pytest

from tests.support.editor_terminal import Terminal, program
from tests.support.files import git_init, write
from tests.support.questions import BOTH
from tests.support.service import call, reply, say, text_of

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
    """Chooses the agent's first action, which comes after those of Ruff."""
    helix.press("Space", "a")
    helix.until(f"Agent: {title}")
    above = helix.screen.split(f"Agent: {title}")[0]
    helix.press(*["Down"] * above.count("Ruff"), "Enter")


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

    helix.type(":write\r")
    helix.until(lambda: file.read_text() == SOURCE.replace("a - b", "a + b"))
    # Until Helix has noted its own save, it takes the file for one that another program changed.
    helix.until(lambda: "api/orders.py [+]" not in helix.screen)
    helix.type("u:write\r")
    helix.until(lambda: file.read_text() == SOURCE)


def test_the_documented_keys_chat_answer_stop_and_change_the_mode(helix, service, project):
    touch = {name: call("Bash", command=f"touch {name}") for name in ("denied", "allowed", "always")}
    service.script(*touch.values(), touch["always"], say("Thinking it over.", hold=threading.Event()))
    helix.press("Space", "A", "c")
    helix.until("Type below this line")
    helix.type("iPlease make a file")
    helix.until("Please make a file")
    helix.press("Escape")
    helix.until("NOR")
    helix.press("Space", "A", "s")
    for name, key in zip(touch, "nya", strict=True):
        helix.until(lambda name=name: re.search(rf"touch {name}\s.*Code actions:", helix.screen, re.DOTALL))
        helix.press("Space", "A", key)
    helix.until("Thinking")
    helix.until(lambda: len(service.requests) == 5)
    helix.press("Space", "A", "x")
    helix.until("*Stopped.*")
    assert "API rule." in text_of(service.requests[0])
    assert [name for name in touch if (project / name).exists()] == ["allowed", "always"]
    helix.press("Space", "A", "m")
    helix.until(lambda: re.search("accept", helix.screen, re.IGNORECASE))
    assert "/mode" not in helix.screen


def test_the_documented_key_allows_all_of_a_replys_edits(helix, service, project):
    service.script([call("Write", file_path=f"{name}.txt", content=f"{name}\n") for name in "abc"], "Made.")
    helix.type(':lsp-workspace-command lspAgent.prompt "Go"\r')
    helix.until("Question (1 of 3)")
    helix.press("Space", "A", "e")
    helix.until("Made.")
    assert [(project / f"{name}.txt").read_text() for name in "abc"] == ["a\n", "b\n", "c\n"]


def test_the_chat_follows_beside_the_file_a_save_answers_and_quitting_keeps_the_draft(
    helix, service, project, home
):
    file = project / "api/orders.py"
    prose = " ".join(f"word{number}" for number in range(40))
    steps = "".join(f"Step {number}.\n" for number in range(150))
    edit = call("Edit", file_path=str(file), old_string="a - b", new_string="a + b")
    service.script(reply(steps + prose, edit), call("Bash", command="cp api/orders.py seen"), "It adds now.")

    first_action(helix, "Run “make it add”")
    helix.until("Code actions: Allow")
    helix.until("Step 145.")
    helix.until(lambda: re.findall(r"word\d+", helix.screen) == prose.split())
    helix.until(lambda: re.search(r"NOR +api/orders.py", helix.screen))
    helix.press("Space", "A", "y")
    helix.until("Allow this command?")
    helix.press("Space", "A", "y")
    helix.until("Code actions: Run without saving")
    assert not (project / "seen").exists()
    helix.type(":write\r")
    helix.until("It adds now.")
    assert "a + b" in (project / "seen").read_text()

    helix.until("Done · context")
    helix.press("C-w", "h")
    helix.type("iNot sent yet")
    helix.until("Not sent yet")
    helix.press("Escape")
    helix.until("NOR")
    helix.type(":qa!\r")
    (chat,) = home.rglob("chat.md")
    helix.until(lambda: chat.read_text().endswith("-->\nNot sent yet\n"))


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
    helix.until("Done · context")
    helix.type(":write-all\r")
    helix.until(lambda: "[+]" not in helix.screen)
    assert "user: Postgres\n\nQ: Which parts?\nThe user: API; Docs" in text_of(service.requests[1])
