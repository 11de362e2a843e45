"""The Move tool."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.log.seen import version
from lsp_agent.permissions.as_command import as_command
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import absolute_path
from lsp_agent.system.json import Json
from lsp_agent.system.paths import as_written
from lsp_agent.system.spelling import rename_to_spelling
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, Written, describe
from lsp_agent.tools.facts import Heading
from lsp_agent.tools.paths import empty_out, entry, files_in, missing, name_of, path_argument
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.disk import failing_to, occupied


class Move(Tool):
    name = "Move"
    kind = "edit"
    subject = "source"
    aliases = {"source": ("src", "from", "old_path"), "destination": ("dest", "dst", "to", "new_path")}
    only_reports = True
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {"source": {"type": "string"}, "destination": {"type": "string"}},
        "required": ["source", "destination"],
    }

    def as_command(self, arguments: Json, root: Path) -> str:
        return as_command([absolute_path(arguments[key], root) for key in ("source", "destination")], root)

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        target = str(arguments.get("destination") or "")
        path = absolute_path(target, root) if target and target.isprintable() else None
        return replace(super().heading(arguments, root), path=path)

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        source = path_argument(arguments["source"], scope)
        target = path_argument(arguments["destination"], scope)
        # The new name may be another spelling of the old one.
        if only_case := target == source and bool(source.name):
            target = source.with_name(as_written(arguments["destination"], scope.workspace.root).name)
        # The rules see every file, or moving a folder would carry a denied one out of their reach.
        files = await asyncio.to_thread(files_in, source)
        moves = {file: target / file.relative_to(source) for file in files}
        names = f"{name_of(source, scope)} to {name_of(target, scope)}"

        async def check() -> tuple[()]:
            if not os.path.lexists(source):
                raise missing(source, scope)
            if str(entry(target)) == str(entry(source)):
                raise UserError(
                    f"Both paths name {name_of(source, scope)}. To change a folder's name, move the folder."
                )
            if occupied(target, source):
                raise UserError(
                    f"{name_of(target, scope)} already exists. Give a new path, or Delete it first."
                )
            if entry(source) in entry(target).parents:
                raise UserError(f"Cannot move {names}, which is inside it.")
            return ()

        async def move(old: Path, new: Path) -> None:
            scope.changed([await scope.checkpoints.record_move(old, new)])
            scope.wrote(Written(TextChange(new, "", ""), moved=True))

        async def run(_: str | None) -> Outcome:
            await check()
            SecretCopies().note(moves.items(), scope.readable)
            seen = {}
            # Below the two ends there is no link to follow, and doing so could undo a change of case.
            start, end = entry(source), entry(target)
            for name in (file.relative_to(source) for file in files):
                old, new = start / name, end / name
                await uninterrupted(move(old, new))
                if old in scope.seen:
                    seen[new] = version(scope.seen[old], scope.unread.get(old, ()))
            with failing_to(f"remove the folder {source}"):
                if only_case:
                    rename_to_spelling(start, end)  # It may hold no files.
                else:
                    empty_out(source, copy_to=target)
            return Outcome(f"Moved {names}.", seen=seen, edits=[TextChange(old, "", None) for old in moves])

        sources = tuple(dict.fromkeys([source, *moves]))
        targets = tuple(dict.fromkeys([target, *moves.values()]))
        call = Call(self.name, reads=sources, writes=targets, removes=sources)
        return Action(f"Move {names}", call, run, check)
