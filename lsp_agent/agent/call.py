"""The one path for a tool call, whoever makes it: prepare, hooks, judge, check, ask, run, hooks, check."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.call_hooks import CallHooks
from lsp_agent.agent.call_row import CallRow
from lsp_agent.agent.caller import Caller
from lsp_agent.agent.check_refusal import CheckRefusal
from lsp_agent.agent.command_notes import Stamps
from lsp_agent.agent.config_guard import check_config
from lsp_agent.agent.consent import ConsentRequest, Rewritten, put_to_user
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.hook_events import tell_changed_files
from lsp_agent.agent.preparing import prepared, scope_of
from lsp_agent.agent.required_commands import note_success
from lsp_agent.agent.sandboxing import access_for
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.user_questions import unfinished
from lsp_agent.api.events import CallDenied, ToolResult
from lsp_agent.extensions.hooks.output import HookResult
from lsp_agent.log.entries import Command, Feedback
from lsp_agent.log.store import StoreError
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.command_output import prints_data
from lsp_agent.sandbox.confinement import Confinement
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.tasks import give_way
from lsp_agent.system.text import one_line
from lsp_agent.tools.arguments import checked, updated_by_hook
from lsp_agent.tools.ask_user_question import AskUserQuestion
from lsp_agent.tools.base import Action, Outcome, Tool
from lsp_agent.tools.facts import Explained, Facts, failure, held
from lsp_agent.tools.paths import with_existing_paths
from lsp_agent.tools.recall import Recall
from lsp_agent.workspace.checkpoints import FileChange, at_once
from lsp_agent.workspace.folding import ROUTINE_ABOVE, folded

logger = logging.getLogger(__name__)


class ToolRun:
    """`tool` is None if the model named one that it does not have."""

    def __init__(
        self, state: AgentState, guards: Guards, tool: Tool | None, call: Json, caller: Caller
    ) -> None:
        self._state, self._guards, self._caller = state, guards, caller
        self.tool = tool
        self.id: str = call["id"]
        self.name: str = call["name"]
        self.arguments: Json = call["input"]
        self.row = CallRow(state, self.id, self.name, self.arguments)
        self.started = False
        self.feedback = ""  # What the user said on denying it.
        self.quotes_user = False  # Its outcome holds their words, or their version of the proposal.
        self.paths: list[Path] = []  # The files that it read or changed.
        self._outcome: Outcome | None = None
        self._notes: list[str] = []
        self._folded = ""
        self._path_note = ""
        self._read_only = False
        self._is_allowed_edit = False  # The user saw its changes and said yes.
        self._sandbox: Confinement | None = None

    @property
    def outcome(self) -> Outcome:
        """What has come of it, with the notes of hooks. If it has not ended, it was cancelled."""
        outcome = self._outcome or self._cancelled()
        return replace(outcome, text="\n\n".join(filter(None, [outcome.text, *self._notes])))

    def folded(self, id: int) -> str:
        """What the model gets in place of a long outcome that the log keeps under that id, if anything."""
        lead = f"[Folded. Recall with id {id} returns all of it.]"
        return self._folded and "\n\n".join(filter(None, [f"{lead}\n{self._folded}", *self._notes]))

    @property
    def failed(self) -> bool:
        """As the model and the user are told."""
        outcome = self._outcome or self._cancelled()
        return outcome.is_error and not (outcome.is_answer and not self._caller.check)

    @property
    def hook_fields(self) -> Json:
        if self.tool:
            return self._hooks(self.tool).fields
        return {"tool_name": self.name, "tool_use_id": self.id, "tool_input": self.arguments}

    async def perform(self) -> None:
        """Raises only for a cancel, or if the log cannot be written."""
        try:
            await self._attempt()
        except StoreError:
            raise
        except Denied as error:
            self._outcome, self.feedback = Outcome.of_error(error), error.feedback
            self.quotes_user |= bool(error.feedback or error.amended)
            if not self._caller.attaches:
                self._state.session.emit(CallDenied(self.hook_fields))
        except (UserError, OSError) as error:
            self._outcome = Outcome.of_error(error)
        except Exception as error:
            logger.exception("The tool %s failed", self.name)
            facts = Facts("failed", "internal error", one_line(repr(error), 300))
            self._outcome = Outcome(f"{self.name} failed: {error!r}", is_error=True, facts=facts)

    def result(self) -> ToolResult:
        return self.row.result(self._outcome, self.outcome.text, self.failed)

    async def _attempt(self, rewritten: bool = False) -> None:
        """`rewritten`: a PermissionRequest hook or the permission tool approved these new arguments."""
        state, tool = self._state, self.tool
        if not tool:
            names = (each["name"] for each in state.window.frame.tools)
            built_in = ", ".join(name for name in names if not name.startswith("mcp__")) or "none"
            message = f"The tool {self.name} is not available here. These are: {built_in}."
            raise failure(message, "no such tool here")
        await state.turn.follow_ups.finish()
        await give_way()
        action, hook = await self._prepare(tool)
        if rewritten and not hook.decision:
            hook = replace(hook, decision="allow")
        if (series := self._caller.series) and series.skips(self.id):
            raise Denied(
                "It did not run, as the user denied an earlier edit.", why="Skipped with the edit before it."
            )
        call, hooks = action.call, self._hooks(tool)
        await state.checkout.workspace.fetch([*call.reads, *call.writes, *call.removes])
        checks = CheckRefusal(state, self._guards.checks, self._guards.files, action)
        try:
            verdict = await self._guards.approval.judge(action, hook, self._caller.agreed)
        except Denied:
            await checks.refuse(None)  # The user's own rule says more than the mode does.
            raise
        if self._caller.vouched and verdict.decision == "ask" and verdict.unvouched:
            verdict = replace(verdict, decision="allow")
        await checks.refuse(verdict)
        written = [*call.writes, *call.removes, *verdict.writes]
        self._require_instructions(written)
        amended: str | None = None
        approved: list[Path] = []  # By the user.
        if verdict.decision == "ask":
            consent = await self._request(hooks).get(action, verdict, hook, may_approve=not rewritten)
            if isinstance(consent, Rewritten):
                self.arguments = updated_by_hook(self.arguments, consent.arguments, tool)
                return await self._attempt(rewritten=True)
            amended, verdict, approved = consent.amended, consent.verdict, written if consent.by_user else []
            self._is_allowed_edit = bool(approved) and consent.saw_changes
            if amended is None:  # The file or the checks may differ now.
                await checks.refuse(replace(verdict, decision="allow"))
        self._notes += [self._path_note, checks.let_run()]
        if call.command is not None:
            await self._before_command(call.command, verdict)
        # A search passes through folders; only a file in hand brings its instructions.
        self.paths = [path for path in call.reads if not path.is_dir()] + written
        if not self._caller.attaches:
            state.instructions.touch(self.paths)
        self.started, self._read_only, self._sandbox = True, verdict.read_only, verdict.sandbox
        if verdict.sandbox == "writable" or (written and state.mode == "auto"):
            state.environment.hooks.is_sandboxed = True
        run = partial(_outcome_of, action, amended)
        stamps = self._guards.commands.stamps() if call.command and not verdict.read_only else {}
        with state.environment.check_progress.amending(written if amended is not None else ()):
            async with self._guards.checks.watching(action):
                began = time.monotonic()
                self._outcome = outcome = await (
                    put_to_user(state, hooks, call, run) if tool.asks_user else run()
                )
                self.row.ran(outcome, seconds := time.monotonic() - began)
            await self.row.settle(hooks_ran=await self._after(hooks, call, outcome, seconds))
            await self._check_changes(call, outcome, approved)
        await self._after_command(tool, call, stamps)
        budget = state.budget
        if state.window.may_overshoot(
            (self._folded or self._outcome.text)[: budget.result_bytes], budget.result_tokens
        ):
            await state.counter.loaded()
        return None

    async def _prepare(self, tool: Tool) -> tuple[Action, HookResult]:
        state, caller = self._state, self._caller
        if reason := state.turn.stopped:
            facts = Facts("cancelled", "a hook ended the turn")
            raise Explained(f"This call did not run, because a hook ended the turn: {reason}", facts)
        if not caller.attaches:  # Those arguments are our own.
            arguments = checked(self.arguments, tool)
            self.arguments, self._path_note = with_existing_paths(arguments, tool, state.checkout.workspace)
        await tell_changed_files(state, self._guards.hooks)
        await check_config(state, self._guards.hooks)
        await self._guards.trust.ask_for_changed_guards()

        async def described() -> Call:
            return (await self._action(tool)).call

        hook = await self._hooks(tool).before(described, caller.skill)
        if hook.blocked is not None:
            raise Denied(
                f"A PreToolUse hook blocked this call: {hook.blocked}", by="a hook", why=hook.blocked
            )
        self._notes.append(hook.context)
        if hook.updated_input is not None:
            self.arguments = updated_by_hook(self.arguments, hook.updated_input, tool)
        action = await self._action(tool)
        if caller.attaches:
            return replace(action, title=f"Attach {caller.attaches}"), hook
        if caller.skill:
            action = replace(action, title=f"{action.title} (for the skill {caller.skill['command_name']})")
        if check := caller.check:
            action = replace(action, title=f"{action.title} (for the check {check.name})")
            if check.file and not hook.decision:  # The user wrote it or has trusted it, as with a hook.
                hook = replace(hook, decision="allow")
        self.row.prepared(action.title, self.arguments)
        return action, hook

    async def _action(self, tool: Tool) -> Action:
        state = self._state
        scope = replace(
            scope_of(state, self._guards, self.id),
            progress=self.row.progress,
            wrote=self.row.wrote,
            changed=self._changed,
            read_only=lambda: self._read_only,
            sandbox=lambda: self._sandbox and access_for(state, self._sandbox),
            later=state.turn.follow_ups.start if self._caller.is_model else at_once,
        )
        return await prepared(tool, self.arguments, scope, state.root)

    def _changed(self, changes: Sequence[FileChange]) -> None:
        if self._is_allowed_edit:
            changes = [replace(change, allowed=True) for change in changes]
        self._state.record_changes(changes)

    def _require_instructions(self, written: list[Path]) -> None:
        """The model changes a file only after it has seen the instructions for it."""
        instructions = self._state.instructions
        if written and self._caller.is_model and (unseen := instructions.unseen(written)):
            instructions.touch(written)
            names = ", ".join(shown(path, self._state.root) for path in unseen)
            raise held(prompt(__file__, "call-held", files=names), f"must read {names} first")

    def _request(self, hooks: CallHooks) -> ConsentRequest:
        call_id, approval = self.id if self.row.is_shown else None, self._guards.approval
        return ConsentRequest(
            self._state,
            approval,
            hooks,
            self._caller,
            call_id,
            self.arguments,
            self._hear,
            self._notes.append,
        )

    def _hear(self, feedback: str) -> None:
        """Logged at once, as the call may run for long."""
        if feedback:
            self._state.choices.log.append(
                Feedback(feedback, f"allowing: {one_line(self.row.call.title, 120)}", self.id)
            )
            self._notes.append(f"The user allowed this call, and said: {feedback}")
            self.quotes_user = True

    async def _before_command(self, command: str, verdict: Verdict) -> None:
        state, notes = self._state, self._guards.commands
        if verdict.read_only:
            self._notes.append(notes.unsaved(command))
        else:
            self._notes.append(notes.saw_disk(await self._guards.approval.save_for_command(self.id)))
        state.log.append(Command(command, self.id))
        if state.role.parent and not verdict.read_only:  # A rewind must know what it cannot restore.
            state.choices.log.append(Command(command, state.role.parent))

    async def _after_command(self, tool: Tool, call: Call, stamps: Stamps) -> None:
        notes = self._guards.commands
        if not (command := call.command or tool.shows_output_of(self.arguments)):
            return
        if call.command:
            self._notes.append(await notes.changed_by_command(stamps))
            if self._caller.is_model and self.failed:
                self._notes.append(notes.lost_cd(call.command))
        else:
            self._notes.append(await notes.changed_beside_job())
        text = self._outcome.text if self._outcome else ""  # As the hooks have left it.
        is_long = len(text) > ROUTINE_ABOVE and self._state.offers(Recall.name)
        if is_long and (data := prints_data(command)) != "only":
            short = await asyncio.to_thread(folded, text, data == "partly")
            self._folded = "" if short == text else short

    async def _after(self, hooks: CallHooks, call: Call, outcome: Outcome, seconds: float) -> bool:
        """Whether any hook ran."""
        if not (selected := hooks.output_hooks(call, outcome)):
            return False
        # Until the hooks have answered, a cancel must not record what they would take out.
        paths, self.paths = self.paths, self.paths if call.writes or call.removes else []
        self._outcome = hooks.withheld(outcome, "Its PostToolUse hooks did not finish.")
        changed = not (self._read_only or self._caller.attaches)
        self._outcome, notes = await hooks.after(selected, call, outcome, changed, seconds)
        self._notes += notes
        if self._outcome is outcome:  # Otherwise compaction would read the file again, whole.
            self.paths = paths
        return True

    async def _check_changes(self, call: Call, outcome: Outcome, approved: list[Path]) -> None:
        if call.command and not (outcome.is_error or self.arguments.get("run_in_background")):
            await note_success(call.command, self._state)
        if self._caller.is_model and not self._read_only:
            self._notes.append(await self._guards.checks.news(approved))
        elif not self._read_only:
            await self._guards.checks.update(approved=approved)

    def _hooks(self, tool: Tool) -> CallHooks:
        return CallHooks.of(self._guards.hooks, self._state.root, tool, self.id, self.arguments)

    def _cancelled(self) -> Outcome:
        if not self.started:
            return Outcome("Cancelled by the user before it ran.", is_error=True)
        if self.name == AskUserQuestion.name:
            return Outcome(unfinished(self._state.log, self.id, "The turn was cancelled"))
        output = f" Its last output:\n{self.row.output}" if self.row.output else ""
        return Outcome(
            f"Cancelled by the user while it ran. It may have done part of its work.{output}", True
        )


async def _outcome_of(action: Action, amended: str | None) -> Outcome:
    try:
        return await action.run(amended)
    except (StoreError, Denied):
        raise
    except (UserError, OSError) as error:
        return Outcome.of_error(error)
