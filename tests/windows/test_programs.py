"""The programs that the agent starts. Under Wine, bash can run only its built-in commands."""

import json

from tests.support.files import write
from tests.support.service import call, text_of
from tests.windows.wine import PYTHON

SERVER = """from mcp.server import MCPServer
server = MCPServer("notes")
@server.tool()
def shout(text: str) -> str:
    return text.upper()
server.run()
"""


def test_a_command_reaches_bash_as_it_was_written(windows, project):
    write(project, {"a.txt": ""})
    printed = {
        r"echo 'a\\b' 'c\' '\"' 'é漢'": r"a\\b c\ \" é漢",
        'echo "x\\\\"\necho "${LSP_AGENT_COMMAND-unset}"': "x\\\nunset",
        "echo${IFS}'*'": "*",
        f"echo {'x' * 9000} >/dev/null; exit 3": "3",
    }
    results = windows.calls(*(call("Bash", command=command) for command in printed))
    for wanted, result in zip(printed.values(), results, strict=True):
        assert wanted in result


def test_timeouts_and_background_jobs_end_their_commands(windows):
    forever = "echo started; while :; do read -t 1 </dev/zero; done"
    timed, started, stopped = windows.calls(
        call("Bash", command=forever, timeout=1000),
        call("Bash", command=forever, run_in_background=True),
        call("BashOutput", id="1", stop=True),
    )
    assert "timed out" in timed
    assert "stopped" in stopped.lower(), started


def test_auto_mode_has_no_sandbox_so_it_asks(windows, project):
    written, _, shown = windows.calls(
        call("Write", file_path="a.txt", content="text"),
        call("Bash", command="echo x > b.txt"),
        call("Bash", command="echo looked"),
        mode="auto",
    )
    assert [path.name for path in project.iterdir()] == ["a.txt"], written
    assert [each["tool_name"] for each in windows.result["permission_denials"]] == ["Bash"]
    assert "looked" in shown


def test_a_check_refuses_new_code(windows, project):
    check = 'rule: Never print.\nforbid_code: {pattern: "print($$$)"}\npaths: ["src/**/*.py"]\n'
    write(project, {".claude/checks/print.yml": check})
    refused, _ = windows.calls(
        call("Write", file_path="src\\a.py", content="print('é')\n"),
        call("Write", file_path="src\\b.py", content="log('é')\n"),
    )
    assert "Never print." in refused
    assert [path.name for path in (project / "src").iterdir()] == ["b.py"]


def test_a_plugins_hooks_and_server_run(windows, project, home):
    def hooks(command):
        return [{"hooks": [{"type": "command", "command": command}]}]

    server = {"command": PYTHON, "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}
    events = {
        "SessionStart": hooks("echo 'export GREETING=héllo' >> \"$CLAUDE_ENV_FILE\""),
        "UserPromptSubmit": hooks(". ${CLAUDE_PLUGIN_ROOT}/note.sh"),
    }
    plugin = {
        ".claude-plugin/plugin.json": '{"name": "kit"}',
        ".mcp.json": json.dumps({"mcpServers": {"notes": server}}),
        "hooks/hooks.json": json.dumps({"hooks": events}),
        "note.sh": "echo 'Note from the hook: é'\n",
        "server.py": SERVER,
    }
    greeting, shouted = windows.calls(
        call("Bash", command='echo "$GREETING"'),
        call("mcp__plugin_kit_notes__shout", text="é"),
        options=["--plugin-dir", windows.wine.path(write(home / "kit", plugin))],
    )
    assert "Note from the hook: é" in text_of(windows.service.requests[0])
    assert "héllo" in greeting
    assert "É" in shouted


def test_a_conversation_is_stored_and_continued(windows, project):
    write(project, {"CLAUDE.md": "Top rule. @docs\\more.md", "docs/more.md": "Imported rule: é"})
    windows.calls(prompt="First words")
    windows.calls(options=["--continue"])
    sent = text_of(windows.service.requests[-1])
    assert "First words" in sent and "Imported rule: é" in sent


def test_doctor_reports_without_crashing(windows):
    done = windows.run("doctor")
    assert "Traceback" not in done.stderr, done.stderr
    assert "ripgrep" in done.stdout and "WSL 2" in done.stdout, done.stdout
