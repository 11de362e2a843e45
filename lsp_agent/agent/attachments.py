"""What comes with a prompt: mentions, the selection, pasted things. The rules on reading hold for all."""

import asyncio
import itertools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.agent.approval import approve, judge
from lsp_agent.agent.calls import scope_for
from lsp_agent.agent.events import Notice
from lsp_agent.agent.file_gate import file_gate, may_quote, may_volunteer
from lsp_agent.agent.requests import Attached, Request
from lsp_agent.agent.thread import Thread
from lsp_agent.context.items import Item
from lsp_agent.conversation.entries import Attachment, Entry, Note, Seen
from lsp_agent.instructions.mentions import Mention, resolve_mentions
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.text import split_lines
from lsp_agent.tools.base import Action, Outcome
from lsp_agent.tools.images import pasted_image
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

    async def entries(self, thread: Thread, room: int) -> list[Entry]:
        """With the attachments sharing `room` tokens: the small ones whole, the rest equally."""
        window, capped = thread.window, {}
        if window.may_overshoot("".join(each.text for each in self.attachments), room):
            await thread.project.counter_loaded()
        by_size = sorted(enumerate(self.attachments), key=lambda pair: len(pair[1].text))
        for done, (at, attachment) in enumerate(by_size):
            share = room // (len(by_size) - done)
            capped[at] = replace(attachment, cap=window.cap(attachment.text, share))
            room -= min(share, window.tokens([Item(0, replace(capped[at], images=[]))]))
        entries: list[Entry] = [capped[at] for at in sorted(capped)]
        if self.problems:
            entries.append(Note("\n".join(self.problems)))
        if self.seen and not any(attachment.cap for attachment in capped.values()):
            entries.append(Seen(self.seen))
        return entries


async def gather(thread: Thread, request: Request, text: str, touch: bool = True) -> Gathered:
    """The request's selection and attachments, and the files that `text` mentions.

    With `touch`, their instructions go with the thread's next request.
    """
    root = thread.project.root
    gate = file_gate(thread)
    mentions = await resolve_mentions(text, root, request.active, gate)
    gathered = Gathered(problems=list(mentions.notes))
    sources: list[Mention | Attached] = [*mentions.found, *_from_editor(request, root), *request.attached]
    allowed: dict[Path, bool] = {}
    for source in sources:
        path = source.path
        try:
            if path and path not in allowed:
                allowed[path] = False
                await _check(thread, path, chosen=isinstance(source, Attached) or path == request.path)
                allowed[path] = True
                thread.instructions.touch([path] if touch else [])
            if isinstance(source, Attached) and not path:
                kept, names = _without_private_lines(source.text, root, gate)
                gathered.problems += [
                    f"What {source.label} says of {name} was not attached." for name in names
                ]
                gathered.attachments.append(
                    await _attachment(thread, replace(source, text=kept), gathered.seen)
                )
            elif path and allowed[path]:
                gathered.attachments.append(await _attachment(thread, source, gathered.seen))
        except (UserError, OSError) as error:
            name = shown(path, root) if path else getattr(source, "label", "")
            gathered.problems.append(f"{name} was not attached. {error}")
    for problem in gathered.problems:
        thread.emit(Notice(problem, "warning"))
    return gathered


def _from_editor(request: Request, root: Path) -> list[Mention | Attached]:
    path, selection = request.path, request.selection
    name = shown(path, root) if path else "an unsaved buffer"
    sources: list[Mention | Attached] = []
    if request.action and path:
        first = max(1, selection.first_line - _SURROUNDING_LINES) if selection else None
        sources.append(Mention(path, first, selection.last_line + _SURROUNDING_LINES if selection else None))
    if selection and selection.text.strip():
        label = f"Selection in {name}, lines {selection.first_line}-{selection.last_line}"
        sources.append(Attached(label, selection.text, path))
    if request.diagnostics:
        sources.append(Attached(f"Diagnostics in {name}", "\n".join(request.diagnostics), path))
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
            paths = [root / place[1], root / place[1].removeprefix(f"{root.name}/")]
            if hiding := any(os.path.isfile(path) and not gate(path) for path in paths):  # noqa: PTH113
                names[place[1]] = None
        if not hiding:
            kept.append(line)
    return "".join(kept), list(names)


async def _check(thread: Thread, path: Path, chosen: bool) -> None:
    """An ordinary file that is open in the user's editor needs no question, wherever it is."""
    if chosen and may_quote(thread, path):
        return

    async def nothing(_: str | None) -> Outcome:
        return Outcome("")

    action = Action(f"Attach {shown(path, thread.project.root)}", Call("Read", reads=(path,)), nothing)
    await approve(thread, action, await judge(thread, action.call), {"file_path": str(path)})


async def _attachment(thread: Thread, source: Mention | Attached, seen: dict[str, str]) -> Attachment:
    paths = [str(source.path)] if source.path else []
    if isinstance(source, Attached) and source.image:
        pasted = await asyncio.to_thread(pasted_image, source.image, source.label)
        return Attachment(pasted.text, source.label, images=list(pasted.images))
    if isinstance(source, Attached):
        return Attachment(source.text, source.label, paths=paths)
    name = shown(source.path, thread.project.root)
    if source.is_folder:
        return Attachment(await _listing(thread, source.path), f"Files in {name}/")
    arguments: Json = {}
    if source.first_line:
        last = source.last_line or source.first_line
        arguments = {"offset": source.first_line, "limit": max(1, last - source.first_line + 1)}
    outcome = await _read(thread, source.path, arguments)
    if source.first_line:  # The file may end before the range does.
        numbers = re.findall(r"^(\d+)\t", outcome.text, re.MULTILINE)
        name += f"#L{source.first_line}-{numbers[-1] if numbers else last}"
    seen.update({str(path): digest for path, digest in outcome.seen.items()})
    return Attachment(outcome.text, name, images=list(outcome.images), paths=paths)


async def _listing(thread: Thread, folder: Path) -> str:
    readable = file_gate(thread)
    listed = (name for name in sorted(await list_files(folder)) if readable(folder / name))
    names = list(itertools.islice(listed, _LISTED_FILES + 1))
    more = ["… and more. Use Glob for the rest."] if len(names) > _LISTED_FILES else []
    return "\n".join([*names[:_LISTED_FILES], *more]) or "(no files)"


async def _read(thread: Thread, path: Path, arguments: Json) -> Outcome:
    action = await Read().prepare({"file_path": str(path), **arguments}, scope_for(thread, ""))
    return await action.run(None)


async def reread(thread: Thread, path: Path) -> Attachment | None:
    """A changed file as it is now, for a compacted window. Never one that it takes a yes to read."""
    conversation = thread.conversation
    if not may_volunteer(thread, path) or conversation.judge(Call("Read", reads=(path,))).decision != "allow":
        return None
    try:
        outcome = await _read(thread, path, {})
    except (UserError, OSError):
        return None
    if outcome.is_error or outcome.images or not outcome.seen:
        return None
    title = f"{shown(path, thread.project.root)}, as it was at the compaction"
    return Attachment(outcome.text, title, paths=[str(path)], reread=True)
