"""Takes a user's message into the window, with all that comes with it."""

from collections.abc import Sequence

from lsp_agent.agent import user_command
from lsp_agent.agent.attachments import Attachments
from lsp_agent.agent.briefing import Briefing
from lsp_agent.agent.calls import Calls
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.message import Message
from lsp_agent.agent.server_prompts import load_prompt
from lsp_agent.agent.skills import Skills
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.subagent_mentions import subagent_mentions
from lsp_agent.api import events
from lsp_agent.context.items import Item, first_line, text_block
from lsp_agent.log.entries import Attachment, Choice, Drop, Entry, Note, Prompt, Reply, SkillUse
from lsp_agent.log.store import StoreError
from lsp_agent.system.errors import UserError
from lsp_agent.tools.agent import UNFINISHED


class Refused(UserError):
    """The message will not be sent."""


class Admission:
    def __init__(
        self,
        state: AgentState,
        hooks: HookRunner,
        skills: Skills,
        attachments: Attachments,
        briefing: Briefing,
        calls: Calls,
    ) -> None:
        self._state = state
        self._hooks = hooks
        self._skills = skills
        self._attachments = attachments
        self._briefing = briefing
        self._calls = calls

    async def admit(self, message: Message, alone: bool = False) -> str:
        """Logs the message and what comes with it, all or nothing.

        If it is `alone` in its turn, a forked skill's answer is the reply, and is returned.
        """
        try:
            return await self._admit(message, alone)
        except StoreError:
            raise
        except Exception:  # Left in the queue, it would fail before every later prompt.
            self._state.log.append(Drop(message.queued))
            self._state.session.emit(events.Withdrawn(message.request.id))
            raise

    async def admit_all(self, messages: Sequence[Message]) -> bool:
        """Whether any joined. One that is refused does not end the turn."""
        joined = False
        for message in messages:
            try:
                await self.admit(message)
                joined = True
            except Refused as error:
                self._state.session.emit(events.Notice(str(error), "error"))
        return joined

    def take_up_last(self) -> None:
        """Makes the last prompt the work in hand again."""
        state = self._state
        if not (prompts := state.log.live(Prompt)):
            raise UserError("There is nothing to retry yet. Send a prompt.")
        last = prompts[-1]
        state.turn.began_after = last.id - last.entry.lead - 1
        state.in_progress = set(range(last.id - last.entry.lead, last.id + 1))
        if state.window.items[-1].id != last.id:
            state.window.append(Note("The user asks you to go on with their last request."))

    def check_size(self, text: str) -> None:
        """A prompt in progress is never shortened, so it has to leave room to work."""
        limit = self._state.budget.share(0.6)
        if len(text) * 4 < limit:
            return
        if len(text) > limit * 20 or self._state.window.tokens([Item(0, Prompt(text))]) > limit:
            raise Refused(
                f"This message is too long to send: {len(text):,} characters, but the context window has "
                f"room for about {limit:,} tokens. Put it in a file and mention that, or raise the "
                "contextWindow setting."
            )

    async def _run_command(self, message: Message) -> Attachment:
        self._state.log.append(Drop(message.queued))  # After a cancel, it must not run a second time.
        try:
            return await user_command.run_user_command(self._state, self._calls, message.command)
        except UserError as error:
            raise Refused(str(error)) from error

    async def _admit(self, message: Message, alone: bool) -> str:
        state, request, emit = self._state, message.request, self._state.session.emit
        self.check_size(message.words)
        state.environment.hooks.begin_prompt()
        hook = await self._hooks.fire("UserPromptSubmit", prompt=message.words)
        if hook.blocked is not None:
            raise Refused(f"A UserPromptSubmit hook stopped this prompt: {hook.blocked}")
        task, mentioning = message.task, request.text
        entries: list[Entry] = [Note(hook.context)] if hook.context else []
        began_after, answer = state.log.last_id, ""
        if (own := state.role.definition) and own.initial_prompt and not state.log.live(Prompt):
            entries.append(Note(own.initial_prompt))
        is_fork = bool(message.skill and self._skills.forks(message.skill[0]))
        if shown_first := bool(message.command or is_fork):
            emit(events.Prompt(request.id, message.words))  # Its call shows next.
        output = [await self._run_command(message)] if message.command else []
        if output:
            task, mentioning = user_command.TASK, ""
        elif message.skill:
            skill, arguments = message.skill
            try:
                body = await self._skills.load_for_user(skill, arguments, message.words)
            except UserError as error:
                raise Refused(str(error)) from error
            self.check_size(body)
            if is_fork:
                task, mentioning = f"The user invoked the skill {skill.name}, which runs in a subagent.", ""
                if alone and not (body.startswith(UNFINISHED) or state.environment.background.running()):
                    answer = body
                else:
                    task += f" Report this to the user:\n\n{body}"
            else:
                task = f"The user invoked the skill {skill.name}. Follow it:\n\n{body}"
                mentioning = f"{body}\n{arguments}"
                entries.append(SkillUse(body, skill.name))
        if message.server_prompt:
            try:
                loaded = await load_prompt(state, self._hooks, *message.server_prompt, message.words)
            except UserError as error:
                raise Refused(str(error)) from error
            self.check_size(loaded.text)
            task = f"The user invoked this prompt of an MCP server. Follow it:\n\n{loaded.text}"
            if loaded.images:
                entries.append(Attachment("", "Images of the MCP prompt", images=list(loaded.images)))
        state.turn.proposes |= message.proposes
        state.active = request.active
        if request.active:
            state.instructions.touch([request.active])
        notes, mentioning = subagent_mentions(state, mentioning)
        entries += notes
        gathered = await self._attachments.gather(request, mentioning)
        gathered.attachments += output
        entries += await self._attachments.entries(gathered, state.budget.share(0.35))
        told = await self._briefing.entries()
        attached = [entry for entry in entries if isinstance(entry, Attachment)]
        titles = [entry.title for entry in attached]
        # What its commands logged belongs to the prompt, so that a rewind takes it back too.
        lead = len(told) + len(entries) + (state.log.last_id - began_after if message.skill or output else 0)
        name = [] if state.choices.name else [Choice("name", first_line(message.words, 48))]
        name = [Choice("name", hook.title)] if hook.title else name
        records = state.window.append(
            *told, *entries, Prompt(message.words, task, lead, message.queued, titles), *name
        )
        state.in_progress |= {record.id for record in records[len(told) :]}
        if answer:
            state.window.append(Reply([text_block(answer)], state.model))
            emit(events.Text(answer))
        if not shown_first:
            emit(events.Prompt(request.id, message.words, titles))
        for cut in (entry for entry in attached if entry.cap):
            sent = f"its start and end ({cut.cap:,} of {len(cut.text):,} characters)"
            text = (
                f"{cut.title} is too long for the context window. The model gets {sent}, and can look up "
                "the rest."
            )
            emit(events.Notice(text, "warning"))
        emit(events.StatusChanged(routine=True))
        return answer
