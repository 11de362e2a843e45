"""Reads a check's YAML as people type it.

Patterns, globs and prose are full of YAML's punctuation (`*.py`, `def $F(): $$$`, `[A-Z]+`). So a value
without quotes is taken as written: it is put in quotes, on the same line, before the parser sees it.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from lsp_agent.instructions.front_matter import Field
from lsp_agent.system.errors import UserError

MAX_VALUES = 2000

_TOP_TEXTS = ("rule", "source", "forbid_text", "forbid_command", "require_success", "forbid_code")
_INNER_TEXTS = ("pattern", "regex", "context", "breaks", "keeps")
_NUMBERS = ("nthChild", "position", "line", "column", "startChar", "endChar")
_FLAGS = ("forbid_edit", "warns", "reverse", "negated")
_ENTRY = re.compile(r'( *(?:- +)*)(\w+|"\w+"(?=: [|>]))[ \t]*:(?:[ \t]+|$)(.*)')
_ITEM = re.compile(r"( *)()- +(\S.*)")
_CRAMPED = re.compile(rf"^({'|'.join(_TOP_TEXTS)}|paths|forbid_edit):(?=\S)")
_NO_BREAK_AFTER_KEY = re.compile(r"^([ -]*\w+:)\xa0")
_COMMENT = re.compile(r"\s#(\s.*)?$")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+')"""
_BLOCK = re.compile(r"[|>][+\d-]{0,2}\s*(#.*)?")
_ONE_PAIR = re.compile(r"""\{\s*(pattern|regex):\s*([^\s"'{].*?)\s*\}""")
_OTHER_PAIR = re.compile(
    r",\s*(kind|regex|pattern|inside|has|not|all|any|follows|precedes|nthChild|stopBy|field|range|matches):\s"
)


class BadFile(UserError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line  # From 0.


def read_fields(text: str) -> tuple[dict[str, object], dict[str, int]]:
    """The keys with their values, and with their lines. Raises `BadFile`."""
    import yaml

    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    source = "\n".join(_with_quotes(lines))
    try:
        documents = [node for node in yaml.compose_all(source, yaml.BaseLoader) if node.value]
        if not documents:
            raise BadFile(0, "The file is empty. A check needs `rule`, and what it forbids or requires.")
        top, *others = documents
        if others:
            raise BadFile(others[0].start_mark.line, "A file holds one check. Move this one to another file.")
        if not isinstance(top, yaml.MappingNode):
            raise BadFile(top.start_mark.line, "A file holds one check, as lines of `key: value`.")
        fields = _value(top, "", iter(range(MAX_VALUES)))
    except yaml.MarkedYAMLError as error:
        is_open = error.context_mark and re.search("quoted scalar|flow|simple key", error.context or "")
        mark = error.context_mark if is_open else error.problem_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if not is_open and {" ", "\t"} <= {line[:1] for line in lines}:
            cause += ". Some lines are indented with tabs, and others with spaces"
        raise BadFile(
            min(mark.line if mark else 0, len(lines) - 1), f"It is not valid YAML: {cause}."
        ) from None
    except yaml.reader.ReaderError as error:
        raise BadFile(source.count("\n", 0, error.position), "It holds a control character.") from None
    except (RecursionError, ValueError, OverflowError):
        raise BadFile(0, "It is nested too deeply, or has an invalid escape sequence.") from None
    return fields, {key.value: key.start_mark.line for key, _ in top.value}


def _value(node: Any, key: str, budget: Iterator[int]) -> Any:
    line = node.start_mark.line
    if next(budget, None) is None:
        raise BadFile(line, f"It holds over {MAX_VALUES:,} values, once aliases are expanded.")
    if not node.tag.startswith("tag:yaml.org"):
        raise BadFile(line, "YAML reads text that begins with `!` as a tag. Put it in quotes.")
    if node.id == "sequence":
        return [_value(item, key, budget) for item in node.value]
    if node.id == "scalar":
        if key in _FLAGS:
            return {"true": True, "yes": True, "false": False, "no": False}.get(
                node.value.lower(), node.value
            )
        return int(node.value) if key in _NUMBERS and node.value.isdecimal() else node.value
    found: dict[str, object] = {}
    for name, value in node.value:
        if name.id != "scalar" or (node.flow_style and value.value == "" and not value.style):
            raise BadFile(name.start_mark.line, "Inside `{}`, text with a comma or a bracket needs quotes.")
        if name.value in found:
            raise BadFile(name.start_mark.line, f"`{name.value[:60]}` is given twice.")
        found[name.value] = _value(value, name.value, budget)
    return found


def _with_quotes(written: list[str]) -> Iterator[str]:
    """As many lines as it is given."""
    lines = [
        re.sub(r"^[ \t\xa0]+", lambda blank: " " * len(blank[0].expandtabs(4)), each) for each in written
    ]
    lines = [_CRAMPED.sub(r"\1: ", line) for line in lines]
    lines = ["" if line.startswith("```") else _NO_BREAK_AFTER_KEY.sub(r"\1 ", line) for line in lines]
    margin = next((_indent(line) for line in lines if _ENTRY.match(line)), 0)
    at = 0
    while at < len(lines):
        if not (entry := _ENTRY.fullmatch(lines[at]) or _ITEM.fullmatch(lines[at])):
            yield lines[at]
            at += 1
            continue
        lead, key, value = entry[1], entry[2], entry[3].strip()
        is_top, end = len(lead) == margin, at + 1
        is_paths = is_top and key == "paths"
        while end < len(lines) and (is_paths or (value and value[0] != "#")):
            is_item = is_paths and re.match(r" *(-(?!--)|[#\]])", lines[end])
            if lines[end].strip() and _indent(lines[end]) <= len(lead) and not is_item:
                break
            end += 1
        more = lines[at + 1 : end]
        if is_paths:
            quoted = _paths(value, more, at)
        elif _BLOCK.fullmatch(value):
            quoted, more = None, _block(written[at + 1 : end], more)
        elif key in (_TOP_TEXTS if is_top else _INNER_TEXTS):
            quoted = _text(key, value, more, at, has_body=_has_body(lines[end:], len(lead)))
        else:
            quoted = _one_pair(_COMMENT.sub("", value).strip()) if not any(more) else None
        yield f"{lead}{key + ':' if key else '-'} {quoted or value}"
        yield from [""] * len(more) if quoted else more
        at = end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _has_body(following: list[str], indent: int) -> bool:
    first = next((line for line in following if line.strip()), "")
    return _indent(first) > indent or first.lstrip().startswith("- ")


def _block(written: list[str], spaced: list[str]) -> list[str]:
    """Tabs beyond the block's own indentation are part of its text."""
    first = next((line for line in written if line.strip()), "")
    margin = first[: len(first) - len(first.lstrip())]
    return [
        " " * len(margin.expandtabs(4)) + line[len(margin) :] if line.startswith(margin) else other
        for line, other in zip(written, spaced, strict=True)
    ]


def _text(key: str, value: str, more: list[str], line: int, has_body: bool) -> str | None:
    """None if YAML reads it right."""
    is_prose = key in ("rule", "source")
    if value.startswith("#") and not has_body:
        raise BadFile(line, f"`{key}` has no value, since `#` begins a comment. Put it in quotes.")
    if not value or value[0] == "#":
        return None
    if not is_prose and value[0] in "“”‘’`" and value[-1] in "“”‘’`":
        raise BadFile(line, f"Put the value of `{key}` in straight quotes.")
    whole = " ".join([value, *filter(None, map(str.strip, more))])
    if quoted := re.fullmatch(rf"({_QUOTED})(\s+#.*)?", whole):
        # In double quotes `\b` is a backspace and `\(` an error, where a regular expression was meant.
        escapes = set(re.findall(r"\\(.)", quoted[1])) if value[0] == '"' else set()
        is_raw = key in ("forbid_text", "regex") and escapes - set('\\"/ntrxuU ') and "\\" not in escapes
        return _quote(quoted[1][1:-1].replace('\\"', '"')) if is_raw else None
    if value[0] in "\"'" and not re.match(_QUOTED, whole):
        raise BadFile(line, f"The quote after `{key}:` is never closed.")
    pieces = [_COMMENT.sub("", each).strip() for each in (value, *more)]
    whole = " ".join(filter(None, pieces))
    if key in ("forbid_code", "pattern") and re.match(r"""\{\s*["']?\w+["']?:|\{$""", whole):
        return _one_pair(whole)
    is_list = whole.startswith("[") and key != "forbid_text" and not is_prose
    if is_list and (key in ("breaks", "keeps") or re.fullmatch(r"\[\S.*,.*\]", whole)):
        return None
    for offset, piece in enumerate(pieces[1:], 1):
        if re.match(r"(paths|source|examples|forbid_\w+|require_success|keeps|breaks|kind):", piece):
            raise BadFile(line + offset, f"`{piece.partition(':')[0]}` is indented too far.")
    if not is_prose and re.search(r"\s#", whole):
        raise BadFile(line, f"The `#` in `{key}` may begin a comment. Put the value in quotes.")
    return _quote(whole)


def _one_pair(value: str) -> str | None:
    """To YAML, `{pattern: f($A, $B)}` has two keys."""
    pair = _ONE_PAIR.fullmatch(value)
    if not pair or _OTHER_PAIR.search(value) or pair[2].count("{") != pair[2].count("}"):
        return None
    return f"{{{pair[1]}: {_quote(pair[2])}}}"


def _paths(value: str, more: list[str], line: int) -> str | None:
    whole = "\n".join([value, *more])
    if not re.search(r"[^\s,\[\]-]", re.sub(rf"{_QUOTED}|(?<!\S)#.*", "", whole)):
        return None  # Each is in quotes.
    for offset, each in enumerate([value, *more]):
        bare = re.sub(rf"(?<![^\s,\[]){_QUOTED}|(?<!\S)#.*", "", each).strip()
        if re.search(r"\w:(\s|$)", bare):
            raise BadFile(line + offset, "`paths` takes a list of globs. A key must begin its own line.")
        if re.search(r"""(^|[\s,\[])["']""", bare):
            raise BadFile(line + offset, "A quote in `paths` is never closed.")
    if value.startswith("[") and "]" not in whole:
        raise BadFile(line, "The bracket after `paths:` is never closed.")
    return f"[{', '.join(_quote(item) for item, _ in Field('paths', line, f'paths: {whole}').items())}]"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
