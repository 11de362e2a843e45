"""The AskUserQuestion tool: questions with options, put to the user one at a time."""

import string
from collections.abc import Awaitable, Callable, Sequence

from lsp_agent.api.events import Option, Question
from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

MAX_QUESTIONS = 4
MAX_OPTIONS = 9
MAX_TEXT_CHARS = 1000
MAX_LABEL_CHARS = 200
_TEXT = {"type": "string", "maxLength": MAX_TEXT_CHARS}
_LABEL = {"maxLength": MAX_LABEL_CHARS, "pattern": r"\S"}
_OPTION = {
    "type": ["object", "string"],  # A string is the label alone.
    **_LABEL,
    "properties": {"label": {"type": "string", **_LABEL}, "description": _TEXT},
    "required": ["label"],
    "additionalProperties": False,
}
_QUESTION = {
    "type": "object",
    "properties": {
        "question": {**_TEXT, "pattern": r"\S"},
        "header": {"type": "string", "maxLength": MAX_LABEL_CHARS},
        "options": {"type": "array", "items": _OPTION, "minItems": 2, "maxItems": MAX_OPTIONS},
        "multiSelect": {"type": "boolean"},
    },
    "required": ["question", "options"],
    "additionalProperties": False,
}


class AskUserQuestion(Tool):
    name = "AskUserQuestion"
    label = "Ask a question"
    unlisted = {"questions": {"items": _QUESTION, "minItems": 1, "maxItems": MAX_QUESTIONS}}
    harmless = ("metadata",)
    only_reports = True
    keeps_result = True
    asks_user = True

    def __init__(self, ask: Callable[[Sequence[Question], str], Awaitable[str]]) -> None:
        self._ask = ask
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {"questions": {"type": "array"}},
            "required": ["questions"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        count = len(arguments["questions"])
        questions = [
            _question(given, f"{number} of {count}" if count > 1 else "")
            for number, given in enumerate(arguments["questions"], 1)
        ]

        async def run(_: str | None) -> Outcome:
            return Outcome(await self._ask(questions, scope.call_id))

        return Action("Ask a question" if count == 1 else f"Ask {count} questions", Call(self.name), run)


def _question(given: Json, place: str) -> Question:
    """`reason` and `detail` are for a client that knows only approvals."""
    listed = [{"label": each} if isinstance(each, str) else each for each in given["options"]]
    # Among "2 workers" and "4 workers", a typed 2 must not mean the second.
    has_digits = any(char.isdigit() for each in listed for char in each["label"])
    keys = string.ascii_lowercase if has_digits else string.digits[1:]
    options = [
        Option(key, _line(each["label"]), _line(each.get("description", "")))
        for key, each in zip(keys, listed, strict=False)
    ]
    several = given.get("multiSelect", False)
    which = "one or more of these" if several else "one of these"
    return Question(
        "",
        "tool",
        _line(given["question"]),
        reason=f"Answer in the feedback, with {which} or in your own words. No feedback skips the question.",
        detail="\n".join(
            f"{each.key}. {each.label}{each.description and ': '}{each.description}" for each in options
        ),
        options=options,
        multi_select=several,
        header=" · ".join(filter(None, [_line(given.get("header", "")), place])),
    )


def _line(text: str) -> str:
    return " ".join(text.split())
