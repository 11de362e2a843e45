"""Reminds the model, rarely, that a correction can become a check, and the user that rules can."""

import re
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer
from lsp_agent.instructions.lint.subject import INSTRUCTION_NAMES
from lsp_agent.log.entries import ANSWERING, Choice, Feedback, Note, Prompt
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.enforce import Enforce
from lsp_agent.workspace.review import REVERTED

_PROMPTS_BETWEEN = 10  # Two reminders with the same cause.
_MOST = 3  # With the same cause, in one conversation.
_COMPARED = 50  # Earlier messages.
_LONGEST = 1000  # Characters. What comes later in a message is most likely pasted.
_CORRECTS = re.compile(
    r"^no\b|[,:] (?:not|no)\b|\b(?:dont|do not|never|not to|stop \w+ing|instead|always|shouldnt|no more)\b"
    r"|\bagain\W*[,:!]|\b(?:you|youre|youve) (?:still|keep)\b"
)
_REPEATS = re.compile(
    r"\b(?:i (?:already |just )?(?:told|asked) you|i (?:already|just) said|how many times)\b"
)
_COMMON = re.compile(
    "a|again|already|always|and|any|are|at|do|does|dont|for|here|i|in|instead|is|it|its|just|keep|more|never|no"
    "|not|now|of|on|or|please|said|should|shouldnt|still|stop|that|thats|the|there|this|to|told|try|use[ds]?"
    "|using|we|with|work|wrong|you|your|youre|youve"
)


class Reminders:
    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._looked_up_to = state.log.last_id

    def notes(self, user_edits: Sequence[str]) -> list[Note]:
        """`user_edits` are the notes that the model is about to get."""
        causes = {"repeated": self._is_corrected_again()}
        causes["reverted"] = any(note.startswith(REVERTED) for note in user_edits)
        cause = next((cause for cause, holds in causes.items() if holds and self._take_turn(cause)), None)
        return [Note(prompt(__file__, f"check-{cause}"))] if cause else []

    def _take_turn(self, cause: str) -> bool:
        log, key = self._state.log, f"reminders: {cause}"
        earlier, now = log.choice(key, []), len(log.all(Prompt))
        if len(earlier) == _MOST or (earlier and now - earlier[-1] < _PROMPTS_BETWEEN):
            return False
        return self._state.offers(Enforce.name) and bool(log.append(Choice(key, [*earlier, now])))

    def _is_corrected_again(self) -> bool:
        log, since = self._state.log, self._looked_up_to
        self._looked_up_to = log.last_id
        if not any(record.id > since for record in (*log.all(Prompt)[-1:], *log.all(Feedback)[-1:])):
            return False
        words = log.user_words()[-_COMPARED:]
        if not (words and (latest := _corrections(words[-1].entry))):
            return False
        rules = [_topic(_plain(check.rule)) for check in self._state.environment.checks.latest]
        earlier = [_topic(text) for record in words[:-1] for text in _corrections(record.entry)]
        return any(
            _REPEATS.search(text) or any(_alike(_topic(text), other) for other in earlier)
            for text in latest
            if not any(_alike(_topic(text), rule) for rule in rules)
        )


def offer_after_init(state: AgentState) -> None:
    """At a turn's end. After an interview, the file is written some turns later."""
    if not any(Path(path).name in INSTRUCTION_NAMES for path in state.turn.changed):
        return
    inits = [record.id for record in state.log.live(Prompt) if record.entry.command == "init"]
    if inits and state.log.choice("offered /enforce for") != inits[-1]:
        state.log.append(Choice("offered /enforce for", inits[-1]))
        text = "/enforce proposes a check for each of these rules that code can test."
        state.session.emit(Notice(text, topic="check", offers=[Offer("Enforce these rules", "/enforce")]))


def _corrections(words: Prompt | Feedback) -> list[str]:
    """The sentences that object to something. All that is said on a denial does."""
    sentences = re.split(r"(?<=[.!?])\s+|\n", _plain(words.text[:_LONGEST]))
    if isinstance(words, Feedback):
        return [] if words.about.startswith(ANSWERING) else sentences
    return [
        text for text in sentences if not words.task and (_CORRECTS.search(text) or _REPEATS.search(text))
    ]


def _plain(text: str) -> str:
    return re.sub("['\u2019]", "", text.casefold())


def _topic(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w+", text) if not _COMMON.fullmatch(word)}


def _alike(one: set[str], other: set[str]) -> bool:
    return len(one & other) * 3 > min(len(one), len(other)) * 2 - 1 >= 0
