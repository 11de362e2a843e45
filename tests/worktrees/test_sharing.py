"""A worktree has its project's settings, trust, rules and instructions."""

import json
from itertools import product

import pytest

from lsp_agent.extensions.hooks.runner import Hooks
from lsp_agent.instructions.loader import Instructions
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.policy import Policy
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.system.folders import project_folder
from tests.support.files import write
from tests.support.settings import LOCAL, configure, hook


def decision(source, tool, path, mode="bypassPermissions"):
    return (
        Policy(source).judge(Call(tool, **{"reads" if tool == "Read" else "writes": (path,)}), mode).decision
    )


async def test_trust_saved_rules_and_servers_are_the_projects(repo, trees, home):
    configure(repo, env={"A": "1"})
    state = {"projects": {str(repo): {"mcpServers": {"own": {"command": "serve"}}}}}
    write(home, {".claude.json": json.dumps(state)})
    source = trees.settings.for_worktree(await trees.make())
    assert source.current().env == {}
    trees.settings.grant_trust()
    assert source.current().env == {"A": "1"}
    assert [server.name for server in source.current().mcp_servers] == ["own"]
    assert source.save_rule("allow", "Edit(/src/**)") == repo / LOCAL
    assert decision(source, "Edit", source.root / "src/b.py", "default") == "allow"
    assert decision(trees.settings, "Edit", repo / "src/b.py", "default") == "allow"


async def test_its_own_settings_file_can_only_restrict(trees):
    source = trees.settings.for_worktree(tree := await trees.make())
    configure(tree, permissions={"allow": ["Edit"], "deny": ["Read(a.txt)"]})
    assert [rule.text for rule in source.current().rules] == ["Read(a.txt)"]
    assert source.trust_request() is None


async def test_hooks_run_in_the_worktree_with_the_projects_folder(repo, trees, home):
    configure(home, hooks={"SessionStart": [hook("echo $CLAUDE_PROJECT_DIR; pwd; grep -o '\"cwd[^,]*'")]})
    hooks = Hooks(trees.settings.for_worktree(tree := await trees.make()))
    result = await hooks.run(hooks.select("SessionStart"), {})
    assert result.context.splitlines() == [str(repo), str(tree), f'"cwd":"{tree}"']


@pytest.mark.parametrize("rule", ["Read(/src/**)", "Read(./src/b.py)", "Read(/{repo}/src/**)"])
async def test_deny_rules_hold_for_every_copy(repo, trees, rule):
    source = trees.settings.for_worktree(tree := await trees.make())
    configure(repo, LOCAL, permissions={"deny": [rule.format(repo=repo)]})
    for top, asker in product((repo, tree, await trees.make("other")), (source, trees.settings)):
        assert [decision(asker, tool, top / "src/b.py") for tool in ("Read", "Edit")] == ["deny", "deny"]
    assert decision(source, "Read", tree / "a.txt", "default") == "allow"


async def test_a_known_copy_of_a_secret_stays_one(repo, trees):
    write(repo, {".env": "KEY=1", "notes.txt": "KEY=1"})
    SecretCopies().note([(repo / ".env", repo / "notes.txt")], Policy(trees.settings).readable)
    source = trees.settings.for_worktree(await trees.make())
    assert decision(source, "Read", source.root / "notes.txt", "default") == "ask"


async def test_only_its_own_conversation_edits_it_unasked_and_nothing_else(repo, trees):
    tree, other = await trees.make(), await trees.make("other")
    source = trees.settings.for_worktree(tree)
    assert decision(source, "Edit", tree / "a.txt", "acceptEdits") == "allow"
    assert decision(trees.settings, "Edit", tree / "a.txt") == "ask"
    for path in (repo / "a.txt", other / "a.txt", project_folder(repo) / "trust.json", tree / ".git"):
        assert decision(source, "Edit", path) == "ask"
    commands = [f"echo > {repo}/a.txt", f"git -C {repo} stash", f"cd {repo} && make", f"rm {repo}/a.txt"]
    for command, expected in (
        *((each, "ask") for each in commands),
        ("make", "allow"),
        (f"ls {repo}", "allow"),
    ):
        assert Policy(source).judge(Call("Bash", command=command), "bypassPermissions").decision == expected


async def test_instructions_and_memory(repo, trees):
    write(repo.parent, {"CLAUDE.md": "above"})
    write(repo, {"CLAUDE.md": "shared", "CLAUDE.local.md": "old", "src/CLAUDE.md": "folder"})
    source = trees.settings.for_worktree(tree := await trees.make())
    write(repo, {"CLAUDE.local.md": "local"})
    write(tree, {"CLAUDE.md": "its own"})
    here, there = (Instructions(each, Policy(each).readable) for each in (trees.settings, source))
    loaded = there.load([tree / "src/b.py"]).files
    assert [file.text.strip() for file in loaded] == ["above", "its own", "local", "folder"]
    assert there.memory.folder == here.memory.folder


async def test_what_is_saved_of_a_denied_file_is_not_read_unasked(repo, trees):
    configure(write(repo, {"vault.txt": "KEY"}), LOCAL, permissions={"deny": ["Read(/vault.txt)"]})
    source = trees.settings.for_worktree(await trees.make())
    worktree = trees.find("fix")
    [version] = (path for path in worktree.folder.glob("versions/*") if path.read_text() == "KEY")
    for asker, path in product((source, trees.settings), (version, worktree.archive)):
        assert decision(asker, "Read", path) == "ask"


async def test_changing_the_shared_stash_branches_or_configuration_asks(trees):
    source = trees.settings.for_worktree(await trees.make())
    changing = """git stash; make && git stash pop; git -c a=b stash -u; bash -c 'git stash drop'
        git branch -D main; git branch -f main HEAD; git checkout -B main; git switch -C main; git tag -d v1
        git config user.name X; git config --unset a.b; git remote set-url origin x; git update-ref a b"""
    harmless = """git stash list; git branch topic; git branch -av; git switch -c topic; git commit -m stash
        git config user.name; git config --get-all a.b c; git remote -v; git tag v1; git rebase main"""
    for commands, expected in ((changing, "ask"), (harmless, "allow")):
        for command in commands.replace("\n", ";").split(";"):
            found = [
                Policy(each).judge(Call("Bash", command=command), "bypassPermissions").decision
                for each in (source, trees.settings)
            ]
            assert found == [expected, "allow"], command
