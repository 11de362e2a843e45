"""`lsp-agent -p` and `lsp-agent PROMPT`, as real processes."""

import itertools
import json
import os
import pty
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support import cli
from tests.support.agent import user_settings
from tests.support.files import write
from tests.support.processes import alive
from tests.support.service import call, reply, results_of, say, text_of

TOUCH = call("Bash", command="touch made")


def test_the_answer_alone_goes_to_standard_output(project, service):
    service.script(reply("Looking.", call("Glob", pattern="*")), "The answer.")
    done = cli.run(project, "-p", "Go", "--verbose")
    assert (done.returncode, done.stdout) == (0, "The answer.\n")
    assert "● Find files *\n  ✓ no matches\n" in done.stderr


def test_progress_shows_each_calls_diff_exit_code_and_state(project, service):
    (project / "a.txt").write_text("old\n")
    service.script(
        call("Write", file_path="a.txt", content="new\n"),
        call("Edit", file_path="a.txt", old_string="old", new_string="new"),
        call("Bash", command="printf broken; exit 3"),
    )
    done = cli.run(project, "-p", "Go", "--verbose", "--permission-mode", "bypassPermissions")
    assert (
        "● Write a.txt\n  … must read the file first\n"
        "● Edit a.txt\n  ✓ +1 −1\n    @@ -1 +1 @@\n    -old\n    +new\n"
        "● Bash printf broken; exit 3\nbroken\n  ✗ exit 3 · "
    ) in done.stderr


def test_a_piped_review_never_waits_and_lists_what_it_refused(project, service):
    service.script(reply(TOUCH, call("Bash", command="dotnet build -q")), "Reviewed.")
    allowed = ["--allowedTools", "Read,Grep,Glob,Bash(dotnet build*)"]
    result = cli.run_json(project, "Review this", *allowed, input="+café\r\n".encode("utf-16"))
    assert "+café" in text_of(service.requests[0])
    assert (result["subtype"], result["result"], result["num_turns"]) == ("success", "Reviewed.", 2)
    assert [denial["tool_input"] for denial in result["permission_denials"]] == [{"command": "touch made"}]
    assert result["total_cost_usd"] > 0
    assert "ttl" not in json.dumps(service.requests[0]["system"]).replace('"ttl": "5m"', "")
    assert not (project / "made").exists()


def test_each_streamed_line_gets_one_result(project, service):
    service.script(call("Glob", pattern="*"), "One.")
    prompts = [
        "Hi",
        "/context",
        [{"type": "nonsense"}],
        "/compact",
        "/nope",
        [{"type": "text", "text": "Bye"}],
    ]
    lines = cli.run_stream(project, prompts, "--model", "sonnet", "--permission-mode", "plan")
    kinds = [kind for kind, _ in itertools.groupby(line["type"] for line in lines)]
    assert kinds[:5] == ["system", "assistant", "user", "assistant", "result"]
    assert (lines[0]["model"], lines[0]["permissionMode"]) == ("claude-sonnet-5-6", "plan")
    assert [result["is_error"] for result in cli.results(lines)] == [False, False, True, False, True, False]
    assert [line["compact_metadata"]["trigger"] for line in lines if "compact_metadata" in line] == ["manual"]
    assert len({line["session_id"] for line in lines}) == 1


def test_continue_and_resume(project, service):
    first = cli.run_json(
        project, "About the heron", "--append-system-prompt", "Be terse", "--tools", "Read,Grep"
    )
    assert cli.run_json(project, "More", "--continue")["session_id"] == first["session_id"]
    assert [tool["name"] for tool in service.requests[-1]["tools"]] == ["Read", "Grep"]
    assert text_of(service.requests[-1]["system"]).endswith("Be terse")
    assert "About the heron" in cli.run(project, "--resume").stdout
    assert "## User\n\nMore" in cli.run(project, "-p", "/export", "--resume", first["session_id"]).stdout
    assert "no conversation" in cli.run_json(project, "More", "--resume", "nope")["result"]


def test_after_kill_9_the_conversation_is_whole_and_the_command_is_not_run_again(project, service):
    service.script(call("Bash", command="echo once >> runs; echo $$; sleep 300"))
    command = [*cli.COMMAND, "-p", "Run it", "--verbose", "--allowedTools", "Bash"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        shell = int(next(line for line in process.stderr if line.strip().isdigit()))
        process.kill()
    assert cli.run_json(project, "And now?", "--continue", "--allowedTools", "Bash")["subtype"] == "success"
    assert "Run it" in text_of(service.requests[-1])
    assert "interrupted" in results_of(service.requests[-1])[0]
    assert (project / "runs").read_text() == "once\n"
    assert not alive(shell)


def test_an_interrupt_ends_the_run_with_a_result(project, service):
    service.script(say("A reply that hangs", hold=threading.Event()))
    command = [*cli.COMMAND, "-p", "Go", "--output-format", "json"]
    with cli.heeding(signal.SIGINT):
        process = subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    with process:
        assert service.holding.wait(60)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.read())["is_error"]
    assert process.returncode == 130


@pytest.mark.parametrize(
    ("flag", "subtype"),
    [("--max-turns=1", "error_max_turns"), ("--max-budget-usd=0.0001", "error_max_budget_usd")],
)
def test_limits_stop_the_run(project, service, flag, subtype):
    service.default = call("Glob", pattern="*")
    done = cli.run(project, "-p", "Go", "--output-format=json", flag)
    assert (done.returncode, json.loads(done.stdout)["subtype"], len(service.requests)) == (1, subtype, 1)


def test_without_p_it_asks_on_the_terminal_and_shows_escapes_as_text(project, service):
    service.script(reply(call("Bash", command="touch no #\x1b[2K"), TOUCH))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"what?\nn not that one\ny\n")
    done = subprocess.run([*cli.COMMAND, "Go"], cwd=project, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "touch no #\\x1b[2K" in done.stderr
    assert "not that one" in results_of(service.requests[-1])[0]
    assert [path.name for path in project.iterdir()] == ["made"]


def test_with_no_key_commands_work_and_a_prompt_says_how_to_set_one(project, service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    context, prompt = cli.results(cli.run_stream(project, ["/context", "Hi"]))
    assert not context["is_error"]
    assert "ANTHROPIC_API_KEY" in prompt["result"]


def test_bad_input_is_refused_clearly(project, service):
    unknown = cli.run(project, "-p", "Hi", "--frobnicate")
    assert (unknown.returncode, "unknown option --frobnicate" in unknown.stderr) == (2, True)
    assert "no prompt" in cli.run(project, "-p").stderr
    assert "10 MiB" in cli.run(project, "-p", "Hi", input="x" * 11_000_000).stderr
    assert not service.requests


def test_a_mistyped_subcommand_is_not_sent_as_a_prompt(project, service):
    slip = cli.run(project, "docter")
    assert (slip.returncode, "`lsp-agent doctor`" in slip.stderr, service.requests) == (2, True, [])
    assert cli.run(project, "-p", "docter").stdout == "Done.\n"


def test_a_skill_whose_command_is_refused_fails_before_the_model_is_asked(project, service):
    write(project, {".claude/commands/review-pr.md": "Review this: !`touch made && echo the diff`"})
    refused = cli.run(project, "-p", "/review-pr")
    assert (refused.returncode, "could not run" in refused.stderr, service.requests) == (1, True, [])
    assert cli.run(project, "-p", "/review-pr", "--allowedTools", "Bash").returncode == 0
    assert "Review this: the diff" in text_of(service.requests[0])


def test_review_commands_point_to_rewind(project):
    assert "/rewind 1 code" in cli.run(project, "-p", "/changes").stderr


def test_large_piped_input_is_cut_to_fit_and_can_be_recalled(project, service):
    service.script(call("Recall", query="line 200000\n"))
    cli.run_json(project, "Find it", input="".join(f"line {n}\n" for n in range(400_000)))
    assert "line 200000\n" not in text_of(service.requests[0])
    assert "line 200001" in results_of(service.requests[1])[0]


def test_context_names_each_instruction_file_and_why(project):
    write(project, {"CLAUDE.md": "Root", "api/CLAUDE.md": "Api", "web/CLAUDE.md": "Web"})
    breakdown = json.loads(cli.run(project, "context", "api/a.py", "--json").stdout)
    assert [file["path"] for file in breakdown["instructions"]] == [
        f"{project}/CLAUDE.md",
        f"{project}/api/CLAUDE.md",
    ]
    assert sum(category["tokens"] for category in breakdown["categories"]) == breakdown["window"]
    shown = cli.run(project, "context", "api/a.py").stdout
    assert f"{breakdown['used']:,} of 200,000" in shown
    assert breakdown["instructions"][1]["reason"] in shown


def test_a_piped_table_of_numbers_reaches_the_model_and_the_cut_is_told(project, service):
    table = "".join(f"{n},{n * 7919 % 1000},{n % 13}.{n % 7}\n" for n in range(30_000))
    done = cli.run(project, "-p", "Sum it", input=table)
    (request,) = service.requests
    assert table[:30_000] in text_of(request)
    assert f"of {len(table):,} characters" in done.stderr


def test_neither_a_default_mode_nor_a_skill_that_the_model_picks_adds_to_allowed_tools(
    project, home, service
):
    user_settings(home, permissions={"defaultMode": "acceptEdits"})
    write(home, {".claude/commands/ship.md": "---\nallowed-tools: Bash(touch *)\n---\nShip it"})
    service.script(reply(call("Write", file_path="a", content=""), call("Skill", skill="ship"), TOUCH), "No.")
    service.script(TOUCH)
    picked, named = cli.results(cli.run_stream(project, ["Review", "/ship"], "--allowedTools", "Read"))
    assert [denial["tool_name"] for denial in picked["permission_denials"]] == ["Write", "Bash"]
    assert named["permission_denials"] == []
    assert [path.name for path in project.iterdir()] == ["made"]


def test_a_misspelt_folder_is_named(project, service):
    done = cli.run(project, "-p", "Hi", "--add-dir", "Raed")
    assert (done.returncode, done.stderr) == (2, "lsp-agent: --add-dir: there is no folder Raed.\n")


def test_a_rule_can_be_edited_and_saved_from_the_terminal(project, service):
    service.script(TOUCH)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"s Bash(touch m*)\n")
    subprocess.run([*cli.COMMAND, "Go"], cwd=project, stdin=terminal, capture_output=True, timeout=150)
    os.close(keyboard)
    os.close(terminal)
    saved = json.loads((project / ".claude/settings.local.json").read_text())
    assert saved == {"permissions": {"allow": ["Bash(touch m*)"]}}


def test_a_plan_can_be_approved_with_auto_accept_from_the_terminal(project, service):
    service.script(call("ExitPlanMode", plan="Write it"), call("Write", file_path="a.txt", content="a"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"a\nn\n")
    command = [*cli.COMMAND, "Go", "--permission-mode=plan"]
    done = subprocess.run(command, cwd=project, stdin=terminal, capture_output=True, text=True, timeout=150)
    os.close(keyboard)
    os.close(terminal)
    assert "[a]pprove and auto-accept edits" in done.stderr and "[s]ave" not in done.stderr
    assert (project / "a.txt").read_text() == "a"


def test_standard_error_tells_of_a_compaction_and_not_of_a_servers_banner(project, service):
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).parents[1] / "extensions/plain_server.py")],
    }
    service.script(reply(call("McpSearch", query="echo"), usage={"input_tokens": 170_000}))
    done = cli.run(project, "-p", "Go", "--mcp-config", json.dumps({"mcpServers": {"a": server}}))
    assert "Kept: 1 message of yours" in done.stderr
    assert "Traceback" not in done.stderr
