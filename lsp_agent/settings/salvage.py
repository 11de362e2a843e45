"""What a file that is not valid JSON still restricts."""

import json
import re
from typing import Any

from lsp_agent.settings.jsonc import too_deep
from lsp_agent.settings.keys import RESTRICTIONS, put, restrictions_in, restricts, value_at
from lsp_agent.system.json import Json

UNREADABLE = float("nan")  # No key accepts it, so it is handled like any malformed value.

_LIST_START = re.compile(r"""(?<![\w-])(deny|ask)(?:["'”’]?\s*[:=]\s*\[?|["'”’]\s*\[)""")
_LIST_ITEM = re.compile(r"""[\s,]*+(?:"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*)'|“([^”\n]*)”)(?!\s*:)""")
_LIST_END = re.compile(r"""[\s,]*+(?:\]\s*+(?!,\s*"[^"\n]*"\s*[,\]])|\}|"\w+"\s*:)""")
_WHOLE_RULE = re.compile(r"[\w*-]+(\(.*\))?")
# Not inside a rule, such as "Bash(npm run agent:*)".
_KEY = r"""(?<![\w(./:-])(?<!\w )%s(?:["'”’]?\s*+[:=]|["'”’](?!\s*+[,\]}]))\s*+"""
_VALUE_END = re.compile(r"""[\s,]*+(?:\}|\Z|(?:["'“][\w$]+["'”]|\w+)\s*:)""")


def salvage(text: str, earlier: Json) -> tuple[Json, bool]:
    """The restrictions in `text`, which has no comments, and whether its rules are surely all there.

    `earlier` is what the file held when it last parsed. It fills in for what cannot be read now.
    """
    data = restrictions_in({**earlier, "permissions": _object(earlier.get("permissions"))})
    data |= {"env": earlier["env"]} if "env" in earlier else {}
    for key in RESTRICTIONS:
        value = _value_of(key.rpartition(".")[2], text)
        if restricts(key, value) and not (value is UNREADABLE and value_at(earlier, key) is not None):
            put(data, key, value)
    rules, complete = _rules(text)
    for kind, found in rules.items():
        before = value_at(data, f"permissions.{kind}") or []
        before = before if isinstance(before, list) else [before]
        put(data, f"permissions.{kind}", [*found, *(rule for rule in before if rule not in found)])
    return data, complete and not re.search("disallowedTools|ignorePatterns", text)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _value_of(name: str, text: str) -> Any:
    """None if the key is not there."""
    if name not in text:
        return None
    places = [found.end() for found in re.finditer(_KEY % name, text)]
    if not places:
        # The slip may be in the key itself. A plain word such as "agent" could stand anywhere, though.
        mangled = rf'"{name}(?:[^\w"-]|"\W*\{{)' if name.islower() else rf"\b{name}\b"
        return UNREADABLE if re.search(mangled, text) else None
    try:
        value, end = json.JSONDecoder().raw_decode(text, places[0])
    except (ValueError, RecursionError):
        return UNREADABLE
    is_whole = len(places) == 1 and _VALUE_END.match(text, end)
    return value if is_whole and not too_deep([value]) else UNREADABLE


def _rules(text: str) -> tuple[dict[str, list[str]], bool]:
    rules: dict[str, list[str]] = {"deny": [], "ask": []}
    complete, position, lists = "\0" not in text, 0, 0
    while start := _LIST_START.search(text, position):
        position = start.end()
        lists += start[1] == "deny"
        while item := _LIST_ITEM.match(text, position):
            rule = re.sub(r'\\(["\\/])', r"\1", item[1] or item[2] or item[3] or "")
            if not _WHOLE_RULE.fullmatch(rule):
                break
            rules[start[1]].append(rule)
            position = item.end()
        complete = complete and bool(_LIST_END.match(text, position))
    return rules, complete and lists >= len(re.findall(r"\bdeny\b", text))
