"""Gets a yes for a call that asks: from a hook, the permission tool, an earlier "Allow all" or the user."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace

from lsp_agent.agent.approval import Approval, Asking, Denied
from lsp_agent.agent.call_hooks import CallHooks
from lsp_agent.agent.caller import Caller
from lsp_agent.agent.edit_series import is_ordinary
from lsp_agent.agent.hook_permissions import apply_updates
from lsp_agent.agent.permission_tool import approved_input
from lsp_agent.agent.plans import approve
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.supervisor import Relay
from lsp_agent.api.files import TextChange
from lsp_agent.api.requests import Answer
from lsp_agent.extensions.hooks.output import HookResult
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome
from lsp_agent.tools.exit_plan_mode import ExitPlanMode
from lsp_agent.workspace.file_edits import same_changes


@dataclass(frozen=True)
class Consent:
    verdict: Verdict
    by_user: bool = False
    amended: str | None = None  # The user's own version of the proposal.
    saw_changes: bool = False  # The user saw the changes that the call is about to make.


@dataclass(frozen=True)
class Rewritten:
    """A hook has approved other arguments, which have to be judged afresh."""

    arguments: Json


@dataclass
class ConsentRequest:
    state: AgentState
    approval: Approval
    hooks: CallHooks
    caller: Caller
    call_id: str | None  # None for a call that is not shown.
    arguments: Json
    hear: Callable[[str], None]  # Takes what the user says with a yes.
    note: Callable[[str], None]  # Takes a note for the model.

    async def get(
        self, action: Action, verdict: Verdict, hook: HookResult, may_approve: bool
    ) -> Consent | Rewritten:
        """Raises `Denied`. `hook` is what the PreToolUse hooks said."""
        preview = action.preview
        previewed: Sequence[TextChange] = ()

        async def remembered() -> Sequence[TextChange]:
            nonlocal previewed
            assert preview
            previewed = await preview()
            return previewed

        action = replace(action, preview=remembered) if preview else action
        answer = await self._ask(action, verdict, hook, may_approve)
        if isinstance(answer, HookResult):
            apply_updates(self.state, answer.permission_updates)
            if answer.updated_input not in (None, self.hooks.arguments):
                return Rewritten(answer.updated_input or {})
            # The mode or the rules may have changed meanwhile.
            verdict = await self.approval.judge(action, answer, self.caller.agreed)
            if verdict.decision == "ask":
                answer = await self._ask(action, verdict, hook, may_approve=False)
        if isinstance(answer, HookResult):
            return Consent(verdict)
        amended, verdict = answer
        if not preview or self.state.options.permission_tool:
            return Consent(verdict, True, amended)
        if amended is not None and len(previewed) == 1 and previewed[0].after not in (None, amended):
            return Consent(verdict, True, amended, saw_changes=True)  # It is merged from the last preview.
        # A file may have changed while the question waited.
        saw_changes = await asyncio.to_thread(same_changes, previewed, await preview())
        return Consent(verdict, True, None, saw_changes)

    async def _ask(
        self, action: Action, verdict: Verdict, hook: HookResult, may_approve: bool
    ) -> tuple[str | None, Verdict] | HookResult:
        """The user's answer, or a hook's approval. Only the user lifts what a guard or an ask rule asks."""
        if self.caller.unattended:
            raise Denied(verdict.reason, by="", why=verdict.reason)
        state, hooks, call, attended = self.state, self.hooks, action.call, self.state.options.interactive

        async def ask() -> tuple[str | None, Verdict] | HookResult:
            answer = None
            if approver := state.options.permission_tool:
                if updated := await approved_input(approver, state, hooks.fields, may_change=may_approve):
                    return HookResult(decision="allow", updated_input=updated)
                answer = Answer("allow")
            elif not attended and state.mode == "auto" and await hooks.may_retry(call, verdict.reason):
                self.note("A PermissionDenied hook says that you may try this call again.")
            return await self.approval.ask(action, verdict, self._asking(), hook.failures, answer)

        async def ask_unless_allowed() -> tuple[str | None, Verdict] | HookResult:
            series = self.caller.series
            if series and self.call_id and await series.covers(self.call_id, action):
                return await self.approval.ask(action, verdict, self._asking(), (), Answer("allow"))
            return await ask()

        may_approve &= not (verdict.firm or hook.failures or hook.decision == "ask")
        rules = verdict.suggestion if may_approve else ()
        unopposed = ask_unless_allowed if is_ordinary(verdict) else None
        return await hooks.asking(
            call, ask, rules, may_approve=may_approve, attended=attended, unopposed=unopposed
        )

    def _asking(self) -> Asking:
        caller = self.caller
        relay: Relay | None = None if not caller.is_model else "subagent" if self.state.is_subagent else "any"
        # As hooks see them, an MCP call's arguments are those for the server, without the tool's name.
        arguments = self.hooks.arguments if self.hooks.name.startswith("mcp__") else self.arguments
        return Asking(self.call_id, arguments, caller.agreed, self.hear, relay, caller.series)


async def put_to_user(
    state: AgentState, hooks: CallHooks, call: Call, run: Callable[[], Coroutine[None, None, Outcome]]
) -> Outcome:
    """For a tool that asks a question of its own. A hook can approve a plan, and answer nothing else."""
    is_plan = hooks.name == ExitPlanMode.name and state.choices.mode == "plan"
    answer = await hooks.asking(call, run, may_approve=is_plan, attended=state.options.interactive)
    if isinstance(answer, Outcome):
        return answer
    approve(state.session, state.choices, hooks.arguments["plan"], accepts_edits=False)
    apply_updates(state, answer.permission_updates)
    return Outcome("A hook of the user's approved the plan. Carry it out now.")
