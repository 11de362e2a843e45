"""Side questions: answered from the window as it is, and kept out of it."""

from lsp_agent.agent.admission import Refused
from lsp_agent.agent.attachments import Attachments
from lsp_agent.agent.briefing import Briefing
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.message import Message
from lsp_agent.agent.requester import Requester
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Prompt, Text, Thinking
from lsp_agent.context.items import Item
from lsp_agent.log import entries
from lsp_agent.log.entries import Attachment, Note, Reply, Result
from lsp_agent.model.types import ModelError, TextDelta, ThinkingDelta, Update, Waiting
from lsp_agent.system.prompts import prompt


class Asides:
    def __init__(
        self,
        state: AgentState,
        hooks: HookRunner,
        requester: Requester,
        attachments: Attachments,
        briefing: Briefing,
    ) -> None:
        self._state = state
        self._hooks = hooks
        self._requester = requester
        self._attachments = attachments
        self._briefing = briefing

    async def answer(self, message: Message) -> str:
        state, request, window, emit = (
            self._state,
            message.request,
            self._state.window,
            self._state.session.emit,
        )
        emit(Prompt(request.id, message.words, aside=True))
        hook = await self._hooks.fire("UserPromptSubmit", prompt=message.words)
        if hook.blocked is not None:
            raise Refused(f"A UserPromptSubmit hook stopped this question: {hook.blocked}")
        send = await self._requester.ready(beside_turn=True)
        gathered = await self._attachments.gather(request, request.text, touch=False)
        attached = await self._attachments.entries(gathered, state.budget.share(0.1))
        brought = [entry for entry in attached if isinstance(entry, Attachment | Note)]
        running = [Result("Still running.", call["id"], call["name"], "") for call in window.open_calls()]
        question = entries.Prompt(message.words, prompt(__file__, "aside"))
        items = [
            *window.items_for(state.model),
            *(Item(0, entry) for entry in running),
            *self._briefing.pending(request.active),
            *(Item(0, entry) for entry in [*brought, question]),
        ]

        def on_update(update: Update) -> None:
            if isinstance(update, TextDelta):
                emit(Text(update.text, aside=request.id))
            elif isinstance(update, ThinkingDelta):
                emit(Thinking(update.text, aside=request.id))
            elif isinstance(update, Waiting):
                emit(Notice(update.text, "warning"))
            else:
                self._requester.show_wait(update)

        response = await self._requester.ask_once(send, "aside", items, on_update)
        if answer := Reply(response.blocks, response.model).said:
            return answer
        raise ModelError(
            "The model could not answer that from the conversation alone. Ask it as an ordinary prompt."
        )
