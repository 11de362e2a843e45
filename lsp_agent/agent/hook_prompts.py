"""Has the model judge an event, for a `prompt` or an `agent` hook."""

import json
import re
import secrets
import time
from contextlib import suppress
from dataclasses import replace

from lsp_agent.agent.requester import Requester
from lsp_agent.agent.role import Role
from lsp_agent.agent.row_results import result_of
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import ToolCall
from lsp_agent.context.items import text_block
from lsp_agent.log.entries import Frame, Prompt, Reply, Result, Summary
from lsp_agent.log.log import Log
from lsp_agent.settings.hooks import STOP_EVENTS, Hook
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.facts import Facts

MAX_STEPS = 50
_RESULT_CHARS = 2000
_FILE_TEXT = ("originalFile", "structuredPatch")  # It has passed no hook that redacts reads.


async def judge(state: AgentState, hook: Hook, payload: Json) -> str:
    """The verdict, as the JSON that a command would print."""
    model = state.choices.model_for(hook.model, state.model) or state.model
    role = Role(
        prompt(__file__, "hook-judge"), parent=f"hook-{secrets.token_hex(8)}", model=model, for_hook=True
    )
    log = Log(state.log.store, parent=state.choices.log.id)
    own = AgentState(state.environment, log, role, state.turn, tuple, lambda name: False)
    question = _question(hook, payload)
    if hook.event in STOP_EVENTS:
        question = (
            f"<conversation>\n{_conversation(state, own.budget.share(0.5))}\n</conversation>\n\n{question}"
        )
    if hook.kind == "agent":
        said = await _investigate(state, hook, role, question)
    else:
        send = await Requester(own).ready(beside_turn=True)
        messages = [{"role": "user", "content": [text_block(question)]}]
        response = await send(Frame(role.system, []), messages, purpose="hook")
        said = Reply(response.blocks, model).said
    return _as_output(hook, _verdict(said))


async def _investigate(state: AgentState, hook: Hook, role: Role, question: str) -> str:
    """It shows as a call, so that its steps are not taken for the agent's own."""
    call_id, said, began = str(role.parent), "", time.monotonic()
    state.session.emit(ToolCall(call_id, "Agent", hook.label, state.role.parent, "agent"))
    try:
        said = await state.environment.hooks.investigate(state, replace(role, max_turns=MAX_STEPS), question)
    finally:
        facts = Facts() if said else Facts("failed", "no verdict")
        state.session.emit(result_of(call_id, said, not said, facts, seconds=time.monotonic() - began))
    return said


def _question(hook: Hook, payload: Json) -> str:
    if isinstance(response := payload.get("tool_response"), dict):
        payload = payload | {"tool_response": {k: v for k, v in response.items() if k not in _FILE_TEXT}}
    event = json.dumps(payload, ensure_ascii=False, default=str)
    text = hook.command if re.search(r"(?<!\\)\$ARGUMENTS", hook.command) else f"{hook.command}\n\n$ARGUMENTS"
    text = re.sub(r"\\\$|\$ARGUMENTS", lambda found: "$" if found[0] == "\\$" else event, text)
    return text.encode(errors="replace").decode()


def _conversation(state: AgentState, most_chars: int) -> str:
    parts = []
    for item in (item for item in state.window.items if item.form in ("whole", "quoted")):
        match entry := item.entry:
            case Prompt() | Summary():
                parts.append(f"{'User' if isinstance(entry, Prompt) else 'Summary'}: {item.sent_text}")
            case Reply() if entry.said:
                parts.append(f"Agent: {entry.said}")
            case Result():
                parts.append(f"Result of {entry.title}: {head_and_tail(item.sent_text, _RESULT_CHARS)}")
    return head_and_tail("\n\n".join(parts), most_chars)


def _verdict(said: str) -> Json:
    """Of several, a refusal: a yes may be one that the model only quotes."""
    found = []
    for start in re.finditer(r'\{\s*"(ok|reason|impossible)"', said):
        with suppress(ValueError, RecursionError):
            found.append(json.JSONDecoder().raw_decode(said, start.start())[0])
    if not (verdicts := [each for each in found if isinstance(each.get("ok"), bool)]):
        raise UserError("the model gave no verdict")
    verdict: Json = min(reversed(verdicts), key=lambda each: each["ok"])
    return verdict


def _as_output(hook: Hook, verdict: Json) -> str:
    gives_up = hook.kind == "prompt" and hook.event in STOP_EVENTS and verdict.get("impossible") is True
    if verdict["ok"] or gives_up:
        return ""
    reason = verdict.get("reason")
    answer = {"decision": "ask" if hook.event == "PermissionRequest" else "block", "reason": reason}
    ends_turn = hook.event in ("PreToolUse", "PostToolUse") and not hook.continues
    return json.dumps(answer | ({"continue": False, "stopReason": reason} if ends_turn else {}))
