"""Keeps out of files the text that only stands in for something that the model was not shown."""

import re
from collections.abc import Iterator

from lsp_agent.log.store import as_stored
from lsp_agent.tools.facts import failure

# Right after a name it is code, as in `os.environ[ANTHROPIC_API_KEY]`. `\n` and `%20` are not names.
_SUBSCRIPT = re.compile(r"(?<![\\%\w])[A-Za-z_]\w*\Z|[\])]\Z|\?\.\Z")
_AS_VALUE = re.compile(r"(?:[{,]\s*|^\s+)\w+: \Z|\w = \Z", re.MULTILINE)
_KEY = re.compile(r"\[ANTHROPIC_(?:API_KEY|AUTH_TOKEN)\]")
_CUT = re.compile(
    r"""\[(?:
          (?:…|\.\.\.)[ ][\d,]+[ ](?:characters|bytes)(?:[ ]of[ ]this[ ]line)?[ ]cut
        | (?:[\d,]+[ ]characters,[ ]c|C)leared[ ]to[ ]make[ ]room
        | The[ ]user[ ]removed[ ]this[ ]from[ ]the[ ]context
        | Lines[ ][\d,]+[ ]to[ ][\d,]+[ ]of[ ][^\]\n]{1,60}For[ ]more,[ ]use[ ]offset
        | Unchanged:[ ](?:the[ ]same[ ]as|lines[ ]\d+[ ]to[ ]\d+[ ]are[ ]as[ ]in)[ ]"Read[ ]
        | [\d,]+[ ]characters[ ]follow\.[ ]Use[ ]offset
        | Only[ ]the[ ](?:first|next)[ ][\d,]+(?:[ ]of[ ][\d,]+)?;[ ]the[ ]rest[ ]is[ ]cut
        | The[ ](?:page[ ]is|download[ ]was)[ ]cut[ ]at[ ]\d
        | …[ ]line[ ]cut(?=\])
        | The[ ]index[ ]goes[ ]on\.[ ]Read
        | \.\.\.[ ](?:omitted[ ]end[ ]of[ ]long[ ]line|\d+[ ]more[ ]match(?:es)?(?=\]))  # ripgrep's
    )[^\]\n]{0,200}\]?""",
    re.VERBOSE,
)
_NUL = "␀"


def placeholder_in(new: str, old: str = "") -> str | None:
    """A placeholder that `new` holds, other than those that are really part of `old`."""
    return next(_placeholders(new, old), None)


def _placeholders(new: str, old: str) -> Iterator[str]:
    yield from (found[0] for found in _CUT.finditer(new) if found[0] not in old)
    if _NUL in new and "\0" in old and new.count(_NUL) > old.count(_NUL):
        yield _NUL
    keys = list(_KEY.finditer(new))
    for mark in dict.fromkeys(found[0] for found in keys):
        had, has = old.count(mark), new.count(mark)
        if hidden := as_stored(old).count(mark) - had:
            # The model sees the key and a real mark alike, so neither may take the other's place.
            if has > had or as_stored(new).count(mark) - has < hidden:
                yield mark
        elif not had and not all(_is_code(found) for found in keys if found[0] == mark):
            yield mark


def _is_code(mark: re.Match[str]) -> bool:
    before = mark.string[max(0, mark.start() - 80) : mark.start()]
    if _SUBSCRIPT.search(before):
        return True
    # A list that holds a JavaScript variable of that name, as in `{secrets: [ANTHROPIC_API_KEY]}`.
    declaration = rf"\b(?:const|let) {mark[0][1:-1]} = \w"
    return bool(_AS_VALUE.search(before) and re.search(declaration, mark.string))


def refuse_placeholders(new: str, old: str = "", *, outcome: str) -> None:
    """`outcome` says what did not happen."""
    if mark := placeholder_in(new, old):
        raise failure(f"{outcome} {explained(mark)}", "has a placeholder instead of real text")


def explained(mark: str) -> str:
    if _KEY.fullmatch(mark):
        return (
            f"{mark} is not real text: you are shown it in place of the user's key. Use Edit on the text "
            "around the key, or have the code read the key from the environment."
        )
    return (
        f"{mark} is not real text: you are shown it in place of something that was left out. "
        "Get that with Read or Recall, or use Edit on the text around it."
    )
