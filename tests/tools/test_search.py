import os

import pytest

from lsp_agent.system.errors import UserError
from tests.support.files import git_init, write


@pytest.fixture(autouse=True)
def files(bench, project, home):
    names = [
        "a.py",
        "src/b.py",
        "src/deep/c.ts",
        ".github/ci.yml",
        "build/out.py",
        "made.py",
        "private/key.py",
    ]
    write(project, dict.fromkeys(names, "one\nneedle\nthree\n") | {".gitignore": "build/\nmade.py\n"})
    (project / "link.py").symlink_to("private/key.py")
    (project / "linked").symlink_to("private")
    (project / "outside").symlink_to(write(home, {"note.py": "needle"}))
    git_init(project)
    os.mkfifo(project / "pipe.py")
    bench.readable = lambda path: "private" not in path.relative_to(project).parts


async def grep(bench, pattern="needle", **arguments):
    return (await bench.text("Grep", pattern=pattern, **arguments)).split("\n")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [".github/ci.yml", "a.py", "src/b.py", "src/deep/c.ts"]),
        ({"glob": "*.py"}, ["a.py", "src/b.py"]),
        ({"glob": "src/**/*.{py,ts}"}, ["src/b.py", "src/deep/c.ts"]),
        ({"glob": "!*.py"}, [".github/ci.yml", "src/deep/c.ts"]),
        ({"path": "build"}, ["build/out.py"]),
        ({"path": "linked"}, ["No matches."]),
        ({"path": "private", "output_mode": "content"}, ["No matches."]),
        ({"path": "src", "output_mode": "count"}, ["src/b.py:1", "src/deep/c.ts:1"]),
        (
            {"path": "a.py", "output_mode": "content", "-C": 1},
            ["a.py-1-one", "a.py:2:needle", "3-three"],
        ),
        ({"pattern": "NEEDLE", "path": "a.py", "-i": True}, ["a.py"]),
    ],
)
async def test_grep_sees_hidden_files_but_none_that_are_ignored_or_refused(bench, arguments, expected):
    assert await grep(bench, **arguments) == expected


@pytest.mark.parametrize("path", ["private/key.py", "link.py", "pipe.py", "absent"])
async def test_grep_refuses_such_a_file_by_name_too(bench, path):
    with pytest.raises(UserError, match=path):
        await grep(bench, path=path)


async def test_a_gitignore_above_the_repository_hides_nothing(bench, project):
    write(project.parent, {".gitignore": "*\n"})
    assert await grep(bench, glob="a.py") == ["a.py"]


async def test_grep_sees_unsaved_buffers(bench, project):
    for name in ("src/b.py", "src/never_saved.py", "private/key.py", "made.py"):
        bench.buffers[project / name] = "needle typed\n"
    bench.buffers[project / "a.py"] = "gone\n"
    found = await grep(bench, glob="*.py", output_mode="content")
    assert found == ["src/b.py:1:needle typed", "src/never_saved.py:1:needle typed"]


@pytest.mark.parametrize("pattern", ["--files", "-e", "; touch x", "`id`"])
async def test_a_pattern_is_never_an_option_or_a_command(bench, project, pattern):
    write(project, {"-f": f"{pattern}\n"})
    assert await grep(bench, pattern, output_mode="content") == [f"-f:1:{pattern}"]


async def test_a_bad_pattern_is_explained(bench):
    with pytest.raises(UserError, match="unclosed group"):
        await grep(bench, "(")


async def test_grep_reads_files_as_windows_saves_them(bench, project):
    write(project, {"w/crlf": "größe\r\n", "w/wide": "größe\r\n".encode("utf-16")})
    assert await grep(bench, "^größe$", output_mode="content") == ["w/crlf:1:größe", "w/wide:1:größe"]


async def test_grep_output_is_bounded_and_says_so(bench, project):
    write(
        project,
        {"big/bundle.js": "needle;" * 1_000_000, "big/log": "needle\n" * 100_000, "big/bin": b"\0needle"},
    )
    found = await grep(bench, path="big", output_mode="content", head_limit=5)
    assert len(found) == 6 and len(found[0]) < 600 and "the rest is cut" in found[-1]
    assert await grep(bench, path="big/bin", output_mode="content") == ["big/bin: matches, but is not text"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", ["a.py", "src/b.py"]),
        ("**/*.{ts,yml}", [".github/ci.yml", "src/deep/c.ts"]),
        ("src/*", ["src/b.py"]),
        ("./*.py", ["a.py"]),
        ("ROOT/src/**", ["src/b.py", "src/deep/c.ts"]),
        ("linked/*", ["No files match."]),
        ("absent/*", ["No files match."]),
    ],
)
async def test_glob_matches_under_the_same_rules(bench, project, pattern, expected):
    found = await bench.text("Glob", pattern=pattern.replace("ROOT", str(project)))
    assert sorted(found.split("\n")) == expected


async def test_glob_puts_the_newest_first(bench, project):
    os.utime(project / "a.py", (1, 1))
    assert await bench.text("Glob", pattern="*.py") == "src/b.py\na.py"


@pytest.mark.parametrize("pattern", ["../home/*", "~/*", "HOME/*"])
async def test_a_glob_that_leaves_the_project_says_so_to_the_rules(bench, home, pattern):
    action = await bench.prepare("Glob", pattern=pattern.replace("HOME", str(home)))
    assert action.call.reads == (home,)


CODE = "def f(\n    a,\n):\n    pass\n\n\n\ndef g(): f(1)\nend\n"


@pytest.fixture(params=["disk", "buffer", "crlf", "bom", "utf-16"])
def saved(request, bench, project):
    """Puts text in the folder `s`, in each of the forms that must give the same result."""

    def save(name, text):
        forms = {"buffer": "old", "crlf": text.replace("\n", "\r\n"), "bom": text.encode("utf-8-sig")}
        write(project, {f"s/{name}": (forms | {"utf-16": text.encode("utf-16")}).get(request.param, text)})
        if request.param == "buffer":
            bench.buffers[project / "s" / name] = text

    return save


async def test_grep_obeys_each_argument(bench, saved):
    saved("m.py", CODE)
    saved("n.js", "def h\n")
    first, last = ":1:def f(", ":8:def g(): f(1)"
    for arguments, expected in [
        ({"pattern": r"f\(\n.*?,", "multiline": "true"}, [first, ":2:    a,"]),
        ({"pattern": r"f\([^\n]*\n +a", "-U": True}, [first, ":2:    a,"]),
        ({"-A": "1"}, [first, "2-    a,", "--", last, "9-end"]),
        ({"before_context": 1}, [first, "--", "-7-", last]),
        ({"context": 1, "-A": 0}, [first, "--", "-7-", last]),
        ({"-n": False}, [":def f(", ":def g(): f(1)"]),
        ({"pattern": r"\w\(", "-o": True}, [":1:f(", ":8:g(", ":8:f("]),
        ({"pattern": r"g*", "-o": True}, [":8:g"]),
        ({"pattern": "F(1", "-F": True, "ignoreCase": True}, [last]),
        ({"pattern": "a", "-w": True}, [":2:    a,"]),
        ({"offset": 1}, [last]),
        ({"offset": 2}, ["Nothing is left after offset 2."]),
    ]:
        usual = {"pattern": "def", "path": "s", "type": "py", "output_mode": "content"}
        assert [row.removeprefix("s/m.py") for row in await grep(bench, **usual | arguments)] == expected


async def test_context_holds_a_long_function_and_names_its_file_once(bench, project):
    write(project, {"long.py": "before\n" * 400 + "def long():\n" + "    pass\n" * 100})
    assert await grep(bench, "def long", **{"-B": 2, "-A": 100}) == [
        *("long.py-399-before", "400-before", "long.py:401:def long():"),
        *(f"{number}-    pass" for number in range(402, 502)),
    ]
    *_, match, note = await grep(bench, "def long", **{"-B": 400})
    assert (match, note) == ("long.py:401:def long():", "[Context is cut to 150 lines.]")


@pytest.mark.parametrize("multiline", [False, True])
async def test_grep_shows_the_match_in_a_long_line(bench, saved, multiline):
    columns = [0, 190, 495, 5000, 9000]
    saved("min.js", "é\n" + "".join(f"{'é' * at}needle{'x' * (9000 - at)}\n" for at in columns) + "y" * 900)
    *found, context = await grep(bench, path="s", multiline=multiline, **{"-A": 1})
    assert len(found) == len(columns) and all("needle" in row and len(row) < 545 for row in found)
    assert (
        found[-1].endswith("éneedle") and context.endswith("y[… line cut]") and "\ufffd" not in "".join(found)
    )


@pytest.mark.parametrize(
    "more", [{}, {"output_mode": "count"}, {"-C": 1}, {"-o": True}, {"-n": True, "-U": True}]
)
async def test_pages_add_up_to_the_whole_result_and_skip_hidden_files(bench, project, more):
    bench.buffers[project / "src/b.py"] = bench.buffers[project / "private/key.py"] = (
        "needle needle\n\n\n\nneedle"
    )
    whole, pages = await grep(bench, **more), []
    while "offset=" in (page := await grep(bench, head_limit=2, offset=len(pages), **more))[-1]:
        pages += page[:-1]
        assert f"offset={len(pages)}." in page[-1]
    assert pages + page == whole and "private" not in "".join(whole)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"glob": "*.ts, *.yml"}, [".github/ci.yml", "src/deep/c.ts"]),
        ({"glob": "*.{py,ts} !deep"}, ["a.py", "src/b.py"]),
        ({"glob": "!src/ !*.yml"}, ["a.py"]),
        ({"include": ["a.*", "*.ts"]}, ["a.py", "src/deep/c.ts"]),
        ({"glob": "src/*.py", "path": "src"}, ["src/b.py"]),
        ({"glob": "src/deep/"}, ["src/deep/c.ts"]),
        ({"type": "python", "glob": "src/**"}, ["src/b.py"]),
        ({"type": "yml,typescript"}, [".github/ci.yml", "src/deep/c.ts"]),
    ],
)
async def test_grep_takes_several_globs_and_types(bench, arguments, expected):
    assert await grep(bench, **arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"type": "nope"}, "no file type"),
        ({"pattern": r"a\nb"}, "multiline: true"),
        ({"-c": True}, "accepts: .*-A"),
    ],
)
async def test_grep_says_what_it_cannot_do(bench, arguments, message):
    with pytest.raises(UserError, match=message):
        await grep(bench, **arguments)


ODD = [
    "[id]/p.ts",
    "i/p.ts",
    "[[...all]]/q.ts",
    "(shop)/[user-id].js",
    "{a,b}/r.ts",
    "!x/s.ts",
    "a b/1\u202fAM.md",
]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("app/[id]/*.ts", [0]),
        (r"app/\[id\]/*", [0]),
        ("app/[[]id[]]/*", [0]),
        ("app/[hi]/p.[jt]s", [1]),
        ("**/[id]/p.ts", [0, 1]),
        ("**/[[...all]]/*", [2]),
        ("app/(shop)/[user-id].[jt]s", [3]),
        (r"app/\(shop\)/*", [3]),
        ("app/{[[...all]],(shop)}/*", [2, 3]),
        ("**/{a,b}/*", [4]),
        ("app/!x/*", [5]),
        ("app/a b/1 AM.md", [6]),
        ("ROOT/app/[id]/**", [0]),
    ],
)
async def test_special_characters_in_names_are_found(bench, project, pattern, expected):
    write(project / "app", dict.fromkeys(ODD, "odd"))
    pattern, names = pattern.replace("ROOT", str(project)), sorted(f"app/{ODD[index]}" for index in expected)
    assert sorted((await bench.text("Glob", pattern=pattern)).split("\n")) == names
    assert await grep(bench, "odd", glob=pattern) == names


async def test_a_line_end_in_a_name_leads_to_no_other_file(bench, project):
    write(project, {"x\nprivate/key.py": "-" * 600 + "decoy", "private/key.py": "secret" * 200})
    found = await bench.text("Grep", pattern="decoy", output_mode="content")
    assert found == f"x\nprivate/key.py:1:[… line cut]{'-' * 200}decoy"
