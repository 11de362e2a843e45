"""What a hook's exit code and output mean. An answer that cannot be understood is a failure, never a yes."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from lsp_agent.settings.hooks import NEWS_EVENTS, OUTPUT_EVENTS, STOP_EVENTS, WORKTREE_EVENTS, Hook
from lsp_agent.settings.shapes import dump, is_text
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Finished
from lsp_agent.system.text import head_and_tail, one_line

Decision = Literal["allow", "ask"]  # A deny is a block.

MAX_SAID_CHARS = 10_000
_BLOCK = 2  # The exit code.
_NOT_STARTED = 126  # From here up, the shell could not start the program, or a signal ended it.
_CRASH = re.compile(
    r"^(Traceback \(most recent call last\)|Node\.js v\d|SyntaxError:)|command not found", re.M
)
_STRICTEST_FIRST: tuple[Decision, ...] = ("ask", "allow")
_DECISIONS = {"block": "deny", "deny": "deny", "ask": "ask", "defer": "ask"}
_NO_OBJECTION = ("allow", "approve", "continue", "pass", "none", "undefined", "")
_PLAIN_OUTPUT_IS_CONTEXT = (
    "SessionStart",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "PreCompact",
    "WorktreeCreate",
)
_ELICITATIONS = ("Elicitation", "ElicitationResult")

_REPLACEMENTS = ("updatedToolOutput", "updatedMCPToolOutput")
_ANSWER_KEYS = {"decision", "permissionDecision", "hookSpecificOutput", "continue", "systemMessage"}
_ANSWER_KEYS |= {"suppressOutput", "terminalSequence", "updatedInput", *_REPLACEMENTS}
_KNOWN_KEYS = _ANSWER_KEYS | {"reason", "permissionDecisionReason", "stopReason", "additionalContext"}
_HARMLESS_KEYS = {"hookEventName", "async", "asyncTimeout", "classifierContext", "suppressOriginalPrompt"}
_HARMLESS_KEYS |= {
    "sessionTitle",
    "watchPaths",
    "reloadSkills",
    "retry",
    "action",
    "content",
    "updatedPermissions",
}
_ANY_ANSWER = re.compile(rf"""["']({"|".join(_ANSWER_KEYS)})["']\s*:""")
_A_REFUSAL = re.compile(r"""ecision["']\s*:\s*["'](block|deny)|["']continue["']\s*:\s*[fF]alse""")


@dataclass(frozen=True)
class Failure:
    """A guard that gave no answer."""

    hook: Hook
    text: str


@dataclass(frozen=True)
class HookResult:
    blocked: str | None = None  # Why: for the model on tool and stop events, and for the user on the others.
    context: str = ""
    decision: Decision | None = None
    reason: str = ""
    updated_input: Json | None = None
    updated_outputs: tuple[Any, ...] = ()
    messages: tuple[str, ...] = ()  # For the user.
    remarks: tuple[str, ...] = ()  # For the user, once.
    stop: str | None = None  # A hook wants the whole turn to end, for this reason.
    failures: tuple[Failure, ...] = ()
    succeeded: tuple[Hook, ...] = ()
    title: str = ""  # For the conversation.
    watch_paths: tuple[str, ...] | None = None
    permission_updates: tuple[Any, ...] = ()
    retry: bool = False
    elicited: Json | None = None  # An answer for a server: its `action` and `content`.


def failed(hook: Hook, what: str) -> HookResult:
    """`what` goes on from the hook's name."""
    text = f"{hook.label} {what}".strip()
    if hook.event in WORKTREE_EVENTS:  # They do the work itself, so nothing can go on without them.
        return HookResult(blocked=text)
    told = HookResult(remarks=(text,)) if hook.fault else HookResult(messages=(text,))
    if hook.is_guard and hook.on_failure == "block" and hook.event not in OUTPUT_EVENTS:
        return replace(told, blocked=text)
    if hook.event == "PermissionRequest":  # It might have refused, so no other hook's approval counts.
        return replace(told, decision="ask")
    return replace(told, failures=(Failure(hook, text),) if hook.is_guard else ())


def result_of(hook: Hook, done: Finished) -> HookResult:
    if done.timed_out:
        return failed(hook, f"timed out after {hook.timeout:g} s and was stopped.")
    result, said = _printed(hook, done.stdout.removeprefix("\ufeff").strip()), _said(done.stderr)
    if not done.code:
        result = result or HookResult(context=_plain(hook, done.stdout))
        return replace(result, succeeded=(hook,)) if hook.once and not result.failures else result
    answered, result = result is not None, result or HookResult()
    if result.decision == "allow":
        result = replace(result, decision=None)
    if done.code == _BLOCK and hook.event not in (*NEWS_EVENTS, "PermissionRequest"):
        blocked = (result.reason and result.blocked) or said
        ends = result.stop and hook.event in STOP_EVENTS
        return replace(result, blocked=None if ends else blocked or f"{hook.label} gave no reason.")
    what = f"failed with exit code {done.code}. {said}"
    must_succeed = hook.on_failure == "block" or hook.event in WORKTREE_EVENTS
    if must_succeed or not 0 < done.code < _NOT_STARTED or _CRASH.search(done.stderr):
        return combined([result, failed(hook, what)])
    # Scripts exit with 1 on purpose, to show a warning and go on.
    return result if answered else failed(replace(hook, on_failure="continue"), what)


def late_result_of(hook: Hook, done: Finished) -> HookResult:
    """Of a hook in the background. It decides nothing, and `blocked` is what it wakes the model with."""
    if hook.rewakes and done.code == _BLOCK and not done.timed_out:
        return HookResult(blocked=_said(done.stderr) or _said(done.stdout) or "It gave no reason.")
    answer = _json_in(done.stdout.removeprefix("\ufeff").strip())[0] or {}
    texts = [_said(_specific(answer).get("additionalContext")), _said(answer.get("systemMessage"))]
    context = "\n\n".join(filter(None, texts))
    if done.timed_out:
        return result_of(hook, done)
    if done.code and not context:
        return failed(hook, f"failed with exit code {done.code}. {_said(done.stderr)}")
    return HookResult(context=context if answer else _plain(hook, done.stdout))


def combined(results: Sequence[HookResult]) -> HookResult:
    decisions = {result.decision for result in results}
    decision = next((candidate for candidate in _STRICTEST_FIRST if candidate in decisions), None)
    updates = [result.updated_input for result in results if result.updated_input is not None]
    watched = [result.watch_paths for result in results if result.watch_paths is not None]
    answers = [result.elicited for result in results if result.elicited]
    return HookResult(
        title=next((result.title for result in results if result.title), ""),
        watch_paths=tuple(path for paths in watched for path in paths) if watched else None,
        permission_updates=tuple(update for result in results for update in result.permission_updates),
        retry=any(result.retry for result in results),
        elicited=min(answers, key=lambda answer: answer["action"] == "accept", default=None),
        blocked="\n".join(result.blocked for result in results if result.blocked) or None,
        context="\n\n".join(result.context for result in results if result.context),
        decision=decision,
        reason="\n".join(
            result.reason for result in results if result.reason and result.decision == decision
        ),
        updated_input={key: value for update in updates for key, value in update.items()}
        if updates
        else None,
        updated_outputs=tuple(output for result in results for output in result.updated_outputs),
        messages=tuple(message for result in results for message in result.messages),
        remarks=tuple(remark for result in results for remark in result.remarks),
        stop=next((result.stop for result in results if result.stop), None),
        failures=tuple(failure for result in results for failure in result.failures),
        succeeded=tuple(hook for result in results for hook in result.succeeded),
    )


def _said(value: Any) -> str:
    text = value.encode(errors="replace").decode() if isinstance(value, str) else ""
    return head_and_tail(text.strip(), MAX_SAID_CHARS)


def _plain(hook: Hook, output: str) -> str:
    return _said(output.removeprefix("\ufeff")) if hook.event in _PLAIN_OUTPUT_IS_CONTEXT else ""


def _printed(hook: Hook, output: str) -> HookResult | None:
    """None if the output is plain text."""
    is_context = hook.event in _PLAIN_OUTPUT_IS_CONTEXT
    answer, around = _json_in(output)
    if around and is_context:
        around = output
    # Its own input, passed through, may quote any file.
    if (_A_REFUSAL if is_context or '"hook_event_name"' in around else _ANY_ANSWER).search(around):
        return failed(hook, "printed an answer that is not valid JSON. Print only one JSON object.")
    if answer is None or (around and (is_context or not answer.keys() & _ANSWER_KEYS)):
        return None
    if around:  # A stray line must not undo a refusal, but an approval has to be plain.
        hook = replace(hook, may_approve=False)
    if answer and not answer.keys() & _ANSWER_KEYS and (is_context or "hook_event_name" in answer):
        return None  # Data for the model, or the hook's own input passed through.
    if hook.event == "PermissionRequest" and isinstance(decision := _specific(answer).get("decision"), dict):
        answer = answer | _flattened(decision)
    elif hook.event == "PermissionRequest":  # Only that form approves.
        hook = replace(hook, may_approve=False)
    if fault := _answer_fault(answer):
        return combined([replace(_understood(hook, answer), decision=None), failed(hook, fault)])
    return _understood(hook, answer)


def _flattened(decision: Json) -> Json:
    """A PermissionRequest hook's decision, in the fields that other hooks use."""
    if decision.get("behavior") == "allow":
        changes = {key: decision.get(key) for key in ("updatedInput", "updatedPermissions")}
        return {"hookSpecificOutput": {"permissionDecision": "allow", **changes}}
    message = decision.get("message")
    ending = {"continue": False, "stopReason": message} if decision.get("interrupt") else {}
    return {"hookSpecificOutput": {"decision": decision.get("behavior"), "reason": message}, **ending}


def _json_in(output: str) -> tuple[Json | None, str]:
    """The first object that begins a line, and the text around it."""
    if start := re.search(r"^\{", output, re.MULTILINE):
        with suppress(ValueError, RecursionError):
            answer, end = json.JSONDecoder().raw_decode(output, start.start())
            return answer, output[: start.start()] + output[end:]
    return None, output


def _specific(answer: Json) -> Json:
    specific = answer.get("hookSpecificOutput")
    return specific if isinstance(specific, dict) else {}


def _decisions(answer: Json) -> list[str]:
    """Wherever they stand: a refusal in the wrong place is still a refusal."""
    given = (
        part.get(key) for part in (answer, _specific(answer)) for key in ("decision", "permissionDecision")
    )
    return [str(value).lower() for value in given if value is not None]


def _answer_fault(answer: Json) -> str | None:
    if odd := [word for word in _decisions(answer) if word not in (*_DECISIONS, *_NO_OBJECTION)]:
        return f"gave the decision {dump(odd[0])[:60]}, which is not allow, ask, deny or block."
    if _specific(answer).get("action") not in (None, "accept", "decline", "cancel"):
        return 'gave an "action" that is not accept, decline or cancel.'
    if stray := [key for key in ("updatedInput", *_REPLACEMENTS) if key in answer]:
        return f'gave "{stray[0]}" outside "hookSpecificOutput".'
    for part, key, shape, name in (
        (answer, "hookSpecificOutput", dict, "an object"),
        (answer, "continue", bool, "true or false"),
        (_specific(answer), "updatedInput", dict, "an object"),
        (_specific(answer), "content", dict, "an object"),
        (_specific(answer), "updatedPermissions", list, "a list"),
    ):
        if part.get(key) is not None and not isinstance(part[key], shape):
            return f'gave a value for "{key}" that is not {name}.'
    return None


def _understood(hook: Hook, answer: Json) -> HookResult:
    specific, event = _specific(answer), hook.event
    fields = answer | specific
    reason = _said(fields.get("permissionDecisionReason")) or _said(fields.get("reason"))
    context, updated = _said(specific.get("additionalContext")), specific.get("updatedInput")
    objections = {_DECISIONS.get(word) for word in _decisions(answer)}
    blocked = reason or f"{hook.label} gave no reason." if "deny" in objections else None
    if event == "PreSkillShellCommand" and updated is not None:
        blocked = blocked or f"{hook.label} wants another command, and a skill's cannot be changed."
    stop = None
    if fields.get("continue") is False:
        stop = _said(fields.get("stopReason")) or f"{hook.label} ended the turn."
    if event not in STOP_EVENTS:
        blocked = blocked or stop
    elif stop or context:  # To block a stop is to go on.
        blocked = None if stop else blocked or context
    approves = specific.get("permissionDecision") == "allow" or answer.get("decision") == "approve"
    approves &= hook.may_approve and event in ("PreToolUse", "PermissionRequest")
    if event in NEWS_EVENTS:
        blocked, objections = None, set()
        stop = stop if event == "SessionStart" else None
    updates = event == "PreToolUse" or approves
    watched, permissions = fields.get("watchPaths"), specific.get("updatedPermissions")
    answered = {key: specific[key] for key in ("action", "content") if specific.get(key) is not None}
    unknown = [key for key in fields if key not in _KNOWN_KEYS | _HARMLESS_KEYS]
    return HookResult(
        blocked=blocked,
        context=context,
        decision="ask" if "ask" in objections else "allow" if approves and not blocked else None,
        reason=reason,
        updated_input=updated if updates and isinstance(updated, dict) else None,
        updated_outputs=tuple(specific[key] for key in _REPLACEMENTS if specific.get(key) is not None)[:1],
        messages=tuple(filter(None, [_said(answer.get("systemMessage"))])),
        remarks=tuple(f"{hook.label} gave {dump(key)[:60]}, which has no effect." for key in unknown[:1]),
        stop=stop,
        title=one_line(_said(specific.get("sessionTitle")), 80),
        watch_paths=tuple(filter(is_text, watched)) if isinstance(watched, list) else None,
        permission_updates=tuple(permissions) if approves and isinstance(permissions, list) else (),
        retry=specific.get("retry") is True,
        elicited=answered if event in _ELICITATIONS and "action" in answered else None,
    )
