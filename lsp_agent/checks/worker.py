"""The process that runs patterns. It is a script, and imports nothing of ours, so that it starts quickly.

Each line of input is `{text, language, seconds, most, patterns: [[kind, value]]}`. The line that answers it
lists, for each pattern, a flat list of start and end offsets, or `{"error": TEXT}`.
"""

import faulthandler
import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import re2
from ast_grep_py import SgNode, SgRoot

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_METAVARIABLE = re.compile(r"\$+[A-Z_0-9]*")
_errors: dict[tuple[str, str], str] = {}  # By language and rule. Empty for a valid one.
_have_matched: set[str] = set()


@cache
def _needed_word(value: str) -> str:
    """A word, in lower case, without which a text cannot match the rule."""
    rule = json.loads(value)["rule"]
    pattern = rule.get("pattern") if isinstance(rule, dict) else None
    words = re.findall(r"[A-Za-z0-9_]+", _METAVARIABLE.sub(" ", pattern)) if isinstance(pattern, str) else []
    return max(words, key=len, default="").lower()


def _is_valid(value: str, language: str) -> bool:
    if (language, value) not in _errors:
        _errors[language, value] = _error_of(SgRoot("", language).root(), json.loads(value))
    return not _errors[language, value]


def _without_matches(root: SgNode, values: list[str]) -> set[str]:
    """Most rules match nothing, and one walk of the tree can show that for all of them."""
    configs = {value: json.loads(value) for value in values if value not in _have_matched}
    left = {
        f"CHECK{at}": value for at, (value, config) in enumerate(configs.items()) if list(config) == ["rule"]
    }
    while len(left) > 2:
        tagged = [{"all": [configs[value]["rule"], {"pattern": f"${tag}"}]} for tag, value in left.items()]
        rule: Any = {"any": tagged}
        if _error_of(root, {"rule": rule}):
            break
        if not (nodes := root.find_all({"rule": rule})):
            return set(left.values())
        # A node shows only the first rule that it matches, so the others need another walk.
        if not (fired := [tag for tag in left if any(node.get_match(tag) for node in nodes)]):
            break
        for tag in fired:
            del left[tag]
    return set()


def _error_of(root: SgNode, config: Any) -> str:
    leaf = root
    while child := leaf.child(0):
        leaf = child
    try:
        leaf.find(config)
    except Exception as error:
        return _message(error)
    return ""


def _message(error: BaseException) -> str:
    text = error.args[0].decode() if error.args and isinstance(error.args[0], bytes) else str(error)
    return re.sub(r"^\s*\d+: ", "", text.partition("\n\nStack backtrace")[0].strip().rpartition("\n")[2])


@cache
def _compiled(value: str) -> Any:
    if value.startswith("(?#re)"):  # `check.PYTHON_SYNTAX`
        return re.compile(value, re.MULTILINE)
    return re2.compile(f"(?m){value}", _OPTIONS)


def _answers(request: dict[str, Any], trees: list[SgNode | None]) -> Iterator[object]:
    text, most, patterns = request["text"], request["most"], request["patterns"]
    language, lower = request["language"], text.lower()
    valid = [value for kind, value in patterns if kind == "forbid_code" and _is_valid(value, language)]
    rules = [value for value in valid if _needed_word(value) in lower]
    root = SgRoot(text, language).root() if rules else None
    trees.append(root)
    unmatched = _without_matches(root, rules) if root else set()
    for kind, value in patterns:
        try:
            if kind != "forbid_code":
                found = islice(_compiled(value).finditer(text), most + 1)
                yield [offset for match in found for offset in match.span()]
            elif error_text := _errors[language, value]:
                yield {"error": error_text}
            elif not root or value not in rules or value in unmatched:
                yield []
            else:
                if nodes := root.find_all(json.loads(value)):
                    _have_matched.add(value)
                ranges = (node.range() for node in nodes[: most + 1])
                yield [offset for each in ranges for offset in (each.start.index, each.end.index)]
        except Exception as error:
            yield {"error": _message(error)}


def main() -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        # This timer needs no turn in the interpreter, so it ends the process in the middle of a match.
        faulthandler.dump_traceback_later(request["seconds"], exit=True)
        trees: list[SgNode | None] = []  # Freeing one takes time, so that waits until the answer is sent.
        answers = list(_answers(request, trees))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answers), flush=True)
        trees.clear()


if __name__ == "__main__":
    main()
