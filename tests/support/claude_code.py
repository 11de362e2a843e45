"""Claude Code as a peer: where `scripts/setup claude_code` puts it, and what it needs to run offline."""

from pathlib import Path

from tests.support.service_http import Handler
from tests.support.service_rules import blocks_of

QUIET = dict.fromkeys(
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"), "1"
)
PROGRAM = ".tools/claude-code/node_modules/@anthropic-ai/claude-code-*/claude"
KNOWN_OPTIONS = ("model", "max_tokens", "system", "messages", "tools", "stream", "output_config")


def claude_program() -> str:
    found = next(Path(__file__).parents[2].glob(PROGRAM), None)
    assert found, "Claude Code is not installed. Run `scripts/setup claude_code`."
    return str(found)


class ClaudeCodeHandler(Handler):
    """Drops the options that the scripted model does not know, and makes system messages the user's."""

    def parse(self, data):
        if (body := super().parse(data)) is None:
            return None
        messages = []
        for message in body["messages"]:
            role = "assistant" if message["role"] == "assistant" else "user"
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks_of(message["content"])
            elif message["content"]:
                messages.append({"role": role, "content": [*blocks_of(message["content"])]})
        for tool in body.get("tools", ()):
            tool.pop("defer_loading", None)
        return {key: value for key, value in body.items() if key in KNOWN_OPTIONS} | {"messages": messages}
