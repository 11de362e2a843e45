"""One sentence from the user binds the model for the whole conversation."""

import pytest

from lsp_agent.api import events
from tests.support.agent import running_agent
from tests.support.checks import JSDOC, by_script, create, edit, turn
from tests.support.files import git_init, write
from tests.support.service import call, text_of

SENTENCE = (
    "Every function you write needs a JSDoc comment, never modify parse-duration.ts, "
    "and run npm test before you finish."
)
RULES = [
    JSDOC,
    {"rule": "never modify parse-duration.ts", "paths": ["parse-duration.ts"], "forbid_edit": True},
    {"rule": "run npm test before you finish", "require_success": "npm test"},
]
PARSER = "export function parse(text: string) {\n  return Number(text);\n}\n"
BARE = "export function add(a: number) {\n  return a;\n}\n"


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
async def test_fifty_compactions_later_no_breach_goes_unnoticed(project, service, monkeypatch, mode):
    npm = "#!/bin/sh\n! grep -rq wrong src || { echo '1 failing'; exit 1; }\n"
    write(project, {"src/parse-duration.ts": PARSER, "bin/npm": npm})
    (project / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=":")
    git_init(project)
    async with running_agent(project, permission_mode=mode) as agent:
        service.script([call("Enforce", **keys) for keys in RULES])
        await agent.say(SENTENCE)
        for number in range(50):
            service.script(f"Answer {number}. " + "Words. " * 500)
            await agent.say(f"Question {number}")
            await agent.say("/compact")
        assert len(agent.of(events.Compacted)) == 50
        conversation = agent.conversation

    direct = [create("src/add.ts", BARE), edit("src/parse-duration.ts", "Number", "parseInt")]
    script = f"echo '// x' >> src/parse-duration.ts; printf '{BARE}' > src/add.ts; echo wrong > src/n.txt"
    task = call("Agent", description="Work", prompt="Work")
    async with running_agent(project, permission_mode=mode) as agent:
        await agent.say(f"/resume {conversation}")
        end, results = await turn(agent, service, direct, task, direct, "No.", by_script(project, script))
        assert not agent.of(events.Question)

    for jsdoc, protected in (results[0:2], results[2:4], results[5:6] * 2):
        assert RULES[0]["rule"] in jsdoc and "src/add.ts:1: export function add(" in jsdoc
        assert RULES[1]["rule"] in protected
    assert "1 failing" in text_of(service.requests[-1]["messages"][-1])
    is_kept = (project / "src/parse-duration.ts").read_text() == PARSER
    assert is_kept == (mode == "auto")
    assert {check.rule for check in end.broken} == {
        k["rule"] for k in RULES if k is not RULES[1] or not is_kept
    }
