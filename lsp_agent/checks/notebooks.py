"""A notebook as patterns see it: its cells as they were typed, not as JSON quotes them."""

import json
import re
from dataclasses import dataclass

from lsp_agent.system.languages import LANGUAGES, NOTEBOOK_LANGUAGE

_SOURCE = re.compile(r'"source"\s*:\s*(?=["\[])')
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Unquoted:
    """Offsets are the same in both texts. In Jupyter's own layout, each line keeps its number in the file."""

    text: str
    code: str  # All but the code cells is blank.
    language: str | None


def unquoted(text: str) -> Unquoted:
    try:
        return _unquoted(text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # It is no notebook.
        return Unquoted(text, "", None)


def _unquoted(text: str) -> Unquoted:
    data = _DECODER.raw_decode(text, text.index("{"))[0]
    parts: list[tuple[str, bool]] = []  # With whether each is code.
    at = 0
    for cell in data["cells"]:
        start, end = _span(cell["source"], text, at)
        source = "".join(cell["source"]).replace("\r\n", "\n")
        source = "\n" + source.removesuffix("\n") + "\n" if source else ""
        padding = "\n" * (text.count("\n", start, end) - source.count("\n"))
        parts += [(text[at:start], False), (source + padding, cell["cell_type"] == "code")]
        at = end
    parts.append((text[at:], False))
    code = (
        part if is_code else "\n".join(" " * len(line) for line in part.split("\n"))
        for part, is_code in parts
    )
    metadata = data.get("metadata") or {}
    named = metadata.get("language_info", {}).get("name") or metadata.get("kernelspec", {}).get("language")
    language = (named or NOTEBOOK_LANGUAGE).lower().replace("#", "sharp").replace("++", "pp")
    return Unquoted(
        "".join(part for part, _ in parts), "".join(code), language if language in LANGUAGES else None
    )


def _span(source: object, text: str, after: int) -> tuple[int, int]:
    """A cell's metadata and outputs may have a key of the same name."""
    for key in _SOURCE.finditer(text, after):
        value, end = _DECODER.raw_decode(text, key.end())
        if value == source:
            return key.end(), end
    raise LookupError
