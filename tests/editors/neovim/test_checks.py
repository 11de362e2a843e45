"""Checks in Neovim, on a small screen."""

import pytest

from tests.support.files import write
from tests.support.service import call

RULE = "Log with the logger, never with print."
CHECK = f"rule: {RULE}\nsource: CLAUDE.md\nforbid_code: {{pattern: print($$$)}}\npaths: ['*.py']\n"
SMALL = (80, 24)
ACCEPT_EDITS = "permissions = { defaultMode = 'acceptEdits', allow = { 'Bash' } }"


def enforce(word):
    return call(
        "Enforce", name=f"no-{word}", rule=f"Never {word}.", forbid_text=word, examples={"breaks": word}
    )


def test_a_breach_is_marked_as_it_is_typed_and_the_lens_opens_its_check(start, shop):
    write(shop, {"CLAUDE.md": f"# Shop\n\n- {RULE}\n", ".claude/checks/no-print.yml": CHECK})
    nvim = start("api/orders.py", size=SMALL, init="vim.diagnostic.config({ virtual_text = true })").ready()
    nvim.type("Gox = '😀'; print(x)<Esc>")
    nvim.sees(RULE)
    [found] = nvim.lua("vim.diagnostic.get(0)")
    assert (found["lnum"], found["col"], found["code"]) == (6, len("x = '😀'; ".encode()), "no-print")
    nvim.type("u")
    nvim.until("#vim.diagnostic.get(0) == 0")
    nvim.command("edit CLAUDE.md")
    nvim.sees("enforced by no-print")
    nvim.command("3")
    nvim.run("vim.lsp.codelens.run()")
    nvim.sees("forbid_code")


@pytest.mark.parametrize("chat_opens", ["true", "false"])
def test_one_key_in_the_file_saves_each_new_check(start, shop, service, chat_opens):
    init = f"vim.g.lsp_agent = {{ chat = {{ auto_open = {chat_opens} }} }}"
    nvim = start("api/orders.py", size=SMALL, init=init).ready()
    nvim.command(r"nnoremap <buffer> \c <Cmd>let g:own = 1<CR>")
    service.script([enforce("print"), enforce("eval")], "Noted.")
    nvim.ask("Never print or eval.")
    assert nvim.lua("vim.bo.filetype") == "python"
    for name in ("no-eval", "no-print"):
        nvim.sees(rf"\c /checks save {name}")
        nvim.type(r"\c")
        nvim.until((shop / f".claude/checks/{name}.yml").exists)
    nvim.until(lambda: len(nvim.events("output")) == 2)
    assert nvim.lua("vim.bo.filetype") == "python"
    nvim.until(r"vim.fn.maparg([[\c]]):find('own')")
    nvim.type(r"\c")
    nvim.until("vim.g.own")


@pytest.mark.parametrize("chat_opens", ["true", "false"])
def test_a_refusal_names_its_rule_and_a_broken_turn_is_not_called_done(start, shop, service, chat_opens):
    write(shop, {".claude/checks/no-print.yml": CHECK})
    init = f"vim.g.lsp_agent = {{ chat = {{ auto_open = {chat_opens} }}, settings = {{ {ACCEPT_EDITS} }} }}"
    nvim = start("api/orders.py", size=SMALL, init=init).ready()
    service.script(
        call("Write", file_path="new.py", content="print(1)\n"),
        call("Enforce", waive="no-print", reason="It is a script."),
    )
    nvim.command("Agent ask Print it.")
    nvim.question()
    nvim.sees(r"\a Allow" if chat_opens == "true" else "Waive the check no-print once?")
    service.script(call("Bash", command="echo 'print(1)' > new.py"), *["Finished."] * 4)
    nvim.command("Agent deny")
    [broken] = nvim.turn_end()["broken"]
    assert broken["name"] == "no-print"
    warning = nvim.events("notice")[-1]["text"]
    if chat_opens == "true":
        nvim.until(lambda: nvim.chat().count(warning) == 1)
        assert f"denied by the check no-print\n    {RULE}" in nvim.chat()
    else:
        assert warning[:30] in nvim.lua("seen.notices")[-1]


def test_the_code_action_proposes_a_check_and_the_line_gets_its_lens(start, shop, service):
    write(shop, {"CLAUDE.md": f"# Shop\n\n- {RULE}\n", "api/old.py": "print('old')\n"})
    nvim = start("CLAUDE.md", size=SMALL).ready()
    service.script(
        call("Enforce", name="no-print", rule=RULE, paths=["*.py"], forbid_code={"pattern": "print($$$)"}),
        "Saved.",
    )
    nvim.command("3")
    nvim.run(
        "vim.lsp.buf.code_action({ apply = true, filter = function(a) return a.title:find('Enforce') end })"
    )
    nvim.sees(r"\a Allow")
    assert "api/old.py:1" in nvim.chat()
    nvim.command("Agent allow")
    nvim.turn_end()
    nvim.command("Agent close")
    nvim.sees("enforced by no-print")
