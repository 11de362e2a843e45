"""`/merge`: brings a worktree's work into the checkout that it was made from."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Notice, Offer, Output, ReviewChanged
from lsp_agent.api.requests import Request
from lsp_agent.checks.breaches import Breach, compare, without_moved
from lsp_agent.checks.wording import by_check, heading, places
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.permissions.policy import Policy
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.project.worktrees.conflicts import mark_conflicts
from lsp_agent.project.worktrees.merge import Merge, remember_merge
from lsp_agent.project.worktrees.record import Worktree
from lsp_agent.session.session import Session
from lsp_agent.session.work import CommandResult
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import within
from lsp_agent.system.prompts import prompt
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.contents import Update, text_of
from lsp_agent.workspace.report import Report

_CONFLICTS_NAMED = 50


@command("[NAME [resolve]]", "Bring a worktree's work into your files, for review", "idle")
async def merge_command(call: Invocation) -> CommandResult:
    session, registry = call.session, call.session.worktrees.registry
    name, *rest = call.argument.split() or [session.checkout.worktree or ""]
    if rest == [] and name == "resolve" and name not in registry.names():
        name, rest = session.checkout.worktree or "", ["resolve"]
    if not name:
        raise call.usage("This conversation has no worktree. Name one that /worktrees lists.")
    if rest not in ([], ["resolve"]):
        raise call.usage()
    there = _sessions_in(call, name)
    if working := next((each for each in there if each is not session and each.scheduler.in_turn), None):
        raise UserError(f"“{working.title}” is still working in {name}. Merge when it has finished.")
    if rest:
        return await (_resolve(call, name) if session in there else _resolve_there(call, name))
    async with registry.merging(name) as (worktree, merge):
        if merge.conflicts:
            return _refuse(session, name, merge)
        if merge.updates:
            remember_merge(worktree, merge, session.log)
        number = await _apply(session, worktree, merge.updates) if merge.updates else 0
    for each in there if session.options.editor else ():
        await _end_review(each, worktree.top, merge)
    await _warn_of_breaches(session, worktree, merge.updates)
    return _report(call, name, merge, registry.origin_of(worktree), number)


def _sessions_in(call: Invocation, name: str) -> list[Session]:
    place = call.session.root, name
    return [each for each in call.host.sessions() if (each.root, each.checkout.worktree) == place]


def _refuse(session: Session, name: str, merge: Merge) -> Ending:
    lines = [f"- {each.name}: {each.reason}" for each in merge.conflicts[:_CONFLICTS_NAMED]]
    lines += [f"- and {more:,} more"] if (more := len(merge.conflicts) - len(lines)) else []
    resolve = f"/merge {name} resolve"
    lead = f"Nothing was merged, because the worktree {name} conflicts with your files:"
    text = "\n".join(
        [lead, *lines, f"Run `{resolve}` to have the agent resolve the conflicts in the worktree."]
    )
    text = text.encode(errors="replace").decode()
    session.emit(Notice(text, "error", "worktree", [Offer("Have the agent resolve them", resolve)]))
    return Ending("error", text)


async def _apply(session: Session, worktree: Worktree, updates: Sequence[Update]) -> int:
    """Returns the log entry by which to undo it."""
    top = session.worktrees.registry.top_of_origin(worktree)
    pairs = [(worktree.top / each.path.relative_to(top), each.path) for each in updates]
    SecretCopies().note(pairs, session.checkout.policy.reader())
    if not session.name:  # So that it can be resumed, and the merge undone.
        session.choices.choose(name=f"Merge of {worktree.name}")
    return await session.changes.apply_merge(updates, top)


async def _warn_of_breaches(session: Session, worktree: Worktree, updates: Sequence[Update]) -> None:
    """Another conversation did the work, and this one's own checks did not bind it."""
    # A conversation in the worktree has its checks there.
    origin = session.worktrees.registry.top_of_origin(worktree)
    top = worktree.top if session.checkout.worktree == worktree.name else origin

    def here(path: Path) -> Path:
        return top / path.relative_to(origin)

    checks, matcher = (
        await session.checks.load(here(each.path) for each in updates),
        session.checks.files.matcher,
    )
    frozen = [check for check in checks if check.kind == "forbid_edit"]
    added, removed = list[Breach](), list[Breach]()
    for each in updates if checks else ():
        paths = [here(path) for path in (each.moved_from, each.path) if path]
        added += [Breach(check, path) for check in frozen for path in paths if check.covers(path)]
        found = await compare(matcher, checks, paths[-1], text_of(each.before), text_of(each.after))
        added += found.added
        removed += found.removed
    for check, own in by_check(without_moved(added, removed)[0]).items():
        text = f"{heading(check)} is broken by the merged work, at {places(own, session.cwd)}."
        session.emit(Notice(text, "warning", "check"))


async def _end_review(session: Session, top: Path, merge: Merge) -> None:
    """The work is now under review in the user's files. Reverting it must not empty the worktree too."""
    review = session.changes.review
    everything = await review.choose()
    files = [file for file in (*everything.files, *everything.allowed) if within(file.path, top)]
    merged = [file for file in files if file.path.relative_to(top).as_posix() not in merge.left_out]
    if ids := frozenset(hunk.id for file in merged for hunk in file.hunks):
        await review.keep(replace(everything, ids=ids))
        session.emit(ReviewChanged())


def _report(call: Invocation, name: str, merge: Merge, root: Path, number: int) -> Output:
    if not number:
        parts, offers = [f"Your files already have everything that can be merged from {code(name)}."], []
    else:
        names = plain(Report(root).names(each.path for each in merge.updates))
        is_reviewed = call.session.options.editor
        then = (
            "The changes are under review."
            if is_reviewed
            else "`/undo` in this conversation undoes the merge."
        )
        parts = [f"Merged the worktree {code(name)} into {names}. {then}"]
        offers = [Offer("Review", "/changes")] * is_reviewed + [Offer("Undo", f"/undo merge {number}")]
    return call.output("\n\n".join([*parts, *_guarded(call.session, merge, root), *_left_out(merge)]), offers)


def _guarded(session: Session, merge: Merge, root: Path) -> Iterator[str]:
    """A command in the worktree may have changed what no edit could have without asking."""
    is_guarded = Policy(session.worktrees.registry.settings_at(root)).write_guard()
    paths = (path for each in merge.updates for path in (each.moved_from, each.path) if path)
    if guarded := list(filter(is_guarded, paths)):
        names = plain(Report(root).names(guarded))
        yield (
            f"Review these files first, because they are protected or a permission rule covers them: {names}."
        )


def _left_out(merge: Merge) -> Iterator[str]:
    by_reason = defaultdict(list)
    if merge.kept:
        names = plain(Report(Path()).names(map(Path, sorted(merge.kept))))
        yield (
            f"Kept your own changes in {names}. Some are missing from the worktree, where a git command may "
            "have discarded them."
        )
    for name, reason in sorted(merge.left_out.items()):
        by_reason[reason].append(Path(name))
    if merge.ignored:
        by_reason["ignored by git"] = list(map(Path, merge.ignored))
    for reason, paths in by_reason.items():
        yield f"Not merged: {plain(Report(Path()).names(paths))} ({reason})."


async def _resolve(call: Invocation, name: str) -> CommandResult:
    async with call.session.worktrees.registry.merging(name) as (worktree, merge):
        if not merge.conflicts:
            return call.output("There is no conflict to resolve.", [Offer("Merge", f"/merge {name}")])
        marking = mark_conflicts(worktree, call.session.checkout.workspace, merge.conflicts)
        tasks = await uninterrupted(marking, patience=None)
    listed = "\n".join(f"- {worktree.top.as_posix()}/{task}" for task in tasks)
    return call.prompt(prompt(__file__, "resolve", tasks=listed.encode(errors="replace").decode()))


async def _resolve_there(call: Invocation, name: str) -> Ending:
    """In a conversation that works in that worktree, with this one's mode and model if it is new."""
    host, session = call.host, call.session
    session.worktrees.registry.find(name)
    if other := next(iter(_sessions_in(call, name)), None):
        host.switch(other)
    else:
        other = await host.new_in_worktree(session, name)
        other.choices.choose(**session.choices.inherited())
    turn = host.submit(other, Request(f"/merge {name} resolve"))
    if session.options.editor:
        return Ending("done")
    end = await asyncio.shield(turn)
    return Ending(end.outcome, end.text)
