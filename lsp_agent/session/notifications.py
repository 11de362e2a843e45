"""Runs the Notification hooks when a conversation has waited a while for the user."""

import asyncio

from lsp_agent.agent.hooks import HookRunner
from lsp_agent.api.events import Answered, Event, Prompt, Question, TurnEnd

QUESTION_SECONDS = 6.0
IDLE_SECONDS = 60.0
_IDLE = "idle"


class Notifications:
    def __init__(self, hooks: HookRunner) -> None:
        self._hooks = hooks
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def hear(self, event: Event) -> None:
        match event:
            case Question() if event.id not in self._timers:
                message = f"lsp-agent needs your {'answer' if event.options else 'permission'}"
                self._stop(_IDLE)
                self._start(event.id, QUESTION_SECONDS, "permission_prompt", message, event.title)
            case Answered():
                self._stop(event.id)
            case TurnEnd(aside=False):
                self._stop(_IDLE)
                if event.outcome != "cancelled":
                    message = "lsp-agent is waiting for your input"
                    self._start(_IDLE, IDLE_SECONDS, "idle_prompt", message, "lsp-agent")
            case Prompt():
                self._stop(_IDLE)

    def close(self) -> None:
        for key in list(self._timers):
            self._stop(key)

    def _start(self, key: str, seconds: float, kind: str, message: str, title: str) -> None:
        fields = {"notification_type": kind, "message": message, "title": title}
        loop = asyncio.get_running_loop()
        self._timers[key] = loop.call_later(seconds, self._hooks.tell, "Notification", kind, fields)

    def _stop(self, key: str) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
