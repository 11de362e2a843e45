"""A team's whole `.claude` folder, through the real command."""

import asyncio
import json
import subprocess

import psutil

from tests.extensions.conftest import server_entry
from tests.support.agent import extends, running_agent
from tests.support.cli import COMMAND, run, run_json
from tests.support.files import git_init, write
from tests.support.processes import ended
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import SHARED, configure, hook


def names(request):
    return [tool["name"] for tool in request["tools"]]


def test_a_repository_runs_nothing_until_it_is_trusted(project, service):
    hooks = {"SessionStart": [hook("touch hooked")]}
    configure(project, hooks=hooks, permissions={"allow": ["Bash(touch *)"]}, env={"NAME": "named"})
    configure(project, ".mcp.json", mcpServers={"a": server_entry(PID_FILE="served")})
    made = [project / name for name in ("hooked", "served", "named")]
    service.script(call("Bash", command="touch ${NAME:-named}"))
    done = run(project, "-p", "Go", "--output-format", "json")
    assert "--trust" in done.stderr
    assert [denial["tool_name"] for denial in json.loads(done.stdout)["permission_denials"]] == ["Bash"]
    assert not any(path.exists() for path in made)
    service.script(call("Bash", command="touch $NAME"))
    assert run_json(project, "Go", "--trust")["permission_denials"] == []
    assert [path for path in made if not path.exists()] == []


def test_a_denied_file_reaches_the_model_by_no_route_even_from_a_broken_settings_file(project, service):
    write(project, {"private/plan.txt": "CLASSIFIED\n", ".env": "KEY=CLASSIFIED\n", "a.txt": "CLASS of 99\n"})
    write(project, {SHARED: '{"permissions": {"deny": ["Read(private/**)"]}\n"model": "x"}'})
    (project / "link.txt").symlink_to("private/plan.txt")
    git_init(project)
    commands = ["cat link.txt", "git show", "cat .env", "head private/*", "grep -r CLASS ."]
    service.script(
        reply(
            call("Grep", pattern="CLASS", output_mode="content"),
            call("Glob", pattern="**/*"),
            call("Grep", pattern="CLASS", path="private", output_mode="content"),
            *(
                call("Read", file_path=path)
                for path in (str(project / "private/plan.txt"), "link.txt", ".env")
            ),
            call("Edit", file_path="link.txt", old_string="CLASS", new_string="x"),
            *(call("Bash", command=command) for command in commands),
        )
    )
    done = run(project, "-p", "See @private/plan.txt and @link.txt", "--allowedTools", "Read,Edit,Grep,Bash")
    assert "settings.json:2" in done.stderr
    searched, listed, *refused, in_sandbox = results_of(service.requests[-1])
    assert "of 99" in searched and "a.txt" in listed and "plan.txt" not in listed
    assert all("Permission denied" in result for result in refused)
    assert "of 99" in in_sandbox
    assert "CLASSIFIED" not in text_of(service.requests[-1])


def test_hooks_add_context_block_rewrite_and_keep_the_work_going(project, home, service):
    rewrite = {
        "hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"command": "touch new"}}
    }
    hooks = {
        "SessionStart": [hook("echo Started-note", "startup")],
        "UserPromptSubmit": [hook("echo Prompt-note")],
        "PreToolUse": [
            hook("echo Frozen >&2; exit 2", "Edit|Write"),
            hook(f"echo '{json.dumps(rewrite)}'", "Bash"),
        ],
        "PostToolUse": [hook("cat > post.json; echo Lint-failed >&2; exit 2")],
        "Stop": [hook("""grep -q '"stop_hook_active":true' || { echo Run-tests >&2; exit 2; }""")],
    }
    configure(home, hooks=hooks)
    service.script(
        reply(call("Write", file_path="a", content="a"), call("Bash", command="touch old")), "1", "2"
    )
    result = run_json(project, "Go", "--permission-mode", "acceptEdits")
    first, second, third = service.requests
    assert "Started-note" in text_of(first) and "Prompt-note" in text_of(first)
    blocked, ran = results_of(second)
    assert "Frozen" in blocked and "Lint-failed" in ran
    assert sorted(path.name for path in project.iterdir()) == ["new", "post.json"]
    assert "Run-tests" in text_of(third) and result["result"] == "2"
    given = json.loads((project / "post.json").read_text())
    assert (given["session_id"], given["permission_mode"]) == (result["session_id"], "acceptEdits")
    assert given["tool_input"] == {"command": "touch new"}


async def test_a_hooks_allow_never_beats_a_deny_or_ask_rule(project, home, service):
    allowing = hook("""echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'""")
    configure(home, hooks={"PreToolUse": [allowing]}, permissions={"deny": ["Edit(a)"], "ask": ["Edit(b)"]})
    service.script(reply(*(call("Write", file_path=name, content="x") for name in "abc")))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        assert "Edit(b)" in (await agent.answer("deny")).reason
        await ended
    assert [path.name for path in project.iterdir()] == ["c"]


def test_rules_and_hooks_see_mcp_tools_by_name_however_they_are_called(project, home, service):
    configure(home, hooks={"PreToolUse": [hook("cat >> seen", "mcp__big__.*")]})
    servers = {
        "small": server_entry(),
        "big": server_entry(MANY="400"),
        "gone": {"command": "no-such-program"},
    }
    service.script(
        reply(
            call("mcp__small__echo", a=1),
            call("McpSearch", query="filler_399"),
            call("McpCall", name="mcp__big__filler_399", arguments={"b": 2}),
            call("McpCall", name="mcp__big__die"),
        )
    )
    flags = ["--allowedTools", "mcp__small,mcp__big", "--disallowedTools", "mcp__big__die"]
    result = run_json(project, "Go", "--mcp-config", json.dumps({"mcpServers": servers}), *flags)
    assert "mcp__small__odd_name" in names(service.requests[0])
    assert not any(name.startswith("mcp__big") for name in names(service.requests[0]))
    direct, found, called, _ = results_of(service.requests[1])
    assert '"a": 1' in direct and "mcp__big__filler_399" in found and '"b": 2' in called
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["mcp__big__die"]
    seen = json.loads((project / "seen").read_text().splitlines()[0])
    assert (seen["tool_name"], seen["tool_input"]) == ("mcp__big__filler_399", {"b": 2})


async def test_a_late_server_is_usable_and_leaves_the_conversation_as_it_was(project, home, service):
    async with running_agent(project, allowed_tools=("mcp__late",)) as agent:
        await agent.say("One")
        configure(home, ".claude.json", mcpServers={"late": server_entry()})
        service.script(call("McpCall", name="mcp__late__echo", arguments={"a": 1}))
        await agent.say("Two")
        assert "connected" in await agent.say("/mcp")
    assert extends(service.requests[0], service.requests[-1])
    assert '"a": 1' in results_of(service.requests[-1])[0]


def test_no_server_outlives_a_killed_agent(project, home, service):
    stubborn = server_entry()
    stubborn = {
        "command": "sh",
        "args": ["-c", '"$@"; sleep 600', "sh", stubborn["command"], *stubborn["args"]],
    }
    configure(home, ".claude.json", mcpServers={"a": stubborn})
    service.script(call("McpCall", name="mcp__a__echo"), call("McpCall", name="mcp__a__hang"))
    command = [*COMMAND, "-p", "Go", "--allowedTools", "mcp__a"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL) as process:
        try:
            service.wait_for_requests(2)
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    assert len(children) >= 2
    asyncio.run(ended([child.pid for child in children], seconds=30))


def test_web_fetch_asks_for_each_domain_and_again_after_a_redirect(project, service, site):
    elsewhere = f"http://localhost:{site.server_port}/page"
    page, moved = site.page("/page", b"<h1>Title</h1>"), site.redirect("/moved", elsewhere)
    service.script(reply(*(call("WebFetch", url=url, prompt="Sum up") for url in (page, moved, elsewhere))))
    result = run_json(project, "Go", "--allowedTools", "WebFetch(domain:127.0.0.1)")
    fetched, redirected, _ = results_of(service.requests[1])
    assert "# Title" in fetched and elsewhere in redirected
    assert [denial["tool_input"]["url"] for denial in result["permission_denials"]] == [elsewhere]
    assert all(host.startswith("127.0.0.1") for host, _ in site.visits)


async def test_always_saves_the_edited_rule_beside_the_rest_and_costs_no_trust(project, service):
    local = configure(
        project, ".claude/settings.local.json", theme="dark", permissions={"allow": ["Bash(make)"]}
    )
    service.script(call("Bash", command="touch a"), call("Bash", command="touch ab"))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        trust = await agent.answer("allow")
        assert trust.kind == "trust" and "Bash(make)" in trust.detail
        assert (await agent.answer("always", rule="Bash(touch a*)", save=True)).rule == "Bash(touch *)"
        await ended
        listing = await agent.say("/permissions")
        await agent.say("Again")
    assert (project / "ab").exists() and "settings.local.json" in listing
    assert json.loads(local.read_text()) == {
        "theme": "dark",
        "permissions": {"allow": ["Bash(make)", "Bash(touch a*)"]},
    }
