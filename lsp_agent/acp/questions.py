"""Questions as permission requests, or as forms where they ask for a decision and the client has those."""

import asyncio
from collections.abc import Mapping, Sequence

from acp import RequestError, schema
from pydantic import ValidationError

from lsp_agent.acp.chat import Chat
from lsp_agent.acp.client import Client
from lsp_agent.acp.folders import Folder
from lsp_agent.acp.outbox import Outbox
from lsp_agent.acp.rows import Content, Row, diff_of, hunks_of, named, text
from lsp_agent.api.events import Answered, Notice, Question
from lsp_agent.api.requests import Answer, Choice
from lsp_agent.commands.markdown import fenced
from lsp_agent.session.answer_words import saving_label
from lsp_agent.session.session import Session
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import one_line

_KINDS: Mapping[Choice, schema.PermissionOptionKind] = {
    "allow": "allow_once",
    "all": "allow_once",
    "always": "allow_always",
    "deny": "reject_once",
}
_CALL_KINDS: Mapping[str, schema.ToolKind] = {"plan": "switch_mode", "edit": "edit", "command": "execute"}
_SAVE = "save"
_VISIBLE_TITLE = 40  # A narrow panel cuts a longer one short.


class _Cancelled(Exception):
    """The user has stopped the turn."""


class Questions:
    def __init__(
        self, client: Client, session_id: str, folder: Folder, chat: Chat, outbox: Outbox, tasks: Tasks
    ) -> None:
        self._client, self._session_id, self._folder = client, session_id, folder
        self._chat, self._outbox, self._tasks = chat, outbox, tasks
        self._open: dict[str, tuple[Question, Row | None, asyncio.Task[None]]] = {}

    def ask(self, session: Session, question: Question) -> None:
        """An approval of a call is shown in that call's row. Any other question gets a row of its own."""
        row = self._chat.rows.get(question.call or "")
        is_taken = any(row is other for _, other, _ in self._open.values())
        if is_taken or question.options or question.kind in ("save", "trust"):
            row = None
        if not row:
            title = self._client.title(_title(question), "other")
            self._outbox.put(
                schema.ToolCallStart(tool_call_id=question.id, title=title, kind="other", status="pending")
            )
        elif question.kind == "plan":
            row.plan = question.detail
        call = row.call.id if row else question.id
        self._open[question.id] = question, row, self._tasks.start(self._ask(session, question, call))

    def close(self, answered: Answered) -> None:
        if not (found := self._open.pop(answered.id, None)):
            return
        question, row, asking = found
        asking.cancel()
        is_yes = answered.choice in ("allow", "always")
        if not row:
            title = self._client.title(f"{_title(question)} · {one_line(answered.summary, 200)}", "other")
            status: schema.ToolCallStatus = "completed" if is_yes else "failed"
            self._outbox.put(
                schema.ToolCallProgress(tool_call_id=question.id, title=title, kind="other", status=status)
            )
        elif is_yes:
            self._outbox.put(row.allowed())

    async def _ask(self, session: Session, question: Question, call: str) -> None:
        await self._outbox.flush()
        try:
            if not question.options:
                answer = await self._approval(question, call)
            elif self._client.has_forms:
                answer = await self._form(question)
            else:
                answer = await self._decision(question)
        except (_Cancelled, ConnectionError):
            return session.cancel()
        except (RequestError, ValidationError) as error:
            reason = (
                one_line(str(error), 200) if isinstance(error, RequestError) else "Its answer is not valid."
            )
            session.emit(Notice(f"The editor could not ask you, which counts as a no: {reason}", "warning"))
            answer = Answer("deny")
        session.answer(question.id, answer)
        return None

    async def _approval(self, question: Question, call: str) -> Answer:
        buttons: list[tuple[str, str, schema.PermissionOptionKind]] = []
        answers = {_SAVE: Answer("always", save=True)} if (saving := saving_label(question)) else {}
        for button in question.buttons:
            answers[button.choice] = Answer(button.choice)
            buttons.append((button.choice, button.label, _KINDS[button.choice]))
            if button.choice == "always" and saving:
                buttons.append((_SAVE, saving, "allow_always"))
        return answers.get(
            await self._pressed(question, call, self._content(question), buttons), Answer("deny")
        )

    async def _decision(self, question: Question) -> Answer:
        """A request takes one button, so it comes again after each of several options."""
        picked: list[int] = []
        left = {option.key: index for index, option in enumerate(question.options)}
        while left and (question.multi_select or not picked):
            buttons: list[tuple[str, str, schema.PermissionOptionKind]] = [
                (key, question.options[index].label, "allow_once") for key, index in left.items()
            ]
            buttons.append(
                ("done", "That is all", "allow_once") if picked else ("skip", "Skip", "reject_once")
            )
            lines = (
                f"- {'✓ ' * (index in picked)}{self._client.literal(each.label)}"
                + (each.description and f": {self._client.literal(each.description)}")
                for index, each in enumerate(question.options)
            )
            content = [text("\n".join([self._client.literal(question.title), "", *lines]))]
            pressed = await self._pressed(question, question.id, content, buttons)
            if pressed not in left:
                break
            picked.append(left.pop(pressed))
        return Answer("allow" if picked else "deny", picked=picked)

    async def _form(self, question: Question) -> Answer:
        options = [
            schema.EnumOption(const=each.key, title=each.label, description=each.description or None)
            for each in question.options
        ]
        title = question.header or "Answer"
        several = schema.ElicitationMultiSelectPropertySchema(
            title=title, items=schema.TitledMultiSelectItems(any_of=options)
        )
        one = schema.ElicitationStringPropertySchema(title=title, one_of=options)
        words = schema.ElicitationStringPropertySchema(title="In your own words")
        form = schema.ElicitationSchema(
            type="object", properties={"picked": several if question.multi_select else one, "words": words}
        )
        mode = schema.ElicitationFormSessionMode(
            session_id=self._session_id, tool_call_id=question.id, requested_schema=form
        )
        reply = await self._client.connection.create_elicitation(question.title, mode)
        if not isinstance(reply, schema.AcceptElicitationResponse):
            return Answer("deny")
        given = reply.content or {}
        keys = chosen if isinstance(chosen := given.get("picked"), list) else [chosen]
        picked = [index for index, option in enumerate(question.options) if option.key in keys]
        return Answer(
            "allow", str(given.get("words") or ""), picked=picked[: None if question.multi_select else 1]
        )

    async def _pressed(
        self,
        question: Question,
        call: str,
        content: list[Content],
        buttons: Sequence[tuple[str, str, schema.PermissionOptionKind]],
    ) -> str:
        row = self._chat.rows.get(call)
        kind = _CALL_KINDS.get(question.kind, row.kind if row else "other")
        about = schema.ToolCallUpdate(
            tool_call_id=call,
            title=self._client.title(_title(question), kind),
            kind=kind,
            status="pending",
            content=content,
        )
        options = [schema.PermissionOption(option_id=id, name=name, kind=kind) for id, name, kind in buttons]
        reply = await self._client.connection.request_permission(
            session_id=self._session_id, tool_call=about, options=options
        )
        if not isinstance(reply.outcome, schema.AllowedOutcome):
            raise _Cancelled
        return reply.outcome.option_id

    def _content(self, question: Question) -> list[Content]:
        content: list[Content] = []
        for change in question.files:
            content += [named(change.path, self._folder)] if question.files[1:] else []
            content += diff_of(change, self._folder)
        if question.kind == "plan":
            content.append(text(question.detail))
        elif question.detail and not content:
            content.append(text(fenced(question.detail, "sh" if question.kind == "command" else "")))
        elif not content and len(question.title) > _VISIBLE_TITLE:
            content.append(text(self._client.literal(question.title)))
        for edit in question.upcoming:
            content += [
                named(edit.path, self._folder, "Then, if you allow all: "),
                *hunks_of(edit, self._folder),
            ]
        return content + ([text(self._client.literal(question.reason))] if question.reason else [])


def _title(question: Question) -> str:
    return one_line(question.title, 300) + (question.header and f" ({question.header})")
