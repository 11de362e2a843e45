"""The loop: brief, make room, ask the model, run its calls, until it is done."""

import asyncio
from dataclasses import dataclass

from lsp_agent.agent.admission import Admission
from lsp_agent.agent.briefing import Briefing
from lsp_agent.agent.calls import Calls
from lsp_agent.agent.check_ending import CheckEnding
from lsp_agent.agent.compaction import Compaction
from lsp_agent.agent.fallback import Fallbacks
from lsp_agent.agent.fullness import Fullness
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.requester import OverBudget, Requester, Send
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.structured_answer import StructuredAnswer
from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import ApiMessage, Notice, StatusChanged, Text, Thinking
from lsp_agent.context.items import Item, text_block
from lsp_agent.context.repairs import within_limits
from lsp_agent.context.thrash import ThrashGuard
from lsp_agent.log.entries import Attachment, Note, Reply
from lsp_agent.model.types import (
    ModelError,
    Remark,
    Response,
    StaleThinking,
    TextDelta,
    ThinkingDelta,
    TooLong,
    Unavailable,
    Update,
    Waiting,
)
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.tasks import give_way

_UNFINISHED = ("max_tokens", "pause_turn", "model_context_window_exceeded", "schema_enforcement_failed")
_MOST_SETBACKS = 3
_MOST_PAUSES = 20
_MOST_STOP_BLOCKS = 8


@dataclass
class Loop:
    """For one turn."""

    _state: AgentState
    _admission: Admission
    _briefing: Briefing
    _compaction: Compaction
    _fullness: Fullness
    _requester: Requester
    _calls: Calls
    _guards: Guards

    def __post_init__(self) -> None:
        self._guard = ThrashGuard()
        self._fallbacks = Fallbacks(self._state)
        self._checks = CheckEnding(self._state, self._guards.checks, self._calls)
        self._answer = StructuredAnswer(self._state)
        self._steps = self._setbacks = self._stop_blocks = 0
        self._overflowed = False
        self._said = ""

    async def run(self, answer: str = "") -> Ending:
        """With an `answer`, the turn already has its reply."""
        state, self._said = self._state, answer
        state.choices.tell_if_model_replaced(state.turn.model)
        self._requester.fallbacks = self._fallbacks
        try:
            ending = await self._run_with_background()
        except OverBudget as error:
            if state.is_subagent:  # Its ending goes to the model, not to the user.
                state.session.warn_once(f"A subagent stopped. {error}")
            ending = Ending("max_budget", str(error))
        except asyncio.CancelledError:
            self._checks.conclude(Ending("cancelled"))
            raise
        finally:
            self._requester.fallbacks = None
            self._fallbacks.end()
            await state.turn.follow_ups.finish()
        return self._checks.conclude(ending)

    async def _run_with_background(self) -> Ending:
        """No subagent outlasts the turn, so its changes are checked, and a rewind meets none at work."""
        if self._state.is_subagent:
            return await self._run()
        background = self._state.environment.background
        try:
            try:
                ending = await self._run()
            except UserError as error:
                await background.finish(str(error))
                raise
            await background.finish(ending.text)
            return ending
        finally:
            await background.stop()
            self._take_answers()

    def _take_answers(self) -> None:
        state = self._state
        for run in [] if state.is_subagent else state.environment.background.take_ended():
            title = f"Answer of the background subagent {run.id} ({run.title})"
            state.window.append(Attachment(run.answer, title, state.result_cap(run.answer)))

    async def _run(self) -> Ending:
        state = self._state
        if self._said and not self._answer.asks_again() and not await self._goes_on():
            return Ending("done", self._said)
        self._said = ""
        while not (ending := self._limit()):
            state.checkout.check_present()
            await self._joined()
            self._take_answers()
            if news := await self._guards.checks.news():  # From hooks and background commands.
                state.window.append(Note(news))
            try:
                response = await self._step()
            except Unavailable as error:
                if self._fallbacks.switch(f"{state.model} is not available. {error.answer}"):
                    continue
                raise
            # Await nothing before its calls are handled, or a cancel would leave them without results.
            if response.stop_reason == "tool_use" and (calls := state.window.open_calls()):
                self._setbacks, self._said = 0, ""
                await self._calls.run_for_model(calls)
                if self._answer.is_given_by(calls) and await self._is_done():
                    return self._answer.ending(self._said)
            elif response.stop_reason in _UNFINISHED:
                self._go_on(response)
            elif response.stop_reason == "refusal":
                may_switch = state.checkout.settings.current().models.falls_back_on_refusal
                if may_switch and self._fallbacks.switch(f"{state.model} refused to continue"):
                    continue
                raise ModelError(
                    "The model refused to continue. Reword the request, or undo it with /rewind 1."
                )
            elif not self._answer.asks_again() and await self._is_done():
                return self._answer.ending(self._said)
        return ending

    async def _is_done(self) -> bool:
        await self._state.turn.follow_ups.finish()
        if not await self._goes_on():
            return True
        self._said = ""
        self._answer.discard()
        return False

    async def _goes_on(self) -> bool:
        """After a last reply. A Stop hook may change files, and the user may write while a command runs."""
        return (
            await self._joined()
            or await self._waited_for_background()
            or await self._checks.sends_back()
            or await self._joined()
            or await self._stop_is_blocked()
            or await self._checks.sends_back(again=True)
            or (self._state.environment.hooks.is_waking and not self._state.is_subagent)
        )

    async def _waited_for_background(self) -> bool:
        """True once there is an answer or a message for the model."""
        background = self._state.environment.background
        while not self._state.is_subagent and await background.wait_for_news():
            if await self._joined() or background.has_answers:
                return True
        return False

    async def _joined(self) -> bool:
        """Admits what the user has sent meanwhile. False if there was nothing."""
        state = self._state
        if messages := [] if state.is_subagent else state.session.take_messages():
            await state.turn.follow_ups.finish()  # A rewind of these must leave what was changed before them.
        return not state.is_subagent and await self._admission.admit_all(messages)

    def _limit(self) -> Ending | None:
        state = self._state
        if reason := state.turn.stopped:
            raise UserError(f"A hook ended the turn: {reason}")
        most = state.role.max_turns
        if most is None and not state.is_subagent:
            most = state.checkout.settings.current().max_turns
        if most is not None and self._steps >= most:
            return Ending(
                "max_turns", f"Stopped at the limit of {self._steps} step{'s' * (self._steps != 1)}."
            )
        return None

    async def _step(self) -> Response:
        state, window = self._state, self._state.window
        attempts = 0
        while True:
            send = await self._requester.ready()
            self._requester.check_cap()  # Before a compaction that the cap would make fail.
            await give_way()
            state.add_usable_tools()
            window.append(*await self._briefing.entries())
            await give_way()
            window.change_model(state.model)
            if self._requester.cache_has_lapsed() and not self._overflowed:
                await self._compaction.clear_stale_output()
            if fewer := within_limits(window.items, window.pins.targets()):
                self._repair(fewer)
            if self._overflowed or await self._is_full():
                await state.turn.follow_ups.finish()
                await self._compaction.make_room(self._guard, self._overflowed)
                self._overflowed = False
            self._fullness.warn_if_near()
            try:
                return await self._reply(send)
            except ModelError as error:
                if better := self._requester.repaired(window.items, error):  # Each leaves less to repair.
                    self._repair(better)
                elif (
                    not isinstance(error, StaleThinking | TooLong)
                    or (attempts := attempts + 1) > _MOST_SETBACKS
                ):
                    raise
                elif isinstance(error, TooLong):
                    if error.maximum:
                        state.checkout.client.learn_window(state.model, error.maximum)
                    self._overflowed = True

    def _repair(self, items: list[Item]) -> None:
        window, emit = self._state.window, self._state.session.emit
        lost = sum(len(item.images) for item in window.items) - sum(len(item.images) for item in items)
        as_text = sum(item.as_text for item in items) > sum(item.as_text for item in window.items)
        window.rewrite("repair", items)
        if lost:
            counted = "1 image was" if lost == 1 else f"{lost} images were"
            text = f"{counted} dropped from the context: the model service could not accept that many."
            emit(Notice(f"{text} The model is told where each was.", "warning", "context"))
        if as_text:
            emit(
                Notice(
                    "The model service rejected earlier tool calls in this conversation. They are now sent "
                    "as plain text.",
                    "warning",
                    "context",
                )
            )

    async def _is_full(self) -> bool:
        state, limit = self._state, self._state.budget.compacts_at
        if not state.window.may_reach(limit):
            return False
        await state.counter.loaded()
        return state.window.used >= limit

    async def _reply(self, send: Send) -> Response:
        state, window, parent = self._state, self._state.window, self._state.role.parent
        model = state.model
        streamed: list[str] = []

        def on_update(update: Update) -> None:
            if isinstance(update, TextDelta):
                streamed.append(update.text)
                state.session.emit(Text(update.text, parent))
            elif isinstance(update, ThinkingDelta):
                state.session.emit(Thinking(update.text, parent))
            elif isinstance(update, Remark):
                state.session.emit(Text(update.text, parent))
            else:
                if isinstance(update, Waiting):
                    streamed.clear()
                self._requester.show_wait(update)

        state.session.emit(StatusChanged(routine=True))
        rewrites = window.rewrites
        try:
            response = await send(window.frame, window.messages(), on_update, purpose="step")
        except asyncio.CancelledError:
            if (text := "".join(streamed)).strip():  # The user has read it, and may answer it.
                window.append(Reply([text_block(text)], model))
            raise
        has_content = any("thinking" not in block["type"] for block in response.blocks)
        blocks = response.blocks if has_content and response.stop_reason != "refusal" else []
        reply = Reply(blocks, model, response.usage.prompt, response.usage.output if blocks else 0)
        window.append(reply)
        if window.rewrites != rewrites:  # A pin changed the history that this reply's thinking is signed for.
            window.rewrite("thinking", window.items)
        self._steps += 1
        self._said += reply.said
        state.session.emit(ApiMessage(_as_message(response), parent))
        state.session.emit(StatusChanged(routine=True))
        return response

    def _go_on(self, response: Response) -> None:
        reason = response.stop_reason
        self._setbacks += 1
        if self._setbacks > (_MOST_PAUSES if reason == "pause_turn" else _MOST_SETBACKS):
            raise ModelError(
                f"The model's replies keep getting cut off ({reason}). Ask for the work in smaller parts."
            )
        self._overflowed = reason == "model_context_window_exceeded"
        if reason == "schema_enforcement_failed":
            note = prompt(__file__, "call-malformed")
        elif response.cut_call:
            note = prompt(__file__, "call-cut", tool=response.cut_call)
        else:
            note = prompt(__file__, "go-on")
        self._state.window.append(Note(note))
        if reason != "pause_turn":
            self._state.session.emit(
                Notice(f"The reply was cut off ({reason}). Asking for the rest.", "warning")
            )

    async def _stop_is_blocked(self) -> bool:
        state = self._state
        event = "SubagentStop" if state.is_subagent else "Stop"
        changed = bool(state.turn.changed)
        result = await self._guards.hooks.fire(
            event, after_changes=changed, stop_hook_active=self._stop_blocks > 0
        )
        if result.blocked is None:
            return False
        most = self._guards.hooks.number("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", _MOST_STOP_BLOCKS)
        if 0 < most <= self._stop_blocks:
            state.session.emit(
                Notice(
                    f"A {event} hook blocked stopping too many times, so the turn ends anyway: "
                    f"{result.blocked}",
                    "warning",
                )
            )
            return False
        self._stop_blocks += 1
        state.window.append(Note(f"A {event} hook says that the work is not finished: {result.blocked}"))
        state.session.emit(
            Notice(f"A {event} hook told the agent to keep working: {result.blocked}", topic="hook")
        )
        return True


def _as_message(response: Response) -> Json:
    usage = response.usage
    return {
        "id": response.id,
        "type": "message",
        "role": "assistant",
        "model": response.model,
        "content": response.blocks,
        "stop_reason": response.stop_reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }
