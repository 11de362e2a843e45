"""Freeing old checkpoints, and going back afterwards."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from lsp_agent.log.entries import Choice
from lsp_agent.log.log import Log
from lsp_agent.log.store import Store
from lsp_agent.session.changes.freed import FREED
from lsp_agent.storage.prune import DAY, Pruner
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import project_folder
from lsp_agent.workspace.contents import STORE_FILE, ContentStore
from tests.support.agent import running_agent
from tests.support.files import write
from tests.workspace.bench import TEN, Bench, tree


def close(bench, days_ago=40):
    """Ends the conversation, as if that long ago."""
    with bench.log.store.writing() as db:
        query = "UPDATE conversations SET updated = updated - ? WHERE id = ?"
        db.execute(query, (days_ago * DAY, bench.log.id))
    with bench.checkpoints.store.transaction() as db:
        db.execute("UPDATE used SET time = time - ?", (days_ago * DAY,))
    for each in (bench.log, bench.log.store, bench.checkpoints.store):
        each.close()
    return bench.log.id


async def prune(project, meanwhile=lambda: None, **options):
    def work():
        with closing(Pruner(project_folder(project), 30, **options)) as pruner:
            plan = pruner.plan()
            meanwhile()
            pruner.free(plan)
            return plan

    return await asyncio.to_thread(work)


async def put(bench, name, text):
    _, change = await bench.checkpoints.record_change(bench.root / name, lambda old: text)
    bench.changed([change])


async def delete(bench, name):
    bench.changed([await bench.checkpoints.record_delete(bench.root / name)])


async def old_conversation(project, text="new\n"):
    await put(bench := Bench(project), "a", text)
    await bench.keep()
    return close(bench)


def contents(project):
    with closing(ContentStore(project)) as store, store.transaction() as db:
        return db.execute("SELECT count(*) FROM contents").fetchone()[0]


async def test_a_file_whose_deletion_was_freed_is_not_taken_for_a_new_one(project):
    write(project, {"a": "the user's\n"})
    await delete(bench := Bench(project), "a")
    await bench.keep()
    conversation = close(bench)
    await prune(project)
    bench = Bench(project, conversation)
    await put(bench, "a", "the agent's\n")
    await put(bench, "b", "later\n")
    assert (await bench.rewind()).problems == [f"a not restored: {FREED}."]
    assert list(tree(project)) == ["a"]
    assert [file.path.name for file in await bench.review.files()] == ["a"]


async def test_nor_is_it_when_the_store_was_deleted(project):
    write(project, {"a": "the user's\n"})
    await delete(bench := Bench(project), "a")
    conversation = close(bench)
    (project_folder(project) / STORE_FILE).unlink()
    await put(bench := Bench(project, conversation), "a", "the agent's\n")
    assert "no longer stored" in (await bench.rewind()).problems[0]
    assert (project / "a").exists()


async def test_a_review_still_tells_a_freed_conversations_lines_from_the_users(project):
    write(project, {"a": TEN})
    await put(first := Bench(project), "a", TEN.replace("line 5", "first"))
    close(first)
    await old_conversation(project, theirs := TEN.replace("line 5", "first and second"))
    assert len((await prune(project)).conversations) == 1
    await Bench(project, first.log.id).revert()
    assert (project / "a").read_text() == theirs


async def test_closing_a_review_accepts_its_changes(project):
    await put(bench := Bench(project), "a", "new\n")
    conversation = close(bench)
    assert (await prune(project)).kept == {"review": 1}
    await prune(project, close_reviews=True)
    assert (await Bench(project, conversation).revert()).told == []
    assert ((project / "a").read_text(), contents(project)) == ("new\n", 0)


async def test_a_review_is_kept_while_the_project_is_an_empty_mount_point(project):
    write(project, {"a": TEN})
    await put(bench := Bench(project), "a", "new\n")
    close(bench)
    (project / "a").unlink()
    assert (await prune(project)).kept == {"review": 1}


async def test_revert_does_not_offer_a_rewind_that_was_freed(project, service):
    conversation = await old_conversation(project)
    with closing(Log.resume(Store(project), conversation)) as log:
        log.append(Choice("name", "old"))
    close(Bench(project, conversation))
    await prune(project)
    async with running_agent(project) as agent:
        await agent.say(f"/resume {conversation}")
        assert (await agent.fails("/revert")).endswith("freed by `lsp-agent prune`.")


async def test_it_needs_little_free_space(project, monkeypatch):
    write(project, {"large": random.Random(1).randbytes(2 << 20)})
    await delete(bench := Bench(project), "large")
    await bench.keep()
    close(bench)
    file, journals, transaction = project_folder(project) / STORE_FILE, [], ContentStore.transaction

    def measure(statement):
        if "wal_checkpoint" in statement:
            journals.append(file.with_name(f"{STORE_FILE}-wal").stat().st_size)

    @contextmanager
    def measured(store):
        with transaction(store) as db:
            db.set_trace_callback(measure)
            yield db

    monkeypatch.setattr(ContentStore, "transaction", measured)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20))
    await prune(project)
    assert max(journals) < 1 << 20 and file.stat().st_size < 100_000


async def test_a_conversation_that_is_opened_after_the_plan_is_spared(project):
    write(project, {"a": TEN})
    conversation, locks = await old_conversation(project), []
    await prune(project, lambda: locks.append(Bench(project, conversation).log))
    assert contents(project) == 2


async def test_what_a_running_conversation_has_stored_and_not_yet_logged_is_spared(project, bench):
    write(project, {"a": TEN})
    await old_conversation(project)
    await put(bench, "b", "open\n")
    ids = []
    await prune(project, lambda: ids.extend(bench.checkpoints.store.put([TEN])))
    assert (bench.checkpoints.store.get(ids[0]), contents(project)) == (TEN, 2)


async def test_a_prune_that_was_killed_is_finished_by_the_next(project, monkeypatch):
    write(project, {"a": TEN})
    conversation = await old_conversation(project)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Pruner, "_delete", lambda *_: 1 / 0)
        await prune(project)
    bench = Bench(project, conversation)
    assert (await bench.rewind()).problems == [f"a not restored: {FREED}."]
    close(bench, 0)
    await prune(project)
    assert contents(project) == 0


async def test_it_refuses_while_an_earlier_release_has_the_store_open(project):
    await old_conversation(project)
    with closing(sqlite3.connect(Store(project).path)) as older:
        older.executescript("PRAGMA user_version = 1; PRAGMA application_id = 0; SELECT * FROM entries")
        with pytest.raises(UserError, match="older lsp-agent"):
            await prune(project)
    assert contents(project) == 1


NAMES = "abcd"
TEXTS = [TEN, TEN.replace("line 1", "one"), TEN.replace("line 8", "eight"), "other\n"]


async def work_at_random(bench, chance):
    for _ in range(chance.randint(1, 5)):
        name, target, act = chance.choice(NAMES), chance.choice(NAMES), chance.random()
        exists = (bench.root / name).exists()
        if exists and act < 0.2:
            await delete(bench, name)
        elif exists and act < 0.4 and not (bench.root / target).exists():
            bench.changed([await bench.checkpoints.record_move(bench.root / name, bench.root / target)])
        else:
            await put(bench, name, chance.choice(TEXTS) + chance.choice(["", f"{chance.random()}\n"]))


@pytest.mark.parametrize("seed", range(15))
async def test_going_back_after_a_prune_does_what_it_did_before_or_leaves_the_file(project, tmp_path, seed):
    chance, ways = random.Random(seed), []
    write(project, {name: chance.choice(TEXTS) for name in "abc"})
    for _ in range(3):
        await work_at_random(bench := Bench(project), chance)
        ending = chance.choice(["kept", "kept", "under review", "reverted", "rewound", "recent"])
        if ending != "under review":
            await bench.keep()
        if ending in ("reverted", "rewound"):
            first = bench.log.last_id + 1
            await work_at_random(bench, chance)
            number = (await (bench.revert() if ending == "reverted" else bench.rewind(first))).number
            await bench.keep()
            ways.append((bench.log.id, "undo" if ending == "reverted" else "rewind", number, True))
        conversation = close(bench, 0 if ending == "recent" else 40)
        ways += [(conversation, "revert", None, True), (conversation, "rewind", 1, ending == "recent")]

    async def outcomes():
        """The files and the report after each way of going back, each from the same start."""
        found, folders = [], {project: tmp_path / "files", project_folder(project): tmp_path / "data"}
        for folder, copy in folders.items():
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(folder, copy)
        for conversation, way, number, _ in ways:
            bench = Bench(project, conversation)
            if way == "undo":
                _, told = await bench.going_back.undo_revert(number) if number else (None, [])
            else:
                told = (await getattr(bench, way)(number)).told
            found.append((tree(project), " ".join(told)))
            close(bench, 0)
            for folder, copy in folders.items():
                shutil.rmtree(folder)
                shutil.copytree(copy, folder)
        return found

    with closing(Store(project)) as store:
        updates = store.last_updates()
    now, before = tree(project), await outcomes()
    freed = {each.id for each in (await prune(project)).conversations}
    assert tree(project) == now
    with closing(Store(project)) as store:
        assert store.last_updates() == updates
    for (conversation, *_, is_needed), (was, _), (files, told) in zip(
        ways, before, await outcomes(), strict=True
    ):
        if is_needed or conversation not in freed:
            assert files == was
        else:
            assert FREED in told
            assert all(files.get(name) in (was.get(name), now.get(name)) for name in NAMES)
