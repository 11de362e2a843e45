"""The editor at the other end, and what it can be relied on for."""

import re
from dataclasses import dataclass

import acp
from acp import schema

from lsp_agent.commands.markdown import literal

_SMART = re.compile(r"""["']|-(?=-)|(?<=-)-|\.(?=\.\.)""")


@dataclass(frozen=True)
class Client:
    connection: acp.Client
    capabilities: schema.ClientCapabilities
    name: str

    @property
    def is_zed(self) -> bool:
        return self.name.lower() == "zed"

    @property
    def serves_buffers(self) -> bool:
        """Other clients may read the disk in place of the buffer, or overwrite unsaved text."""
        fs = self.capabilities.fs
        return self.is_zed and bool(fs and fs.read_text_file and fs.write_text_file)

    def title(self, text: str, kind: schema.ToolKind) -> str:
        """Zed reads a call's title as Markdown, except that of an edit or a command."""
        is_markdown = self.is_zed and kind not in ("edit", "execute")
        return self.literal(text) if is_markdown else text

    def literal(self, text: str) -> str:
        """As Markdown. Zed would also curl quotes and turn `--login` into a dash and a word."""
        return _SMART.sub(r"\\\g<0>", literal(text)) if self.is_zed else literal(text)

    @property
    def has_forms(self) -> bool:
        return bool((elicitation := self.capabilities.elicitation) and elicitation.form)
