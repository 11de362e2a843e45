"""The user reworks the code around a hunk. Going back takes out the hunk, and nothing of theirs."""

import textwrap

import pytest

from tests.support.files import git, git_init, write

BODY = "  const reply = await get(url);\n  const data = reply.json();\n  log(data);\n  return data;\n"
SCRIPT = f"function load(url) {{\n{BODY}}}\n\nconst N = 1;\n"
LOAD = "def load(path):\n    data = read(path)\n    check(data)\n    print(path)\n    return data\n"
SOURCE = (
    f"import json\nimport os\nfrom pathlib import Path\n\n\n{LOAD}\n\ndef main():\n    os.sync(json, Path)\n"
)


@pytest.fixture(params=["revert", "rewind"])
def after(request, bench, project):
    """The file, once the agent has edited it, the user has, and the agent's edit is taken back."""

    async def play(source, edits, users):
        file = write(project, {"a": source}) / "a"
        for old, new in edits:
            await bench.edit("a", old, new)
        file.write_text(users(file.read_text()))
        await getattr(bench, request.param)()
        return file.read_text()

    return play


@pytest.mark.parametrize("tail", ["  }\n", "  } catch (error) {\n    report(error);\n  }\n"])
@pytest.mark.parametrize(
    "edit",
    [
        ("get(url)", "get(url, options)"),
        ("reply.json()", "reply.text()"),
        ("  log(data);\n", "  log(data);\n  count();\n"),
        ("  log(data);\n", ""),
        ("  const reply = await get(url);\n", ""),
        ("return data", "return data.items"),
    ],
)
async def test_a_block_that_the_user_put_around_a_hunk_stays(after, edit, tail):
    def wrapped(text):
        head, rest = text.split("\n", 1)
        body, end = rest.split("}\n", 1)
        return f"{head}\n  try {{\n{textwrap.indent(body, '  ')}{tail}}}\n{end}"

    assert await after(SCRIPT, [edit], wrapped) == wrapped(SCRIPT)


async def test_indented_lines_are_not_matched_with_their_twins_further_in(after):
    source = "def f():\n    done = 0\n    b()\n    if c:\n        done = 0\n        b()\n    return done\n"

    def guarded(text):
        return "def f():\n    with lock:\n" + textwrap.indent(text.split("\n", 1)[1], "    ")

    edit = ("    done = 0\n        b()", "    done = 0\n        agent()")
    assert await after(source, [edit], guarded) == guarded(source)


async def test_a_hunk_follows_its_line_out_of_a_block(after):
    source = "for a in b:\n    if a:\n        use(a)\nend()\n"
    assert await after(source, [("use", "agent")], lambda text: text.replace("    if a:\n    ", "")) == (
        "for a in b:\n    use(a)\nend()\n"
    )


async def test_a_hunk_follows_a_method_that_another_class_has_too(after):
    methods = [f"    def {name}(self):\n        return self._{name}\n\n" for name in ("one", "two", "three")]
    first = "class A:\n\n" + "".join(methods)

    def moved(text):
        start = text.rindex("    def one")
        method = text[start : text.index("\n\n", start) + 2]
        return (text[:start] + text[start + len(method) :]).replace("END", f"{method}END")

    source = f"{first}class B:\n\n{''.join(methods)}END\n"
    old = "class B:\n\n    def one(self):\n        return self._one"
    assert await after(source, [(old, f"{old} or agent()")], moved) == moved(source)


@pytest.mark.parametrize(
    "instead", ["", "def fetch(url):\n    reply = get(url)\n    reply.wait()\n    return reply.body\n"]
)
@pytest.mark.parametrize("edit", [("check(data)", "check(data, strict)"), ("    check(data)\n", "")])
async def test_a_function_that_the_user_deleted_does_not_come_back(after, edit, instead):
    def deleted(text):
        return text.replace(LOAD.replace(*edit), instead)

    assert await after(SOURCE, [edit], deleted) == SOURCE.replace(LOAD, instead)


async def test_a_rewind_names_a_file_where_the_place_of_old_lines_is_gone(bench, project):
    file = write(project, {"a": SOURCE}) / "a"
    await bench.edit("a", "check(data)", "agent(data)")
    file.write_text(SOURCE.replace(LOAD, ""))
    assert await bench.review.files() == []
    assert "conflict" in (await bench.rewind()).problems[0]


async def test_what_the_user_writes_where_the_agent_deleted_other_lines_stays(after):
    def added(text):
        return text.replace("    return data", "    validate(data)\n    return data")

    assert await after(SOURCE, [("    print(path)\n", "")], added) == added(SOURCE)


async def test_an_import_that_a_sorter_swapped_for_the_agents_comes_back_once(after):
    edits = [("os.sync", "shutil.sync"), ("import Path\n", "import Path\nimport shutil\n")]

    def tidied(text):
        return text.replace("import shutil\n", "").replace("import os\n", "import shutil\n")

    assert await after(SOURCE, edits, tidied) == SOURCE


@pytest.mark.parametrize("mine", ["", "# mine\n"])
async def test_no_hunk_is_left_once_the_old_lines_are_back(bench, project, mine):
    file = write(project, {"a": SOURCE}) / "a"
    await bench.edit("a", "import os\nfrom pathlib import Path\n", "from pathlib import Path, PurePath\n")
    file.write_text(SOURCE + mine)
    assert await bench.review.files() == []


async def test_what_the_user_adds_to_the_old_lines_once_they_are_back_is_their_own(bench, project):
    file = write(project, {"a": SOURCE}) / "a"
    await bench.edit("a", "check(data)", "verify(data)")
    file.write_text(SOURCE.replace("check(data)", "check(data, mine)"))
    assert await bench.review.files() == []


async def test_unsaved_typing_that_an_undo_brought_back_is_asked_about_again(bench, project):
    file = write(project, {"a": SOURCE}) / "a"
    await bench.edit("a", "check(data)", "verify(data)")
    bench.buffers[file] = file.read_text().replace("verify(data)", "verify(data, mine)")
    await bench.going_back.undo_revert((await bench.revert()).number)
    assert (await bench.review.choose()).unsaved_typing == [file]


async def test_a_hunk_returns_from_a_stash_even_if_it_is_formatted_at_once(bench, project):
    git_init(write(project, {"a": SOURCE}))
    await bench.edit("a", "return data", "return sorted(data,key=str)")
    git(project, "stash", "--quiet")
    assert await bench.review.files() == []
    git(project, "stash", "pop", "--quiet")
    (project / "a").write_text((project / "a").read_text().replace(",key", ", key"))
    await bench.revert()
    assert (project / "a").read_text() == SOURCE
