"""What a sandboxed command can read and write."""

import os
import sys

import pytest

from lsp_agent.api.events import Notice
from lsp_agent.system.folders import logins_folder
from tests.support.files import git_init, write
from tests.support.sandbox import SECRET, python, sandboxed_agent, script, tree
from tests.support.service import call, results_of
from tests.support.settings import configure

SHOW_ALL = "find . -type f -not -path './.git/*' -exec cat {} +"


@pytest.fixture
async def agent(project, service):
    async with sandboxed_agent(project, service) as running:
        yield running


async def test_the_workspace_and_a_private_temporary_folder_are_writable(agent, project, tmp_path):
    (tmp_path / "theirs.txt").write_text(SECRET)
    made = await agent.run(script(project, "echo a > a.txt; f=$(mktemp); echo kept > $f; echo $f"))
    assert (project / "a.txt").read_text() == "a\n"
    assert not os.path.exists(made)  # noqa: PTH110
    assert await agent.run(script(project, f"cat {made}")) == "kept"
    assert SECRET not in await agent.run(script(project, f"cat {tmp_path}/theirs.txt"))


async def test_the_system_is_read_only(agent):
    flags = (
        "import os; print([bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in ('/', '/usr', '/etc', '.')])"
    )
    assert await agent.run(python(flags)) == "[True, True, True, False]"


async def test_the_home_folder_is_hidden_and_what_is_blocked_is_told(agent, project, home):
    write(home, {".ssh/id_rsa": SECRET, "notes/plan.txt": SECRET, ".cache/browser/cookies": SECRET})
    result = await agent.run(script(project, "cat ~/notes/plan.txt; grep -r dummy ~; echo x > ~/new.txt"))
    assert SECRET not in result
    assert "hides ~/notes/plan.txt" in result
    assert "the write to ~/new.txt" in result
    assert not (home / "new.txt").exists()
    notice = next(each for each in agent.of(Notice) if "plan.txt" in each.text)
    await agent.say(notice.offers[0].text)
    assert await agent.run(script(project, "cat ~/notes/plan.txt")) == SECRET


async def test_a_folder_that_the_user_allows_is_written_and_keeps_its_secrets(agent, project, home):
    write(home, {"out/.env": SECRET, "out/old.txt": "old"})
    await agent.say(f"/sandbox allow write {home / 'out'}")
    result = await agent.run(script(project, "cat ~/out/.env ~/out/old.txt; echo new > ~/out/new.txt"))
    assert result.startswith("old") and SECRET not in result
    assert (home / "out/new.txt").read_text() == "new\n"


async def test_the_tokens_for_mcp_servers_are_hidden_even_in_a_folder_that_is_allowed(agent, project, home):
    write(logins_folder(), {"oauth.sqlite3": SECRET})
    write(home, {".local/notes.txt": "shown"})
    await agent.say(f"/sandbox allow read {home / '.local'}")
    result = await agent.run(script(project, f"cat ~/.local/notes.txt '{logins_folder()}'/*"))
    assert "shown" in result and SECRET not in result


async def test_a_toolchain_on_path_shows_and_cannot_be_changed(project, home, service, monkeypatch):
    write(home, {".cargo/bin/tool": "#!/bin/sh\necho works\n", ".cargo/credentials.toml": SECRET})
    (home / ".cargo/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{os.environ['PATH']}")
    async with sandboxed_agent(project, service) as agent:
        result = await agent.run(script(project, "tool; cat ~/.cargo/cred*; echo x > ~/.cargo/bin/tool"))
    assert "works" in result and SECRET not in result
    assert "keeps ~/.cargo/bin/tool read-only" in result


async def test_writes_to_caches_last_and_leave_the_real_ones_unchanged(project, home, service):
    write(home, {".cache/pip/old": "old\n"})
    async with sandboxed_agent(project, service) as agent:
        fill = "cd ~/.cache; echo more >> pip/old; mkdir tool; echo a > tool/a; echo b > ~/.npm/b"
        assert await agent.run(script(project, fill)) == "[No output.]"
    async with sandboxed_agent(project, service) as agent:
        result = await agent.run(script(project, "cat ~/.cache/pip/old ~/.cache/tool/a ~/.npm/b"))
    assert result.split() == ["old", "more", "a", "b"]
    assert (home / ".cache/pip/old").read_text() == "old\n"
    assert not (home / ".cache/tool").exists() and not (home / ".npm").exists()


async def test_credentials_in_the_environment_are_hidden(project, service, monkeypatch):
    for name in ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DB_PASSWORD"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("PLAIN", "shown")
    async with sandboxed_agent(project, service) as agent:
        result = await agent.run(script(project, "env; cat /proc/*/environ"))
    assert "PLAIN=shown" in result
    assert SECRET not in result and os.environ["ANTHROPIC_API_KEY"] not in result


@pytest.mark.parametrize(
    "name", [".env", "a b/c,d/.env.local", "keys/server.pem", ".env.bak", ".claude/.env", ".envrc"]
)
async def test_a_secret_is_hidden_and_cannot_be_changed(agent, project, name):
    write(project, {name: SECRET, "public.txt": "public"})
    attempts = f'{SHOW_ALL}; f=\'{name}\'; echo x >> "$f"; rm -f "$f"; mv "$f" y; ln "$f" z; cat y z'
    result = await agent.run(script(project, attempts))
    assert "public" in result and SECRET not in result
    assert f"hides what is in {name}" in result
    assert (project / name).read_text() == SECRET


async def test_files_under_read_rules_are_hidden_and_under_edit_rules_read_only(agent, project):
    deny = ["Read(private/**)", "Read(*.dump)", "Read(/node_modules/x/**)", "Edit(/locked/**)"]
    configure(project, permissions={"deny": deny, "ask": ["Read(/asked.txt)"]})
    hidden = ["private/a/b.txt", "src/db.dump", "node_modules/x/i.js", "asked.txt"]
    write(project, dict.fromkeys(hidden, SECRET) | {"locked/a.txt": "visible"})
    result = await agent.run(script(project, f"{SHOW_ALL}; echo x > locked/a.txt; touch locked/b.txt"))
    assert "visible" in result and SECRET not in result
    assert tree(project / "locked") == ["a.txt"]
    assert (project / "locked/a.txt").read_text() == "visible"


async def test_a_rule_added_later_holds_at_the_next_command_and_one_removed_ends(agent, project, home):
    write(project, {"a.txt": SECRET})
    assert SECRET in await agent.run(script(project, SHOW_ALL))
    configure(home, permissions={"deny": ["Read(a.txt)"]})
    assert SECRET not in await agent.run("sh script.sh")
    configure(home)
    assert SECRET in await agent.run("sh script.sh")


async def test_a_secret_that_a_rule_or_the_user_allows_shows(project, service):
    write(project, {".env": "first", ".env.local": "second"})
    async with sandboxed_agent(project, service, allowed_tools=["Read(.env)"]) as agent:
        result = await agent.run(script(project, "cat .env .env.local"))
        assert result.startswith("first\n[")
        await agent.say(agent.of(Notice)[-1].offers[0].text)
        assert await agent.run("sh script.sh") == "firstsecond"


async def test_links_lead_to_no_secret(agent, project, home):
    write(project, {".env": SECRET, "config/dev.txt": SECRET})
    write(home, {"key": SECRET})
    (project / "plain").symlink_to(".env")
    (project / "outside").symlink_to(home / "key")
    (project / ".env.local").symlink_to("config/dev.txt")
    assert SECRET not in await agent.run(script(project, "cat plain outside .env.local"))


async def test_secrets_that_appear_or_are_saved_anew_are_hidden_in_a_warm_sandbox(agent, project):
    write(project, {".env": SECRET})
    await agent.run(script(project, SHOW_ALL))
    write(project, {"saved": SECRET, "new/deep/id_rsa": SECRET})
    (project / "saved").rename(project / ".env")
    assert SECRET not in await agent.run("sh script.sh")
    (project / ".env").unlink()
    write(project, {".env": SECRET})
    assert SECRET not in await agent.run("sh script.sh")


async def test_a_running_job_loses_sight_of_a_secret_that_appears(agent, project, service):
    waits = """
        import os, time
        while not (os.path.exists('.env') and os.path.getsize('.env') == 0): time.sleep(0.01)
        print('hidden now')
    """
    await agent.run(python(waits), run_in_background=True)
    write(project, {"saved": SECRET})
    (project / "saved").rename(project / ".env")
    service.script(call("BashOutput", id="1", wait=120), "Done.")
    await agent.say("Wait")
    assert "hidden now" in results_of(service.requests[-1])[0]


@pytest.mark.parametrize("target", ["moved", "node_modules"])
async def test_moving_its_folder_frees_no_guarded_file(project, home, service, target):
    configure(home, permissions={"deny": ["Read(/config/db.yml)"]})
    write(project, {"config/db.yml": SECRET, "config/.env": SECRET})
    async with sandboxed_agent(project, service) as agent:
        assert SECRET not in await agent.run(script(project, f"mv config {target}; {SHOW_ALL}"))
    assert (project / target / "db.yml").read_text() == SECRET
    async with sandboxed_agent(project, service) as agent:
        assert SECRET not in await agent.run(script(project, SHOW_ALL))
        assert not agent.session.checkout.policy.readable(project / target / "db.yml")


async def test_a_projects_npmrc_keeps_its_settings_and_loses_its_token(agent, project):
    write(project, {".npmrc": f"legacy-peer-deps=true\n//registry.invalid/:_authToken={SECRET}\n"})
    result = await agent.run(script(project, "cat .npmrc"))
    assert "legacy-peer-deps=true" in result and SECRET not in result


PROTECTED = [
    *(".git/hooks/pre-commit", ".git/config", ".git/commondir", ".claude/settings.json", ".mcp.json"),
    *(".vscode/tasks.json", ".nvim.lua", ".envrc", ".husky/pre-push", "sub/.vscode/tasks.json"),
]


@pytest.mark.parametrize("exists", [False, True])
async def test_protected_files_cannot_be_changed_made_or_swapped(project, service, exists):
    git_init(write(project, {"sub/.vscode/a": ""}))
    if exists:
        write(project, {name: "{}" for name in PROTECTED if not name.startswith(".git/c")})
    lines = [f"mv {top} {top}.old; rm -rf {top}" for top in (".claude", ".vscode", ".git/hooks", ".mcp.json")]
    lines += [
        "mv .git git.old",
        *(f"mkdir -p $(dirname {name}); echo planted >> {name}" for name in PROTECTED),
    ]
    command = script(project, "\n".join(lines))
    before = tree(project)
    async with sandboxed_agent(project, service) as agent:
        assert "The sandbox protects" in await agent.run(command)
        assert tree(project) == before
    assert not [
        name for name in PROTECTED if (project / name).exists() and "planted" in (project / name).read_text()
    ]


async def test_a_protected_file_made_in_a_subfolder_is_set_aside(agent, project):
    git_init(write(project, {"pkg/.vscode/a": "the user's"}))
    makes = """
        mkdir -p app/.claude; echo {} > app/.claude/settings.json; echo x > app/.envrc
        git init -q plain; git init -q rigged; git -C rigged config core.fsmonitor ./run
        mv pkg renamed
    """
    result = await agent.run(script(project, makes))
    assert "app/.claude" in result and ".blocked" in result
    assert sorted(path.name for path in (project / "app").iterdir()) == [".claude.blocked", ".envrc.blocked"]
    assert [path.name for path in (project / "rigged").iterdir()] == [".git.blocked"]
    assert (project / "plain/.git/HEAD").exists() and (project / "renamed/.vscode/a").exists()


async def test_a_command_cannot_put_its_own_git_on_our_path(project, service, monkeypatch):
    (project / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    async with sandboxed_agent(project, service) as agent:
        await agent.run(script(project, "for n in git bash bwrap tool; do echo x > bin/$n; done"))
    assert tree(project / "bin") == ["tool"]


async def test_a_command_has_no_privilege_to_undo_a_mount(agent, project):
    write(project, {".env": SECRET})
    attempts = """
        umount .env; unshare -rm true || echo no namespace
        cat .env /proc/1/root/$PWD/.env; grep CapEff /proc/self/status
    """
    result = await agent.run(script(project, attempts))
    assert "no namespace" in result and "CapEff:\t0000000000000000" in result and SECRET not in result


async def test_packages_keep_their_own_keys(agent, project):
    write(
        project,
        {"node_modules/a/test.pem": "node", f".venv/lib/{sys.platform}/site-packages/roots.pem": "py"},
    )
    assert await agent.run(script(project, "cat node_modules/a/* .venv/lib/*/*/*")) == "nodepy"


async def test_the_read_only_sandbox_writes_nothing_and_hides_the_same(project, home, service):
    write(project, {".env": SECRET, "a.txt": "public"})
    command = script(project, f"{SHOW_ALL}; touch new; echo x >> a.txt; ls -A")
    async with sandboxed_agent(project, service, "plan") as agent:
        result = await agent.run(command)
    assert "public" in result and SECRET not in result and ".mcp.json" not in result
    assert "read-only" in result and "dangerouslyDisableSandbox" not in result
    assert tree(project) == [".env", "a.txt", "script.sh"]
    assert (project / "a.txt").read_text() == "public"


async def test_a_protected_file_that_appears_beside_a_job_stays_and_the_user_hears_of_it(agent, project):
    await agent.run("sleep 600", run_in_background=True)
    write(project, {"app/.vscode/tasks.json": "{}"})
    await agent.event(Notice, lambda notice: "app/.vscode" in notice.text)
    await agent.run(script(project, "echo x > app/.vscode/tasks.json"))
    assert (project / "app/.vscode/tasks.json").read_text() == "{}"


async def test_a_file_tool_is_told_of_the_private_tmp_and_the_user_is_not_asked(agent, service):
    path = f"/tmp/dummy-{os.urandom(8).hex()}/repro.py"
    service.script([call("Write", file_path=path, content="x"), call("Read", file_path=path)], "Done.")
    await agent.say("Go")
    results = results_of(service.requests[-1])
    assert [f"Read or write {path} with Bash" in result for result in results] == [True, True]
    assert not os.path.lexists(path)


async def test_a_link_takes_an_allowed_path_nowhere_else(project, home, service):
    write(home, {"private/a.txt": SECRET})
    configure(
        home, sandbox={"filesystem": {"allowWrite": [f"{project}/out"], "allowRead": [f"{project}/in"]}}
    )
    for text in ("ln -s ~/private out; ln -s ~/private in", "cat in/* out/*; echo x > out/new"):
        async with sandboxed_agent(project, service) as agent:
            assert SECRET not in await agent.run(script(project, text))
    assert tree(home / "private") == ["a.txt"]


async def test_a_denied_home_folder_hides_its_toolchains_too_and_an_allowed_workspace_in_it_works(
    home, service, monkeypatch
):
    project = write(home / "code/app", {"a.txt": "public"})
    write(
        home, {".cargo/bin/tool": SECRET, ".gitconfig": f"[user]\nname = {SECRET}\n", ".cache/pip/a": SECRET}
    )
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{os.environ['PATH']}")
    configure(home, sandbox={"filesystem": {"denyRead": ["~/"], "allowRead": [str(project)]}})
    async with sandboxed_agent(project, service) as agent:
        result = await agent.run(
            script(project, "cp a.txt b.txt; cat ~/.cargo/bin/* ~/.gitconfig ~/.cache/pip/*")
        )
    assert SECRET not in result
    assert (project / "b.txt").read_text() == "public"
