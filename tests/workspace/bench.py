"""The tools on a project, with buffers in memory. Real editors are driven in tests/lsp and tests/editors."""

import asyncio
import os
from contextlib import asynccontextmanager
from types import SimpleNamespace

from lsp_agent.api.files import TextChange
from lsp_agent.log.entries import Rewind
from lsp_agent.log.log import Log
from lsp_agent.log.seen import SeenFiles
from lsp_agent.log.store import Store
from lsp_agent.session.changes.changes import Changes
from lsp_agent.system.text import decode
from lsp_agent.tools.arguments import checked
from lsp_agent.tools.base import Scope
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.bash_output import BashOutput
from lsp_agent.tools.delete import Delete
from lsp_agent.tools.edit import Edit
from lsp_agent.tools.glob import Glob
from lsp_agent.tools.grep import Grep
from lsp_agent.tools.move import Move
from lsp_agent.tools.navigate import Navigate
from lsp_agent.tools.notebook_edit import NotebookEdit
from lsp_agent.tools.read import Read
from lsp_agent.tools.write import Write
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.contents import ContentStore
from lsp_agent.workspace.disk import DiskWorkspace
from lsp_agent.workspace.shell import Shell

TEN = "".join(f"line {n}\n" for n in range(10))
GIT = "git -c user.name=T -c user.email=t@example.invalid"


class BufferedWorkspace(DiskWorkspace):
    """An editor that never saves."""

    languages = None

    def __init__(self, root):
        super().__init__(root)
        self.texts = {}

    def buffer(self, path):
        return self.texts.get(path)

    def buffers(self):
        return dict(self.texts)

    def unsaved(self):
        return {
            path: text
            for path, text in self.texts.items()
            if not path.exists() or decode(path.read_bytes()).text != text
        }

    async def read(self, path):
        return self.texts[path] if path in self.texts else await super().read(path)

    async def change(self, path, transform):
        if path not in self.texts:
            return await super().change(path, transform)
        before = self.texts[path]
        self.texts[path] = transform(before)
        return TextChange(path, before, self.texts[path])

    async def move(self, source, target):
        await super().move(source, target)
        if source in self.texts:
            self.texts[target] = self.texts.pop(source)

    async def delete(self, path):
        await super().delete(path)
        self.texts.pop(path, None)


class Bench:
    def __init__(self, root, conversation=None, beside=None):
        self.root = root
        self.workspace = beside.workspace if beside else BufferedWorkspace(root)
        self.buffers = self.workspace.texts
        self.checkpoints = beside.checkpoints if beside else Checkpoints(self.workspace, ContentStore(root))
        self.events = []
        self.log = Log.resume(Store(root), conversation) if conversation else Log(Store(root))
        self.shell = Shell(root)
        self.shell.record_changes = self.changed
        self.going_back = Changes(self.checkpoints, self.log, self.events.append, self.shell)
        self.review = self.going_back.review
        tools = [Read(), Write(), Edit(), Glob(), Grep(), Move(), Delete(), Navigate(), NotebookEdit()]
        self.tools = {tool.name: tool for tool in [*tools, Bash(self.shell, {}), BashOutput(self.shell)]}
        self.result_bytes = 64_000
        self.readable = lambda path: True
        self.progress = lambda text: None
        self.known = SeenFiles()
        self.seen = self.known.digests
        self.changes = []

    def changed(self, changes):
        self.changes += changes
        self.going_back.by_tool(changes, None)

    async def prepare(self, tool, /, **arguments):
        scope = Scope(
            "call",
            self.workspace,
            self.checkpoints,
            self.result_bytes,
            self.seen,
            self.readable,
            self.progress,
            self.changed,
            unread=self.known.unread,
        )
        return await self.tools[tool].prepare(checked(arguments, self.tools[tool]), scope)

    async def call(self, tool, /, **arguments):
        outcome = await (await self.prepare(tool, **arguments)).run(None)
        self.known.add(outcome.seen)
        return outcome

    async def text(self, tool, /, **arguments):
        return (await self.call(tool, **arguments)).text

    async def edit(self, name, old, new, **more):
        return await self.text("Edit", file_path=name, old_string=old, new_string=new, **more)

    async def bash(self, command):
        outcome = await self.call("Bash", command=command)
        assert not outcome.is_error, outcome.text
        return outcome.text

    async def close(self):
        await self.shell.close()
        await self.checkpoints.end_jobs(self.shell)

    def restarted(self):
        self.log.close()
        return Bench(self.root, self.log.id)

    async def rewind(self, first=1):
        """Back to that entry. The result's `number` is the entry to rewind to in order to undo it."""
        [record] = self.log.append(Rewind(first, chat=False, code=True))
        report, told = await self.going_back.rewind(first, record.id)
        return SimpleNamespace(problems=report.problems(), told=told, number=record.id)

    async def revert(self, hunk=None, path=None):
        report, number = await self.going_back.revert(choice := await self.review.choose(hunk, path))
        report.miss(() if hunk or path else choice.missed)
        told = report.done() + report.problems() + report.cautions
        return SimpleNamespace(problems=report.problems(), told=told, number=number)

    async def keep(self, hunk=None, path=None):
        await self.review.keep(await self.review.choose(hunk, path))

    async def notes(self):
        return await self.review.take_notes(lambda *paths: True)


@asynccontextmanager
async def running(bench, before="true", after="true"):
    """A command that runs `before`, waits for the end of the block, and runs `after`."""
    began = asyncio.Event()
    bench.progress = lambda text: began.set()
    os.mkfifo(gate := bench.root.parent / f"gate-{bench.log.id}")
    command = asyncio.create_task(bench.bash(f"{before}; echo began; cat {gate}; {after}"))
    await began.wait()
    try:
        yield
    finally:
        await asyncio.to_thread(gate.write_text, "")
        await command
        gate.unlink()


def tree(root):
    """Every file's bytes and mode, every link's target and every folder, outside `.git`."""
    return {
        path.relative_to(root).as_posix(): (
            path.readlink()
            if path.is_symlink()
            else path.is_file() and (path.read_bytes(), path.stat().st_mode)
        )
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts
    }
