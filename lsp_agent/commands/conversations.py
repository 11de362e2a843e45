"""Commands that begin, find, name and delete conversations."""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from lsp_agent.agent.turn import Ending
from lsp_agent.api.commands import Candidate
from lsp_agent.api.events import Notice, Offer, Output
from lsp_agent.commands.invocation import Invocation, Picker, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Choice, Imported
from lsp_agent.log.log import Log
from lsp_agent.log.search import conversations_holding
from lsp_agent.log.store import Listing
from lsp_agent.project.project import Project, named
from lsp_agent.session.changes.changes import recovery_folder
from lsp_agent.session.changes.review import still_to_review
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError

_LISTED = 20
_OFFERED = 5
NOT_OURS = "That conversation belongs to Claude Code, and lsp-agent never changes its files."


@command("", "Begin a new conversation; this one stays saved", "exclusive")
async def clear_command(call: Invocation) -> Ending:
    told, offers = await left_behind(call.session, always=True)
    return call.output_in(call.host.clear(call.session), f"Started a new conversation.{told}", offers)


async def left_behind(session: Session, always: bool) -> tuple[str, list[Offer]]:
    """A sentence about a conversation that is being closed, and the way back to it."""
    if not session.name:
        return "", []
    left = await still_to_review(session.checkout.checkpoints, session.log) if session.options.editor else ""
    kept = [left, "a waiting message" if session.scheduler.left_over() else ""]
    if not (any(kept) or always):
        return "", []
    holding = f", with {' and '.join(filter(None, kept))}" if any(kept) else ""
    return f" “{plain(session.name)}” stays saved{holding}.", [
        Offer("Go back to it", f"/resume {session.id}")
    ]


def offer_last(session: Session) -> None:
    """At an editor's start: offers the project's last conversation, and names what it left to review."""
    if not (last := session.project.latest(session.project.saved())):
        return
    offers = [Offer("Resume", f"/resume {last.id}")]
    session.emit(Notice(f"Last conversation: {last.name}", topic="resume", offers=offers))

    async def tell_unreviewed() -> None:
        left = await still_to_review(session.checkout.checkpoints, Log.read(session.project.store, last.id))
        if left and not session.is_closed:
            session.emit(
                Notice(
                    f"The last conversation has {left}. /resume reopens it.", topic="review", offers=offers
                )
            )

    session.start(tell_unreviewed())


def _when(listing: Listing) -> str:
    return f"{datetime.fromtimestamp(listing.updated):%Y-%m-%d %H:%M}"


def _listings(session: Session) -> list[Listing]:
    from lsp_agent.session.imported.opening import all_conversations

    return all_conversations(session.project)


def _origin(listing: Listing) -> str:
    return " (Claude Code)" if listing.is_transcript else ""


def _short_id(listing: Listing) -> str:
    return listing.id[: listing.id.find(":") + 9]


def _offers(listings: Sequence[Listing]) -> list[Offer]:
    return [Offer(each.name, f"/resume {each.id}", _when(each) + _origin(each)) for each in listings]


def _resume_offers(call: Invocation) -> list[Offer]:
    return _offers([listing for listing in _listings(call.session) if listing.id != call.session.id])


def resume_candidates(session: Session, word: str) -> list[Candidate]:
    """The ids of the conversations whose id begins with the word, or whose name holds it."""
    return [
        Candidate(each.id, each.name + _origin(each))
        for each in _listings(session)
        if each.id != session.id and (each.id.startswith(word) or word.casefold() in each.name.casefold())
    ][:_LISTED]


@command(
    "[ID | NAME | WORDS]",
    "List, search or reopen conversations",
    "exclusive",
    picker=Picker("Resume a conversation", _resume_offers),
)
async def resume_command(call: Invocation) -> Output | Ending:
    session, project, wanted = call.session, call.session.project, call.argument
    if found := await call.host.find(session, wanted):
        await call.host.closed(found.id)
        told, back = await left_behind(session, always=False)
        resumed = await call.host.resume(session, found.id)
        told, back = (told, back) if session.is_closed else ("", [])
        waiting = (
            [Offer("Send the waiting message", "/retry")]
            if resumed.scheduler.left_over() and not resumed.scheduler.in_turn
            else []
        )
        text = " ".join([f"Resumed “{plain(resumed.name)}”.", *map(plain, found.told)]) + told
        return call.output_in(resumed, text, [*waiting, *found.offers, *back])
    listings = _listings(session)
    if wanted:
        holding = await asyncio.to_thread(conversations_holding, project.root, wanted)
        by_name = [each for each in listings if wanted.casefold() in each.name.casefold()]
        listings = by_name + [each for each in listings if each.id in holding and each not in by_name]
    if not listings:
        return call.output(
            f"No conversation contains {code(wanted)}." if wanted else "No conversation is saved yet."
        )
    rows = (
        [code(_short_id(each)), _when(each), plain(each.name) + _origin(each)] for each in listings[:_LISTED]
    )
    more = f"There are {len(listings) - _LISTED} more. " if len(listings) > _LISTED else ""
    hint = f"{more}`/resume ID` reopens one; `/resume WORDS` searches."
    text = f"{table(['Id', 'Last used', 'Name'], rows)}\n\n{hint}"
    return call.output(text, _offers(listings[:_OFFERED]))


@command("NAME", "Name this conversation", asks="The conversation's new name")
async def rename_command(call: Invocation) -> Output:
    if not call.argument:
        raise call.usage()
    call.session.choices.choose(name=as_name(call.argument))
    return call.output(f"Renamed this conversation to “{plain(call.session.choices.name)}”.")


def as_name(text: str) -> str:
    return first_line(text.strip(), 100)


def rename_conversation(project: Project, conversation: str, name: str) -> None:
    """A closed one."""
    with closing(Log(project.store, id=conversation)) as holder:
        holder.lock()
        last = project.store.last_id(conversation)
        project.store.append(conversation, None, name, last + 1, [Choice("name", name)])


@command(
    "ID | NAME",
    "Permanently delete a saved conversation",
    "exclusive",
    asks="The id or name of the conversation to delete permanently",
)
async def delete_command(call: Invocation) -> Ending:
    project = call.session.project
    listing = project.find(call.argument)
    if not listing:
        if named(_listings(call.session), call.argument):
            raise UserError(NOT_OURS)
        raise call.usage("Name a conversation that /resume lists.")
    if (
        not listing.id.startswith(call.argument)
        and sum(each.name == listing.name for each in project.saved()) > 1
    ):
        raise call.usage("Several conversations have that name; /resume lists their ids.")
    session = call.session
    if listing.id == session.id:
        session = call.host.clear(session)
    elif any(each.id == listing.id for each in call.host.sessions()):
        raise UserError(f"“{listing.name}” is open. /close it first.")
    await call.host.closed(listing.id)
    is_copy = Log.read(project.store, listing.id).all(Imported)
    original = " Claude Code's own transcript is not deleted." if is_copy else ""
    await delete_conversation(project, listing.id)
    return call.output_in(session, f"Deleted “{plain(listing.name)}”.{original}")


async def delete_conversation(project: Project, conversation: str) -> None:
    """A closed one, with its copies of files."""
    store = project.store
    doomed = Log.read(store, conversation)
    doomed.lock()
    try:
        copies = store.content_ids()
        store.delete(conversation)
        project.transcript_path(conversation).unlink(missing_ok=True)
        shutil.rmtree(project.hook_folder(conversation), ignore_errors=True)
        shutil.rmtree(recovery_folder(doomed), ignore_errors=True)
        with project.contents.holding():
            await asyncio.to_thread(project.contents.remove, copies, but=store.content_ids())
    finally:
        doomed.close()
