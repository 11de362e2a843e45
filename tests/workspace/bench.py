"""The tools on a project, with buffers in memory. Real editors are driven in tests/lsp and tests/editors."""

from lsp_agent.system.text import decode
from lsp_agent.tools.base import Scope
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.bash_output import BashOutput
from lsp_agent.tools.delete import Delete
from lsp_agent.tools.edit import Edit
from lsp_agent.tools.glob import Glob
from lsp_agent.tools.grep import Grep
from lsp_agent.tools.move import Move
from lsp_agent.tools.navigate import Navigate
from lsp_agent.tools.read import Read
from lsp_agent.tools.write import Write
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.disk import DiskWorkspace
from lsp_agent.workspace.protocol import TextChange
from lsp_agent.workspace.review import Review
from lsp_agent.workspace.shell import Shell


class BufferedWorkspace(DiskWorkspace):
    """An editor that never saves."""

    languages = None

    def __init__(self, root):
        super().__init__(root)
        self.buffers = {}

    def buffer(self, path):
        return self.buffers.get(path)

    def unsaved(self):
        return {
            path: text
            for path, text in self.buffers.items()
            if not path.exists() or decode(path.read_bytes()).text != text
        }

    async def read(self, path):
        return self.buffers[path] if path in self.buffers else await super().read(path)

    async def change(self, path, transform):
        if path not in self.buffers:
            return await super().change(path, transform)
        before = self.buffers[path]
        self.buffers[path] = transform(before)
        return TextChange(path, before, self.buffers[path])

    async def move(self, source, target):
        await super().move(source, target)
        if source in self.buffers:
            self.buffers[target] = self.buffers.pop(source)

    async def delete(self, path):
        await super().delete(path)
        self.buffers.pop(path, None)


class Bench:
    def __init__(self, root):
        self.root = root
        self.workspace = BufferedWorkspace(root)
        self.buffers = self.workspace.buffers
        self.checkpoints = Checkpoints(self.workspace)
        self.review = Review(self.workspace, self.checkpoints)
        self.shell = Shell(root)
        tools = [Read(), Write(), Edit(), Glob(), Grep(), Move(), Delete(), Navigate()]
        self.tools = {tool.name: tool for tool in [*tools, Bash(self.shell), BashOutput(self.shell)]}
        self.result_bytes = 64_000
        self.readable = lambda path: True
        self.progress = lambda text: None
        self.seen = {}
        self.changes = []

    def changed(self, changes):
        self.changes += changes
        self.review.add(changes)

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
        )
        return await self.tools[tool].prepare(arguments, scope)

    async def call(self, tool, /, **arguments):
        outcome = await (await self.prepare(tool, **arguments)).run(None)
        self.seen.update(outcome.seen)
        return outcome

    async def text(self, tool, /, **arguments):
        return (await self.call(tool, **arguments)).text

    async def edit(self, name, old, new, **more):
        return await self.text("Edit", file_path=name, old_string=old, new_string=new, **more)

    async def bash(self, command):
        outcome = await self.call("Bash", command=command)
        assert not outcome.is_error, outcome.text
        return outcome.text

    async def rewind(self):
        return await self.checkpoints.restore(self.changes)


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
