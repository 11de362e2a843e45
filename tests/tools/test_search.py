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
            ["a.py-1-one", "a.py:2:needle", "a.py-3-three"],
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
