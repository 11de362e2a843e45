"""Checks for people: diagnostics, lenses and the code action, through the real server."""

import psutil
import pytest
from lsprotocol import types

from tests.lsp.conftest import PLUGIN, launch  # noqa: F401
from tests.support.agent import user_settings
from tests.support.checks import by_script
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of

RULE = "Log with the logger, never with print."
NO_PRINT = f"rule: {RULE}\nsource: CLAUDE.md\npaths: ['*.py']\nforbid_code: {{pattern: print($$$)}}\n"
CHECK = ".claude/checks/no-print.yml"
OLD = "def old():\n    print('old')\n\n\ndef other():\n    return 1\n"
FILES = {"CLAUDE.md": f"# Shop\n\n- Be brief.\n- {RULE}\n", CHECK: NO_PRINT, "a.py": OLD}


@pytest.fixture
def start(launch, project):  # noqa: F811
    async def start(files=None, profile="neovim", plugin=None, *, in_git=True, **options):
        write(project, FILES | (files or {}))
        if in_git:
            git_init(project)
        return await launch(profile, plugin, **options)

    return start


async def shown(editor, buffer, *expected):
    """Waits until the file has exactly these diagnostics, each a code and a line."""
    uri = getattr(buffer, "uri", None) or buffer.as_uri()

    def present():
        return [(each.code, each.range.start.line) for each in editor.diagnostics.get(uri, ())]

    await editor.until(lambda: uri in editor.diagnostics and present() == [*expected])
    return editor.diagnostics[uri]


async def lenses(editor, buffer):
    found = await editor.request(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensParams(buffer.id))
    return {each.range.start.line: each.command for each in found if "enforced" in each.command.title}


@pytest.mark.parametrize("profile", ["neovim", "vscode", "eglot"])
async def test_a_breach_is_marked_as_it_is_typed_and_linked_to_its_rule(start, project, profile):
    editor = await start({"a.py": b"\xef\xbb\xbf" + OLD.replace("\n", "\r\n").encode()}, profile)
    buffer = editor.open(project / "a.py")
    editor.type(buffer, "x = '😀é\f\u2028'; print('漢😀')")
    [found] = await shown(editor, buffer, ("no-print", 6))
    assert (found.message, found.source) == (RULE, "lsp-agent")
    assert found.range == buffer.range_of("print('漢😀')")
    [related] = found.related_information
    assert (related.location.uri, related.location.range.start.line) == ((project / "CLAUDE.md").as_uri(), 3)
    assert found.code_description.href == f"{related.location.uri}#L4"
    editor.undo(buffer)
    await shown(editor, buffer)
    editor.type(buffer, "print(\n    2,\n)")
    [found] = await shown(editor, buffer, ("no-print", 6))
    assert found.range.end == types.Position(6, len("print("))
    editor.close(buffer)
    await shown(editor, buffer)


async def test_positions_hold_after_a_bom_and_a_lone_cr(start, project):
    editor = await start({".claude/checks/todo.yml": "rule: No TODO.\nforbid_text: TODO"}, "vscode")
    buffer = editor.open(project / "notes.txt", "\ufeffa TODO\rb\nc TODO")
    found = await shown(editor, buffer, ("todo", 0), ("todo", 2))
    assert [(each.range.start.character, each.range.end.character) for each in found] == [(3, 7), (2, 6)]
    assert found[0].related_information[0].location.uri == (project / ".claude/checks/todo.yml").as_uri()


@pytest.mark.parametrize("in_git", [True, False])
async def test_old_code_may_move_and_a_copy_of_it_is_new(start, project, in_git):
    editor = await start(in_git=in_git)
    buffer, new = editor.open(project / "a.py"), editor.open(project / "new.py")
    first, second = OLD.split("\n\n\n")
    editor.type(buffer, f"print(1)\n{second}\n\n{first}\n", 0, len(OLD))
    await shown(editor, buffer, ("no-print", 0))
    editor.type(new, f"{first}\nprint(2)\n")
    await shown(editor, new, ("no-print", 1), ("no-print", 2))
    editor.type(buffer, second, 0, len(buffer.text))
    await shown(editor, new, ("no-print", 2))


async def test_a_new_file_is_all_new_unless_git_ignores_it_or_it_was_renamed(start, project):
    editor = await start({".gitignore": "vendor/"})
    write(project, {"new [1].py": OLD, "vendor/lib.py": OLD})
    git(project, "mv", "a.py", "b.py")
    await shown(editor, editor.open(project / "new [1].py"), ("no-print", 1))
    for name in ("vendor/lib.py", "b.py"):
        buffer = editor.open(project / name)
        editor.type(buffer, "print(1)\n")
        await shown(editor, buffer, ("no-print", 6))


async def test_code_that_left_a_closed_file_is_old(start, project):
    editor = await start()
    (project / "a.py").rename(project / "b.py")
    buffer = editor.open(project / "b.py")
    editor.type(buffer, "print(1)\n")
    await shown(editor, buffer, ("no-print", 6))
    git(project, "restore", "a.py")
    editor.save(buffer)
    await shown(editor, buffer, ("no-print", 1), ("no-print", 6))


async def test_a_commit_clears_a_breach_unreported_and_a_checkout_brings_it_back(start, project):
    editor = await start(plugin=PLUGIN)
    write(project, {"a.py": OLD + "print(1)\n"})
    buffer = editor.open(project / "a.py")
    await shown(editor, buffer, ("no-print", 6))
    git(project, "commit", "-qam", "Print")
    await shown(editor, buffer)
    git(project, "checkout", "-q", "HEAD~")
    editor.focus(buffer)
    await shown(editor, buffer, ("no-print", 6))


async def test_a_protected_file_is_marked_at_its_first_change(start, project):
    frozen = "rule: Migrations are generated.\npaths: [migrations/]\nforbid_edit: true"
    editor = await start(
        {".claude/checks/frozen.yml": frozen, "migrations/1.sql": "a\r\nb\r\nc\r\n"}, "eglot"
    )
    buffer = editor.open(project / "migrations/1.sql")
    editor.type(buffer, "x", buffer.text.index("b"))
    [found] = await shown(editor, buffer, ("frozen", 1))
    assert (found.message, found.range) == ("Migrations are generated.", buffer.range_of("xb"))
    editor.type(buffer, "a\n", 0, len(buffer.text))
    await shown(editor, buffer, ("frozen", 0))
    editor.reload(buffer)
    await shown(editor, buffer)


async def test_breaches_follow_the_checks_of_files_and_of_the_current_conversation(start, project, service):
    editor = await start(plugin=PLUGIN)
    buffer = editor.open(project / "a.py", OLD + "print(1)\neval('1')\n")
    await shown(editor, buffer, ("no-print", 6))
    service.script(call("Enforce", name="no-eval", rule="No eval.", forbid_text=r"eval\("), "Noted.")
    await editor.ask("Never use eval.")
    first = editor.status["conversation"]["id"]
    assert (await shown(editor, buffer, ("no-print", 6), ("no-eval", 7)))[1].message == "No eval."
    await editor.command("new")
    await shown(editor, buffer, ("no-print", 6))
    await editor.command("switch", conversation=first)
    await shown(editor, buffer, ("no-print", 6), ("no-eval", 7))
    check = editor.open(project / CHECK)
    editor.type(check, "js", check.text.index("py'"), 2)
    editor.save(check)
    await shown(editor, buffer, ("no-eval", 7))


async def test_our_other_diagnostics_for_the_file_stay(start, project):
    editor = await start({".claude/checks/todo.yml": "rule: No TODO.\nforbid_text: TODO"})
    buffer = editor.open(project / "CLAUDE.md")
    editor.type(buffer, "\n@gone.md\nTODO")
    await shown(editor, buffer, ("broken-import", 5), ("todo", 6))
    editor.type(buffer, "", len(buffer.text) - 1, 1)
    await shown(editor, buffer, ("broken-import", 5))


async def test_the_model_never_hears_ours_as_another_servers_errors(start, project, service):
    editor = await start(plugin={"diagnostics": True}, free=True)
    where = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 1}}
    errors = [{"range": where, "message": f"From {name}", "source": name} for name in ("lsp-agent", "mypy")]
    editor.answers["diagnostics"] = lambda _: {
        "checked": True,
        "diagnostics": errors if "return 2" in (project / "a.py").read_text() else [],
    }
    edit = call("Edit", file_path="a.py", old_string="return 1", new_string="return 2")
    service.script(call("Read", file_path="a.py"), edit, "Done.")
    await editor.ask("Edit it.")
    result = str(results_of(service.requests[-1])[-1])
    assert "From mypy" in result
    assert "From lsp-agent" not in result


async def test_with_no_checks_typing_publishes_nothing_and_starts_no_matcher(launch, project):  # noqa: F811
    git_init(write(project, {"a.py": OLD}))
    editor = await launch()
    buffer, notes = editor.open(project / "a.py"), editor.open(project / "CLAUDE.md")
    editor.type(buffer, "print(1)\n")
    editor.type(notes, "@gone.md")
    await shown(editor, notes, ("broken-import", 0))
    assert buffer.uri not in editor.diagnostics
    assert not [c for c in psutil.Process(editor.process.pid).children() if "worker.py" in str(c.cmdline())]


@pytest.mark.parametrize(
    ("name", "good", "old", "new", "line"),
    [
        (CHECK, NO_PRINT, "paths", "path", 2),
        (CHECK, NO_PRINT, "$)}", "$)", 3),
        ("sub/.claude/checks/a.yaml", "rule: No.\r\n\r\nforbid_text: a\r\n", ": a", ": (a", 2),
        (".claude/hookify.a.local.md", "---\nevent: file\npattern: eval\n---\nNo.", "eval", "(eval", 2),
    ],
)
async def test_a_checks_fault_shows_on_its_line_as_it_is_typed(start, project, name, good, old, new, line):
    editor = await start({name: good})
    buffer = editor.open(project / name)
    editor.type(buffer, new, good.index(old), len(old))
    [fault] = await shown(editor, buffer, ("bad-check", line))
    assert fault.severity == types.DiagnosticSeverity.Error
    editor.undo(buffer)
    await shown(editor, buffer)


async def test_a_fault_shows_for_a_file_that_is_not_open(start, project):
    editor = await start({CHECK: "rule: No.\nforbid_txt: a\n"})
    [fault] = await shown(editor, project / CHECK, ("bad-check", 1))
    assert "forbid_text" in fault.message


async def test_the_list_of_checks_flags_a_lost_source(start):
    editor = await start({"CLAUDE.md": "Be brief."}, plugin=PLUGIN)
    await editor.command("checks")
    [output] = await editor.until(lambda: editor.of_type("output"))
    assert "no longer has this rule" in output["text"]


async def test_with_no_plugin_the_first_actions_save_new_checks(start, project, service):
    editor = await start(profile="helix")
    buffer = editor.open(project / "a.py")
    service.script(
        [call("Enforce", name=word, rule=f"No {word}.", forbid_text=word) for word in "xy"], "Noted."
    )
    await editor.ask("No x or y.")
    assert list(await editor.actions(buffer, 0))[:2] == ["Save to project: x", "Save to project: y"]
    await editor.choose(buffer, "Save to project: x", 0)
    await editor.until(lambda: any("Saved the check x" in text for text in editor.said))
    assert list(await editor.actions(buffer, 0))[:2] == ["Save to project: y", "Explain"]


async def test_with_no_plugin_the_last_message_says_that_a_rule_is_broken(start, service):
    editor = await start(profile="helix", free=True)
    service.script(call("Bash", command="echo 'print(1)' > new.py"), *["Finished."] * 4)
    await editor.ask("Print it.")
    words = "Done, but a rule is broken (no-print)"
    assert editor.said[-1].startswith(f"Agent: {words}")
    (reports,) = editor.progress_reports.values()
    await editor.until(lambda: reports[-1].kind == "end")
    assert reports[-1].message.startswith(words)
    await editor.until(lambda: editor.chat and editor.chat.text.count("A rule is broken") == 1)


async def test_a_lens_opens_the_check_and_a_check_whose_rule_has_gone_is_flagged(start, project):
    editor = await start()
    buffer = editor.open(project / "CLAUDE.md")
    [(line, lens)] = (await lenses(editor, buffer)).items()
    assert (line, lens.title) == (3, "enforced by no-print")
    await editor.run(lens)
    check = await editor.until(lambda: editor.buffers.get((project / CHECK).as_uri()))
    editor.close(check)
    editor.type(buffer, "or", buffer.text.index("never"), len("never"))
    [gone] = await shown(editor, check, ("lost-source", 1))
    assert gone.message.startswith("CLAUDE.md no longer has this rule")
    assert await lenses(editor, buffer) == {}
    editor.undo(buffer)
    await shown(editor, check)


async def test_the_action_is_for_a_line_of_prose_that_has_no_check(start, project):
    text = f"# Shop\n\n- Be brief.\n- {RULE}\n\n```\ncode\n```\n"
    editor = await start({"CLAUDE.md": text, "README.md": text})
    buffer = editor.open(project / "CLAUDE.md")
    action = (await editor.actions(buffer, text.index("brief")))["Enforce this rule"]
    assert action.command.arguments[0]["text"] == "/enforce CLAUDE.md:3"
    for at in (0, text.index("\n-"), text.index("Log"), text.index("code"), len(text)):
        assert "Enforce this rule" not in await editor.actions(buffer, at)
    automatic = types.CodeActionTriggerKind.Automatic
    assert await editor.actions(buffer, text.index("brief"), trigger_kind=automatic) == {}
    assert "Enforce this rule" not in await editor.actions(editor.open(project / "README.md"), "brief")


async def test_a_scripts_breach_beneath_an_unsaved_buffer_is_noticed(start, project, home, service):
    user_settings(home, permissions={"defaultMode": "auto"})
    editor = await start()
    editor.type(editor.open(project / "a.py"), "print('mine')\n")
    service.script(by_script(project, "echo 'print(9)' >> a.py"))
    await editor.ask("Go")
    [result] = results_of(service.requests[1])
    assert "a.py:7: print(9)" in result and "mine" not in result
    assert any("A rule is broken" in text for text in editor.said)
