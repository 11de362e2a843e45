"""Commands that begin, find, name and delete conversations."""

import asyncio
import shutil
from collections.abc import Sequence
from datetime import datetime

from lsp_agent.agent.changes import recovery_folder
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, plain, table
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Output
from lsp_agent.agent.hooks import transcript_path
from lsp_agent.agent.review import still_to_review
from lsp_agent.context.items import first_line
from lsp_agent.conversation.log import Log
from lsp_agent.conversation.search import search
from lsp_agent.conversation.store import Listing

_LISTED = 20
_OFFERED = 5
_SEARCHED = 100


async def clear_command(call: Invocation) -> Output:
    old = call.current.log
    call.current.clear()
    told, offers = await _left_behind(call.current, old, always=True)
    return call.output(f"A new conversation.{told}", offers)


async def _left_behind(current: Current, log: Log, always: bool) -> tuple[str, list[Offer]]:
    """A sentence about the conversation that was open before, and the way back to it."""
    project, name = current.project, log.choice("name")
    if not name or log is current.log:
        return "", []
    left = await still_to_review(project.checkpoints, log) if project.options.editor else ""
    if not (left or always):
        return "", []
    told = f" “{plain(name)}” stays saved{left and f', with {left}'}."
    return told, [Offer("Go back to it", f"/resume {log.id}")]


def _when(listing: Listing) -> str:
    return f"{datetime.fromtimestamp(listing.updated):%Y-%m-%d %H:%M}"


def _offers(listings: Sequence[Listing]) -> list[Offer]:
    return [Offer(listing.name, f"/resume {listing.id}", _when(listing)) for listing in listings]


def resume_offers(current: Current) -> list[Offer]:
    return _offers([listing for listing in current.saved() if listing.id != current.log.id])


async def resume_command(call: Invocation) -> Output:
    current, wanted = call.current, call.argument
    if listing := current.find(wanted):
        old = current.log
        current.resume(listing.id)
        told, back = await _left_behind(current, old, always=False)
        waiting = [Offer("Send the waiting message", "/retry")] if current.log.unsettled() else []
        return call.output(f"Resumed “{plain(listing.name)}”.{told}", waiting + back)
    listings = current.saved()
    if wanted:
        hits = await asyncio.to_thread(search, current.project.root, wanted, None, _SEARCHED)
        holding = {hit.conversation for hit in hits}
        named = [each for each in listings if wanted.casefold() in each.name.casefold()]
        listings = named + [each for each in listings if each.id in holding and each not in named]
    if not listings:
        return call.output(
            f"No conversation holds {code(wanted)}." if wanted else "No conversation is saved yet."
        )
    rows = ([code(each.id[:8]), _when(each), plain(each.name)] for each in listings[:_LISTED])
    more = f"There are {len(listings) - _LISTED} more. " if len(listings) > _LISTED else ""
    hint = f"{more}`/resume ID` reopens one; `/resume WORDS` searches."
    text = f"{table(['Id', 'Last used', 'Name'], rows)}\n\n{hint}"
    return call.output(text, _offers(listings[:_OFFERED]))


async def rename_command(call: Invocation) -> Output:
    if not call.argument:
        raise call.usage()
    call.current.conversation.choose(name=first_line(call.argument, 100))
    return call.output(f"This conversation is now “{plain(call.current.conversation.name)}”.")


async def delete_command(call: Invocation) -> Output:
    current, store = call.current, call.current.project.store
    listing = current.find(call.argument)
    if not listing:
        raise call.usage("Name a conversation that /resume lists.")
    if (
        not listing.id.startswith(call.argument)
        and sum(each.name == listing.name for each in current.saved()) > 1
    ):
        raise call.usage("Several conversations have that name; /resume lists their ids.")
    if listing.id == current.log.id:
        current.clear()
    doomed = Log.read(store, listing.id)
    doomed.lock()
    try:
        copies = store.content_ids()
        store.delete(listing.id)
        transcript_path(store, listing.id).unlink(missing_ok=True)
        shutil.rmtree(recovery_folder(doomed), ignore_errors=True)
        await asyncio.to_thread(current.project.checkpoints.store.remove, copies, but=store.content_ids())
    finally:
        doomed.close()
    return call.output(f"Deleted “{plain(listing.name)}”.")
