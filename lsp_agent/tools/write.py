"""The Write tool."""

from lsp_agent.permissions.call import Call
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.system.text import digest
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import REREAD, held
from lsp_agent.tools.hook_responses import change_response
from lsp_agent.tools.paths import name_of, path_argument
from lsp_agent.tools.proposal import AMENDED, Proposal
from lsp_agent.workspace.edits import keep_line_ends


class Write(Tool):
    name = "Write"
    kind = "edit"
    subject = "file_path"
    aliases = {"content": ("contents", "file_text", "text")}
    only_reports = True
    has_long_arguments = True
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {"file_path": {"type": "string"}, "content": {"type": "string"}},
        "required": ["file_path", "content"],
    }

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        is_new = any(edit.before is None for edit in outcome.edits)
        own = {"type": "create" if is_new else "update", "content": arguments["content"]}
        return {**super().hook_response(arguments, outcome), **change_response(outcome), **own}

    @classmethod
    def change_in(cls, arguments: Json, text: str) -> tuple[str | None, str] | None:
        is_exact = text.startswith("Created ") and AMENDED not in text
        return (None, content) if is_exact and isinstance(content := arguments.get("content"), str) else None

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments["file_path"], scope)
        content: str = arguments["content"]
        name = name_of(path, scope)

        def transform(text: str | None) -> str:
            if not text:
                return content
            seen = scope.seen.get(real(path))
            if seen is None:
                raise held(f"{name} exists and you have not read it. Read it first, or use Edit.")
            if seen != digest(text):
                raise held(f"{name} has changed since you read it. Read it again, or use Edit.", REREAD)
            if unread := scope.unread.get(real(path)):
                raise held(
                    f"You have read only part of {name}, and Write would replace all of it. "
                    f"Use Edit, or first Read the rest, from offset={unread[0][0]}."
                )
            return keep_line_ends(text, content)

        proposal = Proposal(scope, {path: transform})
        call = Call(self.name, writes=(path,))
        return Action(f"Write {name}", call, proposal.run, proposal.preview)
