"""Two conversations change one file. Going back in one leaves the other's text alone."""

import asyncio

import pytest

from lsp_agent.log.entries import Choice
from tests.support.files import git_init, write
from tests.workspace.bench import GIT, TEN, Bench, tree

BLOCK = "alpha\nbeta\ngamma"
SAME_LINES = (
    "another conversation has since changed the same lines. Revert that conversation's change first, or "
    "edit the lines by hand."
)


async def hunks(bench):
    return [(h.line, *h.added) for file in await bench.review.files() for h in file.hunks]


@pytest.fixture(params=["disk", "buffer", "crlf"])
def text(request, bench, project):
    """Makes the file `a`, and reads it."""
    path = project / "a"
    path.write_text(TEN, newline="\r\n" if request.param == "crlf" else "\n")
    if request.param == "buffer":
        bench.buffers[path] = TEN
    return lambda: bench.buffers.get(path) or path.read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [("line 0", "top\nmore"), ("line 3", "above"), ("line 5", "below"), ("line 5", "\nline 5")],
)
async def test_changes_in_other_lines_go_back_one_by_one(bench, other, text, go_back, old, new):
    await bench.edit("a", "line 4", BLOCK)
    await other.edit("a", old, new)
    assert await hunks(bench) == [(text().splitlines().index("alpha"), *BLOCK.split())]
    assert await bench.notes() == []
    assert "not restored" not in await go_back(bench)
    assert (text(), await other.notes()) == (TEN.replace(old, new), [])
    assert "not restored" not in await go_back(other)
    assert text() == TEN


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("beta", "theirs", [(4, "alpha"), (6, "gamma")]),
        ("beta", "beta\ntheirs", [(4, "alpha", "beta"), (7, "gamma")]),
        ("beta\n", "", [(4, "alpha"), (5, "gamma")]),
        ("beta", "  beta,", [(4, "alpha"), (6, "gamma")]),
        ("gamma\nline 5", "theirs", [(4, "alpha", "beta")]),
    ],
)
async def test_a_hunk_that_another_changed_waits_for_that_change_to_go(
    bench, other, text, go_back, old, new, left
):
    await bench.edit("a", "line 4", BLOCK)
    await other.edit("a", old, new)
    both = text()
    assert await hunks(bench) == left
    [note] = await bench.notes()
    assert note.startswith("Another conversation edited your change to a at line 5.")
    assert (await go_back(bench)).startswith(f"a not restored: {SAME_LINES}")
    assert text() == both
    await go_back(other)
    assert await hunks(bench) == [(4, *BLOCK.split())]
    assert await bench.notes() == ["Your change to a is back in the file."]
    assert "not restored" not in await go_back(bench)
    assert text() == TEN


async def test_changes_to_one_line_go_back_in_reverse_order(bench, other, text):
    await bench.edit("a", "line 4", "first")
    await other.edit("a", "first", "second")
    await bench.edit("a", "second", "third")
    assert (await hunks(bench), await hunks(other)) == ([(4, "third")], [])
    assert SAME_LINES in (await bench.rewind()).problems[0]
    for each, line in [(bench, "second"), (other, "first"), (bench, "line 4")]:
        assert ((await each.revert()).problems, text()) == ([], TEN.replace("line 4", line))


async def test_edits_to_what_is_left_of_a_hunk_stay_part_of_it(bench, other, text):
    await bench.edit("a", "line 4", f"{BLOCK}\ndelta")
    await other.edit("a", "beta", "theirs")
    await bench.edit("a", "delta", "epsilon")
    await other.revert()
    assert await hunks(bench) == [(4, *BLOCK.split(), "epsilon")]
    assert ((await bench.revert()).problems, text()) == ([], TEN)


async def test_a_hunk_is_whole_again_when_the_user_undoes_the_other_change(bench, other, project):
    write(project, {"a": TEN})
    await bench.edit("a", "line 4", BLOCK)
    await other.edit("a", "beta", "theirs")
    await bench.notes()
    write(project, {"a": TEN.replace("line 4", BLOCK)})
    assert (await hunks(bench), await hunks(other)) == ([(4, *BLOCK.split())], [])
    assert await bench.notes() == []
    assert ((await bench.revert()).problems, (project / "a").read_text()) == ([], TEN)


async def test_similar_blocks_side_by_side_keep_their_owners(bench, other, project, go_back):
    write(project, {"a": "start\n"})
    await bench.edit("a", "start\n", "start\n\ndef mine():\n    pass\n")
    await other.edit("a", "start\n", "start\n\ndef theirs():\n    pass\n")
    assert await go_back(bench) == "Restored a."
    assert (project / "a").read_text() == "start\n\ndef theirs():\n    pass\n"


@pytest.mark.parametrize("command", ["echo more >> new", "perl -pi -e 's/beta/b/' new", "mv new moved"])
async def test_a_new_file_stays_while_it_has_anothers_work(bench, other, project, go_back, command):
    await bench.edit("new", "", f"{BLOCK}\n")
    await (other.call("Move", source="new", destination="moved") if "mv" in command else other.bash(command))
    both = tree(project)
    assert "not restored: another conversation has since" in await go_back(bench)
    assert tree(project) == both
    await go_back(other)
    assert (await go_back(bench), tree(project)) == ("Deleted new.", {})
    assert not any("user" in note for note in await other.notes() if "reverted" not in note)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("moves_first", [False, True])
async def test_hunks_go_along_with_anothers_move(bench, other, project, go_back, first, moves_first):
    before = tree(write(project, {"a": TEN}))
    if not moves_first:
        await other.edit("a", "line 1", "theirs")
    await bench.call("Move", source="a", destination="b")
    if moves_first:
        await other.edit("b", "line 1", "theirs")
    assert "not restored" not in await go_back([bench, other][first])
    if not first:
        assert (project / "a").read_text() == TEN.replace("line 1", "theirs")
        assert (await hunks(other), await other.notes()) == ([(1, "theirs")], [])
    assert "not restored" not in await go_back([other, bench][first])
    assert tree(project) == before


async def test_a_file_that_another_deleted_stays_deleted(bench, other, project):
    write(project, {"a": TEN})
    await bench.edit("a", "line 1", "one")
    await other.call("Delete", file_path="a")
    assert (await hunks(bench), "user" in str(await bench.notes())) == ([], False)
    assert SAME_LINES in (await bench.rewind()).problems[0]
    await other.revert()
    assert await hunks(bench) == [(1, "one")]


async def test_an_undo_leaves_what_another_has_written_since(bench, other, text):
    await bench.edit("a", "line 4", "mine")
    reverted = await bench.revert()
    await other.edit("a", "line 4", "line 4,")
    report, _ = await bench.going_back.undo_revert(reverted.number)
    assert (report.problems(), text()) == ([f"a not restored: {SAME_LINES}"], TEN.replace("4", "4,"))


async def test_a_reverted_change_that_another_makes_again_is_only_theirs(bench, other, text):
    await bench.edit("a", "line 4", "same")
    await bench.revert()
    await other.edit("a", "line 4", "same")
    assert (await hunks(bench), await hunks(other)) == ([], [(4, "same")])


@pytest.mark.parametrize("pops", ["other", "user"])
async def test_hunks_come_back_from_anothers_stash(bench, other, project, pops):
    git_init(write(project, {"a": TEN}))
    await bench.edit("a", "line 4", "mine")
    await other.bash(f"{GIT} stash -q")
    assert await hunks(bench) == []
    assert (await bench.notes())[0].startswith("Another conversation undid your change")
    if pops == "other":
        await other.bash("git stash pop -q")
    else:
        await bench.shell.run("git stash pop -q", 60, print)
    assert (await hunks(bench), await hunks(other)) == ([(4, "mine")], [])


async def test_a_closed_conversation_learns_what_others_did(bench, project):
    write(project, {"a": TEN})
    await bench.edit("a", "line 4", BLOCK)
    await Bench(project).edit("a", "beta", "theirs")
    assert SAME_LINES in (await bench.restarted().revert()).problems[0]


async def test_a_rewind_of_one_turn_leaves_no_false_news(bench, other, text):
    await bench.edit("a", "line 4", "first")
    turn = bench.log.last_id + 1
    await bench.edit("a", "first", "second")
    await other.edit("a", "line 8", "theirs")
    await bench.rewind(turn)
    assert (await hunks(bench), await bench.notes()) == ([(4, "first")], [])


async def test_both_go_back_at_the_same_moment(bench, other, text, go_back):
    await bench.edit("a", "line 4", "mine")
    await other.edit("a", "line 5", "theirs")
    told = await asyncio.gather(go_back(bench), go_back(other))
    assert ("not restored" in str(told), text()) == (False, TEN)


async def test_an_edit_at_the_moment_of_going_back_stays(bench, other, text, go_back):
    await bench.edit("a", "line 4", "mine")
    told, _ = await asyncio.gather(go_back(bench), other.edit("a", "line 5", "theirs"))
    assert ("not restored" in told, text()) == (False, TEN.replace("line 5", "theirs"))


async def test_a_copy_of_a_conversation_owns_none_of_its_changes(bench, other, project):
    write(project, {"a": TEN})
    await other.edit("a", "line 1", "theirs")
    await bench.edit("a", "line 4", "mine")
    copy = Bench(project, bench.log.id, beside=bench)
    assert copy.log.id != bench.log.id
    await copy.edit("a", "line 8", "copy")
    assert [await hunks(each) for each in (other, bench, copy)] == [
        [(1, "theirs")],
        [(4, "mine")],
        [(8, "copy")],
    ]
    assert await bench.notes() == await other.notes() == []
    await copy.rewind()
    assert (project / "a").read_text() == TEN.replace("line 1", "theirs").replace("line 4", "mine")


async def test_anothers_change_is_still_known_after_the_move_before_it_is_rewound(bench, other, project):
    write(project, {"a": TEN})
    await bench.edit("a", "line 4", BLOCK)
    turn = bench.log.last_id + 1
    await bench.call("Move", source="a", destination="b")
    await other.edit("b", "beta", "theirs")
    await bench.rewind(turn)
    assert (await hunks(bench), await hunks(other)) == ([(4, "alpha"), (6, "gamma")], [(5, "theirs")])


async def test_a_copy_by_an_earlier_version_is_not_taken_for_another_author(bench, project):
    write(project, {"a": TEN})
    bench.log.append(Choice("name", "Original"))
    await bench.edit("a", "line 4", "mine")
    bench.log.store.copy(bench.log.id, "copy", bench.log.last_id)
    assert (await hunks(bench), await bench.notes()) == ([(4, "mine")], [])


async def test_a_deleted_file_comes_back_with_anothers_lines_as_they_were(bench, other, project):
    write(project, {"a": TEN})
    await bench.edit("a", "line 4", BLOCK)
    await other.edit("a", "beta", "theirs")
    both = tree(project)
    await bench.call("Delete", file_path="a")
    assert ((await bench.revert()).problems, tree(project)) == ([], both)
    assert (await hunks(bench), await hunks(other)) == ([(4, "alpha"), (6, "gamma")], [(5, "theirs")])


@pytest.mark.parametrize("reloads", [False, True])
async def test_what_another_wrote_beneath_an_unsaved_buffer_stays(bench, other, project, go_back, reloads):
    write(project, {"a": TEN})
    await bench.edit("a", "line 4", BLOCK)
    bench.buffers[project / "a"] = (project / "a").read_text() + "typed\n"
    await other.bash("perl -pi -e 's/beta/  beta/' a")
    saved = tree(project)
    if reloads:
        bench.buffers.clear()
    await go_back(bench)
    assert tree(project) == saved


async def test_an_edit_elsewhere_does_not_free_a_hunk_that_another_changed(bench, other, text):
    await bench.edit("a", "line 4", BLOCK)
    await other.edit("a", "beta", "theirs")
    await bench.edit("a", "line 1", "one")
    await bench.edit("a", "alpha\n", "")
    await bench.edit("a", "gamma\n", "")
    both = text()
    assert ((await bench.rewind()).problems, text()) == ([f"a not restored: {SAME_LINES}"], both)


@pytest.mark.parametrize("neighbour", ["line 3\n", "line 5\n"])
async def test_neighbouring_deletions_come_back_in_order(bench, other, text, go_back, neighbour):
    await bench.edit("a", "line 4\n", "")
    await other.edit("a", neighbour, "")
    await go_back(other)
    await go_back(bench)
    assert text() == TEN


async def test_hunks_come_back_with_a_file_that_another_moved_and_deleted(bench, other, project, go_back):
    write(project, {"a": TEN})
    await bench.edit("a", "line 4", "mine")
    await other.call("Move", source="a", destination="b")
    await other.call("Delete", file_path="b")
    await go_back(other)
    assert (await go_back(bench), (project / "a").read_text()) == ("Restored a.", TEN)


async def test_hunks_come_back_at_a_place_that_they_never_had(bench, other, project, go_back):
    write(project, {"a": TEN})
    await other.call("Move", source="a", destination="b")
    await bench.edit("b", "line 4", "mine")
    await other.call("Delete", file_path="b")
    await go_back(other)
    assert await hunks(bench) == [(4, "mine")]
    assert (await go_back(bench), (project / "a").read_text()) == ("Restored a.", TEN)


async def test_a_line_that_a_rewind_puts_beside_anothers_is_under_review_again(bench, other, text):
    await bench.edit("a", "line 4", BLOCK)
    turn = bench.log.last_id + 1
    await bench.edit("a", "gamma\n", "")
    await other.edit("a", "beta\n", "beta\ntheirs\n")
    await bench.rewind(turn)
    assert [line for hunk in await hunks(bench) for line in hunk[1:]] == BLOCK.split()
    await other.revert()
    assert ((await bench.revert()).problems, text()) == ([], TEN)


@pytest.mark.parametrize("is_told", [False, True])
async def test_the_model_is_not_left_thinking_that_a_popped_change_is_gone(bench, other, project, is_told):
    git_init(write(project, {"a": TEN}))
    await bench.edit("a", "line 4", "mine")
    await other.bash(f"{GIT} stash -q")
    if is_told:
        await bench.notes()
    await other.bash("git stash pop -q")
    assert await bench.notes() == ["Your change to a is back in the file."] * is_told
