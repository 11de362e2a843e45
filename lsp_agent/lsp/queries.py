"""The requests by which a plugin reads a conversation's state."""

from collections.abc import Awaitable, Callable
from typing import Any

from lsp_agent.host import Host
from lsp_agent.lsp.arguments import Arguments
from lsp_agent.lsp.messages import EVENT_TYPES, Method, event_json, wire
from lsp_agent.lsp.session_view import SessionView
from lsp_agent.system.errors import UserError

Query = Callable[[Host, SessionView, Arguments], Awaitable[Any]]


async def _context(host: Host, view: SessionView, arguments: Arguments) -> Any:
    return wire(view.session.context())


async def _item(host: Host, view: SessionView, arguments: Arguments) -> Any:
    number = arguments.id("id") or ""
    if not number.isdecimal():
        raise UserError(f"`id` must be the number of an item in {Method.CONTEXT}.")
    return wire(view.session.item(number))


async def _transcript(host: Host, view: SessionView, arguments: Arguments) -> Any:
    view.display.flush()  # Text that is still waiting would otherwise be drawn twice.
    session = view.session
    events = (event for event in session.transcript() if type(event) in EVENT_TYPES)
    return {"events": [event_json(event, session.root, session.id) for event in events]}


async def _commands(host: Host, view: SessionView, arguments: Arguments) -> Any:
    return wire(host.commands(view.session))


async def _complete(host: Host, view: SessionView, arguments: Arguments) -> Any:
    return wire(await host.complete(view.session, arguments.text("text")))


async def _choices(host: Host, view: SessionView, arguments: Arguments) -> Any:
    return wire(host.choices(view.session, arguments.text("command"), arguments.id("prompt") or ""))


QUERIES: dict[str, Query] = {
    Method.CONTEXT: _context,
    Method.ITEM: _item,
    Method.TRANSCRIPT: _transcript,
    Method.COMMANDS: _commands,
    Method.COMPLETE: _complete,
    Method.CHOICES: _choices,
}
