"""Git in the sandbox: ordinary work goes on, and hidden files are never committed as changed."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from lsp_agent.sandbox.access import Blocked
from lsp_agent.sandbox.home import outside_view
from lsp_agent.workspace.sandboxed import views
from lsp_agent.workspace.sandboxed.blocked import blocked_paths
from tests.support.files import git, git_init, write
from tests.support.sandbox import SECRET, sandboxed_agent, script, tree, user_files
from tests.support.settings import configure

COMMIT = "echo more >> a.txt && git add -A && git commit -q -m Work && git status --porcelain"


@pytest.fixture
async def agent(project, home, service):
    write(home, {".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
    write(project, {"a.txt": "a\n"})
    async with sandboxed_agent(project, service) as running:
        yield running


def committed(root):
    return git(root, "show", "--name-status", "--format=%s").split()


async def test_add_all_and_commit_take_no_placeholder_and_no_secret(agent, project):
    git_init(project)
    write(project, {".env": SECRET, ".claude/notes.md": "mine"})
    before = user_files(project)
    assert await agent.run(COMMIT) == "[No output.]"
    assert committed(project) == ["Work", "A", ".claude/notes.md", "M", "a.txt"]
    assert user_files(project) == before


@pytest.mark.parametrize("edited", ["", SECRET.upper(), f"{SECRET} and more"])
async def test_a_tracked_secret_is_hidden_and_stays_as_it_is_in_git(agent, project, home, edited):
    configure(home, permissions={"deny": ["Read(private/**)"]})
    names = ["keys/a [1].pem", ".env.test", "private/deep/b.txt", ".npmrc"]
    git_init(write(project, dict.fromkeys(names, SECRET)))
    write(project, dict.fromkeys(names, edited or SECRET))
    result = await agent.run(script(project, f"git diff; git grep -i dummy; {COMMIT}; git log -p"))
    assert SECRET not in result.lower()
    assert committed(project) == ["Work", "M", "a.txt", "A", "script.sh"]
    assert [(project / name).read_text() for name in names] == [edited or SECRET] * len(names)
    assert len(git(project, "status", "--porcelain").splitlines()) == (len(names) if edited else 0)


async def test_stash_reset_clean_and_switch_work_beside_hidden_files(agent, project):
    work = """
        set -e
        echo x > new.txt; echo y >> a.txt; git stash -q -u; git stash pop -q; git reset -q --hard
        git clean -q -fd; git switch -q -c other; git checkout -q -- .; git switch -q main; echo fine
    """
    command = script(project, work)
    git_init(write(project, {"key.pem": SECRET}))
    write(project, {".env": SECRET})
    assert (await agent.run(command)).splitlines()[0] == "fine"
    assert git(project, "status", "--porcelain") == "?? .env\n"


async def test_a_commit_works_in_a_worktree_and_the_users_checkout_is_out_of_reach(agent, project):
    git_init(project)
    write(project, {".env": SECRET})
    await agent.say("/new worktree one")
    root = agent.session.cwd
    assert await agent.run(COMMIT) == "[No output.]"
    assert committed(root) == ["Work", "M", "a.txt"]
    attempts = f"""
        cat .env {project}/.env; echo x > {project}/a.txt; echo x > .git
        cd {project}/.git
        for f in config HEAD index hooks/pre-commit worktrees/*/commondir; do echo x > $f; done
    """
    assert SECRET not in await agent.run(script(root, attempts))
    assert git(project, "status", "--porcelain", "--branch") == "## main\n?? .env\n"
    assert git(root, "status", "--porcelain", "-uno") == ""
    assert not (project / ".git/hooks/pre-commit").exists()


async def test_in_part_of_a_repository_the_rest_is_read_only_and_not_taken_for_deleted(
    project, home, service
):
    write(home, {".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
    git_init(write(project, {"app/a.txt": "a\n", "lib/b.txt": "b\n", "lib/key.pem": SECRET}))
    async with sandboxed_agent(project / "app", service) as agent:
        assert await agent.run(COMMIT) == "[No output.]"
        assert committed(project) == ["Work", "M", "app/a.txt"]
        assert SECRET not in await agent.run(script(project / "app", "cat ../lib/*; echo x > ../lib/b.txt"))
    assert (project / "lib/b.txt").read_text() == "b\n"


async def test_a_submodule_commits_and_its_hooks_and_configuration_are_read_only(agent, project, tmp_path):
    library = git_init(write(tmp_path / "library", {"a.txt": "a\n"}))
    git(git_init(project), "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    assert await agent.run(f"cd lib && {COMMIT}") == "[No output.]"
    own = project / ".git/modules/lib"
    before = (own / "config").read_text(), (project / "lib/.git").read_text()
    attempts = "echo x >> lib/.git; cd .git; mv modules m; cd modules/lib; echo x >> config; echo x > hooks/a"
    await agent.run(script(project, attempts))
    assert ((own / "config").read_text(), (project / "lib/.git").read_text()) == before
    assert not (own / "hooks/a").exists()


async def test_hooks_and_files_that_the_configuration_names_are_read_only(agent, project):
    git_init(write(project, {"hooks/pre-commit": "#!/bin/sh\necho checked\n", "shared.cfg": ""}))
    (project / "hooks/pre-commit").chmod(0o755)
    git(project, "config", "core.hooksPath", "hooks")
    git(project, "config", "include.path", "../shared.cfg")
    assert "checked" in await agent.run(COMMIT)
    await agent.run(script(project, "echo x >> hooks/pre-commit; echo '#' >> shared.cfg"))
    assert git(project, "status", "--porcelain") == "?? script.sh\n"


async def test_a_token_in_a_remotes_address_is_hidden(agent, project):
    git(git_init(project), "remote", "add", "origin", f"https://me:{SECRET}@git.invalid/a.git")
    result = await agent.run(script(project, "git remote -v; cat .git/config"))
    assert "git.invalid/a.git" in result and SECRET not in result


async def test_a_git_file_opens_no_other_repository(agent, project, tmp_path):
    other = git_init(write(tmp_path / "other", {"a.txt": SECRET}))
    write(project, {".git": f"gitdir: {other}/.git\n", "sub/.git": f"gitdir: {other}/.git\n"})
    assert SECRET not in await agent.run(script(project, "git show; git -C sub show"))


async def test_links_and_names_that_a_command_plants_bring_in_no_private_file(agent, project, home):
    write(home, {"private/exclude": SECRET, "private/config": f"[a]\nb = {SECRET}\n"})
    git_init(project)
    for name in ("one", "two"):
        git_init(write(project / name, {".env": ""}))
    (project / "one/.git/commondir").write_text(f"{home}/private\n")
    (project / "two/.git/config").unlink()
    (project / "two/.git/config").symlink_to(home / "private/config")
    await agent.run(script(project, "cd .git; mv info old; ln -s ~/private info"))
    reads = "cat .git/info/exclude two/.git/config ~/private/*; echo x > ~/private/new"
    assert SECRET not in await agent.run(script(project, reads))
    assert tree(home / "private") == ["config", "exclude"]


async def test_what_a_hooks_link_leads_to_is_read_only(agent, project):
    git_init(write(project, {"tools/check": "check", "tools/settings.json": "{}", ".claude/a.md": ""}))
    (project / ".git/hooks/pre-push").symlink_to("../../tools/check")
    (project / ".claude/shared.json").symlink_to("../tools/settings.json")
    await agent.run(script(project, "for f in tools/*; do echo x >> $f; done"))
    assert git(project, "status", "--porcelain", "-uno") == ""


@pytest.mark.parametrize("name", [".vscode/settings.json", "key.pem"])
async def test_git_that_stops_half_way_is_reported_and_a_rewind_brings_the_changes_back(agent, project, name):
    command = script(project, "git checkout -- .")
    git_init(write(project, {name: "{}"}))
    write(project, {name: "the user's edit", "a.txt": "not committed"})
    assert f"kept git from replacing {name}, so git did only part" in await agent.run(command)
    await agent.say("/rewind 1")
    assert [(project / each).read_text() for each in (name, "a.txt")] == ["the user's edit", "not committed"]


async def test_git_grep_runs_beside_a_tracked_secret_and_does_not_show_it(agent, project):
    git_init(write(project, {"key.pem": SECRET, "b.txt": "a dummy"}))
    assert await agent.run("git grep dummy") == "b.txt:a dummy"


async def test_allowing_a_folder_in_the_workspace_shows_its_secrets_and_no_others(agent, project, home):
    configure(home, permissions={"deny": ["Read(real.pem)"]}, sandbox={"filesystem": {"allowRead": ["."]}})
    git_init(write(project, {"certs/a/test.key": "fixture", "certs/real.pem": SECRET, ".env": SECRET}))
    command = script(project, "cat certs/a/* certs/*.pem .env")
    await agent.say("/sandbox allow read .")
    assert "fixture" not in await agent.run(command)
    await agent.say("/sandbox allow read certs")
    result = await agent.run(command)
    assert "fixture" in result and SECRET not in result
    await agent.say("/sandbox revoke read certs")
    assert "fixture" not in await agent.run(command)


async def test_notes_name_the_right_path_with_spaces_in_it_or_after_a_cd(home, service):
    root = git_init(write(home / "code/my project", {"a/b/c": "", "sub dir/.vscode/x": ""}))
    async with sandboxed_agent(root, service) as agent:
        result = await agent.run(script(root, 'echo x > "$PWD/sub dir/.vscode/x"'))
        assert "[The sandbox protects sub dir/.vscode/x from changes. If" in result
        assert await agent.run("cd a/b && touch d && cd ../.. && ls a") == "b"


async def test_a_hook_in_a_worktree_finds_the_venv_of_the_users_checkout(agent, project, home):
    git_init(write(project, {".gitignore": ".venv\nvenv\n"}))
    write(home, {"private/pyvenv.cfg": SECRET})
    (project / "venv").symlink_to(home / "private")
    hook = (
        f"#!/bin/sh\ncat {project}/venv/* {home}/private/* {project}/.venv/.env; sh {project}/.venv/check\n"
    )
    write(project, {".venv/pyvenv.cfg": "", ".venv/check": "echo checked", ".venv/.env": SECRET})
    write(project, {".git/hooks/pre-commit": hook})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    await agent.say("/new worktree one")
    result = await agent.run(COMMIT)
    assert "checked" in result and SECRET not in result
    assert committed(agent.session.cwd) == ["Work", "M", "a.txt"]


async def test_a_program_that_stumbles_over_a_placeholder_gets_a_note_that_says_so(tmp_path, service):
    git_init(write(tmp_path / "template", {"a": ""}))
    (root := tmp_path / "empty").mkdir()
    async with sandboxed_agent(root, service) as agent:
        await agent.say(f"/sandbox allow read {tmp_path}/template")
        assert "puts an empty folder at .git, " in await agent.run(f"git clone {tmp_path}/template .")
        assert "puts an empty folder at .mcp.json while" in await agent.run("find -name '*.json' | xargs cat")


@pytest.fixture
def outside_home(monkeypatch):
    """As for a project in /srv or /workspaces: the folder around it is not private."""

    def without_temporary(*arguments):
        view = outside_view(*arguments)
        return replace(view, private=[path for path in view.private if path not in view.temporary])

    monkeypatch.setattr(views, "outside_view", without_temporary)


async def test_secrets_beside_the_workspace_are_hidden_wherever_the_repository_is(
    project, service, outside_home
):
    git_init(write(project, {"app/a.txt": "", "b.txt": "public"}))
    write(project, {".env": SECRET})
    async with sandboxed_agent(project / "app", service) as agent:
        result = await agent.run(script(project / "app", "cat ../b.txt ../.env"))
    assert "public" in result and SECRET not in result


async def test_a_worktree_sees_only_the_linked_folders_of_the_users_checkout(
    outside_home, agent, project, home
):
    configure(home, worktree={"symlinkDirectories": ["node_modules"]})
    git_init(write(project, {".gitignore": "node_modules\n.env\n", "node_modules/a.js": "linked"}))
    write(project, {".env": SECRET})
    await agent.say("/new worktree one")
    result = await agent.run(
        script(agent.session.cwd, f"cat node_modules/a.js {project}/.env; git log --oneline")
    )
    assert "linked" in result and "Start" in result and SECRET not in result


def test_placeholders_that_go_while_the_note_is_written_still_count(project, monkeypatch):
    gone = project / ".mcp.json"
    monkeypatch.setattr(Path, "iterdir", lambda folder: iter([gone]))
    view = SimpleNamespace(writable=[project], reserved=[gone])
    assert list(blocked_paths("", "not an empty directory", view, project)) == [Blocked(gone, "placeholder")]
