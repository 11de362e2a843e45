"""Takes a user's message into the conversation, with all that comes with it."""

from dataclasses import dataclass
from pathlib import Path

from lsp_agent.agent import events
from lsp_agent.agent.attachments import gather
from lsp_agent.agent.briefing import briefing
from lsp_agent.agent.calls import close_open_calls
from lsp_agent.agent.change_hooks import check_config
from lsp_agent.agent.hooks import run_hook
from lsp_agent.agent.requests import Request
from lsp_agent.agent.skills import load_for_user
from lsp_agent.agent.thread import Thread
from lsp_agent.agent.trust import ask_trust
from lsp_agent.context.items import Item, first_line
from lsp_agent.conversation.entries import Attachment, Choice, Entry, Frame, Note, Prompt, SkillUse
from lsp_agent.instructions.skills import Skill
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import digest
from lsp_agent.workspace.git import branch

_MCP_WAIT = (
    3.0  # Seconds that a first prompt gives servers to list their tools. Later ones join through McpSearch.
)
_COMPARED_FILES = 200


class Refused(UserError):
    """The message will not be sent."""


@dataclass
class Submission:
    """A message on its way in."""

    request: Request
    words: str  # What the user said, as the conversation keeps it.
    task: str = ""  # What a code action or a command asks, in our words.
    skill: tuple[Skill, str] | None = None  # With its arguments.
    proposes: bool = False  # Its changes to existing files ask, whatever the mode and the rules.
    queued: int = 0  # Its entry in the log.
    waited: bool = False  # The user has seen it in the chat as waiting, so a cancel must not drop it.

    @classmethod
    def of(cls, request: Request, root: Path) -> "Submission":
        if not request.action:
            return cls(request, request.text if request.text.strip() else "See what is attached.")
        place = shown(request.path, root) if request.path else "the selection"
        if request.path and (selection := request.selection):
            last = f"-{selection.last_line}" if selection.last_line > selection.first_line else ""
            place += f":{selection.first_line}{last}"
        verb = "Write tests for" if request.action == "test" else request.action.title()
        words = f"{verb} {place}" + (f": {request.text}" if request.text.strip() else "")
        return cls(request, words, prompt(__file__, f"action-{request.action}"))


async def open_turn(thread: Thread) -> None:
    """What must be settled before a turn's first request."""
    project, conversation = thread.project, thread.conversation
    close_open_calls(thread)
    project.catalog.plugins.refresh()
    await check_config(thread)
    if await ask_trust(thread):
        await check_config(thread)  # It may have brought ConfigChange hooks.
    for problem in [
        *map(str, project.policy.problems()),
        *project.catalog.problems(),
        *(problem for plugin in project.catalog.plugins.enabled() for problem in plugin.problems),
    ]:
        project.warn_once(problem, "settings")
    await project.client.discover(thread.model, thread.show_wait)
    project.mcp.sync()
    if conversation.began or not thread.log.all(Frame):
        await project.mcp.settle(_MCP_WAIT)
    for state in project.mcp.states():
        if state.error:
            project.warn_once(f"The MCP server {state.name} is not available: {state.error}", "mcp")
    thread.refresh_tools()
    thread.window.freeze()
    if source := conversation.began:
        started = await run_hook(thread, "SessionStart", source, source=source)
        notes = [started.context, *(await _changes_since(thread) if source == "resume" else [])]
        thread.window.append(*(Note(note) for note in notes if note))
        conversation.began = None
    if (name := branch(project.root)) != thread.log.choice("branch"):
        thread.log.append(Choice("branch", name))


async def _changes_since(thread: Thread) -> list[str]:
    project, changed = thread.project, []
    for path, known in list(thread.log.seen.items())[-_COMPARED_FILES:]:
        try:
            text = await project.workspace.read(path)
        except UserError:
            continue  # An image, or too large to have been read whole.
        if text is None or digest(text) != known:
            changed.append(shown(path, project.root) + (" (deleted)" if text is None else ""))
    notes = []
    if (was := thread.log.choice("branch")) != (now := branch(project.root)) and was:
        notes.append(f"Meanwhile, the git branch changed from {was} to {now or 'none'}.")
    if changed:
        notes.append(f"These files changed since you last saw them. Read them again: {', '.join(changed)}.")
    return notes


async def admit(thread: Thread, submission: Submission) -> None:
    """Logs the message and what comes with it, all or nothing."""
    request, window, budget = submission.request, thread.window, thread.budget
    check_size(thread, submission.words)
    hook = await run_hook(thread, "UserPromptSubmit", prompt=submission.words)
    if hook.blocked is not None:
        raise Refused(f"A UserPromptSubmit hook stopped this prompt: {hook.blocked}")
    task, mentioning = submission.task, request.text
    entries: list[Entry] = [Note(hook.context)] if hook.context else []
    began_after = thread.log.last_id
    if submission.skill:
        skill, arguments = submission.skill
        if skill.agent:  # Its subagent's work shows next.
            thread.emit(events.Prompt(request.id, submission.words))
        try:
            body = await load_for_user(thread, skill, arguments, submission.words)
        except UserError as error:
            raise Refused(str(error)) from error
        check_size(thread, body)
        if skill.agent:
            task, mentioning = f"{body}\n\nReport this to the user.", ""
        else:
            task = f"The user invoked the skill {skill.name}. Follow it:\n\n{body}"
            mentioning = f"{body}\n{arguments}"
            entries.append(SkillUse(body, skill.name))
    thread.conversation.turn.proposes |= submission.proposes
    thread.active = request.active
    if request.active:
        thread.instructions.touch([request.active])
    gathered = await gather(thread, request, mentioning if thread.project.settings.current().mentions else "")
    entries += await gathered.entries(thread, budget.share(0.35))
    told = await briefing(thread)
    titles = [entry.title for entry in entries if isinstance(entry, Attachment)]
    # What a skill's commands logged belongs to the prompt, so that a rewind takes it back too.
    lead = len(told) + len(entries) + (thread.log.last_id - began_after if submission.skill else 0)
    message = Prompt(submission.words, task, lead, submission.queued, titles)
    name = [] if thread.conversation.name else [Choice("name", first_line(submission.words, 48))]
    records = window.append(*told, *entries, message, *name)
    thread.in_progress |= {record.id for record in records[len(told) :]}
    if not (submission.skill and submission.skill[0].agent):
        thread.emit(events.Prompt(request.id, submission.words, titles))
    for cut in (entry for entry in entries if isinstance(entry, Attachment) and entry.cap):
        sent = f"its start and end ({cut.cap:,} of {len(cut.text):,} characters)"
        text = f"{cut.title} is too long for the window. The model gets {sent}, and can look up the rest."
        thread.emit(events.Notice(text, "warning"))
    thread.project.status_changed(routine=True)


def check_size(thread: Thread, text: str) -> None:
    """A prompt in progress is never shortened, so it has to leave room to work."""
    limit = thread.budget.share(0.6)
    if len(text) * 4 < limit:
        return
    if len(text) > limit * 20 or thread.window.tokens([Item(0, Prompt(text))]) > limit:
        raise Refused(
            f"This message is too long to send: {len(text):,} characters, where the window has room for "
            f"about {limit:,} tokens. Put it in a file and mention that, or raise the contextWindow setting."
        )
