"""The requests by which a plugin reads the agent's state."""

from collections.abc import Awaitable, Callable
from typing import Any

from lsp_agent.lsp.arguments import Arguments
from lsp_agent.lsp.messages import EVENT_TYPES, Method, event_json, wire
from lsp_agent.lsp.open_project import OpenProject
from lsp_agent.system.errors import UserError

Query = Callable[[OpenProject, Arguments], Awaitable[Any]]


async def _context(project: OpenProject, _: Arguments) -> Any:
    return wire(project.session.context())


async def _item(project: OpenProject, arguments: Arguments) -> Any:
    number = arguments.id("id") or ""
    if not number.isdecimal():
        raise UserError(f"`id` must be the number of an item in {Method.CONTEXT}.")
    title, text = project.session.item(int(number))
    return {"title": title, "text": text}


async def _transcript(project: OpenProject, _: Arguments) -> Any:
    project.view.flush()  # Text that is still waiting would otherwise be drawn twice.
    events = project.session.transcript()
    return {"events": [event_json(event, project.root) for event in events if type(event) in EVENT_TYPES]}


async def _commands(project: OpenProject, _: Arguments) -> Any:
    return wire(project.session.commands())


async def _complete(project: OpenProject, arguments: Arguments) -> Any:
    return wire(await project.session.complete(arguments.text("text")))


async def _choices(project: OpenProject, arguments: Arguments) -> Any:
    return wire(project.session.choices(arguments.text("command")))


QUERIES: dict[str, Query] = {
    Method.CONTEXT: _context,
    Method.ITEM: _item,
    Method.TRANSCRIPT: _transcript,
    Method.COMMANDS: _commands,
    Method.COMPLETE: _complete,
    Method.CHOICES: _choices,
}
