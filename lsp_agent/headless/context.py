"""`lsp-agent context`: what fills the window, with no model call."""

import asyncio
import json
import os
from dataclasses import asdict
from pathlib import Path

from lsp_agent.api.options import Options
from lsp_agent.commands.context_report import report
from lsp_agent.commands.instructions import not_loaded
from lsp_agent.headless.opening import conversation_named
from lsp_agent.headless.terminal import show_markdown
from lsp_agent.host import Host
from lsp_agent.settings.source import Flags
from lsp_agent.system.files import real
from lsp_agent.system.json import camel_case
from lsp_agent.workspace.disk import DiskWorkspace


def run(file: Path | None, as_json: bool, flags: Flags, resume: str | bool | None) -> int:
    async def describe() -> str:
        host = Host(lambda session, event: None, Options(interactive=False, editor=False), flags)
        try:
            session = host.open_project(DiskWorkspace(Path.cwd().resolve()))
            if conversation := await conversation_named(host, session, resume):
                session = host.look_at(session, conversation)
            active = real(Path(os.path.abspath(file)).parent) / file.name if file else None  # noqa: PTH100
            await host.tokenizer_loaded()
            breakdown = session.context(active)
            if as_json:
                fields = asdict(breakdown, dict_factory=lambda pairs: {camel_case(k): v for k, v in pairs})
                return json.dumps(fields, indent=2)
            return "\n\n".join([report(breakdown, session.cwd), *not_loaded(session, active)])
        finally:
            await host.close()

    (print if as_json else show_markdown)(asyncio.run(describe()))
    return 0
