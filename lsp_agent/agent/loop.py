"""The loop: brief, make room, ask the model, run its calls, until it is done."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from lsp_agent.agent.briefing import briefing
from lsp_agent.agent.calls import run_calls
from lsp_agent.agent.compaction import make_room
from lsp_agent.agent.events import Message, Notice, Text, Thinking
from lsp_agent.agent.fullness import warn_if_near
from lsp_agent.agent.hooks import run_hook
from lsp_agent.agent.spending import OverBudget
from lsp_agent.agent.thread import Thread
from lsp_agent.context.items import text_block
from lsp_agent.context.thrash import ThrashGuard
from lsp_agent.conversation.entries import Note, Reply
from lsp_agent.model.types import (
    ModelError,
    Response,
    StaleThinking,
    TextDelta,
    ThinkingDelta,
    TooLong,
    Update,
)
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.tasks import give_way

_UNFINISHED = ("max_tokens", "pause_turn", "model_context_window_exceeded", "schema_enforcement_failed")
_MOST_SETBACKS = 3
_MOST_PAUSES = 20
_MOST_STOP_BLOCKS = 8


@dataclass(frozen=True)
class Ending:
    outcome: Literal["done", "cancelled", "error", "max_turns", "max_budget"]
    text: str = ""


class Loop:
    """For one turn. `join` admits the user's waiting messages, and says whether there were any."""

    def __init__(self, thread: Thread, join: Callable[[], Awaitable[bool]] | None = None) -> None:
        self._thread = thread
        self._join = join
        self._guard = ThrashGuard()
        self._steps = self._setbacks = self._stop_blocks = 0
        self._overflowed = False
        self._said = ""

    async def run(self) -> Ending:
        thread = self._thread
        thread.conversation.tell_if_model_replaced()
        try:
            return await self._run()
        except OverBudget as error:
            if thread.role.parent:  # Its ending goes to the model, not to the user.
                thread.project.warn_once(f"A subagent stopped. {error}")
            return Ending("max_budget", str(error))

    async def _run(self) -> Ending:
        thread = self._thread
        while not (ending := self._limit()):
            await self._joined()
            response = await self._step()
            if response.stop_reason == "tool_use" and (calls := thread.window.open_calls()):
                self._setbacks, self._said = 0, ""
                await run_calls(thread, calls)
            elif response.stop_reason in _UNFINISHED:
                self._go_on(response)
            elif response.stop_reason == "refusal":
                raise ModelError(
                    "The model declined to go on. Reword the request, or take it back with /rewind 1."
                )
            elif await self._joined() or await self._stop_is_blocked():
                self._said = ""
            else:
                return Ending("done", self._said)
        return ending

    async def _joined(self) -> bool:
        return bool(self._join and await self._join())

    def _limit(self) -> Ending | None:
        thread = self._thread
        if reason := thread.conversation.turn.stopped:
            raise UserError(f"A hook ended the turn: {reason}")
        most = thread.role.max_turns
        if most is None and not thread.role.parent:
            most = thread.project.settings.current().max_turns
        if most is not None and self._steps >= most:
            return Ending(
                "max_turns", f"Stopped at the limit of {self._steps} step{'s' * (self._steps != 1)}."
            )
        return None

    async def _step(self) -> Response:
        thread, window = self._thread, self._thread.window
        attempts = 0
        while True:
            await thread.project.client.discover(thread.model, thread.show_wait)
            thread.conversation.check_cap(thread.model)
            await give_way()
            window.append(*await briefing(thread))
            await give_way()
            window.change_model(thread.model)
            if self._overflowed or await self._is_full():
                await make_room(thread, self._guard, self._overflowed)
                self._overflowed = False
            warn_if_near(thread)
            try:
                return await self._reply()
            except (StaleThinking, TooLong) as error:
                if (attempts := attempts + 1) > _MOST_SETBACKS:
                    raise
                if isinstance(error, TooLong):
                    if error.maximum:
                        thread.project.client.learn_window(thread.model, error.maximum)
                    self._overflowed = True
                else:
                    window.rewrite("thinking", window.items)

    async def _is_full(self) -> bool:
        thread, limit = self._thread, self._thread.budget.compacts_at
        if not thread.window.may_reach(limit):
            return False
        await thread.project.counter_loaded()
        return thread.window.used >= limit

    async def _reply(self) -> Response:
        thread, window, parent = self._thread, self._thread.window, self._thread.role.parent
        model = thread.model
        streamed: list[str] = []

        def on_update(update: Update) -> None:
            if isinstance(update, TextDelta):
                streamed.append(update.text)
                thread.emit(Text(update.text, parent))
            elif isinstance(update, ThinkingDelta):
                thread.emit(Thinking(update.text, parent))
            else:
                streamed.clear()
                thread.show_wait(update)

        thread.project.status_changed(routine=True)
        try:
            response = await thread.ask(window.frame, window.messages(), on_update, step=True)
        except asyncio.CancelledError:
            if (text := "".join(streamed)).strip():  # The user has read it, and may answer it.
                window.append(Reply([text_block(text)], model))
            raise
        has_content = any("thinking" not in block["type"] for block in response.blocks)
        blocks = response.blocks if has_content and response.stop_reason != "refusal" else []
        reply = Reply(blocks, model, response.usage.prompt, response.usage.output if blocks else 0)
        window.append(reply)
        self._steps += 1
        self._said += reply.said
        if not parent:
            thread.conversation.turn.steps += 1
        thread.emit(Message(_as_message(response), parent))
        thread.project.status_changed(routine=True)
        return response

    def _go_on(self, response: Response) -> None:
        reason = response.stop_reason
        self._setbacks += 1
        if self._setbacks > (_MOST_PAUSES if reason == "pause_turn" else _MOST_SETBACKS):
            raise ModelError(f"The model keeps stopping short ({reason}). Ask for the work in smaller parts.")
        self._overflowed = reason == "model_context_window_exceeded"
        if reason == "schema_enforcement_failed":
            note = prompt(__file__, "call-malformed")
        elif response.cut_call:
            note = prompt(__file__, "call-cut", tool=response.cut_call)
        else:
            note = prompt(__file__, "go-on")
        self._thread.window.append(Note(note))
        if reason != "pause_turn":
            self._thread.emit(Notice(f"The reply stopped short ({reason}). Asking for the rest.", "warning"))

    async def _stop_is_blocked(self) -> bool:
        thread = self._thread
        event = "SubagentStop" if thread.role.parent else "Stop"
        changed = thread.conversation.turn.has_changes
        result = await run_hook(thread, event, after_changes=changed, stop_hook_active=self._stop_blocks > 0)
        if result.blocked is None:
            return False
        if self._stop_blocks == _MOST_STOP_BLOCKS:
            thread.emit(
                Notice(f"A {event} hook still objects, but the turn ends: {result.blocked}", "warning")
            )
            return False
        self._stop_blocks += 1
        thread.window.append(Note(f"A {event} hook says that the work is not finished: {result.blocked}"))
        thread.emit(Notice(f"A {event} hook keeps the work going: {result.blocked}", topic="hook"))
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
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }
