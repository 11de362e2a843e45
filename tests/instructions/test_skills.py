"""Finding skills, commands and subagents, and filling in their arguments."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.instructions.expansion import expand_body
from lsp_agent.instructions.skills import Catalog
from lsp_agent.system.errors import UserError
from tests.instructions.conftest import instructions_for, trust
from tests.support.files import git_init, write

REVIEW = """---
name: review
description: >
  Reviews a change: style,
  tests and PR #7.
argument-hint: [number] [focus]
allowed-tools: Read, Bash(git log *) Bash(git diff:*), Bash(echo a, b)
model: haiku # cheap
disable-model-invocation: true
code-action: Review as a team-mate
---
Review it.
"""


def test_every_key_is_read_as_people_write_it(project, catalog):
    write(project, {".claude/skills/folder/SKILL.md": REVIEW.replace("\n", "\r\n").encode("utf-8-sig")})
    [skill] = catalog.skills()
    assert (skill.name, skill.description) == ("review", "Reviews a change: style, tests and PR #7.")
    assert skill.allowed_tools == ("Read", "Bash(git log *)", "Bash(git diff:*)", "Bash(echo a, b)")
    assert (skill.argument_hint, skill.model, skill.code_action) == (
        "[number] [focus]",
        "haiku",
        "Review as a team-mate",
    )
    assert (skill.model_invocable, skill.user_invocable, skill.from_project) == (False, True, True)
    assert catalog.folders() == [project / ".claude/skills/folder"]


def test_the_users_skill_wins_but_the_projects_subagent(project, home, catalog):
    for root, owner in ((project, "project"), (home, "user")):
        agent = f"---\ndescription: {owner}\n---\nPrompt"
        write(root, {".claude/skills/ship/SKILL.md": owner, ".claude/agents/team/tester.md": agent})
    write(
        project, {".claude/commands/git/sync.md": "# Sync the branch", ".agents/skills/lint/SKILL.md": "Lint"}
    )
    found = [(skill.name, skill.description) for skill in catalog.skills()]
    assert found == [("git:sync", "Sync the branch"), ("lint", "Lint"), ("ship", "user")]
    assert [(agent.name, agent.description) for agent in catalog.agents()] == [("tester", "project")]


def test_the_repositorys_skills_are_found_from_a_subfolder(project):
    git_init(write(project, {".claude/commands/ship.md": "Ship", "api/a.py": ""}))
    instructions = instructions_for(project / "api")
    assert [skill.name for skill in Catalog(instructions.source, instructions.readable).skills()] == ["ship"]


@pytest.mark.parametrize(
    ("line", "tools"),
    [("", None), ("tools: '*'", None), ("tools: []", ()), ("tools:\n  - Read\n  - Grep", ("Read", "Grep"))],
)
def test_a_subagent_has_all_tools_unless_it_lists_some(project, catalog, line, tools):
    front = f"name: a\ndescription: Use it: often\nmodel: inherit\nmaxTurns: 5\ndisallowedTools: Bash\n{line}"
    write(project, {".claude/agents/x.md": f"---\n{front}\n---\nYou test."})
    [agent] = catalog.agents()
    assert (agent.tools, agent.disallowed_tools, agent.model, agent.max_turns) == (tools, ("Bash",), None, 5)
    assert agent.prompt == "You test."


def test_a_broken_one_is_reported_with_its_file_and_the_rest_go_on(project, catalog):
    broken = {
        ".claude/skills/open/SKILL.md": "---\nname: open\nBody",
        ".claude/skills/big/SKILL.md": "x" * 5_000_000,
        ".claude/commands/quote.md": '---\ndescription: "oops\n---\nBody',
        ".claude/agents/vague.md": "No description",
        ".claude/agents/turns.md": "---\ndescription: x\nmaxTurns: many\n---\nBody",
    }
    write(project, {**broken, ".claude/commands/ok.md": "Fine", ".claude/agents/README.md": "About these"})
    assert ([skill.name for skill in catalog.skills()], catalog.agents()) == (["ok"], [])
    assert sorted(problem.split()[0] for problem in catalog.problems()) == sorted(broken)


@pytest.mark.parametrize("link", [".claude/skills", ".claude/skills/a", ".claude/skills/a/SKILL.md"])
def test_a_skill_linked_out_of_the_repository_waits_for_trust(project, home, catalog, link):
    write(home, {"elsewhere/skills/a/SKILL.md": "private"})
    (project / link).parent.mkdir(parents=True)
    (project / link).symlink_to(home / link.replace(".claude", "elsewhere"))
    assert (catalog.skills(), catalog.folders()) == ([], [])
    assert "trust" in catalog.problems()[0]
    trust(catalog._source, catalog.wants())
    assert [skill.description for skill in catalog.skills()] == ["private"]


def test_a_command_linked_to_a_secret_is_not_read(project, catalog):
    write(project, {".env": "KEY=1", ".claude/commands/ok.md": "Fine"})
    (project / ".claude/commands/leak.md").symlink_to(project / ".env")
    assert [skill.name for skill in catalog.skills()] == ["ok"]
    assert "leak.md" in catalog.problems()[0]


async def shell(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("Fix $ARGUMENTS.", 'the user\'s "big" bug', 'Fix the user\'s "big" bug.'),
        ("$1 then $0 then $ARGUMENTS[1]", '"a b" c', "c then a b then c"),
        ("It costs $5.", "", "It costs $5."),
        ("Go.", "now", "Go.\n\nARGUMENTS: now"),
        ("${CLAUDE_SKILL_DIR}/run.sh", "", "/skills/a/run.sh"),
        ("Got: !`echo $0`.", "x", "Got: x."),
        ("```!\necho a\necho b\n```", "", "a\nb"),
        ("Wow!`not a command`", "", "Wow!`not a command`"),
        ("Say $ARGUMENTS", "!`echo no` $0", "Say !`echo no` $0"),
        ("!$0", "`echo`", "!`echo`"),
        ("!`printf '%s' '$'0` $0", "x", "$0 x"),
        ("$0 $1", "'$1' '$ARGUMENTS'", "$1 $ARGUMENTS"),
        ("!`echo a b | awk '{print $1}'` $1", "x y", "a y\n\nARGUMENTS: x y"),
        ("!`echo a b | awk -v n=$0 '$2 {print $1 n}'`", "x", "ax"),
        ("!`f() { echo $1; }; f $0`", "x y", "x\n\nARGUMENTS: x y"),
        ("```bash\ngh pr view $0 v$1\n```", "x y", "```bash\ngh pr view x vy\n```"),
        ("Test it for $1.", "set up my wallet", "Test it for up.\n\nARGUMENTS: set up my wallet"),
        ("awk -F '$0' '{print $ARGUMENTS[1]}' $0/day.txt", "x y", "awk -F 'x' '{print y}' x/day.txt"),
        ("$0 $1 $2 $3 $4 $5 $6 $7 $8 $9 $10", "a b c d e f g h i j k", "a b c d e f g h i j k"),
    ],
)
async def test_arguments_and_commands_are_filled_in_once(body, arguments, expected):
    assert await expand_body(body, arguments, {"CLAUDE_SKILL_DIR": "/skills/a"}, shell) == expected


@pytest.mark.parametrize(
    "body",
    [
        "=B5*(1+$B$2)",
        "It is US$1, or $3-5 an hour and $5+ at peak.",
        "awk '$1 > 3 {print $0}'",
        "awk -F: '$1==\"x\"'",
        "awk '\n{ total += $2 }\n'",
        'seed() { # status\n  echo "$1"\n}',
        "perl -pe 's/(a)/$1/'",
        "find . -exec sh -c 'wc $1' _ {} +",
        "From $10 or $12 to $1/month, $2 per seat or $1 million.",
        "```sql\nSELECT * FROM t WHERE id = $1\n```",
        "```js\ntext.replace(/(a)/, '$1')\n```",
        '```bash\n#!/bin/sh\ncd "$1"\n```',
        '```bash\ncheck() {\n  local file="$1"\n}\n```',
    ],
)
async def test_prices_and_the_parameters_of_code_are_not_placeholders(body):
    words = "a sentence that is long enough to have a word for each of the numbers"
    assert await expand_body(body, words, {}, shell) == f"{body}\n\nARGUMENTS: {words}"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["$0", "$1", "$ARGUMENTS", "$a", "awk '", "'", " ", "\n", ".5", "{", "}"])))
async def test_a_body_whose_placeholders_are_all_escaped_loses_only_the_backslashes(pieces):
    body = " ".join(pieces)
    assert await expand_body(body.replace("$", "\\$"), "x y", {}, shell, ["a"]) == f"{body}\n\nARGUMENTS: x y"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([*";|&<>*~#'\"\\`$!{}()a", "$(echo)", "$HOME"]), min_size=1).map(
        lambda s: "x" + "".join(s)
    ),
    st.sampled_from(["$0", '"$0"', "'$0'", '"$ARGUMENTS"', "$ARGUMENTS"]),
)
async def test_an_argument_reaches_a_command_as_the_same_text(argument, placeholder):
    assert await expand_body(f"!`printf %s {placeholder}`", argument, {}, shell) == argument


@pytest.mark.parametrize("command", ['echo "$(echo $0)"', "sh -c 'echo $0'", "eval echo $0", "echo $(($0))"])
async def test_where_quotes_cannot_protect_it_only_a_plain_argument_is_taken(command):
    assert await expand_body(f"!`{command}`", "7", {}, shell) == "7"
    with pytest.raises(UserError, match="safely"):
        await expand_body(f"!`{command}`", "$(echo)", {}, shell)
