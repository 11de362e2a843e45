"""Editors, as the server sees them. The plugins' own limits are tried in tests/editors."""

from tests.support.cap import MIB
from tests.support.files import write
from tests.support.service import call, results_of

START = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 3}}


async def test_edits_errors_places_hovers_and_results(launch, service, project):
    files = [project / f"f{n:02}.py" for n in range(60)]
    write(
        project, dict.fromkeys(files, "old = 1\n") | {"lines.txt": "".join(f"line{n}.\n" for n in range(51))}
    )
    editor = await launch("vscode", {"save": True, "diagnostics": True, "navigate": True})

    async def result_of(scripted):
        service.script(scripted)
        await editor.ask("Go")
        return results_of(service.requests[-1])[0]

    def diagnostics(params):
        renamed = "new" in (project / params["uri"].rpartition("/")[2]).read_text()
        return {"checked": True, "diagnostics": [{"range": START, "message": "Broken"}] * 1000 * renamed}

    editor.answers["diagnostics"] = diagnostics
    editor.answers["navigate"] = lambda _: {
        "locations": [{"uri": files[0].as_uri(), "range": START, "name": f"symbol{n}"} for n in range(5000)],
        "changes": {file.as_uri(): [{"range": START, "newText": "new"}] for file in files[:12]},
    }
    name = {"file_path": "f00.py", "line": 1, "name": "old"}
    places = await result_of(call("Navigate", operation="references", **name))
    assert places.count("symbol") == 200
    assert "the rest is cut" in places
    renamed = await result_of(call("Navigate", operation="rename", new_name="new", **name))
    assert renamed.count("Broken") == 10
    assert "and 9990 more" in renamed
    assert "Not checked by a language server: f10.py, f11.py." in renamed

    assert len(await result_of(call("Bash", command="seq 5000"))) > 20_000
    assert len(editor.of_type("toolResult")[-1]["text"]) <= 4000
    assert len((await editor.request("lspAgent/complete", {"text": "@f"}))["items"]) == 50

    buffer = editor.open(project / "lines.txt")
    editor.before_edit = lambda buffer: editor.type(buffer, "x")
    typed_over = await result_of(call("Edit", file_path="lines.txt", old_string="line0", new_string="mine"))
    assert "the user is typing" in typed_over
    assert buffer.text.count("x") == 50
    assert "mine" not in buffer.text

    for n in range(51):
        await editor.ask("What is this?", uri=buffer.uri, range=buffer.place(f"line{n}.")["range"])
    assert await editor.hover(buffer, "line0.") is None
    assert await editor.hover(buffer, "line1.") == "Done."

    service.script(call("WebFetch", url=f"{service.url}/{'a' * 50_000}"))
    await editor.command("prompt", text="Go")
    assert 19_000 < len((await editor.question())["detail"]) <= 20_000


async def test_comments_dialogs_and_the_chat_file_with_no_plugin(launch, service, project):
    editor = await launch("neovim", options={})
    tall = "# AI: word0\n" + "".join(f"# word{n}\n" for n in range(1, 100))
    wide = "# AI: " + "q" * MIB + "\n"
    for name, text in (("tall.py", tall), ("wide.py", wide)):
        buffer, done = editor.open(write(project, {name: text}) / name), editor.turns
        await editor.choose(buffer, "Run", 4)
        await editor.until(lambda done=done: editor.turns > done)
    await editor.until(lambda: editor.chat and editor.chat.text.count("Done.") == 2)
    assert "word29" in editor.chat.text
    assert "word30" not in editor.chat.text
    assert "q" * 1994 in editor.chat.text
    assert "q" * 1995 not in editor.chat.text

    command = "touch " + " ".join(f"file{n}" for n in range(1000))
    editor.press = lambda _: "Deny"
    service.script(call("Bash", command=command))
    await editor.ask("Go")
    (dialog,) = editor.dialogs
    assert len(dialog.message) < 1400
    assert "See the chat for the full text" in dialog.message
    await editor.until(lambda: command in editor.chat.text)

    service.script("A line of the reply.\n" * 55_000 + "The end.")
    await editor.ask("Go on")
    await editor.until(lambda: "The end." in editor.chat.text)
    assert editor.chat.text.startswith("*Earlier messages: see `/export`.*")
    assert len(editor.chat.text) < MIB


async def test_a_replys_edits_past_what_one_question_shows(launch, service, project):
    write(project, {"big.txt": "😀\n" + "".join(f"<{n}>{'.' * 2000}\n" for n in range(5000))})
    editor = await launch("vscode", {}, options={})
    big = [call("Edit", file_path="big.txt", old_string=f"<{n}>", new_string="new") for n in range(20)]
    many = [call("Write", file_path=f"{n}.txt", content="new\n") for n in range(40)]
    for number, (calls, shown) in enumerate([(big, 0), (many, 30)], 1):
        service.script(calls)
        await editor.command("prompt", text="Go")
        question = await editor.question(number)
        assert (question["header"], len(question["upcoming"])) == (f"1 of {len(calls)}", shown)
        await editor.command("cancel")
        await editor.until(lambda number=number: editor.turns == number)
