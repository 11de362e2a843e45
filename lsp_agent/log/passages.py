"""Finds the few lines of a text that best match a query."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

_MAX_WORDS = 12
_NEAR = 240  # Characters within which words count as one match.
_MOST_MATCHES = 400  # Of one term in one text.
_MOST_ALONE = 5  # Matches of a term with no other near them all score the same, so the first few will do.
_FILLER = re.compile(
    "a|an|and|are|as|at|be|by|did|do|does|for|from|how|i|in|is|it|of|on|or|that|the|this|to|was|we|were|what"
    "|when|where|which|who|why|with|you"
)
_ENDING = re.compile(r"(?<=[a-z]{4})(?:ing|ed|ies|es|s|e|y)$")


@dataclass(frozen=True)
class Query:
    phrase: str
    words: list[str]  # In lower case, and without English endings, so that "failed" finds "failing".

    @classmethod
    def of(cls, text: str) -> "Query":
        words = [word.strip("\"'`,?") or word for word in text.lower().split()][:_MAX_WORDS]
        telling = [word for word in words if not _FILLER.fullmatch(word)] or words
        stems = (_ENDING.sub("", word) if word.isalpha() else word for word in telling)
        return cls(text.strip().lower(), list(dict.fromkeys(stems)))


@dataclass(frozen=True)
class Source:
    """A text to look in, between `start` and `end`."""

    text: str
    title: str
    start: int
    end: int


@dataclass(frozen=True)
class Passage:
    source: int  # Its place among those given.
    start: int
    end: int
    score: float  # 1 if it has all the words, and more if it has the phrase.


def best_passages(query: Query, sources: Sequence[Source], each: int) -> list[Passage]:
    """Up to `each` from every source. Rare words count most, and only where they are near each other."""
    terms = list(dict.fromkeys([*query.words, query.phrase]))
    matches = [_matches(source, terms) for source in sources]
    counts = Counter(term for found in matches for _, term in found)
    rarity = {word: 1 / math.log(3 + counts[word]) for word in query.words if counts[word]}
    weights = {word: weight / sum(rarity.values()) for word, weight in rarity.items()}
    weights[query.phrase] = weights.get(query.phrase, 0) + 0.5
    passages = []
    for number, (source, found) in enumerate(zip(sources, matches, strict=True)):
        titled = {word for word in rarity if word in source.title.lower()}
        groups = sorted(_groups(found, weights, titled), key=lambda group: -group[0])
        for _ in range(each):
            if not groups:
                break
            score, start, end = groups[0]
            passages.append(Passage(number, start, end, score))
            groups = [group for group in groups if abs(group[1] - start) > 4 * _NEAR]
    return passages


def _matches(source: Source, terms: list[str]) -> list[tuple[int, str]]:
    part = source.text[source.start : source.end]
    # The only letter that grows in lower case would shift every position after it.
    lower = part.replace("İ", "i").lower()
    return sorted(
        (source.start + at, term)
        for term in terms
        for at in islice(_places(lower, term.replace("İ".lower(), "i")), _MOST_MATCHES)
    )


def _places(text: str, term: str) -> Iterator[int]:
    at = -1
    while (at := text.find(term, at + 1)) >= 0:
        yield at


def _groups(
    found: list[tuple[int, str]], weights: dict[str, float], titled: set[str]
) -> Iterator[tuple[float, int, int]]:
    """For each match, the score and extent of the terms that end with it. A tighter group wins a tie."""
    latest: dict[str, int] = {}
    alone: dict[str, int] = {}
    previous = -math.inf
    for at, term in found:
        latest[term], gap, previous = at, at - previous, at
        if gap > _NEAR:
            alone[term] = alone.get(term, 0) + 1
            if alone[term] > _MOST_ALONE:
                continue
        near = {each: place for each, place in latest.items() if at - place <= _NEAR}
        start = min(near.values())
        score = sum(weights[each] for each in near) + 0.8 * sum(weights[w] for w in titled if w not in near)
        yield score * (1 - 0.15 * (at - start) / _NEAR), start, at + len(term)


def around(text: str, start: int, end: int, size: int) -> tuple[int, int]:
    """About `size` characters of whole lines. Most of them follow the match, as an answer tends to."""
    spare = max(0, size - (end - start))
    first = max(0, start - spare // 4)
    last = min(len(text), first + max(size, end - start))
    if first and (newline := text.find("\n", first - 1, start)) >= 0:
        first = newline + 1
    if last < len(text) and (newline := text.rfind("\n", end, last + 1)) >= 0:
        last = newline
    return first, last
