"""MCP resources that a prompt names as `@server:uri`."""

import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass

from lsp_agent.api.commands import Candidate
from lsp_agent.extensions.mcp.servers import ServerState
from lsp_agent.instructions.mentions import MAX_COMPLETIONS, MAX_MENTIONS
from lsp_agent.instructions.page import TRAILING, mask_code

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:\S")


@dataclass(frozen=True)
class ResourceMention:
    server: str
    uri: str

    def __str__(self) -> str:
        return f"{self.server}:{self.uri}"


def resource_mentions(text: str, servers: Sequence[ServerState]) -> tuple[list[ResourceMention], str]:
    """They, and the text without them. `@db:12` is a line of the file `db`, even with such a server."""
    if not servers or "@" not in text:
        return [], text
    listed = {server.name: {each.uri for each in server.resources} for server in servers}
    names = "|".join(map(re.escape, sorted(listed, key=len, reverse=True)))
    found: dict[ResourceMention, None] = {}
    kept, end = [], 0
    for match in re.finditer(rf"""(?<![^\s(\["'])@({names}):((?:\\ |[^\s\0])+)""", mask_code(text)):
        server, uri = match[1], match[2].replace("\\ ", " ")
        uri = uri if uri in listed[server] else uri.rstrip(TRAILING)
        if (uri in listed[server] or _SCHEME.match(uri)) and len(found) < MAX_MENTIONS:
            found[ResourceMention(server, uri)] = None
            kept.append(text[end : match.start()])
            end = match.end()
    return list(found), "".join([*kept, text[end:]])


def complete_resources(word: str, servers: Sequence[ServerState]) -> list[Candidate]:
    """For a word that starts with `@`. Those that start with it come first."""
    typed = word[1:].replace("\\ ", " ").lower()
    matching = (
        (not name.lower().startswith(typed), name, resource.description)
        for server in servers
        for resource in server.resources
        if typed in f"{(name := f'{server.name}:{resource.uri}')} {resource.description}".lower()
    )
    return [
        Candidate("@" + name.replace(" ", "\\ "), description)
        for _, name, description in heapq.nsmallest(MAX_COMPLETIONS, matching)
    ]
