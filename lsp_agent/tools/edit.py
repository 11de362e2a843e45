"""The Edit tool."""

import dataclasses
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.system.text import digest
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, held
from lsp_agent.tools.hook_responses import change_response
from lsp_agent.tools.notebook import notebook_in, replace_in_cells
from lsp_agent.tools.paths import may_show, missing, name_of, path_argument
from lsp_agent.tools.placeholders import explained, placeholder_in, refuse_placeholders
from lsp_agent.tools.proposal import AMENDED, Proposal
from lsp_agent.workspace.edits import NotFound, replace, replace_loosely

_AROUND_REDACTION = "Read it, and leave out of old_string any text that a hook has replaced."
_LOOSE = " old_string matched at line {line} but for white space or quotes. The file's own were kept."


class Edit(Tool):
    name = "Edit"
    kind = "edit"
    subject = "file_path"
    aliases = {"old_string": ("old_str", "old_text"), "new_string": ("new_str", "new_text")}
    only_reports = True
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {
            "file_path": {"type": "string"},
            "old_string": {"type": "string"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        },
        "required": ["file_path", "old_string", "new_string"],
    }

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        return {
            **super().hook_response(arguments, outcome),
            **change_response(outcome),
            "oldString": arguments["old_string"],
            "newString": arguments["new_string"],
            "replaceAll": arguments.get("replace_all", False),
        }

    @classmethod
    def facts(cls, arguments: Json, text: str, is_error: bool) -> Facts:
        if not (is_error and text.startswith("old_string ")):
            return super().facts(arguments, text, is_error)
        if text.startswith("old_string and new_string"):
            return Facts("failed", "nothing to change")
        is_absent = text.startswith(("old_string was not found", "old_string is empty"))
        return Facts("failed", "text to replace not found" if is_absent else "no unique match")

    @classmethod
    def change_in(cls, arguments: Json, text: str) -> tuple[str | None, str] | None:
        old, new = arguments.get("old_string"), arguments.get("new_string")
        is_exact = old != new and AMENDED not in text and not arguments.get("replace_all")
        return (old, new) if is_exact and isinstance(old, str) and isinstance(new, str) else None

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        edit = _Edit(path_argument(arguments["file_path"], scope), arguments, scope)
        call = Call(self.name, writes=(edit.path,))
        return Action(f"Edit {name_of(edit.path, scope)}", call, edit.run, edit.preview)


class _Edit:
    """Whether old_string matches tells what a file holds. So for a private file that the model has not read,
    the answer comes only after the user's yes to this very call, and never with a hint.
    """

    def __init__(self, path: Path, arguments: Json, scope: Scope) -> None:
        self.path = path
        self._arguments = arguments
        self._scope = scope
        self._proposal = Proposal(scope, {path: self._transform})
        self._may_be_redacted = real(path) not in scope.seen and scope.reads_are_hooked()
        self._note = ""
        self._asked = False
        self._unread = False
        self._failure: UserError | None = None

    async def preview(self) -> list[TextChange]:
        self._asked = True
        try:
            return await self._proposal.preview()
        except UserError as error:
            if not self._unread or placeholder_in(self._arguments["new_string"]):
                raise
            self._failure = error
            return []

    async def run(self, amended: str | None) -> Outcome:
        if self._failure:
            raise self._failure
        outcome = await self._proposal.run(amended)
        summary, _, rest = outcome.text.partition("\n")
        return dataclasses.replace(outcome, text=f"{summary}{self._note}\n{rest}".removesuffix("\n"))

    def _transform(self, text: str | None) -> str:
        path, scope = self.path, self._scope
        old: str = self._arguments["old_string"]
        new: str = self._arguments["new_string"]
        if not old and not text:
            return new
        if text is None:
            raise missing(path, scope)
        private = not may_show(path, scope)
        self._unread = private and scope.seen.get(real(path)) != digest(text)
        if self._unread:
            refuse_placeholders(new, outcome=f"{name_of(path, scope)} was not changed.")
        if self._unread and not self._asked:
            raise held(
                f"{name_of(path, scope)} is private, and you have not read it as it is now. Read it first."
            )
        if mark := placeholder_in(old, text):
            raise UserError(f"old_string was not found. {explained(mark)}")
        self._note = ""
        everywhere, notebook = bool(self._arguments.get("replace_all")), notebook_in(path, text)
        try:
            if notebook:
                result, self._note = replace_in_cells(notebook, old, new, everywhere)
                return result
            return replace(text, old, new, everywhere)
        except UserError as error:
            if not (private or self._may_be_redacted):
                if notebook or not isinstance(error, NotFound):
                    raise
                result, line = replace_loosely(text, old, new)
                self._note = _LOOSE.format(line=line)
                return result
        advice = "The file is private, so no more is said. Read it first." if private else _AROUND_REDACTION
        raise UserError(f"old_string does not match exactly one place in {name_of(path, scope)}. {advice}")
