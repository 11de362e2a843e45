"""Puts an MCP server's questions to the user. The answers go to the server, and never to the model."""

import string
from typing import Any

from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.user_questions import can_ask
from lsp_agent.api.events import Notice, Option, Question
from lsp_agent.system.json import Json

MAX_FIELDS = 30
_MAX_MESSAGE_CHARS = 1000
_MAX_OPTIONS = 24  # Any other is typed.
# No `pattern`, which could run for ever, and no `$ref`. The server checks the rest.
_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_FOR_HOOKS = {"message": "message", "url": "url", "requestedSchema": "requested_schema"}
_DECLINE, _CANCEL, _EMPTY = object(), object(), object()


async def elicit(state: AgentState, hooks: HookRunner, server: str, request: Json) -> Json:
    """A hook may answer in the user's place, and another may change or hold back the answer."""
    about: Json = {"mcp_server_name": server, "mode": request.get("mode", "form")}
    about |= {"elicitation_id": request["elicitationId"]} if "elicitationId" in request else {}
    asked = {own: request[key] for key, own in _FOR_HOOKS.items() if key in request}
    before = await hooks.fire("Elicitation", server, **about, **asked)
    if before.blocked is not None:
        return {"action": "decline"}
    answer = before.elicited or await _ask(state, server, request)
    after = await hooks.fire("ElicitationResult", server, **about, **answer)
    answer = {"action": "decline"} if after.blocked is not None else answer | (after.elicited or {})
    return answer if answer["action"] == "accept" else {"action": answer["action"]}


async def _ask(state: AgentState, server: str, request: Json) -> Json:
    message = _line(request.get("message", ""), _MAX_MESSAGE_CHARS)
    fields = _object(_object(request.get("requestedSchema")).get("properties"))
    if not can_ask(state) or len(fields) > MAX_FIELDS:
        why = f"it has over {MAX_FIELDS} fields" if can_ask(state) else "nobody can be asked"
        text = f"A question from the MCP server {server} was declined, as {why}: {message}"
        state.session.emit(Notice(text, "warning", "mcp"))
        return {"action": "decline"}
    title = f"The MCP server {server} asks: {message}"
    if not fields:
        return await _confirm(state, title, str(request.get("url", "")))
    required, content = request["requestedSchema"].get("required"), {}
    for number, (name, field) in enumerate(fields.items(), 1):
        place = f"{number} of {len(fields)}" if len(fields) > 1 else ""
        is_required = isinstance(required, list) and name in required
        value = await _Field(name, _object(field), is_required).ask(state, title, place)
        if value is _DECLINE or value is _CANCEL:
            return {"action": "decline" if value is _DECLINE else "cancel"}
        if value is not _EMPTY:
            content[name] = value
    return {"action": "accept", "content": content}


async def _confirm(state: AgentState, title: str, url: str) -> Json:
    reason = (
        "If you trust this address, open it, then choose Allow when you are done."
        if url
        else "Choose Allow to agree."
    )
    answer = await state.session.ask(Question("", "tool", title, reason, url))
    if not answer or answer.choice == "deny":
        return {"action": "decline"}
    return {"action": "accept"} if url else {"action": "accept", "content": {}}


class _Field:
    def __init__(self, name: str, schema: Json, is_required: bool) -> None:
        self._schema = schema
        self._kind = schema.get("type")
        about = f" ({_line(schema['description'])})" if schema.get("description") else ""
        self._label = _line(schema.get("title") or name) + about
        self._choices = _choices(_object(schema.get("items")) if self._kind == "array" else schema)
        self._if_skipped = schema.get("default", _CANCEL if is_required else _EMPTY)

    async def ask(self, state: AgentState, title: str, place: str) -> Any:
        """Asks again until the answer fits."""
        skipping = self._if_skipped
        skip = "Cancel" if skipping is _CANCEL else "Leave it empty" if skipping is _EMPTY else ""
        offered = [
            *self._choices[:_MAX_OPTIONS],
            (skip or f"Keep the default: {_line(skipping)}", skipping),
            ("Decline to answer", _DECLINE),
        ]
        # Letters, so that a typed number is an answer.
        options = [
            Option(key, label) for key, (label, _) in zip(string.ascii_lowercase, offered, strict=False)
        ]
        detail, problem = "\n".join(f"{each.key}. {each.label}" for each in options), ""
        while True:
            question = Question(
                "",
                "tool",
                f"{title} — {self._label}{problem}",
                "Answer in the feedback, with one of these letters or the value itself.",
                detail,
                options=options,
                multi_select=self._kind == "array",
                header=place,
            )
            if not (answer := await state.session.ask(question)):
                return _DECLINE
            picked = answer.picked or ()
            if picked and picked[-1] >= len(offered) - 2:
                return offered[picked[-1]][1]
            if not (picked or answer.feedback):
                return skipping
            try:
                return self._value([offered[index][1] for index in picked], answer.feedback)
            except ValueError as error:
                problem = f" — That answer is not valid: {error}"

    def _value(self, picked: list[Any], typed: str) -> Any:
        from jsonschema import Draft202012Validator

        if self._kind == "array":
            value: Any = picked + [self._read(each.strip()) for each in typed.split(",") if each.strip()]
        else:
            value = picked[0] if picked else self._read(typed)
        limits = {key: self._schema[key] for key in _LIMITS if type(self._schema.get(key)) in (int, float)}
        if error := next(Draft202012Validator(limits).iter_errors(value), None):
            raise ValueError(error.message)
        return value

    def _read(self, typed: str) -> Any:
        for label, value in self._choices:
            if typed.lower() in (label.lower(), str(value).lower()):
                return value
        if self._choices:
            raise ValueError("pick one of the options")
        if self._kind not in ("integer", "number"):
            return typed
        digits = typed.removeprefix("-")
        if digits.isdecimal():
            return int(typed)
        if self._kind == "number" and digits.replace(".", "", 1).isdecimal():
            return float(typed)
        raise ValueError("type a whole number" if self._kind == "integer" else "type a number")


def _choices(schema: Json) -> list[tuple[str, Any]]:
    if schema.get("type") == "boolean":
        return [("Yes", True), ("No", False)]
    if isinstance(titled := schema.get("oneOf") or schema.get("anyOf"), list):
        known = [each for each in titled if "const" in _object(each)]
        return [(_line(each.get("title") or each["const"]), each["const"]) for each in known]
    values, names = schema.get("enum"), schema.get("enumNames")
    if not isinstance(values, list):
        return []
    labels = names if isinstance(names, list) and len(names) == len(values) else values
    return [(_line(label), value) for label, value in zip(labels, values, strict=True)]


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _line(text: object, longest: int = 200) -> str:
    return " ".join(str(text).split())[:longest]
