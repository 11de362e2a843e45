"""The Navigate tool."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.system.text import split_lines
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, Heading, failure
from lsp_agent.tools.listing import found_in, listing
from lsp_agent.tools.paths import may_show, name_of, path_argument
from lsp_agent.tools.proposal import Proposal, onto_latest
from lsp_agent.workspace.protocol import Languages, Place

RESULT_LIMIT = 200
LINE_CHARS = 200
NEEDS = {
    "definition": ("file_path", "line", "name"),
    "references": ("file_path", "line", "name"),
    "symbols": (),
    "rename": ("file_path", "line", "name", "new_name"),
}


class Navigate(Tool):
    name = "Navigate"
    kind = "search"
    label = "Find"
    subject = "name"
    description = describe(__file__)
    parallel = False  # A rename writes.
    schema = {
        "type": "object",
        "properties": {
            "operation": {"type": "string", "enum": list(NEEDS)},
            "file_path": {"type": "string"},
            "line": {"type": "integer"},
            "name": {"type": "string"},
            "new_name": {"type": "string"},
        },
        "required": ["operation"],
    }

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        if arguments.get("operation") == "rename":
            return Heading(f"Rename {arguments.get('name') or 'a symbol'}", "edit")
        return super().heading(arguments, root)

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return Facts() if arguments.get("operation") == "rename" else found_in(text, "result")

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        languages = scope.workspace.languages
        if not languages or not languages.can_navigate:
            message = "Navigate needs an editor with the lsp-agent plugin. Use Grep instead."
            raise failure(message, "needs the editor's plugin")
        operation = arguments["operation"]
        if absent := [key for key in NEEDS[operation] if not arguments.get(key)]:
            raise UserError(f"{operation} needs {' and '.join(absent)}.")
        path = path_argument(arguments["file_path"], scope) if arguments.get("file_path") else None
        line, name = int(arguments.get("line") or 0), arguments.get("name") or ""
        if path is None and not name:
            raise UserError("symbols needs file_path or name.")
        if path and name and operation == "symbols":
            raise UserError(
                "symbols takes either file_path, for its outline, or name, to find it in the project."
            )
        if path and operation == "rename":
            return await self._rename(languages, path, line, name, arguments["new_name"], scope)

        async def run(_: str | None) -> Outcome:
            places = await languages.find(operation, path and real(path), line, name)
            return Outcome(await _described(places, scope) or "Nothing found.")

        subject = name or name_of(path or scope.workspace.root, scope)
        return Action(f"Find {operation} of {subject}", Call(self.name, reads=(path,) if path else ()), run)

    async def _rename(
        self, languages: Languages, path: Path, line: int, name: str, new_name: str, scope: Scope
    ) -> Action:
        # Only the servers know which files it writes, so they are asked before the rules are.
        if not may_show(path, scope):
            raise UserError(f"The rules keep {name_of(path, scope)} from being read freely. Use Edit.")
        changes = await languages.rename(real(path), line, name, new_name)
        if not changes:
            raise UserError(f"The language server would change nothing to rename {name}.")
        proposal = Proposal(scope, {change.path: onto_latest(change, scope) for change in changes})
        call = Call(self.name, reads=(path,), writes=tuple(change.path for change in changes))
        return Action(f"Rename {name} to {new_name}", call, proposal.run, proposal.preview)


async def _described(places: Sequence[Place], scope: Scope) -> str:
    allowed = {path for path in {place.path for place in places} if may_show(path, scope)}
    places = [place for place in dict.fromkeys(places) if place.path in allowed]
    texts: dict[Path, list[str]] = {}
    rows = []
    for place in places[:RESULT_LIMIT]:
        # Reading outside the project needs the user's yes, so such a place comes without its line.
        if not place.label and place.path not in texts and scope.workspace.root in real(place.path).parents:
            with suppress(UserError):
                texts[place.path] = split_lines(await scope.workspace.read(place.path) or "")
        text = place.label or "".join(texts.get(place.path, [])[place.line - 1 : place.line])
        rows.append(f"{name_of(place.path, scope)}:{place.line}: {text.strip()[:LINE_CHARS]}".rstrip(": "))
    return listing(rows, RESULT_LIMIT, scope.result_bytes, "Grep can narrow it.", len(places) > RESULT_LIMIT)
