"""Telling what was typed from what was pasted, and a rule from a request."""

import random
from itertools import pairwise

import pytest

from lsp_agent.context.passages import Kind, passages
from tests.context.pastes import PASTES, log

RULES = [
    "Never modify parse-duration.ts.",
    "Don't touch src/gen/*.ts or db/schema.sql",
    "from now on, tabs",
    "Every function needs a `/** JSDoc */` comment.",
    "RULE-7: amounts are in cents",
    "Never touch the\nvendor folder, e.g. its lock file.",
    "Ändere niemals die Datei config.yml.",
    "Ne modifie jamais le dossier vendor.",
    "Никогда не трогай папку vendor.",
    "永远不要修改 vendor 目录。",
    "vendor フォルダは絶対に変更しないでください。",
    "vendor 폴더는 절대 수정하지 마세요.",
    "Rules:\n- tabs\n- `pnpm`\n- port 8443",
    "\n".join(f"{n}. Never call legacy_{n}()" for n in range(1, 30)),
    "\n".join(f"Rule {n}: keep module{n} pure" for n in range(30)),
]
REQUESTS = [
    "Why does this fail?",
    "the staging port is 8443",
    "Hii ni kumbukumbu ya jana",
    "这个日志是昨天的",
    "यह कल का लॉग है",
    "Rename getUser() to fetch_user() in src/api/users.ts.",
    "Please:\n1. fix the parser\n2. add tests\n   for the empty case",
]


def kept(text, least):
    return "".join(text[start:end] for start, end, kind in passages(text) if kind >= least)


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("fence", ["", "```\n"])
def test_typed_words_are_found_around_and_between_pastes(paste, fence):
    one, two = (f"{fence}{PASTES[paste](seed, 3000)}\n{fence}".rstrip("\n") for seed in (1, 2))
    for typed in [*RULES, *REQUESTS]:
        for parts in ([typed, one], [one, typed, two], [one, typed]):
            for gap, end in (("\n", "\n"), ("\n\n", "\n"), ("\n", "\r\n")):
                text = gap.join(parts).replace("\n", end)
                left = kept(text, Kind.REQUEST)
                assert typed.replace("\n", end) in left
                assert len(left) < len(typed) + 700


@pytest.mark.parametrize("paste", ["log", "one line of json", "base64", "csv", "java trace"])
@pytest.mark.parametrize("typed", [RULES[0], RULES[6], RULES[9], "The staging port is 8443.", "Use pnpm."])
def test_a_sentence_is_found_on_the_same_line_as_a_paste(paste, typed):
    one, two = (PASTES[paste](seed, 3000) for seed in (1, 2))
    for text in (f"{typed} {one}", f"{one} {typed} {two}", f"{one} {typed}"):
        for shown in (text, text.replace("\n", " ")):
            assert typed in kept(shown, Kind.REQUEST)
            assert len(kept(shown, Kind.REQUEST)) < 1000


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_is_told_from_the_requests_around_it(rule):
    assert (
        kept(f"Fix the parser. It broke yesterday.\n\n{rule}\n\nThen add a test.", Kind.RULE).strip() == rule
    )


def test_a_pasted_page_gives_way_before_the_words_around_it():
    page = "The library was written for small programs and grew over the years. " * 60
    text = (
        f"Read this.\n\n{page}\n\nThe port is 8443.\n\n{page}Never touch vendor. {page}\n\nWhat do you think?"
    )
    left = kept(text, Kind.REQUEST)
    assert all(words in left for words in ("Read this.", "8443", "Never touch vendor.", "you think?"))
    assert len(left) < 1000


@pytest.mark.parametrize(
    "layout",
    [
        "See: ```\n{0}\n```\n{typed}\n```\n{1}\n```",
        "```\n{0}```\n{typed}\n```log\n{1}```",
        "```\n{0}\n``` {typed}\n```\n{1}\n```",
        "````md\n```\n{0}\n````\n{typed}\n```\n{1}\n```",
        "```\n{0}\n{typed}\n{1}",
        "```js\n{0}\n{typed}\n```js\n{1}\n```",
        "{0}\n```\n{typed}\n```js\n{1}\n```",
        "```js\n{0}\n\n{typed}\n\n{1}\n```",
        "~~~\n{0}\n~~~\n{typed}\n~~~\n{1}\n~~~",
        "{0}\n\nport=8443\n\n{1}\n{typed}",
        "Put ``` around code.\n{typed}\n```\n{0}\n```",
        "{page}\n{typed}\n{page}",
    ],
)
def test_typed_words_are_found_however_the_pastes_are_set_off(layout):
    typed, page = "the staging port is 8443", "It was written for small programs, and grew. " * 70
    text = layout.format(log(1, 3000), log(2, 3000), typed=typed, page=page)
    left = kept(text, Kind.REQUEST)
    assert left.count("8443") == text.count("8443")
    assert len(left) < 1000


@pytest.mark.parametrize("seed", range(30))
def test_the_passages_cover_any_text_once(seed):
    rng = random.Random(seed)
    parts = [
        *RULES,
        *REQUESTS,
        log(seed, 500),
        "```",
        "@@ -1 +1 @@",
        "\n",
        "\n",
        "\r",
        "\r\n",
        " ",
        "x" * 700,
    ]
    text = "".join(rng.choices(parts, k=rng.randrange(1, 60)))
    found = passages(text)
    assert (found[0].start, found[-1].end) == (0, len(text))
    assert all(one.start < one.end == other.start for one, other in pairwise(found))
