import pytest

from lsp_agent.workspace import local_files, snapshot
from tests.support.files import write
from tests.workspace.bench import TEN, running, tree

IGNORE = {".gitignore": "notes/\n*.local\n*.db*\n.env\n"}
OWN = {"notes/deep/plan.md": TEN, "src/app.local": TEN, ".env": "KEY=dummy\n", "dev.db": b"\0rows"}


def recovered(bench):
    files = bench.log.store.folder.glob("recovered/**/*")
    return {path.name: path.read_bytes() for path in files if path.is_file()}


async def test_removed_ones_come_back(bench, project, start, go_back):
    start({**IGNORE, "src/a": TEN, "clean": "rm -r notes .env dev.db src/app.local"})
    write(project, OWN)
    (project / ".env").chmod(0o600)
    before = tree(project)
    await bench.bash("sh clean")
    assert "not restored" not in await go_back(bench.restarted())
    assert tree(project) == before


@pytest.mark.parametrize(
    "commands",
    [
        ["cp dev.db backup && rm dev.db"],
        ["cp dev.db backup", "echo damaged > dev.db"],
        ["cp dev.db tracked", "rm dev.db"],
        ["mv dev.db tracked && echo fresh > dev.db"],
        ["mv dev.db other.db"],
        ["mv dev.db a.local"],
        ["mv notes moved"],
        ["mv notes notes.local"],
        ["tar czf backup.tgz notes && rm -rf notes"],
        ["rm .gitignore; echo damaged > a.local"],
    ],
)
async def test_no_content_is_lost_on_the_way(bench, project, start, commands):
    start({**IGNORE, "tracked": TEN})
    files = {name: f"precious {name}\n" for name in ("dev.db", "notes/rows", "a.local")}
    write(project, files)
    for command in commands:
        await bench.bash(command)
    told = (await bench.rewind()).told
    for name, text in files.items():
        path = project / name
        assert text.encode() in (path.exists() and path.read_bytes(), *recovered(bench).values()), told
    assert (project / "tracked").read_text() == TEN


async def test_a_rewritten_one_is_no_hunk_and_a_rewind_restores_it(bench, project, start):
    start({**IGNORE, "src/a": TEN})
    before = tree(write(project, OWN))
    await bench.bash("echo KEY=other > .env; echo more >> notes/deep/plan.md")
    after = tree(project)
    assert (await bench.review.files(), await bench.notes()) == ([], [])
    assert "only `/rewind` restores it" in (await bench.revert()).problems[0]
    rewound = await bench.rewind()
    assert (rewound.problems, tree(project)) == ([], before)
    await bench.rewind(rewound.number)
    assert tree(project) == after


async def test_the_users_saves_and_later_edits_stay(bench, project):
    write(project, {**IGNORE, "a.local": TEN, "b.local": TEN})
    async with running(bench, "perl -pi -e 's/line 1/one/' b.local"):
        write(project, {"a.local": "mine\n"})
        bench.checkpoints.user_saved(project / "a.local", TEN, "mine\n")
    write(project, {"b.local": TEN.replace("line 1", "one") + "mine\n"})
    await bench.rewind()
    assert [(project / name).read_text() for name in ("a.local", "b.local")] == ["mine\n", TEN + "mine\n"]


async def test_a_database_that_may_be_open_is_not_swapped_but_has_a_copy(bench, project, start):
    start(IGNORE)
    write(project, {"dev.db": b"\0rows", "dev.db-wal": b"\0pages"})
    await bench.bash("printf more >> dev.db; rm dev.db-wal")
    after = tree(project)
    assert "The earlier versions that could not be restored are saved in" in (await bench.rewind()).told[-1]
    assert (tree(project), recovered(bench)) == (after, {"dev.db": b"\0rows", "dev.db-wal": b"\0pages"})


@pytest.mark.parametrize(
    "files",
    [
        ["node_modules/left/index.js"],
        ["web/dist/app.js", "target/debug/deps/x.rs", "build-arm/config.h"],
        ["src/main.o", "server.log", ".coverage", "tsconfig.tsbuildinfo"],
        [".mypy_cache/meta.json", ".cache/data", ".parcel-cache/data"],
        ["any/pyvenv.cfg", "any/lib/module.py"],
        ["any/CACHEDIR.TAG", "any/data"],
    ],
)
@pytest.mark.parametrize("listed", ["by folder", "by file"])
def test_dependencies_build_output_and_caches_are_never_copied(project, files, listed):
    write(project, dict.fromkeys([*files, "notes.md"], "text"))
    ignored = files if listed == "by file" else {name.partition("/")[0] for name in files}
    assert local_files.local_files(project, [*ignored, "notes.md"], ()) == ["notes.md"]


async def test_what_is_past_the_budget_is_named(bench, project, monkeypatch):
    monkeypatch.setattr(local_files, "TOTAL_BYTES", 2 * len(TEN))
    write(project, {**IGNORE, "a.local": TEN, "notes/b": TEN, "notes/deep/c": TEN})
    await bench.bash("rm -r a.local notes")
    told = (await bench.rewind()).told
    assert told[1] == "notes not restored: it is ignored by git."
    assert [(project / name).exists() for name in ("a.local", "notes/b", "notes/deep")] == [True, True, False]


async def test_unchanged_ones_are_not_read_again(bench, project, start, monkeypatch):
    monkeypatch.setattr(snapshot, "SETTLED_NANOSECONDS", -1)
    start(IGNORE)
    write(project, OWN)
    await bench.bash("true")
    read = []
    monkeypatch.setattr(snapshot, "on_disk", read.append)
    await bench.bash("true")
    assert (read, bench.changes) == ([], [])


async def test_empty_folders_that_come_and_go_are_no_change(bench, project, start):
    start({".gitignore": ".vscode/\n.envrc\n"})
    await bench.bash("mkdir .vscode .envrc .claude")
    await bench.bash("rmdir .vscode .envrc .claude")
    assert bench.changes == []
