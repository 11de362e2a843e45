"""Runs a web search as a side request, which holds the query and nothing of the conversation."""

from lsp_agent.agent.requester import OverBudget, Requester
from lsp_agent.agent.state import AgentState
from lsp_agent.log.entries import Frame
from lsp_agent.model import providers
from lsp_agent.model.types import ModelError, Rejected, TooLong, Unavailable
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt

MAX_REQUESTS = 3  # The service may pause a long search, to be asked to go on.


class WebSearches:
    def __init__(self, state: AgentState) -> None:
        self._state = state

    def is_available(self) -> bool:
        model = self._state.model
        return providers.has_web_search(model) and not self._state.checkout.client.runs_here(model)

    async def search(self, query: str, server_tool: Json) -> tuple[list[Json], bool]:
        send = await Requester(self._state).ready(beside_turn=True)
        frame = Frame(prompt(__file__, "web-search"), [server_tool])
        blocks: list[Json] = []
        for _ in range(MAX_REQUESTS):
            messages: list[Json] = [{"role": "user", "content": [{"type": "text", "text": query}]}]
            if so_far := [block for block in blocks if block["type"] != "text" or block["text"].strip()]:
                messages.append({"role": "assistant", "content": so_far})
            try:
                response = await send(frame, messages, purpose="search")
            except (ModelError, OverBudget) as error:
                if any(block["type"] == "web_search_tool_result" for block in blocks):
                    break  # What has been paid for is still of use.
                raise UserError(_failure(error)) from error
            blocks += response.all_blocks
            if response.stop_reason != "pause_turn":
                return blocks, response.stop_reason in ("end_turn", "tool_use")
        return blocks, False


def _failure(error: UserError) -> str:
    if isinstance(error, Rejected) and not isinstance(error, Unavailable):
        return (
            f"The search was refused: {error.answer}. Web search may be off for this account or gateway. "
            "WebFetch can read a known address."
        )
    return (
        f"The search failed. {'Its results did not fit the model.' if isinstance(error, TooLong) else error}"
    )
