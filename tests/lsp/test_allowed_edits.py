"""An edit that the user allowed needs no review, and can still be taken back."""

import pytest

from tests.lsp.conftest import PLUGIN
from tests.lsp.test_going_back import TEXT, edit, restarted, slash
from tests.support.files import git_init, write
from tests.support.service import call, text_of


@pytest.fixture
async def editor(launch, project):
    git_init(write(project, {"a.txt": TEXT, "b.txt": "b\n"}))
    return await launch("vscode", PLUGIN)


async def allowed(editor, service, change, **answer):
    service.script(change, "Done.")
    turns, asked = editor.turns, len(editor.of_type("question"))
    await editor.command("prompt", text="Go")
    await editor.command("answer", id=(await editor.question(asked + 1))["id"], choice="allow", **answer)
    await editor.until(lambda: editor.turns > turns)


async def unasked(editor, service, change):
    service.script(change, "Done.")
    await slash(editor, "/mode acceptEdits")
    await editor.ask("Go")
    await slash(editor, "/mode default")


async def test_it_is_not_under_review_also_after_a_restart(editor, launch, service, project):
    await allowed(editor, service, edit("line 1\n", "one\n"))
    await allowed(editor, service, call("Write", file_path="new.txt", content="x\n"), text="mine\n")
    await allowed(editor, service, call("Delete", file_path="b.txt"))
    assert not any(review["files"] for review in editor.reviews)
    editor = await restarted(launch, editor)
    listing = await slash(editor, "/changes")
    assert "No change is under review" in listing["text"] and "3 changes in 3 files" in listing["text"]

    refusal = await slash(editor, "/revert")
    assert "/revert allowed" in refusal["text"] and "one" in (project / "a.txt").read_text()
    await editor.command("revert", uri=(project / "a.txt").as_uri())
    await slash(editor, "/revert b.txt")
    assert ((project / "a.txt").read_text(), (project / "b.txt").read_text()) == (TEXT, "b\n")
    assert "Nothing was done" in (await slash(editor, listing["offers"][0]["text"]))["text"]
    assert "Reverted 1 change in 1 file" in (await slash(editor, "/revert allowed"))["text"]
    assert not (project / "new.txt").exists()
    await slash(editor, "/undo")
    assert (project / "new.txt").read_text() == "mine\n"


@pytest.mark.parametrize("is_first", [True, False])
async def test_other_changes_stay_under_review_even_in_the_next_line(editor, service, project, is_first):
    steps = [(allowed, edit("line 1\n", "one\n")), (unasked, edit("line 2\n", "two\n"))]
    for step, change in steps if is_first else reversed(steps):
        await step(editor, service, change)
    listing = (await slash(editor, "/changes"))["text"]
    assert "+two" in listing and "+one" not in listing
    await slash(editor, "/revert")
    assert (project / "a.txt").read_text() == TEXT.replace("line 1", "one")
    await slash(editor, "/rewind 2 code")
    assert (project / "a.txt").read_text() == TEXT


async def test_reverting_a_later_change_leaves_the_allowed_file(editor, service, project):
    await allowed(editor, service, call("Write", file_path="new.txt", content="x\ny\n"))
    await unasked(editor, service, edit("y\n", "z\n", "new.txt"))
    await slash(editor, "/revert")
    assert (project / "new.txt").read_text() == "x\ny\n"


async def test_allowing_an_edit_inside_a_hunk_does_not_keep_the_hunk(editor, service):
    await unasked(editor, service, edit("line 1\n", "one\nunseen\n"))
    await allowed(editor, service, edit("one\n", "uno\n"))
    assert "+unseen" in (await slash(editor, "/changes"))["text"]


async def test_the_model_hears_of_an_undo_and_a_redo_needs_no_review(editor, service, project):
    await allowed(editor, service, edit("line 1\n", "one\n"))
    written = (project / "a.txt").read_text()
    write(project, {"a.txt": TEXT})
    await editor.ask("Next")
    assert "undid or rewrote your change" in text_of(service.requests[-1]["messages"][-1]["content"])
    write(project, {"a.txt": written})
    listing = (await slash(editor, "/changes"))["text"]
    assert "No change is under review" in listing and "1 change in 1 file" in listing


@pytest.mark.parametrize(
    ("change", "meanwhile", "is_unseen"),
    [
        (edit("line 1\n", "one\n"), f"mine\n{TEXT}", False),
        (
            call("Edit", file_path="a.txt", old_string="1", new_string="x", replace_all=True),
            f"{TEXT}1\n",
            True,
        ),
        (call("Delete", file_path="a.txt"), f"{TEXT}mine\n", True),
    ],
)
async def test_it_is_under_review_if_it_changed_lines_that_the_question_did_not_show(
    editor, service, project, change, meanwhile, is_unseen
):
    service.script(change, "Done.")
    await editor.command("prompt", text="Go")
    question = await editor.question()
    write(project, {"a.txt": meanwhile})
    unamended = question["files"][0]["after"]
    await editor.command("answer", id=question["id"], choice="allow", text=unamended)
    await editor.until(lambda: editor.turns)
    await slash(editor, "/revert")
    assert (project / "a.txt").read_text() == (meanwhile if is_unseen else meanwhile.replace("line 1", "one"))
