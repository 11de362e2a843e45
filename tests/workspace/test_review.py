import asyncio
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.system.errors import UserError
from lsp_agent.workspace.following import follow
from lsp_agent.workspace.hunks import MarkedText
from tests.support.files import git, git_init, write
from tests.workspace.bench import tree

TEXT = "".join(f"line {n}\n" for n in range(10))


@pytest.fixture
async def file(bench, project):
    """An open file in which the agent has made hunk 1.1, at line 2, and hunk 2.1, further down."""
    path = write(project, {"a": TEXT}) / "a"
    bench.buffers[path] = TEXT
    await bench.edit("a", "line 2", "second\nextra")
    await bench.edit("a", "line 7\n", "")
    return path


def typing(bench, path, old, new):
    assert old in bench.buffers[path]
    bench.buffers[path] = bench.buffers[path].replace(old, new)


async def hunks(bench):
    files = await bench.review.files()
    return [(hunk.id, hunk.line, hunk.removed, hunk.added) for file in files for hunk in file.hunks]


async def test_hunks_follow_the_text_and_the_users_edits_are_not_hunks(bench, file):
    assert await hunks(bench) == [("1.1", 2, ["line 2"], ["second", "extra"]), ("2.1", 8, ["line 7"], [])]
    typing(bench, file, "line 1\n", "line 1 mine\nmore\n")
    typing(bench, file, "extra\n", "extra\nafter\n")
    assert await hunks(bench) == [("1.1", 3, ["line 2"], ["second", "extra"]), ("2.1", 10, ["line 7"], [])]
    assert await bench.notes() == []
    await bench.revert()
    assert bench.buffers[file] == TEXT.replace("1\nline 2\n", "1 mine\nmore\nline 2\nafter\n")


async def test_one_hunk_is_reverted_another_kept_and_the_model_told_once(bench, file):
    await bench.revert("1.1")
    assert await hunks(bench) == [("2.1", 7, ["line 7"], [])]
    await bench.keep("2.1")
    assert (await hunks(bench), bench.buffers[file]) == ([], TEXT.replace("line 7\n", ""))
    assert await bench.notes() == [
        "The user reverted your change to a at line 3. The text there is again:\nline 2"
    ]
    assert await bench.notes() == []
    with pytest.raises(UserError, match="not under review"):
        await bench.revert("1.1")


async def test_an_edit_within_a_hunk_is_told_and_takes_in_no_neighbour(bench, file):
    typing(bench, file, "extra\nline 3\n", "extra!\nmine\nline 3!\n")
    [note] = await bench.notes()
    assert note == "The user edited your change to a at line 3. It now reads:\nsecond\nextra!"
    await bench.revert("1.1")
    assert "line 2\nmine\nline 3!\n" in bench.buffers[file]


async def test_undo_in_the_editor_removes_hunks_and_redo_brings_them_back(bench, file):
    before, edited = await hunks(bench), bench.buffers[file]
    bench.buffers[file] = TEXT
    assert await hunks(bench) == []
    bench.buffers[file] = edited
    assert await hunks(bench) == before
    bench.buffers[file] = TEXT
    assert [note[:25] for note in await bench.notes()] == ["The user undid or rewrote"] * 2


async def test_a_second_edit_of_the_same_lines_keeps_the_hunks_id(bench, file):
    await hunks(bench)
    await bench.edit("a", "extra", "better")
    assert (await hunks(bench))[0] == ("1.1", 2, ["line 2"], ["second", "better"])


async def test_every_kind_of_change_is_listed_and_reverted(bench, project):
    write(project, dict.fromkeys(["moved", "deleted", "by_shell", "mode"], TEXT) | {"binary": b"\0"})
    before = tree(project)
    await bench.call("Write", file_path="new/created", content="new\n")
    await bench.call("Move", source="moved", destination="there")
    await bench.edit("there", "line 1", "one")
    await bench.call("Delete", file_path="deleted")
    await bench.bash("echo x >> by_shell; echo x >> binary; chmod +x mode; touch empty")
    listed = {file.path.name: (file.status, len(file.hunks)) for file in await bench.review.files()}
    assert listed == {
        **dict.fromkeys(["created", "empty"], ("created", 1)),
        **dict.fromkeys(["by_shell", "binary", "mode"], ("changed", 1)),
        "there": ("moved", 2),
        "deleted": ("deleted", 1),
    }
    await bench.revert(path=project / "deleted")
    assert (project / "deleted").exists() and (project / "there").exists()
    await bench.revert()
    assert (tree(project), await bench.review.files()) == (before, [])
    assert len(await bench.notes()) == 8


async def test_reverting_a_new_file_keeps_what_the_user_added_to_it(bench, project):
    await bench.call("Write", file_path="a", content="agent\n")
    write(project, {"a": "agent\nmine\n"})
    assert (await bench.revert()).told == ["Removed the agent's lines from a. Only yours remain."]
    assert (project / "a").read_text() == "mine\n"


async def test_a_revert_that_would_replace_the_users_file_is_refused(bench, project):
    write(project, {"a": "old"})
    await bench.call("Delete", file_path="a")
    write(project, {"a": "mine"})
    (problem,) = (await bench.revert()).problems
    assert "conflict" in problem
    assert (project / "a").read_text() == "mine"


async def test_files_that_took_each_others_places_are_all_reverted(bench, project):
    before = tree(write(project, {"a": "1\n", "b": "2\n"}))
    await bench.edit("a", "1", "one")
    await bench.call("Move", source="b", destination="c")
    await bench.call("Move", source="a", destination="b")
    await bench.revert()
    assert tree(project) == before


async def test_a_file_deleted_by_hand_is_told(bench, project):
    await bench.call("Write", file_path="a", content="agent\n")
    (project / "a").unlink()
    assert await bench.review.files() == []
    assert await bench.notes() == ["The user deleted or moved a after you changed it."]


async def test_a_restart_keeps_what_the_model_has_yet_to_hear_and_reads_no_settled_change(bench, project):
    write(project, {"a": TEXT})
    await bench.edit("a", "line 1", "one")
    await bench.revert()
    bench = bench.restarted()
    assert [note[:17] for note in await bench.notes()] == ["The user reverted"]
    bench = bench.restarted()
    bench.checkpoints.store.get = lambda id: pytest.fail("A settled change was read.")
    assert (await bench.review.files(), await bench.notes()) == ([], [])


@pytest.mark.parametrize("name", ["a", "b"])
async def test_a_change_made_during_a_revert_stays_under_review(bench, project, name):
    write(project, {"a": TEXT, "b": TEXT})
    await bench.edit("a", "line 1", "one")
    async with bench.review.reverting(await bench.review.choose()):
        write(project, {"a": TEXT})
        await bench.edit(name, "line 5", "five")
    assert [added for *_, added in await hunks(bench)] == [["five"]]


@pytest.fixture
async def edited(bench, project):
    """A committed file in which the agent has changed line 1."""
    git_init(write(project, {"a": TEXT}))
    await bench.edit("a", "line 1", "agent")
    return project / "a"


async def test_what_the_user_writes_after_discarding_a_hunk_is_their_own(bench, edited):
    edited.write_text(TEXT)
    assert await hunks(bench) == []
    edited.write_text(TEXT.replace("line 1", "my own idea"))
    assert await hunks(bench) == []


async def test_another_file_in_a_created_ones_place_is_not_deleted(bench, project):
    await bench.call("Write", file_path="a", content="what the agent wrote\n")
    write(project, {"a": "notes of my own\n"})
    assert await hunks(bench) == []
    assert "a not restored" in (await bench.rewind()).problems[0]


@pytest.mark.parametrize("switches", [False, True])
async def test_hunks_come_back_with_the_users_stash(bench, project, edited, switches):
    await bench.call("Write", file_path="new", content="new\n")
    before = await hunks(bench)
    git(project, "stash", "-qu")
    if switches:
        git(project, "checkout", "-qb", "other")
        git(write(project, {"a": TEXT.replace("line 1", "other")}), "commit", "-qam", "Other")
    assert await hunks(bench) == []
    await bench.notes()
    bench = bench.restarted()
    git(project, "checkout", "-q", "main")
    git(project, "stash", "pop", "-q")
    assert await hunks(bench) == before
    bench = bench.restarted()
    assert await hunks(bench) == before
    await bench.revert()
    assert git(project, "status", "--short") == ""


async def test_a_hunk_reverted_in_a_buffer_that_is_never_saved_comes_back(bench, edited):
    before = await hunks(bench)
    bench.buffers[edited] = edited.read_text() + "typed\n"
    await bench.revert()
    await bench.notes()
    assert await hunks(bench.restarted()) == before


async def test_a_hunk_that_was_adjusted_and_committed_is_not_reverted(bench, project, edited):
    git_init(write(project, {"a": TEXT.replace("line 1", "agent, adjusted")}))
    write(project, {"a": TEXT.replace("line 1", "agent, adjusted again")})
    assert await hunks(bench) == []


async def test_an_edit_of_case_is_no_formatting(bench, edited):
    edited.write_text(TEXT.replace("line 1", "Agent"))
    assert "conflict" in (await bench.rewind()).problems[0]


async def test_a_cancel_does_not_cost_a_revert_its_report(bench, edited):
    writing, started = bench.checkpoints.writing, asyncio.Event()
    bench.checkpoints.writing = lambda *paths: started.set() or writing(*paths)
    task = asyncio.create_task(bench.revert())
    await started.wait()
    task.cancel()
    assert (await task).told == ["Restored a."]


seeded = settings(derandomize=True, max_examples=150, deadline=None)
texts = st.lists(st.sampled_from(["a", "b", "\n", "\n", "\r\n"]), max_size=20).map("".join)


@seeded
@given(st.lists(texts, min_size=2, max_size=5), st.randoms())
def test_reverting_hunks_in_any_order_gives_the_first_text(versions, random):
    ids, marked = map(str, count()), follow(MarkedText(), versions[0])
    for text in versions[1:]:
        marked = marked.edited_by_agent(text, lambda: next(ids))
    while marked.marks:
        marked = marked.reverted({random.choice(marked.marks).id})
    assert marked.text == versions[0]


@seeded
@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["add", "edit", "cut"]), st.integers(0, 29))))
def test_a_revert_keeps_exactly_the_users_edits(steps):
    """The two take turns, each on their own slots in the file, with a line that stays between slots."""

    def text(slots):
        return "".join(f"{slot}stays {n}\n" for n, slot in enumerate(slots))

    slots = [f"slot {n}\n" for n in range(60)]
    users, ids, marked = slots[:], map(str, count()), follow(MarkedText(), text(slots))
    for number, (by_user, kind, place) in enumerate(steps):
        at = 2 * place + by_user
        slots[at] = {"add": f"{slots[at]}added {number}\n", "edit": f"edited {number}\n", "cut": ""}[kind]
        if by_user:
            users[at] = slots[at]
            marked = follow(marked, text(slots))
        else:
            marked = marked.edited_by_agent(text(slots), lambda: next(ids))
    assert marked.reverted().text == text(users)
