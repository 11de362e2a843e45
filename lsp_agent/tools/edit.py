"""The Edit tool."""

from typing import ClassVar

from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Scope, describe
from lsp_agent.tools.paths import missing, name_of, path_argument
from lsp_agent.tools.proposal import Proposal
from lsp_agent.workspace.edits import replace


class Edit:
    name = "Edit"
    description = describe(__file__)
    parallel = False
    schema: ClassVar[Json] = {
        "type": "object",
        "properties": {
            "file_path": {"type": "string"},
            "old_string": {"type": "string"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        },
        "required": ["file_path", "old_string", "new_string"],
    }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments["file_path"], scope)
        old: str = arguments["old_string"]
        new: str = arguments["new_string"]

        def transform(text: str | None) -> str:
            if not old and not text:
                return new
            if text is None:
                raise missing(path, scope)
            return replace(text, old, new, bool(arguments.get("replace_all")))

        proposal = Proposal(scope, {path: transform})
        return Action(
            f"Edit {name_of(path, scope)}", Call(self.name, writes=(path,)), proposal.run, proposal.preview
        )
