"""Makes room in a window, and tells the user what was kept and what went."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from lsp_agent.agent.attachments import Attachments
from lsp_agent.agent.hook_events import tell_loaded
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.requester import Requester
from lsp_agent.agent.standing import StandingFacts
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Compacted, Notice, Offer, StatusChanged
from lsp_agent.context.answers import is_answer
from lsp_agent.context.clearing import clear_old_output, clear_stale_output
from lsp_agent.context.items import Item
from lsp_agent.context.quotes import Quotes, Words
from lsp_agent.context.rebuild import KeptWhole, Rebuilt, Sources, may_overflow, rebuild
from lsp_agent.context.summary import summary_request, without_unseen_output
from lsp_agent.context.thrash import ThrashGuard, crowded
from lsp_agent.instructions.loader import compact_instructions
from lsp_agent.log.entries import Attachment, Instruction, Note, Prompt, Reply, Result
from lsp_agent.model.types import ModelError, NoCredentials, Unavailable
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown

Trigger = Literal["manual", "auto"]
UNDO = Offer("Undo", "/undo compaction")
OFFERS = (Offer("Read the summary", "/summary"), UNDO)


class Blocked(UserError):
    """A PreCompact hook said no."""


class Compaction:
    def __init__(
        self,
        state: AgentState,
        hooks: HookRunner,
        requester: Requester,
        facts: StandingFacts,
        attachments: Attachments,
        meter: Callable[[], int],
    ) -> None:
        self._meter = meter
        self._state = state
        self._hooks = hooks
        self._requester = requester
        self._sources = Sources(state.root, state.instructions, facts.notes, attachments.reread)

    async def make_room(self, guard: ThrashGuard, overflowed: bool) -> None:
        """Clears old output if that frees enough, and otherwise summarises."""
        state, window, budget = self._state, self._state.window, self._state.budget
        guard.before_compacting(window, budget)
        try:
            steering = await self._ask_hooks("auto")
        except Blocked as error:
            if overflowed:
                raise
            state.session.warn_once(str(error), "compaction")
            return
        before, spare = self._meter(), self._spare()
        if not overflowed and (items := clear_old_output(window, budget, spare)):
            window.rewrite("clearing", items)
            await self._tell("auto", before)
            report = f"Cleared old tool output: {self._sizes(before)}. The agent can still look it up."
            offers: Sequence[Offer] = (UNDO,)
        else:
            report, offers = await self._summarise("auto", steering), OFFERS
        if not state.is_subagent:
            state.session.emit(Notice(report, topic="compaction", offers=offers))

    async def clear_stale_output(self) -> None:
        """For when the cache has lapsed: all of the window is about to be paid for again."""
        state, window = self._state, self._state.window
        await state.counter.loaded()
        if not clear_stale_output(window, state.budget, self._spare()):
            return
        await state.turn.follow_ups.finish()
        try:
            await self._ask_hooks("auto")
        except Blocked:
            return
        before = self._meter()
        if items := clear_stale_output(window, state.budget, self._spare()):  # The user may have pinned one.
            window.rewrite("clearing", items)
            await self._tell("auto", before)
            if not state.is_subagent:
                report = f"The cache had expired, so old tool output was cleared: {self._sizes(before)}."
                state.session.emit(
                    Notice(f"{report} The agent can still look it up.", "info", "compaction", (UNDO,))
                )

    def _spare(self) -> set[int]:
        return self._state.in_progress | self._state.window.pins.targets()

    async def on_request(self, focus: str, whole: KeptWhole | None) -> str:
        await self._state.counter.loaded()
        steering = [
            await self._ask_hooks("manual", focus),
            focus and f"The user asks you to focus on: {focus}",
        ]
        return await self._summarise("manual", "\n".join(filter(None, steering)), whole)

    async def _ask_hooks(self, trigger: Trigger, focus: str = "") -> str:
        """What the hooks add to the summary's instructions."""
        result = await self._hooks.fire("PreCompact", trigger, trigger=trigger, custom_instructions=focus)
        if result.blocked is not None:
            raise Blocked(f"A PreCompact hook blocked compaction: {result.blocked}")
        return result.context

    async def _summarise(self, trigger: Trigger, steering: str, whole: KeptWhole | None = None) -> str:
        """Replaces the history by a summary and what code can keep. Until that succeeds, nothing changes."""
        send = await self._requester.ready()
        state, window, budget = self._state, self._state.window, self._state.budget
        before, old = self._meter(), window.items_for(state.model)
        if not state.is_subagent:
            state.session.emit(Notice("Compacting the conversation…", topic="compacting"))
        words, asked = (
            await Words.of(window),
            [compact_instructions(state.instructions.load().files), steering],
        )
        request = summary_request(budget, asked, may_overflow(window, budget, words, state.in_progress))
        summarised = old[: len(old) - len(whole.tail)] if whole else old
        if state.in_progress and not whole:
            summarised = without_unseen_output(window, summarised, budget)
        try:
            summary = await self._requester.write_about(send, summarised, request)
        except NoCredentials:
            raise
        except ModelError as error:
            failed = "Compaction failed, and the conversation is unchanged."
            if isinstance(error, Unavailable):  # A fallback model may take over.
                raise Unavailable(f"{failed} {error.answer}", error.advice) from error
            raise ModelError(f"{failed} {error}") from error
        rebuilt = await rebuild(window, budget, self._sources, words, summary, state.in_progress, whole)
        if trigger == "auto" and window.size_of(rebuilt.items) >= budget.compacts_at:
            known = {item.key: item for item in old if item.key}
            raise crowded(window, budget, [known.get(item.key, item) for item in rebuilt.items])
        window.rewrite("summary", rebuilt.items)
        state.instructions.forget_touches()
        await self._tell(trigger, before)
        files = [item.entry for item in rebuilt.items if isinstance(item.entry, Instruction)]
        tell_loaded(state, self._hooks, [] if state.is_subagent else files, "compact")
        await self._hooks.fire("PostCompact", trigger, trigger=trigger, compact_summary=summary)
        return f"Compacted: {self._sizes(before)}. {_report(old, rebuilt, state.root, window.pins.targets())}"

    async def _tell(self, trigger: Trigger, before: int) -> None:
        state = self._state
        if not state.is_subagent:
            try:
                started = await self._hooks.fire("SessionStart", "compact", source="compact")
                if started.context:
                    state.window.append(Note(started.context))
            finally:
                state.session.emit(Compacted(trigger, before, self._meter()))
                state.session.emit(StatusChanged())

    def _sizes(self, before: int) -> str:
        return f"{before:,} → {self._meter():,} tokens"


def _report(old: Sequence[Item], rebuilt: Rebuilt, root: Path, pinned: set[int]) -> str:
    def counted(items: Sequence[Item], kinds: Sequence[tuple[type, str, str]]) -> list[str]:
        counts = [
            (sum(isinstance(item.entry, kind) for item in items), one, many) for kind, one, many in kinds
        ]
        return [f"{count} {one if count == 1 else many}" for count, one, many in counts if count]

    stayed = {item.id for item in rebuilt.items} | pinned
    gone = [item for item in old if item.id not in stayed and item.form != "dropped"]
    pins = sum(item.key.startswith("pin:") for item in rebuilt.items)
    kept = [
        *counted(rebuilt.items, [(Prompt, "message of yours", "messages of yours")]),
        *counted(list(filter(is_answer, rebuilt.items)), [(Reply, "answer", "answers")]),
        *([f"{pins} pinned"] if pins else []),
        *counted(
            [item for item in rebuilt.items if not is_answer(item)],
            [
                (Instruction, "instruction file", "instruction files"),
                (Attachment, "file", "files"),
                (Reply, "recent step", "recent steps"),
            ],
        ),
    ]
    went = counted(
        gone,
        [(Reply, "reply", "replies"), (Result, "tool result", "tool results"), (Attachment, "file", "files")],
    )
    sentences = [f"Kept: {', '.join(kept)}."]
    if went:
        sentences.append(f"Summarised (the agent can still look them up): {', '.join(went)}.")
    sentences += lost_words(rebuilt.quotes)
    if rebuilt.unloaded:
        names = ", ".join(shown(Path(path), root) for path in rebuilt.unloaded)
        sentences.append(f"To be loaded again when needed: {names}.")
    return " ".join(sentences)


def lost_words(quotes: Quotes) -> list[str]:
    def named(ids: list[int]) -> str:
        listed = ", ".join(f"#{number}" for number in ids) if len(ids) <= 5 else f"#{ids[0]} to #{ids[-1]}"
        return f"{len(ids)} of your messages ({listed})"

    sentences = []
    if quotes.shortened:
        sentences.append(f"Pasted or very long text was shortened in {named(quotes.shortened)}.")
    if gone := sorted([*quotes.in_part, *quotes.left_out]):
        rules = ", except for sentences that look like standing rules" if quotes.in_part else ""
        sentences.append(f"For lack of room, {named(gone)} had to be left out{rules}.")
    return (
        [*sentences, "/summary lists them, and /pin keeps text through every compaction."]
        if sentences
        else []
    )
