"""The StructuredOutput tool: the final answer of a run with `--json-schema`."""

from collections.abc import Callable
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.rules import ANSWER_TOOL
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe


class StructuredOutput(Tool):
    name = ANSWER_TOOL
    label = "Give the answer"
    only_reports = True
    checks_own_arguments = True
    takes_raw_arguments = True

    def __init__(self, schema: Json, accept: Callable[[Json], None]) -> None:
        self._accept = accept
        self.description = describe(__file__)
        self.schema = schema

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        return self.name, arguments

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        from lsp_agent.system.json_schema import value_faults

        if faults := value_faults(arguments, self.schema):
            raise UserError(
                "\n".join(["The answer does not fit the schema. Fix it and call again.", *faults])
            )

        async def run(_: str | None) -> Outcome:
            self._accept(arguments)
            return Outcome("The answer is accepted.")

        return Action("Give the answer", Call(self.name), run)
