"""Tries a check's pattern and its examples, so that one that cannot work is never taken for a guard."""

import asyncio

from lsp_agent.checks.check import Check
from lsp_agent.checks.commands import forbidden_part
from lsp_agent.checks.matcher import Failure, Matcher
from lsp_agent.checks.parsing import BadCheck
from lsp_agent.system.languages import LANGUAGES, named_by
from lsp_agent.system.text import one_line


async def validate(check: Check, matcher: Matcher) -> None:
    """Raises `BadCheck`."""
    if check.kind == "forbid_code":
        await _validate_code(check, matcher)
    elif check.kind == "forbid_text":
        if reason := await _invalid(check, matcher, None):
            hint = "RE2 has no lookaround and no backreferences."
            raise BadCheck(f"The regular expression is not valid: {reason}. {hint}", check.kind)
        _compare(check, [await _matches(check, matcher, text, None) for text in _examples(check)])
    elif check.kind == "forbid_command":
        parts = [
            await asyncio.to_thread(forbidden_part, check, text, check.base) for text in _examples(check)
        ]
        _compare(check, [part is not None for part in parts])
    elif check.kind == "forbid_edit":
        _compare(check, [check.covers(check.base / text.strip()) for text in _examples(check)])


async def _validate_code(check: Check, matcher: Matcher) -> None:
    """A rule must be valid in each language that `paths` names. Its examples must hold in one."""
    named = named_by(check.paths)
    if named == []:
        raise BadCheck("`forbid_code` cannot parse the files in `paths`. Use `forbid_text`.", "paths")
    for language in named or ():
        if reason := await _invalid(check, matcher, language):
            raise BadCheck(f"The ast-grep rule is not valid for {language}: {reason}", check.kind)
    faults: list[BadCheck] = []
    for language in named or LANGUAGES:
        if not await _invalid(check, matcher, language):
            try:
                return _compare(
                    check, [await _matches(check, matcher, t, language) for t in _examples(check)]
                )
            except BadCheck as fault:
                faults.append(fault)
    reason = await _invalid(check, matcher, LANGUAGES[0])
    raise faults[0] if faults else BadCheck(f"The ast-grep rule is not valid: {reason}", check.kind)


async def _invalid(check: Check, matcher: Matcher, language: str | None) -> str:
    [found] = await matcher.find([(check.kind, check.value)], "", language)
    return found.reason if isinstance(found, Failure) else ""


async def _matches(check: Check, matcher: Matcher, text: str, language: str | None) -> bool:
    [found] = await matcher.find([(check.kind, check.value)], text, language)
    if isinstance(found, Failure):
        raise BadCheck(f"The check fails on an example: {found.reason}.", "examples")
    return bool(found)


def _examples(check: Check) -> list[str]:
    return [text.replace("\r\n", "\n") for text in (*check.breaks, *check.keeps)]


def _compare(check: Check, matched: list[bool]) -> None:
    for at, (text, is_match) in enumerate(zip(_examples(check), matched, strict=True)):
        if is_match != (at < len(check.breaks)):
            fault = "matches the example that keeps" if is_match else "does not match the example that breaks"
            raise BadCheck(f"The check {fault} the rule: {one_line(text, 200)}", "examples")
