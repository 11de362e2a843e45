"""Front matter as people type it.

Much of it is not YAML (`- **/*.ts`), or means something else as YAML (`Tracks PR #762`). So it is read key by
key, a plain value is taken as written, and only quoted and block scalars go to the YAML parser.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

MAX_CHARACTERS = 64_000

_OPENING = re.compile(r"\s*?^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_KEY = re.compile(r"""["']?(\w[\w.-]*)["']?[ \t]*:(?!//)""")
_SPACED_KEY = re.compile(r"(\w[\w -]{0,40}):(?!\S)")  # Never the first: that would be prose.
_LABELS = ("color", "description", "model", "version")  # They restrict nothing, so the last of two counts.
_REPEATABLE = (*_LABELS, "tools")
_QUOTED = r"""(?<![^\s,\[])(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\n]|'')*+')"""
_COMMENT = re.compile(rf"({_QUOTED})|(?<!\S)#.*")
_BLOCK_SCALAR = re.compile(r"[|>][+-]?\d?[ \t]*(?:#.*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Field:
    """One top-level key."""

    key: str
    line: int  # Counted from 0 in the file.
    raw: str  # All its lines as written, so that a rewrite can keep what it does not understand.
    earlier: "Field | None" = None  # If the key is given twice.

    @property
    def value(self) -> str:
        return self.raw.partition(":")[2].lstrip(" \t")

    def text(self) -> str:
        """The value as prose, on one line. `#` and `:` are part of it."""
        value = re.sub(r"\n#.*", "", self.value).strip()
        if _BLOCK_SCALAR.match(value):
            value = value.partition("\n")[2]
        elif value.startswith(("'", '"')):
            value = _unquote(value)
        return " ".join(value.split())

    def word(self) -> str:
        """A short value such as a name or a flag, without a trailing comment."""
        return _uncommented(self.value.strip().partition("\n")[0]).strip("\"' \t")

    def items(self) -> list[tuple[str, int]]:
        """The value as a list, however it is spelled, with the line of each item."""
        lines = [_uncommented(line).strip() for line in self.value.split("\n")]
        if _BLOCK_SCALAR.match(lines[0]):
            lines[0] = ""
        joined = "\n".join(re.sub(r"^-(?:\s+|$|(?=[\"'*]))", "", line) for line in lines)
        if joined.strip().startswith("[") and joined.strip().endswith("]"):
            joined = "".join(joined.replace("[", "", 1).rsplit("]", 1))
        elif "]" not in joined and joined.strip().startswith("["):
            joined = joined.replace("[", "", 1)
        return [
            (item, self.line + offset)
            for offset, line in enumerate(joined.split("\n"))
            for part in _split_commas(re.sub(_QUOTED, lambda quoted: _unquote(quoted[0]), line))
            if (item := part.strip("\"'`“”‘’ \t"))
        ]


@dataclass(frozen=True)
class Fault:
    line: int
    message: str
    valid: bool = field(default=False, kw_only=True)  # Claude Code accepts it, so it is no finding.


@dataclass(frozen=True)
class FrontMatter:
    fields: Mapping[str, Field] = field(default_factory=dict)  # By lower-case key.
    lines: int = 0  # How many lines it takes, so where the body begins.
    fault: Fault | None = None

    def text(self, key: str) -> str:
        return self.fields[key].text() if key in self.fields else ""

    def word(self, key: str) -> str:
        return self.fields[key].word() if key in self.fields else ""

    def items(self, key: str) -> list[str]:
        return [item for item, _ in self.fields[key].items()] if key in self.fields else []

    def flag(self, key: str, default: bool) -> bool:
        word = self.word(key).lower()
        return word in ("true", "yes", "on", "1") if word else default


def split(text: str) -> tuple[FrontMatter, str]:
    """The front matter and the body, with line ends made `\\n`."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (opening := _OPENING.match(text)):
        return FrontMatter(), text
    first = text.count("\n", 0, opening.end())
    rest = text[opening.end() :]
    closing = _CLOSING.search(rest)
    if not closing or closing.start() > MAX_CHARACTERS:
        if not _KEY.match(rest.lstrip()):
            return FrontMatter(), text  # A horizontal rule.
        message = (
            f"no `---` line closes it within {MAX_CHARACTERS:,} characters"
            if closing
            else "no `---` line closes it"
        )
        return FrontMatter(fault=Fault(first - 1, message)), text
    fields, fault = _read_fields(textwrap.dedent(rest[: closing.start()]), first)
    if fault and not fields:
        return FrontMatter(fault=fault), text  # Perhaps prose between two horizontal rules, so it is kept.
    lines = first + rest.count("\n", 0, closing.start()) + 1
    return FrontMatter(fields, lines, fault), rest[closing.end() :]


def _read_fields(block: str, first: int) -> tuple[dict[str, Field], Fault | None]:
    entries: list[tuple[str, int, list[str]]] = []
    faults = []
    examples = _example_lines(block_lines := block.split("\n")[:-1])
    for number, line in enumerate(block_lines, first):
        if number - first in examples and entries and entries[-1][0].lower() == "description":
            entries[-1][2].append(line)
        elif key := _KEY.match(line) or (_SPACED_KEY.match(line) if entries else None):
            entries.append((key[1], number, [line]))
        elif entries and (not line.strip() or line[0] in " \t-#]"):
            entries[-1][2].append(line)
            # An indented `paths:` under a one-line value would otherwise pass for more of that value.
            if line.strip().startswith("paths:") and not _BLOCK_SCALAR.search(entries[-1][2][0]):
                faults.append(Fault(number, "`paths:` is indented; it must begin the line"))
        elif line.strip() and not line.lstrip().startswith("#"):
            faults.append(Fault(number, f"expected `key: value`, found `{line.strip()[:60]}`"))
    fields: dict[str, Field] = {}
    for name, number, lines in entries:
        found = Field(name, number, "\n".join(lines).rstrip(), fields.get(name.lower()))
        if found.earlier and name.lower() not in _REPEATABLE:
            faults.append(Fault(number, f"`{name}` is given twice"))
        elif unclosed := _unclosed(found.value):
            faults.append(Fault(number, f"the {unclosed} after `{name}:` is never closed"))
        fields[name.lower()] = found
    return fields, min(faults, key=lambda fault: fault.line, default=None)


def _example_lines(lines: list[str]) -> set[int]:
    """Many subagents' descriptions go on with `<example>` blocks that are not indented."""
    found: set[int] = set()
    start = None
    for number, line in enumerate(lines):
        if line.rstrip().endswith("<example>"):
            start = number
        elif line.rstrip() == "</example>" and start is not None:
            found.update(range(start, number + 1))
            start = None
    return found


def _unclosed(value: str) -> str | None:
    value = value.strip()
    if value.startswith("[") and "]" not in value:
        return "bracket"
    if value.startswith(("'", '"')) and value[0] not in value[1:]:
        return "quote"
    return None


def _uncommented(line: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", line)


def _unquote(value: str) -> str:
    """What a quoted YAML string means. Anything else comes back as written."""
    quote = value[0]
    if value.count(quote) == 2 and value.endswith(quote) and "\\" not in value:
        return value[1:-1]
    import yaml

    try:
        parsed = yaml.load(value, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return value
    return parsed if isinstance(parsed, str) else value


def _split_commas(line: str) -> Iterator[str]:
    depth = start = 0
    for found in re.finditer(r"\\.|[{(\[\])},]", line):
        if found[0] in "{([":
            depth += 1
        elif found[0] in "})]":
            depth = max(0, depth - 1)
        elif found[0] == "," and depth == 0:
            yield line[start : found.start()]
            start = found.end()
    yield line[start:]
