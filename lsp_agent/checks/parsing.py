"""Makes a check from the keys of its file, or of the model's call, and gives those keys back."""

import difflib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lsp_agent.checks.check import KINDS, Check, Kind
from lsp_agent.checks.conditions import Condition
from lsp_agent.instructions.globs import MAX_EXPANSIONS, Glob, compile_glob
from lsp_agent.permissions.rules import parse_rule
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.paths import WINDOWS, native_path
from lsp_agent.system.windows_paths import drive_of_pattern

MAX_CHARS = 20_000
_KEYS = ("rule", "source", "paths", "examples", *KINDS)


class BadCheck(UserError):
    """`key` is the one at fault, if any is."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


def parse_check(fields: Mapping[str, object], name: str, base: Path, file: Path | None = None) -> Check:
    """Raises `BadCheck`. Only `validate` tries the pattern."""
    for key in fields:
        if key not in (
            *_KEYS,
            "warns",
            "conditions",
        ):  # It may be a misspelt `paths`, or a second restriction.
            close = difflib.get_close_matches(str(key), _KEYS, 1)
            hint = f"Did you mean `{close[0]}`?" if close else f"The keys are {', '.join(_KEYS)}."
            raise BadCheck(f"A check has no key `{key}`. {hint}", str(key))
    if len(json.dumps(fields, default=str)) > MAX_CHARS:
        raise BadCheck(f"A check may hold {MAX_CHARS:,} characters at most.")
    kinds = [kind for kind in KINDS if fields.get(kind) not in (None, False, "", {})]
    if len(kinds) != 1:
        raise BadCheck(f"A check needs exactly one of {', '.join(KINDS)}.", kinds[1] if kinds else "")
    [kind] = kinds
    rule = fields.get("rule")
    if not isinstance(rule, str) or not rule.strip():
        raise BadCheck("A check needs `rule`: the rule in words.", "rule")
    paths = tuple(_anchored(path.strip(), base) for path in _texts(fields.get("paths"), "paths"))
    conditions = _conditions(fields.get("conditions") or [])
    if not isinstance(warns := fields.get("warns", False), bool):
        raise BadCheck("`warns` takes `true` or `false`.", "warns")
    if conditions and paths:
        raise BadCheck("A check has either `paths` or `conditions`.", "conditions")
    if kind == "forbid_edit" and not (paths or conditions):
        raise BadCheck("`forbid_edit` needs `paths`.", kind)
    if paths and all(path.startswith("!") for path in paths):
        paths = ("**", *paths)
    breaks, keeps = _examples(fields.get("examples"))
    value, source = _value(kind, fields[kind]), str(fields.get("source") or "")
    return Check(
        name,
        rule.strip(),
        kind,
        value,
        base,
        paths,
        source,
        breaks,
        keeps,
        file,
        warns,
        conditions,
        _globs(paths),
    )


def fields_of(check: Check) -> Json:
    """What `parse_check` takes, in the order of a check's file."""
    value: object = True if check.kind == "forbid_edit" else check.value
    if check.kind == "forbid_code":
        config = json.loads(check.value)
        value = config["rule"] if list(config) == ["rule"] else config
    pairs = (("breaks", check.breaks), ("keeps", check.keeps))
    examples = {key: texts[0] if len(texts) == 1 else list(texts) for key, texts in pairs if texts}
    fields = {"rule": check.rule, "source": check.source, "paths": list(check.paths), check.kind: value}
    fields |= {"conditions": list(map(asdict, check.conditions)), "warns": check.warns, "examples": examples}
    return {key: each for key, each in fields.items() if each}


def _conditions(value: Any) -> tuple[Condition, ...]:
    try:
        conditions = tuple(Condition(**each) for each in value)
        for each in conditions:
            if each.on not in ("command", "path"):
                raise TypeError
            re.compile(each.regex)
    except TypeError:
        raise BadCheck(
            "Each of `conditions` takes `on`: command or path, and `regex`.", "conditions"
        ) from None
    except (re.error, RecursionError, OverflowError) as error:
        raise BadCheck(f"The regular expression is not valid: {error}.", "conditions") from None
    return conditions


def _value(kind: Kind, value: object) -> str:
    if kind == "forbid_edit":
        if value not in (True, "true"):
            raise BadCheck("`forbid_edit` takes `true`. The files go in `paths`.", kind)
        return ""
    if kind == "forbid_code":
        value = {"pattern": value} if isinstance(value, str) else value
        if not isinstance(value, dict):
            raise BadCheck("`forbid_code` takes an ast-grep rule, such as {pattern: print($$$)}.", kind)
        return json.dumps(value if "rule" in value else {"rule": value}, default=str)
    if not isinstance(value, str) or not value.strip():
        raise BadCheck(f"`{kind}` takes one piece of text. Put it in quotes.", kind)
    if kind == "forbid_command":
        value = re.sub(r"^Bash\((.*)\)$", r"\1", value.strip(), flags=re.DOTALL)
        try:
            parse_rule(f"Bash({value})")
        except UserError as error:
            raise BadCheck(str(error), kind) from None
    return value if kind == "forbid_text" else value.strip()


def _texts(value: object, key: str) -> list[str]:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(item, str) for item in items):
        raise BadCheck(f"`{key}` takes text, or a list of texts. Put each in quotes.", key)
    return [text for text in map(str, items) if text.strip()]


def _examples(value: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    value = value or {}
    if not isinstance(value, dict) or not set(value) <= {"breaks", "keeps"}:
        raise BadCheck("`examples` takes `breaks` and `keeps`.", "examples")
    return tuple(_texts(value.get("breaks"), "examples")), tuple(_texts(value.get("keeps"), "examples"))


def _anchored(path: str, base: Path) -> str:
    """Models write absolute paths."""
    sign, path = ("!", path[1:]) if path.startswith("!") else ("", path)
    if WINDOWS and drive_of_pattern(path, str(base)):
        if not (whole := native_path(path, base)).is_relative_to(base):
            raise BadCheck(f"`{path}` is outside the folder that the check covers.", "paths")
        path = f"/{whole.relative_to(base).as_posix()}"
    if ".." in path.split("/") or path.startswith("~/"):
        raise BadCheck(f"`{path}` is outside the folder that the check covers.", "paths")
    prefix = base.as_posix().rstrip("/")
    return sign + (path.removeprefix(prefix) if path.startswith(prefix + "/") else path)


def _globs(paths: tuple[str, ...]) -> tuple[Glob, ...]:
    globs: list[Glob] = []
    for path in paths:
        try:
            budget = MAX_EXPANSIONS - sum(len(glob.expressions) for glob in globs)
            globs.append(compile_glob(path, budget, restricts=True))
        except UserError as error:
            raise BadCheck(f"The glob `{path[:60]}` {error}.", "paths") from None
    return tuple(globs)
