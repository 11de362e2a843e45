"""Reads a rule of Claude Code's hookify plugin as a check.

Its front matter is not YAML: a value is the rest of its line, less any quotes around it, with no escapes.
"""

import re
from pathlib import Path

from lsp_agent.checks.check import PYTHON_SYNTAX, Check
from lsp_agent.checks.parsing import BadCheck, parse_check
from lsp_agent.checks.yaml_file import BadFile
from lsp_agent.instructions.front_matter import Field, split
from lsp_agent.system.text import head_and_tail

FILE_NAME = re.compile(r"hookify\.(.*)\.local\.md")
_MAX_MESSAGE = 4000
_FIELDS = {"command": "command", "file_path": "path"} | dict.fromkeys(
    ("new_text", "new_string", "content"), "text"
)
_LITERAL = {
    "contains": "{}",
    "not_contains": "{}",
    "equals": r"\A{}\Z",
    "starts_with": r"\A{}",
    "ends_with": r"{}\Z",
}
_ANY_TEXT = re.compile(r"\(\?i\)(\.|\[\\s\\S\])[*+]?")


class Unmapped(BadFile):
    """The rule is sound, but no check can do what it does."""

    def __init__(self, line: int, what: str, hint: str = "") -> None:
        super().__init__(line, f"This hookify rule is not enforced: checks do not support {what}.{hint}")


def read_rule(text: str, file: Path, base: Path) -> Check | None:
    """None if it is switched off. Raises `BadFile`."""
    front, message = split(text)
    if front.fault or not front.fields:
        cause = front.fault.message if front.fault else "it must begin with a `---` line"
        raise BadFile(front.fault.line if front.fault else 0, f"Its front matter cannot be read: {cause}.")
    if not front.flag("enabled", True):
        return None
    lines = {key: field.line for key, field in front.fields.items()}
    event, action = front.word("event").lower() or "all", front.word("action").lower() or "warn"
    if event not in ("bash", "file", "all"):
        hint = " A check with `require_success` runs a command before a turn ends." * (event == "stop")
        raise Unmapped(lines["event"], f"`event: {event[:40]}`", hint)
    if action not in ("warn", "block"):
        raise BadFile(lines["action"], "`action` must be warn or block.")
    line, written = lines.get("conditions", 0), _conditions(front.fields.get("conditions"))
    if not written and (pattern := front.fields.get("pattern")):
        field = "command" if event == "bash" else "content"
        line, written = pattern.line, [{"field": field, "pattern": _bare(pattern.value.partition("\n")[0])}]
    if not written:
        raise BadFile(line, "A hookify rule needs `pattern` or `conditions`.")
    fields = _fields([_condition(each, line) for each in written], event, line)
    wanted = {"Bash"} if "forbid_command" in fields else {"Edit", "Write"}
    tools = {*(front.word("tool_matcher") or "*").split("|")}
    if tools != {"*"} and not (wanted <= tools if "forbid_edit" in fields else wanted & tools):
        raise Unmapped(lines["tool_matcher"], "this `tool_matcher`")
    name = front.word("name") or file.name.removeprefix("hookify.").removesuffix(".local.md")
    fields |= {"rule": head_and_tail(message.strip(), _MAX_MESSAGE) or name, "warns": action == "warn"}
    try:
        return parse_check(fields, name, base, file)
    except BadCheck as error:
        raise BadFile(line, str(error)) from None


def pattern_line(text: str) -> int:
    fields = split(text)[0].fields
    return next((fields[key].line for key in ("conditions", "pattern") if key in fields), 0)


def _bare(value: str) -> str:
    return value.strip().strip('"').strip("'")


def _conditions(field: Field | None) -> list[dict[str, str]]:
    found: list[dict[str, str]] = []
    for line in map(str.strip, field.value.split("\n") if field else ()):
        pairs = [line]
        if line.startswith("-"):
            found.append({})
            pairs = re.split(r",\s*(?=(?:field|operator|pattern):)", line[1:])
        for key, colon, value in (pair.partition(":") for pair in pairs):
            if found and colon:
                found[-1][key.strip()] = _bare(value)
    return found


def _condition(written: dict[str, str], line: int) -> dict[str, object]:
    field, operator = written.get("field", ""), written.get("operator", "regex_match")
    if field not in _FIELDS:
        raise Unmapped(line, f"a condition on `{field[:40]}`")
    if not (pattern := written.get("pattern")):
        raise BadFile(line, "The pattern is empty.")
    if operator == "regex_match":
        pattern = f"(?i){pattern}"
    elif operator in _LITERAL:
        pattern = _LITERAL[operator].format(re.escape(pattern))
    else:
        raise BadFile(line, f"hookify has no operator `{operator[:40]}`.")
    return {"on": _FIELDS[field], "regex": pattern, "negated": operator == "not_contains"}


def _fields(conditions: list[dict[str, object]], event: str, line: int) -> dict[str, object]:
    is_command = {each["on"] == "command" for each in conditions}
    if len(is_command) > 1 or (event != "all" and is_command != {event == "bash"}):
        raise BadFile(line, "This hookify rule can never match: it mixes commands and files.")
    if is_command == {True}:
        return {"forbid_command": str(conditions[0]["regex"]), "conditions": conditions}
    paths = [each for each in conditions if each["on"] == "path"]
    texts = [each for each in conditions if each["on"] == "text"]
    if len(texts) > 1 or any(each["negated"] for each in texts):
        raise Unmapped(line, "`not_contains` on the new text, or two conditions on it")
    if not texts or (paths and _ANY_TEXT.fullmatch(str(texts[0]["regex"]))):
        return {"forbid_edit": True, "conditions": paths}
    return {"forbid_text": f"{PYTHON_SYNTAX}{texts[0]['regex']}", "conditions": paths}
