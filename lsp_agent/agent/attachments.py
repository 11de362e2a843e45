"""What comes with a prompt: mentions, the selection, pasted things. A file's text passes as a `Read` call."""

import asyncio
import itertools
import os
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from lsp_agent.agent.caller import Caller
from lsp_agent.agent.calls import Calls
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.resource_mentions import ResourceMention, resource_mentions
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice
from lsp_agent.api.requests import Attached, Request
from lsp_agent.context.items import Item
from lsp_agent.instructions.mentions import Mention, resolve_mentions
from lsp_agent.log.entries import Attachment, Entry, Note, Seen
from lsp_agent.log.store import StoreError
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.paths import joined
from lsp_agent.system.text import split_lines
from lsp_agent.tools.base import Outcome
from lsp_agent.tools.images import pasted_image
from lsp_agent.tools.mcp_resource_read import ReadMcpResource
from lsp_agent.tools.quote import Quote
from lsp_agent.tools.read import Read
from lsp_agent.workspace.search import list_files

_SURROUNDING_LINES = 30
_LISTED_FILES = 300
_PLACE = re.compile(r"((?:[A-Za-z]:)?[^:\n]{1,1000}):\d+:")


@dataclass
class Gathered:
    attachments: list[Attachment] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)


class Attachments:
    def __init__(self, state: AgentState, files: FileGate, calls: Calls) -> None:
        self._state = state
        self._files = files
        self._calls = calls

    async def gather(self, request: Request, text: str, touch: bool = True) -> Gathered:
        """The request's selection and attachments, and the files that `text` mentions.

        With `touch`, their instructions go with the agent's next request.
        """
        state, root, gate = self._state, self._state.root, self._files.for_many()
        mentioning = text if state.checkout.settings.current().mentions else ""
        resources, mentioning = resource_mentions(mentioning, state.checkout.mcp.states())
        mentions = await resolve_mentions(mentioning, root, request.active, gate)
        gathered = Gathered(problems=list(mentions.notes))
        sources: list[Mention | Attached] = [*mentions.found, *_from_editor(request, root), *request.attached]
        allowed: dict[Path, bool] = {}
        for source in sources:
            path = source.path
            try:
                if path is None:
                    assert isinstance(source, Attached)
                    kept, names = _without_private_lines(source.text, root, gate)
                    gathered.problems += [
                        f"What {source.label} says of {name} was not attached." for name in names
                    ]
                    outcome = await _pasted(replace(source, text=kept))
                    gathered.attachments.append(
                        Attachment(outcome.text, source.label, images=list(outcome.images))
                    )
                elif allowed.get(path, True):
                    # An ordinary file that is open in the user's editor needs no question, wherever it is.
                    chosen = isinstance(source, Attached) or path == request.path
                    caller = Caller(
                        attaches=shown(path, root), agreed=path in allowed or (chosen and gate(path))
                    )
                    allowed[path] = False
                    gathered.attachments.append(await self._of_file(source, path, caller, gathered.seen))
                    allowed[path] = True
                    state.instructions.touch([path] if touch else [])
            except StoreError:
                raise
            except (UserError, OSError) as error:
                name = shown(path, root) if path else getattr(source, "label", "")
                gathered.problems.append(f"{name} was not attached. {error}")
        for resource in resources:
            await self._add_resource(resource, gathered)
        for problem in gathered.problems:
            state.session.emit(Notice(problem, "warning"))
        return gathered

    async def entries(self, gathered: Gathered, room: int) -> list[Entry]:
        """With the attachments sharing `room` tokens: the small ones whole, the rest equally."""
        window, capped = self._state.window, {}
        if window.may_overshoot("".join(each.text for each in gathered.attachments), room):
            await self._state.counter.loaded()
        by_size = sorted(enumerate(gathered.attachments), key=lambda pair: len(pair[1].text))
        for done, (at, attachment) in enumerate(by_size):
            share = room // (len(by_size) - done)
            capped[at] = replace(attachment, cap=window.cap(attachment.text, share))
            room -= min(share, window.tokens([Item(0, replace(capped[at], images=[]))]))
        entries: list[Entry] = [capped[at] for at in sorted(capped)]
        if gathered.problems:
            entries.append(Note("\n".join(gathered.problems)))
        if gathered.seen and not any(attachment.cap for attachment in capped.values()):
            entries.append(Seen(gathered.seen))
        return entries

    async def reread(self, path: Path) -> Attachment | None:
        """A changed file as it is now, for a compacted window. Never one that it takes a yes to read."""
        if not self._files.may_volunteer(path):
            return None
        name = shown(path, self._state.root)
        caller = Caller(attaches=name, unattended=True)
        try:
            outcome = await self._calls.run_for_attachment(Read(), {"file_path": str(path)}, caller)
        except UserError:
            return None
        if outcome.images or not outcome.seen:
            return None
        return Attachment(
            outcome.text, f"{name}, as it was at the compaction", paths=[str(path)], reread=True
        )

    async def _add_resource(self, resource: ResourceMention, gathered: Gathered) -> None:
        tool, caller = ReadMcpResource(self._state.checkout.mcp), Caller(attaches=str(resource))
        try:
            outcome = await self._calls.run_for_attachment(tool, asdict(resource), caller)
            gathered.attachments.append(Attachment(outcome.text, str(resource), images=list(outcome.images)))
        except StoreError:
            raise
        except UserError as error:
            gathered.problems.append(f"{resource} was not attached. {error}")

    async def _of_file(
        self, source: Mention | Attached, path: Path, caller: Caller, seen: dict[str, str]
    ) -> Attachment:
        arguments: Json = {"file_path": str(path)}
        run, name = self._calls.run_for_attachment, caller.attaches
        if isinstance(source, Attached):
            outcome = await run(Quote(path, lambda: _pasted(source)), arguments, caller)
            paths = [] if source.image else [str(path)]
            return Attachment(outcome.text, source.label, images=list(outcome.images), paths=paths)
        if source.is_folder:
            outcome = await run(Quote(path, lambda: self._listing(path)), arguments, caller)
            return Attachment(outcome.text, f"Files in {name}/")
        if source.first_line:
            last = source.last_line or source.first_line
            arguments |= {"offset": source.first_line, "limit": max(1, last - source.first_line + 1)}
        outcome = await run(Read(), arguments, caller)
        if source.first_line:  # The file may end before the range does.
            numbers = re.findall(r"^(\d+)\t", outcome.text, re.MULTILINE)
            name += f"#L{source.first_line}-{numbers[-1] if numbers else last}"
        seen.update({str(each): digest for each, digest in outcome.seen.items()})
        return Attachment(outcome.text, name, images=list(outcome.images), paths=[str(path)])

    async def _listing(self, folder: Path) -> Outcome:
        readable = self._files.for_many()
        listed = (name for name in sorted(await list_files(folder)) if readable(folder / name))
        names = list(itertools.islice(listed, _LISTED_FILES + 1))
        more = ["… and more. Use Glob for the rest."] if len(names) > _LISTED_FILES else []
        return Outcome("\n".join([*names[:_LISTED_FILES], *more]) or "(no files)")


async def _pasted(source: Attached) -> Outcome:
    if source.image:
        return await asyncio.to_thread(pasted_image, source.image, source.label)
    return Outcome(source.text)


def _from_editor(request: Request, root: Path) -> list[Mention | Attached]:
    path, selection = request.path, request.selection
    name = shown(path, root) if path else "an unsaved buffer"
    sources: list[Mention | Attached] = []
    if request.action and path:
        first = max(1, selection.first_line - _SURROUNDING_LINES) if selection else None
        sources.append(Mention(path, first, selection.last_line + _SURROUNDING_LINES if selection else None))
    if selection and selection.text.strip():
        start, end = selection.first_line, selection.last_line
        lines = f"line {start}" if start == end else f"lines {start}-{end}"
        sources.append(Attached(f"Selection in {name}, {lines}", selection.text, path))
    if request.diagnostics:
        sources.append(Attached(f"Diagnostics in {name}", "\n".join(request.diagnostics), path))
    for link in dict.fromkeys(request.linked):
        first, last = link.lines or (None, None)
        sources.append(Mention(link.path, first, last, os.path.isdir(link.path)))  # noqa: PTH112
    return sources


def _without_private_lines(text: str, root: Path, gate: Callable[[Path], bool]) -> tuple[str, list[str]]:
    """A list of problems or of matches, less the entries `path:line:` for private files, and their names."""
    kept: list[str] = []
    names: dict[str, None] = {}
    # In a list, as against a terminal's output, the lines up to the next entry belong to this one.
    is_list, hiding = bool(_PLACE.match(text)), False
    for line in split_lines(text):
        hiding &= is_list
        if place := _PLACE.match(line):
            # With several folders open, VS Code starts a path with its folder's name.
            paths = [joined(root, name) for name in (place[1], place[1].removeprefix(f"{root.name}/"))]
            if hiding := any(os.path.isfile(path) and not gate(path) for path in paths):  # noqa: PTH113
                names[place[1]] = None
        if not hiding:
            kept.append(line)
    return "".join(kept), list(names)
