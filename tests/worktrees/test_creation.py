"""A new worktree has what the user has now, and their repository stays as it was."""

import asyncio
import subprocess

import pytest

from lsp_agent.project.worktrees import creation
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import data_folder
from tests.support.files import git, git_init, write
from tests.support.settings import configure, hook
from tests.worktrees.conftest import LINES, Trees, commit, contents, git_state, replace


async def test_it_starts_from_staged_edited_deleted_and_untracked_files(repo, trees):
    write(repo, {"a.txt": "stashed\n"})
    git(repo, "stash")
    write(repo, {"a.txt": "staged\n"})
    git(repo, "add", "a.txt")
    (repo / "src/b.py").unlink()
    write(repo, {"a.txt": "edited\n", "src/b.py/-new\n.sh": "#!/bin/sh\n", "run": ""})
    (repo / "run").chmod(0o755)
    (repo / "link").symlink_to("a.txt")
    before = git_state(repo), contents(repo)
    tree = await trees.make()
    assert tree.is_relative_to(data_folder())
    assert contents(tree) == before[1]
    assert (git_state(repo), contents(repo)) == before
    assert git(tree, "status", "--porcelain", "--branch") == "## HEAD (no branch)\n"
    assert await trees.unmerged() == [0]


async def test_a_clean_checkout_gets_no_extra_commit(repo, trees):
    assert git(await trees.make(), "rev-parse", "HEAD") == git(repo, "rev-parse", "HEAD")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_unsaved_text_comes_along_in_the_files_encoding(repo, trees, encoding):
    saved = "Le café est très chaud, à côté de la fenêtre.\r\n"
    commit(write(repo, {"note.txt": saved.encode(encoding)}))
    trees.typed = {repo / "note.txt": saved + "déjà\r\n", repo / "new.txt": "new\n", repo / "build/x": "x"}
    tree = await trees.make()
    assert (tree / "note.txt").read_bytes() == (saved + "déjà\r\n").encode(encoding)
    assert (tree / "new.txt").read_text() == "new\n"
    assert not (tree / "build").exists()
    assert (repo / "note.txt").read_bytes() == saved.encode(encoding)
    assert (git(tree, "status", "--porcelain"), await trees.unmerged()) == ("", [0])


async def test_secrets_are_copied_but_never_enter_the_repository(repo, trees):
    configure(repo, permissions={"deny": ["Read(/private/**)"]})
    commit(write(repo, {"local.cfg": "password=\n"}))
    git(repo, "update-index", "--skip-worktree", "local.cfg")
    secrets = {"id_rsa": "SECRET 1\n", "private/plan": "SECRET 2\n", "local.cfg": "password=SECRET\n"}
    write(repo, secrets | {"new.txt": "public\n"})
    tree = await trees.make()
    assert contents(tree) == contents(repo)
    assert await trees.unmerged() == [0]
    await trees.remove("fix")
    everything = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repo)
    assert b"public" in everything and b"SECRET" not in everything


async def test_a_large_file_is_copied_and_not_committed(repo, trees, monkeypatch):
    monkeypatch.setattr(creation, "TEXT_LIMIT", 1000)
    write(repo, {"data.bin": bytes(2000)})
    tree = await trees.make()
    assert git(tree, "status", "--porcelain") == "?? data.bin\n"
    assert await trees.unmerged() == [0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_worktreeinclude_copies_ignored_files_that_it_names(repo, trees, encoding):
    include = ".env\r\n# remark\r\n\r\nbuild/*.cfg\r\n!build/no.cfg\r\n".encode(encoding)
    write(repo, {".worktreeinclude": include, ".env": "A=1", "src/.env": "B=2"})
    write(repo, {"build/yes.cfg": "", "build/no.cfg": "", "build/out.o": ""})
    tree = await trees.make()
    assert contents(repo).keys() - contents(tree).keys() == {"build/no.cfg", "build/out.o"}


async def test_ignored_instructions_and_skills_come_along(repo, trees):
    write(repo, {".git/info/exclude": ".claude/\nCLAUDE.md\n", "CLAUDE.md": "Be brief."})
    write(repo, {".claude/skills/go/SKILL.md": "Go.", ".claude/worktrees/other/file": ""})
    tree = await trees.make()
    assert contents(repo).keys() - contents(tree).keys() == {".claude/worktrees/other/file"}


async def test_base_ref_leaves_out_uncommitted_work(repo, trees):
    pushed = git(repo, "rev-parse", "HEAD").strip()
    local = commit(write(repo, {"local.txt": ""}))
    configure(repo, worktree={"baseRef": "fresh"})
    assert git(await trees.make("one"), "rev-parse", "HEAD").strip() == local
    assert "starts from HEAD" in trees.notes[0]
    git(repo, "update-ref", "refs/remotes/origin/main", pushed)
    tree = await trees.make("two")
    assert git(tree, "rev-parse", "HEAD").strip() == pushed
    write(tree, {"new.txt": "new"})
    assert [update.path.name for update in (await trees.merge("two")).updates] == ["new.txt"]
    configure(repo, worktree={"baseRef": "head"})
    tree = await trees.make("three")
    assert git(tree, "rev-parse", "HEAD").strip() == local
    assert not (tree / "new.txt").exists()


async def test_linked_folders_are_neither_merged_nor_emptied(repo, trees, home):
    configure(home, worktree={"symlinkDirectories": ["build", "src", "nowhere"]})
    write(repo, {"build/lib.js": "lib"})
    tree = await trees.make()
    assert (tree / "build").readlink() == repo / "build"
    assert [note.split()[0] for note in trees.notes] == ["src", "nowhere"]
    commit(tree)
    assert await trees.unmerged() == [0]
    await trees.remove("fix")
    assert (repo / "build/lib.js").read_text() == "lib"


def test_what_is_not_honoured_is_reported(repo, trees):
    rules = {"baseRef": "main", "sparsePaths": ["src"], "symlinkDirectories": ["../x", "/x", "build"], "x": 1}
    configure(repo, worktree=rules)
    problems = [problem.message for problem in trees.settings.current().problems]
    assert len(problems) == 5 and "sparsePaths" in problems[1]
    assert trees.settings.trust_request() == '- Add "build" to worktree.symlinkDirectories'


async def test_a_name_in_use_reopens_and_no_name_makes_one_up(trees):
    first, second = await asyncio.gather(trees.open("feature/é"), trees.open("feature/é"))
    assert (first.action, second.action) == ("Created", "Reopened")
    assert first.worktree.root == second.worktree.root
    assert await trees.make("") != await trees.make("")
    assert len(trees.names()) == 3 and "feature/é" in trees.names()


@pytest.mark.parametrize(
    "name", ["../x", "/x", "-f", "a b", "a/../b", ".git", "a\n", "a\\b", "#12", "x" * 99]
)
async def test_a_name_is_never_a_path_or_an_option(repo, trees, name):
    with pytest.raises(UserError, match="cannot name a worktree"):
        await trees.open(name)
    assert git(repo, "worktree", "list").count("\n") == 1


async def test_a_project_that_is_a_subfolder(repo):
    write(repo, {"src/.worktreeinclude": ".env\n", "src/.env": "in", ".env": "out"})
    trees = Trees(repo / "src")
    tree = await trees.make()
    assert tree.name == "src" and (tree / ".env").exists() and not (tree.parent / ".env").exists()
    write(tree, {"b.py": "b = 2\n", "../a.txt": "above\n"})
    await trees.merge()
    assert ((repo / "src/b.py").read_text(), (repo / "a.txt").read_text()) == ("b = 2\n", "above\n")


async def test_a_project_that_is_itself_a_linked_worktree(repo):
    git(repo, "worktree", "add", "-q", side := repo.with_name("side"))
    trees = Trees(write(side, {"side.txt": "side"}))
    write(await trees.make(), {"side.txt": "changed"})
    await trees.remove("fix")
    await trees.make()
    await trees.merge()
    assert (side / "side.txt").read_text() == "changed" and not (repo / "side.txt").exists()


async def test_no_commit_no_identity_and_signing_that_would_fail(project, home):
    write(home, {".gitconfig": "[user]\nuseConfigOnly=true\n[commit]\ngpgSign=true\n[gpg]\nprogram=false\n"})
    git(project, "init", "-q")
    trees = Trees(write(project, {"a.txt": "a\n"}))
    write(await trees.make(), {"a.txt": "b\n"})
    await trees.merge()
    await trees.remove("fix")
    assert (project / "a.txt").read_text() == "b\n"
    assert git(project, "branch") == ""


async def test_git_hooks_never_run_and_own_filters_need_trust(repo, trees, tmp_path):
    for name in ("post-checkout", "reference-transaction", "post-index-change"):
        write(repo, {f".git/hooks/{name}": f"#!/bin/sh\ntouch {tmp_path}/hooked\n"})
        (repo / ".git/hooks" / name).chmod(0o755)
    write(repo, {".gitattributes": "*.txt filter=note\n"})
    git(repo, "config", "filter.note.smudge", f"touch {tmp_path}/filtered; cat")
    with pytest.raises(UserError, match="/trust"):
        await trees.make()
    assert not (tmp_path / "filtered").exists()
    assert "filter.note.smudge: touch" in trees.settings.trust_request()
    trees.settings.grant_trust()
    await trees.make()
    await trees.remove("fix")
    await trees.make()
    assert (tmp_path / "filtered").exists() and not (tmp_path / "hooked").exists()


async def test_converted_line_ends_are_no_change(repo, trees):
    git(repo, "config", "core.autocrlf", "true")
    git(repo, "config", "core.safecrlf", "true")
    write(repo, {"mixed.txt": "one\r\ntwo\n"})
    tree = await trees.make()
    assert (tree / "mixed.txt").read_bytes() == b"one\r\ntwo\n"
    assert await trees.unmerged() == [0]
    replace(tree / "a.txt", "line 3\r", "three\r")
    await trees.merge()
    assert (repo / "a.txt").read_bytes() == LINES.replace("line 3", "three").encode()


async def test_submodules_and_nested_repositories_are_named(repo, trees):
    git_init(write(repo / "module", {"m.txt": "m"}))
    commit(repo)
    git_init(write(repo / "nested", {"n.txt": "n"}))
    tree = await trees.make()
    assert "module, nested" in trees.notes[0]
    assert await trees.unmerged() == [0]
    write(tree, {"module/work.txt": "work"})
    assert list((await trees.merge()).left_out) == ["module"]


async def test_during_a_merge_it_has_the_files_as_they_are(repo, trees):
    git(repo, "switch", "-qc", "other")
    commit(write(repo, {"a.txt": "other\n"}))
    git(repo, "switch", "-q", "main")
    commit(write(repo, {"a.txt": "main\n"}))
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "merge", "other")
    before = git_state(repo)
    assert contents(await trees.make()) == contents(repo)
    assert "unfinished" in trees.notes[0] and git_state(repo) == before


async def test_a_sparse_checkout_loses_no_file(repo, trees):
    git(repo, "sparse-checkout", "set", "other")
    write(await trees.make(), {"a.txt": "changed"})
    assert [update.path.name for update in (await trees.merge()).updates] == ["a.txt"]


async def test_where_there_can_be_none_it_says_why(project, home, monkeypatch):
    with pytest.raises(UserError, match="needs a git repository"):
        await Trees(project).make()
    trees = Trees(git_init(write(project, {".gitignore": "out\n", "out/a": ""})) / "out")
    with pytest.raises(UserError, match="Git ignores"):
        await trees.make()
    assert trees.names() == []
    with pytest.raises(UserError, match="holds lsp-agent's data folder"):
        await Trees(git_init(home)).make()
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git/index"))
    with pytest.raises(UserError, match="GIT_INDEX_FILE is set"):
        await Trees(project).make()


async def test_hooks_replace_git_once_they_are_trusted(repo, trees, tmp_path):
    made = tmp_path / "made"
    create = f'cat > {tmp_path}/input; git worktree add -q {made} >&2; echo "setting up"; echo {made}'
    remove = f"cat > {tmp_path}/input; git worktree remove --force {made}"
    configure(repo, hooks={"WorktreeCreate": [hook(create)], "WorktreeRemove": [hook(remove)]})
    assert await trees.make("early") != made
    assert "is not trusted yet" in trees.notes[0]
    trees.settings.grant_trust()
    assert await trees.make() == made
    assert '"name":"fix"' in (tmp_path / "input").read_text()
    write(made, {"new.txt": "new", ".env": "edited"})
    await trees.merge()
    await trees.remove("fix")
    assert f'"worktree_path":"{made}"' in (tmp_path / "input").read_text()
    assert (repo / "new.txt").exists() and not made.exists()
    assert (await trees.make() / ".env").read_text() == "edited"


@pytest.mark.parametrize("command", ["exit 1", "true", "echo /no/such", "pwd", "echo src", "echo .."])
async def test_a_hook_must_name_a_checkout_of_its_own(trees, home, command):
    configure(home, hooks={"WorktreeCreate": [hook(command)]})
    with pytest.raises(UserError, match="The WorktreeCreate hook"):
        await trees.make()
    assert trees.names() == []


async def test_a_folder_that_a_hook_made_without_git_is_never_ours_to_delete(project, home, tmp_path):
    configure(home, hooks={"WorktreeCreate": [hook(f"mkdir {tmp_path}/made && echo {tmp_path}/made")]})
    trees = Trees(project)
    tree = write(await trees.make(), {"work.txt": "work"})
    with pytest.raises(UserError, match="without git"):
        await trees.merge()
    with pytest.raises(UserError, match="so it was left in place"):
        await trees.remove("fix")
    configure(home, hooks={"WorktreeRemove": [hook(f"rm -r {tree}")]})
    await trees.remove("fix")
    assert not tree.exists()
    assert (await trees.make() / "work.txt").read_text() == "work"


async def test_a_file_that_was_just_untracked_and_ignored_is_not_committed(repo, trees):
    git(write(repo, {"conf.ini": "sample", "build/kept": "old"}), "add", "-f", ".")
    commit(repo)
    git(repo, "rm", "-q", "--cached", "conf.ini")
    write(repo, {".git/info/exclude": "conf.ini", "conf.ini": "password", "build/kept": "new", "build/o": ""})
    tree = await trees.make()
    assert not (tree / "conf.ini").exists() and "password" not in git(tree, "log", "-p")
    assert git(tree, "show", "HEAD:build/kept") == "new" and await trees.unmerged() == [0]
