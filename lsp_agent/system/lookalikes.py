"""Characters that a reader cannot tell apart: kinds of space, straight and curly quotes, NFC and NFD."""

import re
import unicodedata

_SINGLE = re.compile("[\u2018\u2019\u201a\u201b]")
_DOUBLE = re.compile("[\u201c\u201d\u201e\u201f]")
_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def straight_quotes(text: str) -> str:
    return text if text.isascii() else _DOUBLE.sub('"', _SINGLE.sub("'", text))


def plain_spaces(text: str) -> str:
    return _SPACES.sub(" ", text)


def plain_name(name: str) -> str:
    """The same for all names that look alike."""
    return name if name.isascii() else plain_spaces(straight_quotes(unicodedata.normalize("NFC", name)))
