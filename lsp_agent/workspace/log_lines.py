"""What a line of a command's output is, by its look alone: a failure, routine, data, or none of these."""

import re

_LOUD_FAILURE = re.compile(
    r"\b(?:FAIL(?:ED|URES?)?|ERRORS?|FATAL)\b|ERR!|[✕✗✘✖×❌●]|^\s*+(?:not ok\b|E  |\*\*\*|\w*[eE]rror:)"
)
_FAILURE = re.compile(
    r"(?:Error|Exception)\b|\*\*\* |(?i:(?<![\w/.-])(?<!\b0 )(?<!\bno )"
    r"(?:err(?:ors?)?|fail(?:s|ed|ing|ures?)?|fatal|critical|panic(?:ked)?|exception|traceback|assert(?:ion)?"
    r"|abort(?:ed|ing)?|crash(?:ed)?|killed|segmentation|denied|refused|cannot|can't|could not|couldn't"
    r"|unable|invalid|undefined|missing|mismatch|conflict|not found|no such|timed out|(?:un)?expected"
    r"|received:|actual:)(?![\w/-]|\.\w|[=:] ?0\b))"
)
_WARNING = re.compile(r"(?i:\bwarn|warning\b|deprecat)")
_VERDICT = re.compile(
    r"^\s*+(?:\[[\w /%]{1,12}\] |--- |=== )*+(ok|PASS(?:ED)?|SKIP(?:PED)?|XFAIL|RUN|[✓✔√○])\s"
    r"|^\s*+--- (PASS|SKIP): "
    r"|^\[ +(OK|RUN) +\] |^\[(RUN) +\] "
    r"|\s(PASSED|SKIPPED|XFAIL)(?: \(.{0,200}\))?\s*+(?:\[ *\d+%\])?$"
    r"|\.\.\. ?(ok|OK|Passed|skipped|ignored)\b(?: '.{0,200}'| +[\d.]+ sec)?$"
)
_MESSAGE = re.compile(r"(?i:warning|coverage): |\.\w++:\d++: ")
_LABEL = re.compile(r"^(?:# \w++: |\d++ - )")
_DOTTED_NAME = re.compile(r"\w++ \(\w++(?:\.\w++)++\)")
_STEP = re.compile(
    r"\s*+(?:\[[\d /%]{1,12}\] )?(Compiling|Checking|Building \w+ object|Download(?:ing|ed)|Fetching"
    r"|Collecting|Resolving|Installing|Unpacking|Setting up|Using cached"
    r"|Requirement already satisfied):? (.*)"
)
_BAR = re.compile(r"\s*+[━█#=]{10,}+ ++[\d.]+")
_LOCATION = re.compile(r"""\s*+(?:at |File "|--> |[^\s:(]*\.\w++[:(]\d)""")
_DATA = re.compile(
    r"""^\s*+(?:[{}"|+-]|\[["{\[]|\S*+\s*+$)|\t|[^\d\s][,;]\S|[,;](?!\d{3}\b)\S|\S  ++\S++  ++\S| \| """
)
_SEPARATORS = re.compile(r"[\s,:;=()\[\]]+")
_VARIES = re.compile(r"[\d/\\]|\w\.\w")
_WORD = re.compile(r"[^\W\d]{2}")


def is_failure(line: str) -> bool:
    """The name of a test that passed may speak of errors."""
    return bool(_LOUD_FAILURE.search(line) or (_FAILURE.search(line) and not _VERDICT.search(line)))


def is_remark(line: str) -> bool:
    """A warning, or something said of a place in the code."""
    return bool(_WARNING.search(line) or _LOCATION.match(line))


def verdict_word(line: str) -> str:
    """The word by which it says that a test passed or was skipped, if it has no message besides."""
    verdict = _VERDICT.search(line)
    return verdict[verdict.lastindex or 0] if verdict and not _MESSAGE.search(line) else ""


def announced_name(line: str) -> str:
    """What follows its verdict or label. Some runners print a test's name once before its verdict too."""
    verdict = _VERDICT.search(line)
    return _LABEL.sub("", line[verdict.end() if verdict else 0 :].strip())


def is_dotted_name(line: str) -> bool:
    """Such as `test_a (cart.Totals.test_a)`, whose verdict comes on the next line."""
    return bool(_DOTTED_NAME.fullmatch(line))


def step_word(line: str) -> str:
    """The word by which it says that a step was taken, if only a name, numbers and paths follow."""
    if step := _STEP.match(line):
        rest = step[2].partition(" (")[0].split()[1:]
        return step[1] if all(word == "in" or _VARIES.search(word) for word in rest) else ""
    return "progress bar" if _BAR.match(line) else ""


def pattern_of(line: str) -> tuple[str, list[str]]:
    """The line without its numbers and paths, and those. Data and places in the code have no pattern."""
    if _DATA.search(line) or _LOCATION.match(line):
        return "", []
    words, values = [], []
    for word in _SEPARATORS.split(line):
        if _VARIES.search(word):
            values.append(word)
            word = "*"
        words.append(word)
    pattern = " ".join(words)
    return (pattern, values) if _WORD.search(pattern) else ("", [])


def is_data(line: str) -> bool:
    return bool(line.strip() and _DATA.search(line))
