"""Shell text that sets variables: telling it from other code, and reading what `export -p` prints."""

import os
import re

_NAME = r"[A-Za-z_]\w*+"
_VARIABLE = rf"\${_NAME}|\$\{{{_NAME}(?::?[-+][\w:/.$-]*+)?\}}"
_SINGLE = r"'[^']*+'|\$'(?:[^'\\]|\\.)*+'"
_DOUBLE = rf'"(?:[^"\\$`]|\\.|{_VARIABLE})*+"'
_VALUE = rf"(?:{_SINGLE}|{_DOUBLE}|{_VARIABLE}|\\.|[\w@%+=:,./~-])*+"
_ASSIGNMENT = rf"(?:export|declare -x|unset)(?: ++(?:{_NAME}|\$?'{_NAME}')(?:={_VALUE})?)++|{_NAME}={_VALUE}"
_COMMENT = r"#[^\n]*+\n"
_LINE = rf"[ \t]*+(?:{_COMMENT}|(?:{_ASSIGNMENT})?(?:[ \t]++{_COMMENT}|[ \t]*+[;\n]))"
_ASSIGNMENTS = re.compile(f"(?:{_LINE})*+", re.DOTALL)
_QUOTED = re.compile(f"{_SINGLE}|{_DOUBLE}".encode(), re.DOTALL)
_LISTED = re.compile(
    rb"^(?:declare -\w+|export) (\w+)=((?:%b)++)$" % _QUOTED.pattern, re.DOTALL | re.MULTILINE
)
_ESCAPES = dict(zip(b"abeEfnrtv", b"\a\b\x1b\x1b\f\n\r\t\v", strict=True))


def only_assigns(script: str) -> bool:
    """Whether a shell would run no program and read no file for it."""
    return bool(_ASSIGNMENTS.fullmatch(f"{script}\n"))


def listed_variables(listing: bytes) -> dict[str, str]:
    found = _LISTED.findall(listing)
    return {name.decode(): os.fsdecode(_QUOTED.sub(_unquoted, value)) for name, value in found}


def _unquoted(quoted: re.Match[bytes]) -> bytes:
    def unescaped(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 8) if found[1] else _ESCAPES.get(found[2][0], found[2][0])])

    if quoted[0].startswith(b"'"):
        return quoted[0][1:-1]
    return re.sub(
        rb"\\(?:([0-3][0-7]{2})|(.))", unescaped, quoted[0].removeprefix(b"$")[1:-1], flags=re.DOTALL
    )
