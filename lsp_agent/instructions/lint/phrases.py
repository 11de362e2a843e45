"""The words that say that a path need not exist.

No list can be complete. Fix a false alarm with evidence from the files or their history, not with a phrase.
"""

import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Phrases:
    """Each list has commas between its phrases. `*` is the rest of a word, and `…` any words."""

    anywhere: str = ""
    before: str = ""  # After the path, these would say what the file does.
    just_before: str = ""
    just_after: str = ""
    after: str = ""

    def found(self, before: str, after: str = "") -> bool:
        """Takes the text on either side of the path."""
        first, second = self._patterns
        return bool(first.search(before) or second.search(after))

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        first = rf"{_any_of(self.anywhere, self.before)}|{_any_of(self.just_before)}\W*$"
        second = rf"{_any_of(self.anywhere, self.after)}|^[\s*]*{_any_of(self.just_after)}"
        return re.compile(first, re.IGNORECASE), re.compile(second, re.IGNORECASE)


def _any_of(*lists: str) -> str:
    phrases = [" ".join(phrase.split()) for each in lists for phrase in each.split(",") if phrase.strip()]
    return f"(?:{'|'.join(map(_pattern, phrases)) or '(?!)'})"


def _pattern(phrase: str) -> str:
    """Whole words, except in scripts that put no space around them."""
    pattern = re.escape(phrase).replace(r"\*", r"\w*").replace(r"\ …\ ", r"\b.*\b")
    start, end = (r"\b" * bool(re.match("[a-zа-я*]", letter)) for letter in (phrase[0], phrase[-1]))
    return start + pattern + end


EXAMPLE = Phrases(
    anywhere="for example, for instance, hypothetical",
    before="""e.g, eg, ex, such as, like, imagin*, suppos*, example:, examples:, ❌, ✗, ejemplo*,
        exemplo*, exemple*, esempio, beispiel*, z.b, z. b, например, пример, 例, 比如, 如：, 如:, 예시,
        예:""",
    just_before="""example, examples, syntax, format, form, say, good, bad, wrong, correct,
        incorrect, 如""",
    after="is … an example, made up, made-up, fictional",
)
SOMETIMES_THERE = Phrases(
    anywhere="""optional*, exist, exists, temporar*, transient, ephemeral, on demand, at runtime,
        at run time, not yet, if any, if there, if … present, if … missing, if … absent, if … found,
        if … available, when present, when available, where present, where available, only while,
        only during, only after, only until, only once, only present, only there, only appear*,
        while … under review, while … in review, while … in progress, existe*, exista*, vorhanden,
        существу*, 存在, 있으면, 있다면""",
    after="only when, only if, until, while, during",
)
MADE_LATER = Phrases(
    anywhere="""created, generated, produced, emitted, planned, future, upcoming, todo, if needed,
        gitignored, untracked, will be, will go, will live, will hold, will contain, would be,
        would go, would live, crear, créer, criar, cria, erstell*, созда*, 作成, 生成, 予定, 创建, 新建,
        생성""",
    before="""creat*, generat*, produc*, emit*, output*, scaffold*, a new, look for, check for,
        search for, writ* … to, writ* … into, sav* … to, sav* … into, cop* … to, cop* … into,
        mov* … to, mov* … into, buil* … to, buil* … into, compil* … to, compil* … into,
        install* … to, install* … into, append* … to""",
    just_before="write, add",
)
GONE = Phrases(
    anywhere="""former, formerly, previously, deprecated, used to, no longer, removed, deleted,
        moved, renamed, retired, replaced, gone, 削除, 廃止, 删除, 삭제""",
    before="instead of, rather than, there is no, the old, not add, never add, don't add",
    just_before="not, no, never, was",
    just_after="was, were, had",
)
ELSEWHERE = Phrases(
    anywhere="""upstream, branch, branches, sibling*, repo, repos, repository, repositories,
        container, bucket, other project*, separate project*, external project*, parent project*,
        other checkout*, separate checkout*, other director*, separate director*,
        external director*, parent director*""",
)
NO_PATH = Phrases(
    before="prefix*, example*, endpoint*",
    just_before="as, or",
    just_after="""or, subdirectory, subfolder, import, imports, prefix, namespace, tag, tags, label,
        labels, url, urls""",
)
HEADINGS = Phrases(
    anywhere="""example*, plan*, roadmap*, future, todo*, branch*, output*, generated, history,
        changelog, pending, propos*, removed, deprecated, next steps, reserved, ejemplo*, exempl*,
        beispiel*, пример*, 例, 예시""",
)
