"""Shortens a command's output for the model. The longer it is, the more kinds of line are left out.

Every line that stays is as it was, and a marker counts the lines of each gap.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from lsp_agent.workspace.log_lines import (
    announced_name,
    is_data,
    is_dotted_name,
    is_failure,
    is_remark,
    pattern_of,
    step_word,
    verdict_word,
)

# Above these sizes in characters, it leaves out: routine lines; similar lines; lines far from a failure.
ROUTINE_ABOVE, SIMILAR_ABOVE, ANY_ABOVE = 2_000, 8_000, 30_000
_HEAD, _TAIL = 3, 6
_WIDE_HEAD, _WIDE_TAIL, _WIDE_CONTEXT = 30, 60, 12
_CONTEXT, _STEP_CONTEXT = 2, 5
_EXAMPLES = 2  # Of each kind of line.
_SHORTEST_GAP = 3
_FREQUENT = 10
_RARE = 3
_FAR = 3  # Times the range that holds most numbers of a column.
_NUMBER = re.compile(r"\d[\d.]*+")
_AMOUNT = re.compile(r"(-?[0-9]{1,15}(?:\.[0-9]{1,15})?(?:e[-+][0-9]{1,2})?)[a-zA-Z%]{0,3}\.?")
_SIMILAR, _REPEAT, _OTHER, _BETWEEN = "similar", "repeat", "other", "between"


def folded(output: str, holds_data: bool = False) -> str:
    """If it `holds_data` that the model asked for, only routine lines are left out."""
    if len(output) <= ROUTINE_ABOVE:
        return output
    folding = _Folding(output.split("\n"))
    folding.drop_routine()
    if not holds_data:
        folding.drop_repeats()
        if len(folding.text()) > SIMILAR_ABOVE:
            folding.drop_similar()
        if len(folding.text()) > ANY_ABOVE:
            folding.drop_distant()
    text = folding.text()
    return text if len(text) < 0.8 * len(output) else output


class _Folding:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        failing = {line for line in set(lines) if is_failure(line)}
        self._failures = [line in failing for line in lines]
        self._dropped = [""] * len(lines)  # Why each line is left out, if it is.

    def drop_routine(self) -> None:
        lines, kept, seen = self._lines, self._near_failures(0, _HEAD, _TAIL), Counter[str]()
        # The steps before a failure tell what failed. The tests beside one do not.
        steps_kept = self._near_failures(_STEP_CONTEXT, _HEAD, _TAIL)
        verdicts = {line: verdict_word(line) for line in set(lines)}
        words = {line: word or step_word(line) for line, word in verdicts.items()}
        for at, line in enumerate(lines):
            if word := words[line]:
                seen[word] += 1
                if seen[word] > _EXAMPLES and not (kept if verdicts[line] else steps_kept)[at]:
                    self._dropped[at] = word
        self._drop_around_verdicts(verdicts, kept)
        for at in reversed(range(len(lines) - 1)):
            # A blank line before such lines, or the indented title of a group of them.
            line = lines[at]
            if self._dropped[at + 1] and not (self._dropped[at] or kept[at] or words[line]):
                is_title = 0 < _indent(line) < _indent(lines[at + 1]) and not is_remark(line)
                self._dropped[at] = _BETWEEN if is_title or is_dotted_name(line) or not line.strip() else ""

    def _drop_around_verdicts(self, verdicts: Mapping[str, str], kept: Sequence[bool]) -> None:
        """A passed test's name on a line of its own, and the lines that are indented below most verdicts."""
        lines = self._lines
        passed = [at for at, line in enumerate(lines) if verdicts[line] and self._dropped[at]]
        if len(passed) < _FREQUENT:
            return
        below: dict[str, list[int]] = defaultdict(list)
        for start in passed:
            for at in range(start + 1, min(len(lines), start + 1 + _STEP_CONTEXT)):
                if verdicts[lines[at]] or _indent(lines[at]) <= _indent(lines[start]):
                    break
                below[_NUMBER.sub("0", lines[at].strip())].append(at)
        names = {announced_name(lines[at]) for at in passed} - {""}
        routine = [at for places in below.values() if 2 * len(places) > len(passed) for at in places]
        routine += [
            at for at, line in enumerate(lines) if not verdicts[line] and announced_name(line) in names
        ]
        for at in routine:
            if not (kept[at] or self._dropped[at] or is_remark(lines[at])):
                self._dropped[at] = _BETWEEN

    def drop_repeats(self) -> None:
        lines = self._lines
        for at in range(1, len(lines) - _TAIL):
            if lines[at] == lines[at - 1] and self._dropped[at - 1] in ("", _REPEAT):
                self._dropped[at] = self._dropped[at] or _REPEAT

    def drop_similar(self) -> None:
        kept = self._near_failures(_CONTEXT, _HEAD, _TAIL, with_details=True)
        groups: dict[str, list[tuple[int, list[str]]]] = defaultdict(list)
        for at, line in enumerate(self._lines):
            if not self._dropped[at]:
                pattern, values = pattern_of(line)
                groups[pattern].append((at, values))
        for pattern, group in groups.items():
            if pattern and len(group) >= _FREQUENT:
                odd = _odd_ones(group)
                for at, _ in group[_EXAMPLES:-1]:
                    if not (kept[at] or at in odd):
                        self._dropped[at] = _SIMILAR

    def drop_distant(self) -> None:
        lines = self._lines
        if 2 * sum(map(is_data, lines)) > len(lines):
            return
        kept = self._near_failures(_WIDE_CONTEXT, _WIDE_HEAD, _WIDE_TAIL, with_details=True)
        for at, line in enumerate(lines):
            if not (kept[at] or self._dropped[at] or is_remark(line)):
                self._dropped[at] = _OTHER

    def _near_failures(self, reach: int, head: int, tail: int, with_details: bool = False) -> list[bool]:
        """Which lines stay. A failure's details are the lines below it that are indented further."""
        lines, count = self._lines, len(self._lines)
        kept = [at < head or at >= count - tail for at in range(count)]
        depth = None
        for at, line in enumerate(lines):
            if depth is not None and line.strip() and _indent(line) <= depth:
                depth = None
            if self._failures[at]:
                near = range(max(0, at - reach), min(count, at + reach + 1))
                kept[near.start : near.stop] = [True] * len(near)
                depth = _indent(line) if depth is None else depth
            elif with_details and depth is not None:
                kept[at] = True
        return kept

    def text(self) -> str:
        parts: list[str] = []
        for is_gap, group in groupby(zip(self._lines, self._dropped, strict=True), lambda row: bool(row[1])):
            lines, reasons = zip(*group, strict=True)
            marker = _marker(Counter(reasons)) if is_gap and len(lines) >= _SHORTEST_GAP else ""
            parts += [marker] if 0 < len(marker) < sum(map(len, lines)) + len(lines) else lines
        return "\n".join(parts)


def _odd_ones(group: list[tuple[int, list[str]]]) -> set[int]:
    """The lines with a new or rare value where few values occur, such as one status 500 among 200s."""
    odd = set()
    for column in zip(*(values for _, values in group), strict=False):
        counts, seen = Counter(column), set()
        if len(counts) <= min(_FREQUENT, len(group) // 5):
            for (at, _), value in zip(group, column, strict=True):
                if value not in seen or counts[value] <= _RARE:
                    odd.add(at)
                seen.add(value)
        else:
            odd.update(group[index][0] for index in _outliers(column))
    return odd


def _outliers(values: Sequence[str]) -> list[int]:
    """Where the few numbers are that lie far from all the others, such as one slow request's time."""
    numbers = sorted((float(found[1]), at) for at, v in enumerate(values) if (found := _AMOUNT.fullmatch(v)))
    if len(numbers) < _FREQUENT:
        return []
    low, high = numbers[len(numbers) // 10][0], numbers[-1 - len(numbers) // 10][0]
    reach = _FAR * (high - low)
    ends = numbers[:_RARE] + numbers[-_RARE:]
    return [at for number, at in ends if not low - reach <= number <= high + reach]


def _marker(reasons: Counter[str]) -> str:
    count = reasons.total()
    if reasons[_REPEAT] == count:
        return f"[… the line above {count:,} more times …]"
    if reasons[_OTHER]:
        return f"[… {count:,} lines …]"
    if reasons[_SIMILAR] or reasons[_REPEAT]:
        return f"[… {count:,} similar lines …]"
    tally = ", ".join(f"{number:,} {word}" for word, number in reasons.most_common() if word != _BETWEEN)
    return f"[… {count:,} lines{': ' * bool(tally)}{tally} …]"


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
