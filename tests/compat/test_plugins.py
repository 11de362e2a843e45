"""What plugins bring, and where else skills are found."""

import json

import pytest

from tests.support.plugins import MANIFEST, defined, install, put
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import configure


def use(*skills):
    return reply(*(call("Skill", skill=name) for name in skills))


def test_a_plugins_definitions_have_the_prefix_of_its_manifest(program, home, service):
    files = {
        MANIFEST: {"name": "kit", "skills": ["./more", "./single"], "commands": ["./own"]},
        "skills/folder/SKILL.md": defined("Body one", name="fancy"),
        "more/b/SKILL.md": defined("Body two"),
        "single/SKILL.md": defined("Body three"),
        "own/git/sync.md": defined("Body four"),
        "commands/replaced.md": defined("Body five"),
        "agents/review/file.md": defined("You check.", name="checker"),
    }
    install(home, files)
    service.script(use("kit:folder", "kit:b", "kit:single", "kit:git:sync", "kit:replaced"), "Done.")
    program.result("Go", "--allowedTools", "Skill")
    assert "kit:review:checker" in json.dumps(service.requests[0])
    told = text_of(service.requests[-1])
    assert all(f"Body {word}" in told for word in ("one", "two", "three", "four")) and "Body five" not in told


@pytest.mark.parametrize("typed", ["/p:fancy", "/fancy"])
def test_a_plugins_skill_gets_its_folders_and_public_options(program, home, service, typed):
    options = {
        "team": {"type": "string", "title": "T", "description": "D"},
        "token": {"type": "string", "title": "T", "description": "D", "sensitive": True},
    }
    body = "In ${CLAUDE_PLUGIN_ROOT} and ${CLAUDE_PLUGIN_DATA} for ${user_config.team} ${user_config.token}"
    files = {MANIFEST: {"name": "p", "userConfig": options}, "skills/a/SKILL.md": defined(body, name="fancy")}
    folder = install(home, files)
    given = {"p@m": {"options": {"team": "blue", "token": "dummy-4711"}}}
    configure(home, enabledPlugins={"p@m": True}, pluginConfigs=given)
    program.result(typed)
    told = text_of(service.requests[0])
    assert f"In {folder} and {home}/.claude/plugins/data/p-m for blue" in told and "dummy-4711" not in told


def test_a_plugins_subagent_runs(program, home, service):
    folder = install(home, {"agents/a.md": defined("You work in ${CLAUDE_PLUGIN_ROOT}.", name="a")})
    task = call("Agent", subagent_type="p:a", prompt="Look", description="Look", run_in_background=False)
    service.script(task, "Seen.", "Done.")
    program.result("Go")
    assert f"You work in {folder}." in json.dumps(service.requests[1]["system"])


def test_a_plugins_server_gets_its_variables(program, home, project, service):
    args = ["${CLAUDE_PLUGIN_ROOT}/s.sh", "${CLAUDE_PROJECT_DIR}", "${user_config.level}"]
    level = {"type": "number", "title": "T", "description": "D", "default": 2}
    files = {
        MANIFEST: {"name": "p", "userConfig": {"level": level}},
        ".mcp.json": {"s": {"command": "sh", "args": args}},
        "s.sh": 'echo "$2 $CLAUDE_PLUGIN_ROOT $CLAUDE_PLUGIN_DATA" > "$1/told"',
    }
    folder = install(home, files)
    service.script(call("Bash", command="until test -s told; do sleep 0.05; done"), "Done.")
    program.result("Go", "--allowedTools", "Bash")
    assert (project / "told").read_text() == f"2 {folder} {home}/.claude/plugins/data/p-m\n"


def test_a_plugins_programs_come_last_on_path(program, home, service):
    folder = install(home, {"bin/greet": '#!/bin/sh\necho "Hello from ${PATH##*:}"'})
    service.script(call("Bash", command="greet"), "Done.")
    program.result("Go", "--allowedTools", "Bash(greet)")
    assert f"Hello from {folder}/bin" in results_of(service.requests[-1])[0]


@pytest.mark.parametrize(
    ("front", "chosen"), [({}, "p:Terse"), ({"force_for_plugin": "true"}, "Explanatory")]
)
def test_a_plugins_output_style_is_chosen_or_forced(program, home, service, front, chosen):
    install(home, {"output-styles/t.md": defined("Answer in riddles.", name="Terse", **front)})
    configure(home, enabledPlugins={"p@m": True}, outputStyle=chosen)
    program.result("Go")
    assert "Answer in riddles." in json.dumps(service.requests[0])


def test_plugin_dir_replaces_the_installed_plugin_of_that_name(program, home, service):
    install(home, {MANIFEST: {"name": "p"}, "commands/c.md": defined("The installed one")})
    put(home / "draft", {MANIFEST: {"name": "p"}, "commands/c.md": defined("The draft")})
    program.result("/p:c", "--plugin-dir", str(home / "draft"))
    assert "The draft" in text_of(service.requests[0])


@pytest.mark.parametrize("typed", ["/folder", "/named"])
def test_a_skill_answers_to_both_its_names(program, project, service, typed):
    put(project, {".claude/skills/folder/SKILL.md": defined("The body", name="named")})
    program.result(typed)
    assert "The body" in text_of(service.requests[0])


def test_a_subfolders_skills_load_once_a_file_there_is_read(program, project, service):
    files = {
        ".claude/skills/deploy/SKILL.md": defined("Deploy it all"),
        "apps/web/.claude/skills/deploy/SKILL.md": defined("Deploy the site"),
        "apps/web/.claude/skills/bundle/SKILL.md": defined("Bundle the site"),
        "apps/web/a.txt": "a",
    }
    put(project, files)
    read = call("Read", file_path=str(project / "apps/web/a.txt"))
    service.script(use("bundle"), read, use("bundle", "apps/web:deploy"), "Done.")
    program.result("Go", "--allowedTools", "Skill")
    assert "Bundle the site" not in text_of(service.requests[1])
    told = text_of(service.requests[-1])
    assert "Bundle the site" in told and "Deploy the site" in told and "Deploy it all" not in told


def test_add_dir_brings_definitions_and_the_setting_does_not(program, home, service):
    for name in ("given", "setting"):
        files = {
            f"skills/{name}-skill/SKILL.md": defined("Do it"),
            f"commands/{name}-command.md": defined("Do it"),
            "agents/a.md": defined("Do it", name=f"{name}-agent"),
        }
        put(home / name / ".claude", files)
    configure(home, permissions={"additionalDirectories": [str(home / "setting")]})
    program.result("Go", "--add-dir", str(home / "given"))
    told = json.dumps(service.requests[0])
    for kind in ("skill", "command", "agent"):
        assert f"given-{kind}" in told and f"setting-{kind}" not in told


def test_a_plugins_subagent_needs_no_description_and_can_be_mentioned(program, home, service):
    install(
        home, {"agents/bare.md": "Just help.", "agents/twice.md": defined("Help", tools="Read\ntools: Read")}
    )
    program.result("Hello")
    program.result("Ask @agent-p:bare")
    plain, mentioning = (json.dumps(request) for request in service.requests)
    assert "p:bare" in plain and "p:twice" in plain
    assert mentioning.count("p:bare") == plain.count("p:bare") + 2  # In the prompt, and in a note.
