"""Which conversation a name or an id means, of ours and of Claude Code's. One of theirs is copied first."""

import asyncio
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.api.events import Offer
from lsp_agent.log.entries import Imported
from lsp_agent.log.store import Listing
from lsp_agent.project.checkout import Checkout
from lsp_agent.project.project import Project, named
from lsp_agent.session.imported.transcripts import (
    Transcript,
    from_elsewhere,
    has_grown,
    transcript_at,
    transcripts,
)
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError

THEIRS = "claude:"  # Before an id: Claude Code's latest state, and not our copy with the same id.


@dataclass(frozen=True)
class Found:
    id: str
    told: list[str] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)


def all_conversations(project: Project) -> list[Listing]:
    """Ours, and the transcripts of which we have no up-to-date copy. The latest first."""
    listings, imports = project.saved(), project.store.imports()
    taken = {each.id for each in listings}
    for each in transcripts(project.root):
        if not _current_copy(each, imports):
            listings.append(replace(each, id=THEIRS + each.id) if each.id in taken else each)
    return sorted(listings, key=lambda each: -each.updated)


async def find(checkout: Checkout, beside: Session, wanted: str) -> Found | None:
    """`checkout` is the user's own. A copy is made for the model and the tools of the session `beside`."""
    project, imports = checkout.project, checkout.project.store.imports()
    if own := project.find(wanted):
        source = imports.get(own.id)
        newer = source and has_grown(Path(source.path), source.size) and transcript_at(Path(source.path))
        if not newer:
            return Found(own.id)
        later = f"/resume {THEIRS}{newer.id}"
        return await _copy(checkout, beside, newer, own.id) or Found(
            own.id,
            [f"This conversation was also continued in Claude Code. {later} opens that version."],
            [Offer("Open Claude Code's version", later)],
        )
    if not (transcript := await asyncio.to_thread(transcript_named, project.root, wanted)):
        return None
    if current := _current_copy(transcript, imports):
        return Found(current)
    copies = [conversation for conversation, each in imports.items() if each.source == transcript.id]
    for conversation in dict.fromkeys([*copies, transcript.id, str(uuid.uuid4())]):
        if found := await _copy(checkout, beside, transcript, conversation):
            break
    return found


def transcript_named(root: Path, wanted: str) -> Transcript | None:
    bare = wanted.removeprefix(THEIRS)
    return (named(transcripts(root), bare) or from_elsewhere(bare, root)) if bare else None


def _current_copy(transcript: Transcript, imports: dict[str, Imported]) -> str | None:
    copies = ((id, each) for id, each in imports.items() if each.source == transcript.id)
    return next((id for id, each in copies if not has_grown(transcript.path, each.size)), None)


async def _copy(
    checkout: Checkout, beside: Session, transcript: Transcript, conversation: str
) -> Found | None:
    from lsp_agent.session.imported.copying import Target, write_copy

    if lost := checkout.settings.current().rules_lost:
        raise UserError(
            f"The deny rules in {lost[0]} cannot be read, so private text could not be kept out of the copy. "
            "Fix that file first."
        )
    counter, state = checkout.project.counter, beside.agent.state
    await counter.loaded()
    target = Target(checkout.root, state.window.frame, state.budget, counter, checkout.policy.reader())
    told = await asyncio.to_thread(write_copy, transcript, conversation, target)
    return None if told is None else Found(conversation, told)
