"""The Delete tool."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.permissions.as_command import as_command
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import absolute_path
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, Written, describe
from lsp_agent.tools.facts import Heading, counted
from lsp_agent.tools.paths import empty_out, entry, files_in, may_show, missing, name_of, path_argument
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.disk import failing_to

PREVIEW_BYTES = 1 << 20


class Delete(Tool):
    name = "Delete"
    kind = "edit"
    subject = "file_path"
    unlisted = {"recursive": {"type": "boolean", "const": True}}
    only_reports = True
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {"file_path": {"type": "string"}},
        "required": ["file_path"],
    }

    def as_command(self, arguments: Json, root: Path) -> str:
        return as_command([absolute_path(arguments["file_path"], root)], root)

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        return replace(super().heading(arguments, root), path=None)  # There will be nothing to open.

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments["file_path"], scope)
        if scope.workspace.root.is_relative_to(entry(path)):
            raise UserError(f"{path} holds the whole project, so it is not deleted.")
        files = await asyncio.to_thread(files_in, path)
        name = name_of(path, scope) + ("" if files == [path] else f"/ and its {counted(len(files), 'file')}")

        def check() -> None:
            if not os.path.lexists(path):
                raise missing(path, scope)

        async def preview() -> list[TextChange]:
            check()
            changes, room = [], PREVIEW_BYTES
            for file in map(entry, files):
                text = None
                with suppress(UserError, OSError):  # A file that has no text to show is still listed.
                    if not file.is_symlink() and (size := file.stat().st_size) <= room:
                        text, room = await scope.workspace.read(file), room - size
                changes.append(TextChange(file, text or "", None))
            return changes

        lost: list[str] = []

        async def delete(file: TextChange) -> None:
            private = not may_show(file.path, scope)
            change = await scope.checkpoints.record_delete(file.path)
            scope.changed([change])
            scope.wrote(Written(file, private))
            if change.lost:
                lost.append(f" This cannot be undone: {change.lost}")

        async def run(_: str | None) -> Outcome:
            for file in await preview():
                await uninterrupted(delete(file))
            with failing_to(f"remove the folder {path}"):
                empty_out(path)
            return Outcome(
                f"Deleted {name}.{''.join(lost[:1])}", edits=[TextChange(file, "", None) for file in files]
            )

        call = Call(self.name, removes=tuple(dict.fromkeys([path, *files])))
        return Action(f"Delete {name}", call, run, preview)
