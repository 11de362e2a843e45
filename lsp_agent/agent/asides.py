"""Side questions: answered from the window as it is, and kept out of it."""

from lsp_agent.agent.admission import Refused, Submission, check_size
from lsp_agent.agent.attachments import gather
from lsp_agent.agent.briefing import pending
from lsp_agent.agent.events import Notice, Prompt, Text, Thinking
from lsp_agent.agent.hooks import run_hook
from lsp_agent.agent.thread import Thread
from lsp_agent.context.items import Item, messages_of
from lsp_agent.conversation import entries
from lsp_agent.conversation.entries import Attachment, Note, Reply, Result
from lsp_agent.model.types import ModelError, TextDelta, ThinkingDelta, Update
from lsp_agent.system.prompts import prompt


async def answer_aside(thread: Thread, submission: Submission) -> str:
    request, window = submission.request, thread.window
    check_size(thread, submission.words)
    thread.emit(Prompt(request.id, submission.words, aside=True))
    hook = await run_hook(thread, "UserPromptSubmit", prompt=submission.words)
    if hook.blocked is not None:
        raise Refused(f"A UserPromptSubmit hook stopped this question: {hook.blocked}")
    await thread.project.client.discover(thread.model, thread.show_wait)
    gathered = await gather(thread, request, request.text, touch=False)
    attached = await gathered.entries(thread, thread.budget.share(0.1))
    brought = [entry for entry in attached if isinstance(entry, Attachment | Note)]
    running = [Result("Still running.", call["id"], call["name"], "") for call in window.open_calls()]
    question = entries.Prompt(submission.words, f"{prompt(__file__, 'aside')}\n\n{submission.task}".strip())
    items = [
        *window.items_for(thread.model),
        *(Item(0, entry) for entry in running),
        *pending(thread, request.active),
        *(Item(0, entry) for entry in [*brought, question]),
    ]

    def on_update(update: Update) -> None:
        if isinstance(update, TextDelta):
            thread.emit(Text(update.text, aside=request.id))
        elif isinstance(update, ThinkingDelta):
            thread.emit(Thinking(update.text, aside=request.id))
        else:
            thread.project.emit(Notice(update.text, "warning"))

    response = await thread.ask(window.frame, messages_of(items), on_update)
    if answer := Reply(response.blocks, response.model).said:
        return answer
    raise ModelError("The model could not answer that from what it has. Ask it as an ordinary prompt.")
