"""Only new breaches count."""

import random
from pathlib import Path

import pytest

from lsp_agent.checks import matcher as matcher_module
from lsp_agent.checks.breaches import compare
from lsp_agent.checks.matcher import Matcher
from lsp_agent.checks.parsing import BadCheck, fields_of, parse_check
from lsp_agent.checks.validation import validate
from lsp_agent.system.languages import LANGUAGES
from tests.support.checks import JSDOC, NO_PRINT

ROOT = Path("/project")
TODO = {"rule": "No TODO.", "forbid_text": r"TODO\b"}
OLD_FUNCTION = "function a(x) {\n  const y = x + 1;\n  return y;\n}\n"
DOCUMENTED = "/** B. */\nfunction b() {\n  return 2;\n}\n"


@pytest.fixture(scope="module")
def matcher():
    yield (matcher := Matcher())
    matcher.close()


async def new_lines(matcher, keys, before, after):
    path = ROOT / ("a.ts" if keys is JSDOC else "a.py")
    found = await compare(matcher, [parse_check(keys, "x", ROOT)], path, before, after)
    return [breach.match.line + 1 for breach in found.added]


@pytest.mark.parametrize(
    ("keys", "before", "after", "lines"),
    [
        (NO_PRINT, None, "x = 1\nprint(x)\n", [2]),
        (NO_PRINT, "", "# print(x)\ns = 'print(x)'\n", []),
        (NO_PRINT, "print(1)\n", "import os\n\nprint(1)\n", []),
        (NO_PRINT, "print(1)\na()\nb()\nc()\n", "a()\nb()\nc()\nif a:\n    print(1)\n", []),
        (NO_PRINT, "a()\nprint(1)\nb()\n", "print(1)\na()\nprint(1)\nb()\n", [1]),
        (NO_PRINT, "a()\nprint(1)\nb()\n", "a()\nprint(1)\nb()\nprint(1)\n", [4]),
        (NO_PRINT, "print(1)\n", "print(1); print(1)\n", [1]),
        (NO_PRINT, "print(a)\nb()\nc()\n", "b()\nc()\nprint(d)\n", [3]),
        (NO_PRINT, "print('old')\n", "print('new')\n", [1]),
        (NO_PRINT, "print('a', b)\n", 'print(\n    "a",\n    b,\n)\n', []),
        (NO_PRINT, "n = 1\nprint(n)\n", "count = 1\nprint(count)\n", []),
        (NO_PRINT, "print('é😀')\n", "print('é😀')\r\nx = 'é😀'; print(2)\r\n", [2]),
        (JSDOC, OLD_FUNCTION, "function a(x) {\n  throw new Error('gone');\n}\n", []),
        (JSDOC, OLD_FUNCTION, OLD_FUNCTION.replace("a(x)", "renamed(x, z)"), []),
        (JSDOC, OLD_FUNCTION + DOCUMENTED * 2, DOCUMENTED * 2 + OLD_FUNCTION.replace("+ 1", "- 2"), []),
        (JSDOC, OLD_FUNCTION, OLD_FUNCTION + OLD_FUNCTION.replace("a(", "c("), [5]),
        (JSDOC, OLD_FUNCTION, OLD_FUNCTION.replace("a(", "c(") + OLD_FUNCTION, [1]),
        (JSDOC, OLD_FUNCTION, "function other() {\n  throw new Error('gone');\n}\n", [1]),
        (JSDOC, DOCUMENTED, DOCUMENTED.removeprefix("/** B. */\n"), [1]),
        (TODO, "x = 1  # TODO tidy\n", "x = 2  # TODO tidy\n", []),
        (TODO, "# TODO tidy\na()\nb()\n", "a()\nb()\n# TODO tests\n", [3]),
        (TODO, "# TODO tidy\n", "# TODO tidy, TODO\n", [1]),
        ({"rule": "No semicolons.", "forbid_text": ";$"}, "a\r\n", "a\r\nb;\r\nc\r\n", [2]),
    ],
)
async def test_which_breaches_are_new(matcher, keys, before, after, lines):
    assert await new_lines(matcher, keys, before, after) == lines


@pytest.mark.parametrize("seed", range(40))
async def test_shuffling_adds_no_breach_and_each_copy_adds_one(matcher, seed):
    pick = random.Random(seed)
    lines = [pick.choice(["print({})\n", "log({})\n"]).format(pick.randrange(6)) for _ in range(30)]
    copies = pick.sample([line for line in lines if "print" in line], pick.randrange(3))
    after = [pick.choice(["{}", "if x: {}", "try:\n    {}finally: pass\n"]).format(x) for x in lines + copies]
    pick.shuffle(after)
    assert len(await new_lines(matcher, NO_PRINT, "".join(lines), "".join(after))) == len(copies)


@pytest.mark.parametrize("seed", range(10))
async def test_rules_give_the_same_matches_together_as_alone(matcher, seed):
    pick = random.Random(seed)
    rules = [{"pattern": f"f{n}($$$)"} for n in range(8)] + [{"kind": "call"}, {"pattern": "$F(1)"}]
    rules += [{"kind": "no_such_kind"}, {"rule": {"pattern": "$F(2)"}, "constraints": {"F": {"regex": "3"}}}]
    patterns = [("forbid_code", parse_check(NO_PRINT | {"forbid_code": r}, "x", ROOT).value) for r in rules]
    pick.shuffle(patterns)
    text = "".join(f"f{pick.randrange(8)}({pick.randrange(3)})\n" for _ in range(4))
    alone = [(await matcher.find([pattern], text, "python"))[0] for pattern in patterns]
    assert await matcher.find(patterns, text + "\n", "python") == alone


async def test_every_language_that_we_name_can_be_parsed(matcher):
    for language in LANGUAGES:
        [found] = await matcher.find([("forbid_code", '{"rule": {"regex": "x"}}')], "x", language)
        assert isinstance(found, list), language


async def test_a_backtracking_expression_gives_its_answer(matcher):
    keys = {"rule": "No a.", "forbid_text": "(a+)+$"}
    assert await new_lines(matcher, keys, "", "a" * 5000 + "b\naa\n") == [2]


async def test_a_pattern_that_matches_everywhere_is_given_up(matcher):
    check = parse_check({"rule": "Nothing.", "forbid_text": "."}, "x", ROOT)
    found = await compare(matcher, [check], ROOT / "a.py", None, "x" * 20_001)
    assert found.unchecked == {check: "it matches over 20,000 times"}


async def test_a_slow_rule_is_given_up_and_the_others_still_count(matcher, monkeypatch):
    monkeypatch.setattr(matcher_module, "SECONDS", 0.5)
    rule = {"kind": "class_definition"}
    for _ in range(12):
        rule = {"inside": {"stopBy": "end", "has": {"stopBy": "end", **rule}}}
    slow, quick = (
        parse_check(NO_PRINT | {"forbid_code": rule}, "slow", ROOT),
        parse_check(NO_PRINT, "q", ROOT),
    )
    found = await compare(matcher, [slow, quick], ROOT / "a.py", None, "print(1)\n" + "f(g(h(1)))\n" * 50)
    assert list(found.unchecked) == [slow]
    assert [breach.check for breach in found.added] == [quick]


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        (NO_PRINT | {"path": "src"}, "Did you mean `paths`"),
        (NO_PRINT | {"forbid_text": "x"}, "exactly one"),
        (NO_PRINT | {"rule": " "}, "needs `rule`"),
        (NO_PRINT | {"paths": ["../x.py"]}, "outside"),
        (NO_PRINT | {"paths": ["*.vue"]}, "cannot parse"),
        (NO_PRINT | {"forbid_code": {"kind": "nope"}}, "not valid for python: Kind `nope` is invalid"),
        (NO_PRINT | {"paths": [], "forbid_code": {"patern": "x"}}, "unknown field `patern`"),
        (NO_PRINT | {"examples": {"breaks": "echo(1)"}}, "does not match the example that breaks"),
        (NO_PRINT | {"examples": {"keeps": ["log(1)", "print(1)"]}}, "matches the example that keeps"),
        (TODO | {"forbid_text": "a(?!b)"}, "no lookaround"),
        ({"rule": "No.", "forbid_edit": True}, "needs `paths`"),
        ({"rule": "No.", "forbid_command": "git push *", "examples": {"breaks": "ls"}}, "does not match"),
    ],
)
async def test_a_check_that_cannot_work_says_why(matcher, keys, fault):
    with pytest.raises(BadCheck, match=fault):
        await validate(parse_check(keys, "x", ROOT), matcher)


@pytest.mark.parametrize("keys", [NO_PRINT, JSDOC, TODO | {"examples": {"breaks": ["a", "b"], "keeps": "c"}}])
def test_a_check_gives_its_keys_back(keys):
    assert fields_of(parse_check(keys, "x", ROOT)) == keys
