"""What this agent's commands may reach in the sandbox, and the words for what they were kept from."""

import asyncio
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.check_watch import way_out
from lsp_agent.agent.git_damage import ReportedHistory
from lsp_agent.agent.limits import Limits
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Offer
from lsp_agent.checks.breaches import Breach
from lsp_agent.checks.check import Check
from lsp_agent.checks.protection import Protection
from lsp_agent.checks.wording import by_check, listing, places
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.sandbox_files import SandboxFiles
from lsp_agent.sandbox.access import Access, Blocked, Why
from lsp_agent.sandbox.confinement import Confinement, Setup
from lsp_agent.system.files import real, shown
from lsp_agent.system.folders import project_folder
from lsp_agent.system.prompts import prompt
from lsp_agent.workspace.sandboxed.new_protected import SUFFIX

_MAX_NAMED = 5
_WHAT: dict[Why, str] = {
    "hidden": "hides what is in {}",
    "private": "hides {}, outside the workspace",
    "protected": "protects {} from changes",
    "placeholder": "puts an empty folder at {} while a command runs, so that no such file can be made",
    "read-only": "keeps {} read-only",
    "not replaced": (
        "kept git from replacing {}, so git did only part of its work. "
        "To finish, run `git status` outside the sandbox, and `git restore` or remove what was left behind. "
        "If uncommitted changes to other files are missing now, /rewind brings them back"
    ),
    "discarded": "redirected the write to {} into a private folder, so the real folder is unchanged",
    "set aside": f"found the new, protected {{}}, and added `{SUFFIX}` to its name",
    "appeared": "found the new, protected {} while a background command ran. If it is not yours, remove it",
}


def access_for(state: AgentState, confinement: Confinement) -> Access:
    checkout, choices = state.checkout, state.choices
    with checkout.settings.steady():
        settings = checkout.settings.current()
        rules, scratch = settings.sandbox, state.environment.shell.sandboxed.scratch
        writable = [*rules.allow_write, *map(Path, choices.allowed_in_sandbox("write"))]
        chosen = list(map(Path, choices.allowed_in_sandbox("read")))
        readable = [*rules.allow_read, *chosen, *writable]
        policies = [checkout.policy, *Limits(state).policies()]
        frozen = frozen_files(state)
        files = SandboxFiles(policies, choices.rules, rules, state.root, readable, writable, chosen, frozen)
        skills = checkout.catalog.folders()
    links = [checkout.project.root / name for name in settings.worktree.linked_folders if checkout.worktree]
    setup = Setup(
        confinement,
        scratch,
        project_folder(checkout.project.root) / "sandbox-caches",
        all_unix_sockets=rules.all_unix_sockets and confinement == "writable",
        unix_sockets=rules.unix_sockets if confinement == "writable" else (),
        local_binding=rules.local_binding,
        weaker_nested=rules.weaker_nested,
    )
    return Access(
        setup,
        workspace=[state.root, *settings.additional_directories],
        readable=[*readable, *links, *map(real, skills), *setup.unix_sockets],
        writable=writable,
        guarded=files,
        history=ReportedHistory(state) if confinement == "writable" else None,
        denied_variables=rules.denied_variables,
        report=lambda blocked: _report(state, confinement, files, blocked),
    )


def frozen_files(state: AgentState) -> list[Protection]:
    return list(map(Protection, _freezing(state)))


def _freezing(state: AgentState) -> list[Check]:
    in_force = state.environment.checks
    return [c for c in in_force.latest if c.kind == "forbid_edit" and not (c.warns or c in in_force.waived)]


def in_private_tmp(call: Call) -> Path | None:
    """A file that the call can only have meant to share with commands, as the real /tmp lacks its place."""
    for path in (*call.reads, *call.writes, *call.removes) if sys.platform == "linux" else ():
        if path.parts[:2] == ("/", "tmp") and not os.path.lexists(Path(*path.parts[:3])):
            return path
    return None


def warm_up(state: AgentState, for_turn: bool = True) -> asyncio.Task[None]:
    """Starts auto mode's sandbox, and tells the user if it does not work."""
    shell = state.environment.shell
    shell.variables = state.environment.shell_variables()

    def on_fault(fault: str) -> None:
        if state.choices.mode == "auto":  # The user may only have cycled past it.
            tell_fault(state, fault)

    access = access_for(state, "writable")
    return shell.warm_up(access if for_turn else replace(access, history=None), on_fault)


def tell_fault(state: AgentState, fault: str) -> None:
    effect = "auto mode asks before commands" if state.choices.mode == "auto" else "no command runs in it"
    state.session.warn_once(
        f"The sandbox does not work here, so {effect}. {fault.rstrip('.')}. "
        "`lsp-agent doctor` says how to fix it."
    )


def tell_of_placeholders(state: AgentState) -> None:
    """After a turn. The user sees them in the file tree, and cannot save a file of such a name."""
    shell = state.environment.shell
    if state.options.interactive and shell.sandboxed.busy and shell.placeholders():
        state.session.warn_once(
            "While a sandboxed process is running, the project has empty placeholder folders with protected "
            "names such as `.mcp.json`, so that the process cannot create those files. Git ignores them. To "
            "create such a file yourself, stop the process first.",
            "placeholders",
            [Offer("Show background commands", "/jobs")],
        )


def may_leave(state: AgentState) -> bool:
    """Whether the model can ask to run a command outside."""
    allowed = state.checkout.settings.current().sandbox.may_leave
    return allowed and state.options.interactive and state.mode != "plan" and not state.role.read_only


def _report(
    state: AgentState, confinement: Confinement, files: SandboxFiles, found: Sequence[Blocked]
) -> str:
    reasons: dict[Path, Why] = {}
    for each in found:
        reasons.setdefault(each.path, each.why)
    state.environment.check_progress.left_by_git |= {
        each.path for each in found if each.why == "not replaced"
    }
    sentences, told = [], state.choices.told_blocked
    for why in _WHAT:
        if not (paths := [path for path, reason in reasons.items() if reason == why]):
            continue
        sentences.append(_sentence(why, paths, state.root))
        new = [path for path in paths if (path, why) not in told]
        # That the read-only sandbox refuses a write is no news to the user.
        worth_telling = why in ("hidden", "private") or confinement == "writable"
        if new and worth_telling:
            told.update((path, why) for path in new)
            offers = [o for path in new[:_MAX_NAMED] for o in _offers(state, confinement, files, why, path)]
            state.session.warn_once(_sentence(why, new, state.root), "sandbox", list(dict.fromkeys(offers)))
    advice = prompt(__file__, "sandbox-blocked" if may_leave(state) else "sandbox-blocked-for-good")
    return f"[{' '.join(sentences)} {_by_checks(state, confinement, reasons) or advice}]"


def _by_checks(state: AgentState, confinement: Confinement, reasons: Mapping[Path, Why]) -> str:
    """The user's rules, where they are why a write failed."""
    paths = [path for path, why in reasons.items() if why not in ("hidden", "private", "not replaced")]
    checks = _freezing(state) if confinement == "writable" else []
    breaches = [Breach(check, path) for check in checks for path in paths if check.protects(str(path))]
    for check, own in (groups := by_check(breaches)).items():
        state.environment.checks.fired(check, places(own, state.root))
    return (
        f"{listing(breaches, state.root, lambda breach: False)}. {way_out(state, groups)}" if groups else ""
    )


def _sentence(why: Why, paths: Sequence[Path], root: Path) -> str:
    names = ", ".join(shown(path, root) for path in paths[:_MAX_NAMED])
    more = f" and {len(paths) - _MAX_NAMED} more" if paths[_MAX_NAMED:] else ""
    return f"The sandbox {_WHAT[why].format(names + more)}."


def _offers(
    state: AgentState, confinement: Confinement, files: SandboxFiles, why: Why, path: Path
) -> list[Offer]:
    for_good = why in ("protected", "placeholder", "not replaced", "set aside", "appeared")
    if for_good or files.is_under_rule(path) or path.is_socket():
        return []
    to_read = why in ("hidden", "private") and path.exists()
    if not to_read and confinement != "writable":
        return []
    # What does not exist cannot be mounted.
    path = next(each for each in (path, *path.parents) if each.exists())
    if path == Path.home() or path in state.root.parents:
        return []
    verb, gerund = ("read", "reading") if to_read else ("write", "writing")
    return [Offer(f"Allow {gerund} {shown(path, state.root)}", f"/sandbox allow {verb} {path}")]
