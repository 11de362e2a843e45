"""Conversations and subagents in worktrees, driven as a front end drives them."""

import asyncio
import random
import shutil
import threading

import pytest

from lsp_agent.api import events
from lsp_agent.workspace import restore
from tests.support.agent import running_agent
from tests.support.files import git, write
from tests.support.service import call, reply, say, text_of
from tests.support.settings import LOCAL, configure, hook
from tests.worktrees.conftest import LINES, commit, contents, edit, git_state, replace


async def work(agent, service, *calls, name="fix"):
    """Opens the worktree, and has the model make these calls in it."""
    await agent.say(f"/new worktree {name}")
    service.script(call("Read", file_path="a.txt"), *calls, "Done.")
    await agent.say("Work")
    return agent.session.cwd


async def under_review(agent):
    return [file.path for file in await agent.session.review()]


async def test_the_main_job(agent, service, repo):
    before = contents(repo), git_state(repo)
    tree = await work(agent, service, edit("line 3", "three"), call("Bash", command="echo new > new.txt"))
    assert (contents(repo), git_state(repo)) == before
    assert "You are in the git worktree fix" in text_of(service.requests[0])
    status = agent.host.status(agent.session)
    assert "worktree fix" in status.line and (status.root, status.cwd) == (str(repo), str(tree))
    assert [each.worktree for each in status.conversations] == [None, "fix"]
    assert "2 files" in await agent.say("/worktrees")

    replace(repo / "a.txt", "line 9", "mine")
    mine, work_done = contents(repo), contents(tree)
    assert "into a.txt, new.txt" in await agent.say("/merge")
    merged = contents(repo)
    assert (repo / "a.txt").read_text() == LINES.replace("line 3", "three").replace("line 9", "mine")
    assert await under_review(agent) == [repo / "a.txt", repo / "new.txt"]
    assert "already have" in await agent.say("/merge")
    for command, expected in (("/revert", mine), ("/undo", merged), ("/undo", mine), ("/merge", merged)):
        await agent.say(command)
        assert (contents(repo), contents(tree)) == (expected, work_done), command
    await agent.say("/revert new.txt")
    assert "1 file " in await agent.say("/worktrees")
    await agent.say("/rewind 1")
    assert (contents(repo), contents(tree)) == (mine, before[0])
    await agent.say("/undo")
    await agent.say("/merge")
    assert (contents(repo), contents(tree), git_state(repo)) == (merged, work_done, before[1])


@pytest.mark.parametrize("seed", [*range(12), 110])
async def test_any_change_arrives_exactly_and_is_undone_exactly(agent, repo, seed):
    rng = random.Random(seed)
    names = ["x", "y", "d/x", "d/e/x", "x/inner", "d", "d/e"]
    kinds = [b"\0one", b"\0two", b"", b"a\r\nb\r\n", b"a\nb", b"a\nb\n", b"a \nb\n", "é\n".encode("utf-16")]

    def scramble(top):
        for name in rng.choices(names, k=8):
            path = top / name
            for each in (*reversed(path.parents[: name.count("/")]), path):
                if each.is_symlink() or each.is_file():
                    each.unlink()
            shutil.rmtree(path, ignore_errors=True)
            if (choice := rng.random()) < 0.85:
                write(top, {name: rng.choice(kinds)})
                path.chmod(rng.choice([0o644, 0o755]))
            if choice < 0.15:
                path.unlink()
                path.symlink_to("a.txt")

    scramble(repo)
    commit(repo)
    before = contents(repo)
    await agent.say("/new worktree")
    scramble(tree := agent.session.cwd)
    git(tree, "mv", "src/b.py", "moved.py")
    await agent.say("/merge")
    assert contents(repo) == contents(tree) and not (repo / "src").exists()
    await agent.say(rng.choice(["/undo", "/revert"]))
    assert contents(repo) == before


@pytest.mark.parametrize("command", ["/keep", "/revert", "/undo"])
async def test_a_later_edit_of_merged_lines_conflicts_only_if_they_were_taken_back(agent, repo, command):
    await agent.say("/new worktree")
    write(agent.session.cwd, {"src/b.py": "b = 2\n", "new": "the agent's"})
    await agent.say("/merge")
    await agent.say(command)
    write(repo, {"src/b.py": "b = 3\n", "new": "the user's"})
    end = await agent.send("/merge")
    assert ("already have" if command == "/keep" else "- new: both created it\n- src/b.py: both") in end.text


async def test_a_merge_that_fails_half_way_changes_nothing(agent, repo, monkeypatch):
    await agent.say("/new worktree")
    write(agent.session.cwd, {"a.txt": "new", "full": "new", "z.txt": "new"})
    before, plain = contents(repo), restore.write_atomic

    def write_or_fail(path, data, private):
        if path.name == "full":
            raise OSError(28, "No space left on device")
        plain(path, data, private=private)

    monkeypatch.setattr(restore, "write_atomic", write_or_fail)
    assert "Nothing was merged. " in await agent.fails("/merge")
    assert contents(repo) == before and await under_review(agent) == []
    assert "3 files" in await agent.say("/worktrees")


async def test_a_conflict_changes_nothing_and_the_agent_resolves_it(agent, service, repo):
    tree = await work(agent, service, edit("line 3", "agent"), call("Write", file_path="new", content="new"))
    replace(repo / "a.txt", "line 3", "user")
    before = contents(repo)
    assert "a.txt: both changed the same lines" in await agent.fails("/merge")
    [offer] = agent.of(events.Notice)[-1].offers
    markers = "<<<<<<< your checkout\nuser\n||||||| before both\nline 3\n=======\nagent\n>>>>>>> the worktree"
    service.script(call("Read", file_path="a.txt"), edit(markers, "both"), "Resolved.")
    await agent.say(offer.text)
    assert f"{tree}/a.txt" in text_of(service.requests[-1]) and contents(repo) == before
    await agent.say("/merge")
    assert (repo / "a.txt").read_text() == LINES.replace("line 3", "both") and (repo / "new").exists()


async def test_what_follows_new_worktree_never_runs_in_the_users_checkout(agent, service, repo, home):
    before = contents(repo)
    service.script(call("Write", file_path="new", content="new"), "Done.")
    ends = await asyncio.gather(agent.send("/new worktree"), agent.send("Work"))
    assert [end.outcome for end in ends] == ["done", "done"] and (agent.session.cwd / "new").exists()
    session = agent.session
    configure(home, hooks={"WorktreeCreate": [hook("exit 1")]})
    ends = await asyncio.gather(agent.send("/new worktree"), agent.send("More work"))
    assert [end.outcome for end in ends] == ["error", "error"] and "More work" in agent.notices()[-2]
    assert agent.session is session and len(agent.host.sessions()) == 2
    configure(home, hooks={"WorktreeCreate": [hook("sleep 100")]})
    sent = agent.send("/new worktree"), agent.send("Even more")
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    agent.session.cancel()
    assert [end.outcome for end in await asyncio.gather(*sent)] == ["cancelled", "error"]
    assert agent.session is session and len(service.requests) == 2 and contents(repo) == before


async def test_it_opens_during_a_turn_and_is_not_merged_during_its_own(agent, service):
    await agent.say("/new worktree fix")
    service.script(say("This takes its time.", hold=(hold := threading.Event())))
    turn = agent.send("Work")
    await agent.event(events.Text)
    await agent.say("/new worktree other")
    assert "still working" in await agent.fails("/merge fix")
    hold.set()
    await turn


async def test_a_projects_hook_is_asked_about_first(agent, repo, tmp_path):
    made = tmp_path / "made"
    configure(repo, hooks={"WorktreeCreate": [hook(f"git worktree add -q {made} && echo {made}")]})
    opening = agent.send("/new worktree")
    assert "WorktreeCreate" in (await agent.answer("allow")).detail
    await opening
    assert agent.session.cwd == made


async def test_the_users_file_and_selection_mean_the_worktrees_copy(agent, service, repo):
    write(repo, {"src/CLAUDE.md": "Use tabs."})
    await agent.say("/new worktree")
    write(agent.session.cwd, {"src/CLAUDE.md": "Use spaces."})
    agent.host.focus(repo, repo / "src/b.py")
    await agent.say("What is this?")
    sent = text_of(service.requests[0])
    assert "The user is in src/b.py" in sent and "Use spaces." in sent and "Use tabs." not in sent


async def test_an_edit_of_the_users_checkout_asks(agent, service, repo):
    await agent.say("/new worktree")
    service.script(call("Write", file_path=str(repo / "new"), content="new"), "Refused.")
    turn = agent.send("Work")
    assert "the user's checkout" in (await agent.answer("deny")).reason
    await turn
    assert not (repo / "new").exists()


async def test_clear_fork_remove_and_resume(agent, service, repo):
    tree = await work(agent, service, edit("line 3", "three"), call("Bash", command="echo KEY > build"))
    first, done = agent.session.id, contents(tree)
    for command in ("/fork", "/clear"):
        await agent.say(command)
        assert agent.session.cwd == tree
    await agent.say("/close")
    assert "in use by a conversation" in await agent.fails("/worktrees remove fix")
    await agent.say("/close")
    assert agent.session.cwd == repo
    assert "unmerged work in 2 files" in await agent.say("/worktrees remove fix")
    assert not tree.exists() and "was removed" in await agent.fails("/merge fix")
    await agent.say(agent.of(events.Output)[-1].offers[0].text)
    assert contents(tree) == done
    await agent.say("/worktrees remove fix")
    await agent.say(f"/resume {first}")
    assert agent.session.cwd == tree and contents(tree) == done
    assert "Restored the worktree fix" in agent.notices("worktree")[-1]
    await agent.say("/revert a.txt")
    assert (tree / "a.txt").read_text() == LINES


async def test_a_restart_returns_to_the_worktree_or_offers_to(service, repo):
    async with running_agent(repo) as agent:
        await agent.say("/new worktree fix")
        tree, conversation = agent.session.cwd, agent.session.id
    async with running_agent(repo) as agent:
        agent.host.start(repo, [conversation])
        assert (agent.session.id, agent.session.cwd) == (conversation, tree)
        await agent.say("/close")
        await agent.say("/worktrees remove fix")
    async with running_agent(repo) as agent:
        agent.host.start(repo, [conversation])
        await agent.say(agent.of(events.Notice)[-1].offers[0].text)
        assert (agent.session.id, agent.session.cwd) == (conversation, tree)


async def test_a_command_in_the_users_checkout_is_not_credited_with_a_merge(agent, service, repo, tmp_path):
    users = agent.of_session()
    service.script(call("Bash", command=f"echo started; until [ -e {tmp_path}/go ]; do sleep 0.02; done"))
    turn = users.send("Test")
    await users.event(events.ToolOutput)
    await agent.say("/new worktree")
    write(agent.session.cwd, {"a.txt": "merged"})
    await agent.say("/merge")
    (tmp_path / "go").touch()
    await turn
    assert (await under_review(users), await under_review(agent)) == ([], [repo / "a.txt"])


async def test_a_subagent_works_apart_and_is_merged_by_name(agent, service, repo):
    write(repo, {".claude/agents/apart.md": "---\ndescription: Apart\nisolation: worktree\n---\nWork."})
    before = contents(repo)
    service.script(
        call("Agent", prompt="Look", isolation="worktree"), call("Bash", command="touch a.txt"), "Seen."
    )
    service.script(
        call("Agent", prompt="Work", subagent_type="apart"), call("Bash", command="echo sub > a.txt")
    )
    service.script("Changed.", "Done.")
    await agent.say("Delegate")
    [name] = agent.session.worktrees.registry.names()
    told = text_of(service.requests[-1])
    assert "its worktree was removed" in told and f"/merge {name}" in told
    assert contents(repo) == before and await under_review(agent) == []
    [notice] = [each for each in agent.of(events.Notice) if each.topic == "worktree"]

    replace(repo / "a.txt", "line 3", "user")
    await agent.fails(notice.offers[0].text)
    service.script(call("Bash", command="echo both > a.txt"), "Resolved.")
    await agent.say(f"/merge {name} resolve")
    await agent.event(events.TurnEnd, lambda end: end.text == "Resolved.")
    await agent.say("/merge")
    assert (repo / "a.txt").read_text() == "both\n"


async def test_a_cancelled_subagent_keeps_its_work_and_lets_go(agent, service):
    command = call("Bash", command="echo work > new; echo started; sleep 100")
    service.script(call("Agent", prompt="Work", isolation="worktree"), command)
    turn = agent.send("Delegate")
    await agent.event(events.ToolOutput)
    agent.session.cancel()
    await turn
    [listed] = await agent.session.worktrees.registry.listing()
    assert (listed.unmerged, listed.user) == (1, None) and listed.name in agent.notices("worktree")[0]


async def test_a_subagent_of_a_worktree_starts_from_it_and_merges_into_it(agent, service, repo):
    delegate = call("Agent", prompt="Work", isolation="worktree")
    tree = await work(
        agent, service, edit("line 3", "three"), delegate, call("Bash", command="cp a.txt c"), "Ok."
    )
    await agent.say(next(each for each in agent.of(events.Notice) if each.topic == "worktree").offers[0].text)
    assert "three" in (tree / "c").read_text() and not (repo / "c").exists()


async def test_subagents_get_worktrees_side_by_side(agent, service):
    both = [call("Agent", prompt=f"Task {number}", isolation="worktree") for number in range(3)]
    service.script(reply(*both), "One.", "Two.", "Three.", "Done.")
    await agent.say("Delegate")
    assert text_of(service.requests[-1]).count("its worktree was removed") == 3


@pytest.mark.parametrize(
    "text", ["/merge", "/merge nope", "/merge ../x", "/worktrees remove", "/new worktree a b"]
)
async def test_mistakes_get_a_plain_message(agent, text):
    assert "Internal error" not in await agent.fails(text)
    assert len(agent.host.sessions()) == 1


async def test_a_merge_names_guarded_files_and_new_ignored_ones(agent, repo):
    configure(repo, LOCAL, permissions={"deny": ["Edit(/src/**)"]})
    await agent.say("/new worktree")
    names = ["a.txt", "src/b.py", ".claude/settings.json", ".env", "build/out"]
    write(agent.session.cwd, dict.fromkeys(names, "{}"))
    text = await agent.say("/merge")
    assert "a permission rule covers them: .claude/settings.json, src/b.py." in text
    assert "Not merged: .env, build (ignored by git)." in text


async def test_no_turn_runs_in_a_folder_that_was_deleted_by_hand(agent, service):
    await agent.say("/new worktree fix")
    shutil.rmtree(agent.session.cwd)
    for text in ("Work", "/merge"):
        assert "is missing its folder. `/worktrees restore fix`" in await agent.fails(text)
    assert "folder missing" in await agent.say("/worktrees") and not service.requests
    await agent.say("/worktrees restore fix")
    assert await agent.say("Go on") == "Done."


async def test_a_merge_says_where_it_keeps_work_that_the_worktree_has_dropped(agent, repo):
    write(repo, {"a.txt": f"{LINES}debug\n", "notes": "mine"})
    await agent.say("/new worktree")
    git(
        write(agent.session.cwd, {"a.txt": LINES, "notes": "edited"}),
        "commit",
        "-qa",
        "--amend",
        "-m",
        "Tidy",
    )
    assert "Kept your own changes in a.txt." in await agent.say("/merge")
    assert (repo / "a.txt").read_text().endswith("debug\n")
