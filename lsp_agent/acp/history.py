"""The saved conversations that a client lists, renames and deletes. They need not be open."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from acp import RequestError, schema

from lsp_agent.acp.folders import Folder
from lsp_agent.acp.threads import NotFound, Threads
from lsp_agent.commands.conversations import NOT_OURS, as_name, delete_conversation, rename_conversation
from lsp_agent.host import closed_project, saved_conversations
from lsp_agent.system.errors import UserError

_PAGE = 100


class History:
    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._listed: set[Path] = set()  # A request to rename or delete names no folder.

    def page(self, cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
        """Without a folder: those of the open threads, or else the one that the agent was started in."""
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise UserError("That cursor is not from an earlier list.")
        folders = [Folder.at(cwd)] if cwd else self._default_folders()
        self._listed |= {folder.root for folder in folders}
        saved = [(each, folder) for folder in folders for each in saved_conversations(folder.root)]
        saved.sort(key=lambda pair: -pair[0].updated)
        end = (first := int(cursor or 0)) + _PAGE
        sessions = [
            schema.SessionInfo(
                session_id=each.id,
                cwd=str(folder.named),
                title=each.name + " (Claude Code)" * each.is_transcript,
                updated_at=datetime.fromtimestamp(each.updated, UTC).isoformat(),
            )
            for each, folder in saved[first:end]
        ]
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=str(end) if saved[end:] else None)

    async def rename(self, id: str, title: str) -> str:
        """Returns the title as it was stored."""
        if not (name := as_name(title)):
            raise RequestError(RequestError.invalid_params().code, "The title is empty.")
        if showing := self._threads.showing(id):
            await (await self._threads.use(showing[-1].id)).rename(name)
        else:
            with closing((project := closed_project(self._root_of(id))).store):
                rename_conversation(project, id, name)
        return name

    async def delete(self, id: str) -> None:
        showing = self._threads.showing(id)
        root = showing[0].folder.root if showing else self._root_of(id)
        for thread in showing:
            await self._threads.close(thread.id)
        async with self._threads.opening:  # The project must stay open, or closed.
            if host := self._threads.host_of(root):  # Its project knows which checkpoints are not logged yet.
                await delete_conversation(host.checkout(root).project, id)
            else:
                with closing((project := closed_project(root)).store):
                    await delete_conversation(project, id)

    def _default_folders(self) -> list[Folder]:
        return self._threads.folders() or [Folder.at(str(Path.cwd()))]

    def _root_of(self, id: str) -> Path:
        """Only a whole id counts: `/delete` also takes a name, or the start of an id."""
        for root in self._listed | {folder.root for folder in self._default_folders()}:
            for listing in saved_conversations(root):
                if listing.id == id and listing.is_transcript:
                    raise UserError(NOT_OURS)
                if listing.id == id:
                    return root
        raise NotFound(f"There is no saved conversation {id[:60]}.")
