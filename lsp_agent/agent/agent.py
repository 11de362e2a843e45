"""An agent: the main one of a conversation, or a subagent. This file wires its parts together."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lsp_agent.agent import subagents
from lsp_agent.agent.admission import Admission
from lsp_agent.agent.asides import Asides
from lsp_agent.agent.attachments import Attachments
from lsp_agent.agent.background import MOST_RUNNING, STOPPED
from lsp_agent.agent.briefing import Briefing
from lsp_agent.agent.calls import Calls
from lsp_agent.agent.check_reminders import offer_after_init
from lsp_agent.agent.compaction import Compaction
from lsp_agent.agent.fullness import Fullness
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.hook_events import tell_failure
from lsp_agent.agent.isolation import run_isolated
from lsp_agent.agent.loop import Loop
from lsp_agent.agent.message import Message
from lsp_agent.agent.open_calls import close_open_calls, end_crashed_turn
from lsp_agent.agent.own_servers import start_own_servers
from lsp_agent.agent.requester import Requester
from lsp_agent.agent.role import Role
from lsp_agent.agent.sandboxing import tell_of_placeholders
from lsp_agent.agent.skills import Skills
from lsp_agent.agent.standing import StandingFacts
from lsp_agent.agent.state import AgentState, Environment
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.agent.turn import Ending, Turn
from lsp_agent.agent.turn_start import TurnStart
from lsp_agent.context.items import Item
from lsp_agent.context.rebuild import KeptWhole
from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.log.entries import Note, Prompt, SkillUse
from lsp_agent.log.log import Log
from lsp_agent.model.types import ModelError
from lsp_agent.system.errors import UserError
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.agent import Delegation
from lsp_agent.tools.bash_output import BashOutput
from lsp_agent.workspace.checkpoints import uninterrupted


class Agent:
    def __init__(
        self, environment: Environment, log: Log, role: Role, turn: Turn, source: str | None = None
    ) -> None:
        self.state = state = AgentState(
            environment,
            log,
            role,
            turn,
            lambda: self.toolbox.tools(),
            lambda name: self.toolbox.is_usable(name),
        )
        self.guards = guards = Guards.of(state)
        self._requester = requester = Requester(state)
        hooks, calls = guards.hooks, Calls(state, guards)
        facts = StandingFacts(state, guards.files)
        attachments = Attachments(state, guards.files, calls)
        self._skills = skills = Skills(state, hooks, calls, attachments)
        self.toolbox: Toolbox = Toolbox(state, skills, guards.files, self._delegate)
        self._briefing = briefing = Briefing(state, guards, facts)
        self.meter = briefing.meter
        self.fullness = Fullness(state, self.meter)
        self._start = TurnStart(state, guards, requester, source)
        self._admission = admission = Admission(state, hooks, skills, attachments, briefing, calls)
        self._compaction = compaction = Compaction(state, hooks, requester, facts, attachments, self.meter)
        self._asides = Asides(state, hooks, requester, attachments, briefing)
        self._new_loop = partial(
            Loop, state, admission, briefing, compaction, self.fullness, requester, calls, guards
        )

    @classmethod
    def main(cls, environment: Environment, source: str) -> "Agent":
        """`source` is how the conversation was opened, as SessionStart hooks name it."""
        options = environment.options
        system = prompt(__file__, "system") if options.system is None else options.system
        role = Role(f"{system}\n\n{options.extra_system}".strip(), max_turns=options.max_turns)
        environment.hooks.investigate = cls._investigate
        return cls(environment, environment.choices.log, role, Turn(), source)

    async def run_turn(self, left_over: Sequence[Message], message: Message | None) -> Ending:
        """`left_over` are those that a cancel or a crash kept from joining. With no message, it retries."""
        state = self.state
        state.turn = Turn(began_after=state.log.last_id)
        try:
            await self._start.settle()
            # What a job has changed so far must not go with a rewind of this prompt.
            await state.checkout.checkpoints.catch_up()
            await self._preload_skills()
            joined = await self._admission.admit_all(left_over)
            answer = await self._admission.admit(message, alone=not joined) if message else ""
            if not (message or joined or state.environment.hooks.is_waking):
                self._admission.take_up_last()
            replies = state.checkout.settings.current().preferences.answers_commands
            if message and message.command and not (joined or replies):
                return Ending("done")
            ending = await self._new_loop().run(answer)
            tell_of_placeholders(state)
            offer_after_init(state)
            return ending
        except ModelError as error:
            state.environment.hooks.cancel_wakes()
            await tell_failure(self.guards.hooks, error)
            raise
        except asyncio.CancelledError:
            state.environment.hooks.cancel_wakes()
            if state.in_progress:
                state.window.append(Note(prompt(__file__, "interrupted")))
            raise
        finally:
            # A skill may have started one for a prompt that then failed.
            await state.environment.background.stop()
            state.in_progress, state.turn = set(), Turn(began_after=state.log.last_id)

    async def answer_aside(self, message: Message) -> str:
        self.check_size(message.words)
        return await self._asides.answer(message)

    async def compact(self, focus: str = "", whole: KeptWhole | None = None) -> str:
        """Returns the report for the user."""
        return await self._compaction.on_request(focus, whole)

    async def write_about_window(self, request: str) -> str:
        """The model's answer, which stays out of the window."""
        state, send = self.state, await self._requester.ready()
        return await self._requester.write_about(send, state.window.items_for(state.model), request)

    async def switch_model(self, wanted: str) -> None:
        """The choice holds only once the PreModelSwitch hooks have let it."""
        choices = self.state.choices
        if wanted != choices.log.choice("model"):
            before, after = self.state.model, choices.model(wanted)
            fields = {"from_model": before, "to_model": after, "requested_model": wanted, "source": "command"}
            result = await self.guards.hooks.fire("PreModelSwitch", after, after_changes=False, **fields)
            if result.blocked is not None:
                raise UserError(
                    f"A PreModelSwitch hook blocked the change, so the model stays {before}: {result.blocked}"
                )
            self.state.fallback = None
            choices.choose(model=wanted)
            switched = await self.guards.hooks.fire("PostModelSwitch", after, after_changes=False, **fields)
            self.state.environment.hooks.notes += filter(None, [switched.context])

    def check_size(self, text: str) -> None:
        self._admission.check_size(text)

    def pending(self, active: Path | None) -> list[Item]:
        return self._briefing.pending(active)

    def close_open_calls(self) -> None:
        close_open_calls(self.state)

    def end_crashed_turn(self) -> None:
        end_crashed_turn(self.state)

    async def _delegate(self, task: Delegation) -> str:
        state, role = self.state, subagents.role_for(self.state, task, self.toolbox.passed_on())
        log, turn = Log(state.log.store, parent=state.log.id), state.turn
        state.environment.rows.delegated(task.call_id, log.id)
        if skill := turn.forks.get(task.call_id):
            log.append(SkillUse(task.prompt, skill.name))

        async def run_in(environment: Environment) -> str:
            return await Agent(environment, log, role, turn)._run_task(task.prompt)

        async def run() -> str:
            if task.isolated or (role.definition and role.definition.isolated):
                return await run_isolated(state, log, run_in)
            return await run_in(state.environment)

        if not role.in_background:
            return await run()
        most = min(MOST_RUNNING, state.checkout.settings.current().max_parallel_calls or MOST_RUNNING)
        started = state.environment.background.start(task.title, task.call_id, log, run, most)
        own_way = " You can with BashOutput's `stop`." * state.offers(BashOutput.name)
        return prompt(__file__, "background-started", id=started.id) + own_way

    @classmethod
    async def _investigate(cls, parent: AgentState, role: Role, task: str) -> str:
        """For an `agent` hook. It has a turn of its own, so it waits for no call of its parent's."""
        definition = AgentDefinition("hook", "", "", ("Read", "Glob", "Grep", "Bash"))
        offered = frozenset(filter(parent.tool_called, parent.tools))
        role = replace(role, read_only=True, definition=definition, inherited_tools=offered)
        return await cls(
            parent.environment, Log(parent.log.store, parent=parent.choices.log.id), role, Turn()
        )._run_task(task)

    async def _run_task(self, task: str) -> str:
        state = self.state
        try:
            await start_own_servers(state)
            state.window.freeze()
            state.window.append(*await self._briefing.entries())
            await self._preload_skills()
            if context := (await self.guards.hooks.fire("SubagentStart")).context:
                state.window.append(Note(context))
            state.in_progress = {record.id for record in state.window.append(Prompt(task))}
            ending = await self._new_loop().run()
        except (asyncio.CancelledError, UserError) as error:
            if not state.role.in_background:
                raise
            # The main agent goes on, so it gets the last words, and news of a worktree.
            ending = (
                Ending("error", str(error)) if isinstance(error, UserError) else Ending("cancelled", STOPPED)
            )
        finally:
            if state.own_servers:
                await uninterrupted(state.own_servers.close(), patience=None)
        return subagents.answer_of(ending, state.window)

    async def _preload_skills(self) -> None:
        state, definition = self.state, self.state.role.definition
        for name in definition.skills if definition else ():
            try:
                await self._skills.preload(name)
            except UserError as error:
                state.session.warn_once(f"A subagent runs without its skill {name}. {error}", "settings")
