"""The meter, the context view and the pickers."""

from tests.editors.neovim.test_questions import choosing
from tests.support.service import call, say, text_of

CONTEXT = "lsp-agent-context"


def test_the_meter_turns_yellow_at_half_and_red_at_three_quarters(start, service):
    nvim = start("api/orders.py", init="vim.o.statusline = '%{%v:lua.require(\"lsp-agent\").statusline()%}'")
    nvim.ready()
    assert nvim.lua("require('lsp-agent').highlight()") is None
    for percent, group in ((51, "LspAgentWarn"), (76, "LspAgentHigh")):
        usage = {
            "input_tokens": percent * 2000,
            "cache_read_input_tokens": 0,
            "cache_creation_input_tokens": 0,
        }
        service.script(say("Fine.", usage=usage))
        nvim.ask("Go")
        nvim.sees(f"agent {percent}%")
        colour = nvim.lua("vim.api.nvim_get_hl(0, { name = ... }).fg", group)
        assert nvim.style_of(f"agent {percent}%")["foreground"] == colour


def test_the_status_follows_the_focused_file(nvim, shop):
    nvim.until(lambda: str(shop / "api/CLAUDE.md") in nvim.status()["instructions"])
    nvim.command("edit web/page.py")
    nvim.until(lambda: str(shop / "web/CLAUDE.md") in nvim.status()["instructions"])
    assert str(shop / "api/CLAUDE.md") not in nvim.status()["instructions"]


def test_items_in_the_context_view_can_be_opened_pinned_and_dropped(nvim, service):
    service.script(call("Read", file_path="web/page.py"), "A reply worth keeping.")
    nvim.ask("Read it")
    nvim.command("Agent close")
    nvim.command("Agent context")
    nvim.sees("System prompt")
    assert nvim.style_of("■ Tools")["foreground"] != nvim.style_of("■ System prompt")["foreground"]
    nvim.go_to(CONTEXT, "Read web/page.py")
    nvim.type("<CR>")
    nvim.sees("title = 'Shop'")
    nvim.type("q")
    nvim.until(f"vim.bo.filetype == '{CONTEXT}'")
    nvim.type("d")
    nvim.until(lambda: nvim.events("output"))
    nvim.until(lambda: "Read web/page.py" not in nvim.text_in(CONTEXT))
    nvim.go_to(CONTEXT, "A reply worth")
    nvim.type("p")
    nvim.until(lambda: len(nvim.events("output")) == 2)
    nvim.until(lambda: "pinned A reply worth" in nvim.text_in(CONTEXT))
    nvim.go_to(CONTEXT, "A reply worth")
    nvim.type("p")
    nvim.until(lambda: "pinned" not in nvim.text_in(CONTEXT))
    nvim.type("q")
    nvim.ask("Next")
    assert "title = 'Shop'" not in text_of(service.requests[-1])
    assert text_of(service.requests[-1]).count("A reply worth keeping.") == 1


def test_resume_rewind_and_memory_have_pickers(start, service, shop):
    choices = choosing("About apples", "About pears", "the chat only", "CLAUDE.md")
    nvim = start("api/orders.py", init=choices).ready()
    service.script("Apples are red.", "Pears are green.")
    nvim.ask("About apples")
    nvim.ask("About pears")
    nvim.command("Agent clear")
    nvim.until(lambda: "Apples" not in nvim.chat())
    nvim.command("Agent resume")
    nvim.sees("Pears are green.")
    nvim.command("Agent rewind")
    nvim.until(lambda: "Pears are" not in nvim.chat() and "Apples are red." in nvim.chat())
    nvim.go_to("lsp-agent-chat", "Apples")
    nvim.command("Agent memory")
    nvim.until("vim.fn.expand('%:t') == 'CLAUDE.md'")
    assert nvim.window("lsp-agent-chat")


def test_the_command_completes_subcommands_skills_and_mentions(start, shop):
    skill = shop / ".claude/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\ndescription: Ship it\n---\nShip it.\n")
    nvim = start("api/orders.py").ready()

    def completions(line):
        return nvim.lua("vim.fn.getcompletion(..., 'cmdline')", line)

    nvim.until(lambda: {"ask", "hover", "compact", "handoff", "deploy"} <= set(completions("Agent ")))
    nvim.until(lambda: completions("Agent ask see @pag") == ["@web/page.py"])
    assert completions("1,2Agent revert a") == ["all"]
    assert completions("Agent /clo") == ["/close"]
