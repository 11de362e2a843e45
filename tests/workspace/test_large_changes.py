"""Many files at once, and folders of dependencies in a project with no repository."""

import pytest

from lsp_agent.system.folders import project_folder
from lsp_agent.workspace import restore, skipped
from tests.support.files import git_init, write
from tests.workspace.bench import GIT, TEN, tree


@pytest.mark.parametrize(
    "files",
    [
        ["env/lib/python3.12/site-packages/a.py"],
        ["web/node_modules/a.js"],
        ["crate/target/debug/a.d", "crate/target/CACHEDIR.TAG"],
        ["env/lib/a.h", "env/conda-meta/history", *(f"env/lib/{n}" for n in range(500))],
    ],
)
async def test_dependencies_are_not_copied_and_a_change_to_them_is_named(bench, project, files):
    write(project, dict.fromkeys([*files, "crate/own", "own"], TEN))
    await bench.bash("touch first")
    # An earlier release wrote a shorter list.
    write(project_folder(project), {"empty.git/info/exclude": ".venv/\n"})
    await bench.bash(f"echo x | tee {files[0]} crate/own own")
    [problem] = (await bench.rewind()).problems
    assert "checkpoints skip folders of dependencies" in problem
    assert [(project / name).read_text() for name in (files[0], "crate/own", "own")] == ["x\n", TEN, TEN]


async def test_an_unignored_virtual_environment_is_skipped_unless_new_or_tracked(bench, project, monkeypatch):
    monkeypatch.setattr(skipped, "MANY_FILES", 2)
    git_init(write(project, {"own": TEN, "patched/site-packages/a.py": TEN}))
    write(project, {f"{env}/site-packages/{n}.py": TEN for env in ("venv", "patched") for n in range(3)})
    before = tree(project)
    await bench.bash("mkdir -p new/site-packages; touch new/site-packages/{1..3}; rm -r patched")
    assert ((await bench.rewind()).problems, tree(project)) == ([], before)
    first = bench.log.last_id + 1
    await bench.bash("echo x | tee own venv/site-packages/1.py")
    [problem] = (await bench.rewind(first)).problems
    assert problem.startswith("venv/site-packages not restored: checkpoints skip")
    before = tree(project)
    first = bench.log.last_id + 1
    await bench.bash(f"git add -A; {GIT} commit -qm all")
    await bench.rewind(first)
    assert tree(project) == before


async def test_own_files_beside_a_virtual_environment_are_restored(bench, project, go_back):
    write(
        project, dict.fromkeys(["pyvenv.cfg", "CACHEDIR.TAG", "lib/own.py", "tool/pyvenv.cfg", "tool/a"], TEN)
    )
    before = tree(project)
    await bench.bash("rm lib/own.py tool/a")
    await go_back(bench)
    assert tree(project) == before


@pytest.mark.parametrize("marker", ["CACHEDIR.TAG", "conda-meta/history"])
async def test_own_files_beside_a_marker_are_restored(bench, project, go_back, marker):
    write(project, dict.fromkeys([f"tool/{marker}", "tool/own.py", "tool/package/own.py"], TEN))
    before = tree(project)
    await bench.bash("rm -r tool/own.py tool/package")
    await go_back(bench)
    assert tree(project) == before


async def test_a_command_that_marks_a_folder_as_a_cache_does_not_hide_its_own_changes(bench, project):
    write(project, {"out/a": TEN})
    await bench.bash("touch out/CACHEDIR.TAG; echo x > out/a")
    await bench.rewind()
    assert (project / "out/a").read_text() == TEN


async def test_among_many_files_one_that_cannot_be_written_fails_alone(bench, project, monkeypatch):
    write(project, {f"d{n % 7}/{n}": TEN for n in range(150)})
    before = tree(project)
    await bench.bash("sed -i s/5/five/ d[0-4]/*; rm -r d5; mv d6 moved; mkdir new; touch new/{1..40}")
    after, write_atomic = tree(project), restore.write_atomic

    def failing(path, data, **options):
        if path.name == "70":
            raise OSError(28, "No space left on device")
        write_atomic(path, data, **options)

    monkeypatch.setattr(restore, "write_atomic", failing)
    done = await bench.rewind()
    assert [problem.split(":")[0] for problem in done.problems] == ["d0/70 not restored"]
    assert tree(project) == before | {"d0/70": after["d0/70"]}
    await bench.rewind(done.number)
    assert tree(project) == after
