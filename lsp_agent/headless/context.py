"""`lsp-agent context`: what fills the window, with no model call."""

import asyncio
import json
import os
from dataclasses import asdict
from pathlib import Path

from lsp_agent.agent.commands.context_report import report
from lsp_agent.agent.commands.instructions import not_loaded
from lsp_agent.agent.session import Options
from lsp_agent.headless.opening import conversation_named, open_session
from lsp_agent.headless.terminal import show_markdown
from lsp_agent.settings.source import Flags
from lsp_agent.system.files import real
from lsp_agent.system.json import camel_case


def run(file: Path | None, as_json: bool, flags: Flags, resume: str | bool | None) -> int:
    async def describe() -> str:
        session = open_session(flags, lambda event: None, Options(interactive=False, editor=False))
        try:
            current = session.current
            if conversation := conversation_named(session, resume):
                current.look_at(conversation)
            current.focused = real(Path(os.path.abspath(file)).parent) / file.name if file else None  # noqa: PTH100
            await session.project.counter_loaded()
            breakdown = session.context()
            if as_json:
                fields = asdict(breakdown, dict_factory=lambda pairs: {camel_case(k): v for k, v in pairs})
                return json.dumps(fields, indent=2)
            return "\n\n".join(
                [report(breakdown, current.project.root), *not_loaded(current, current.focused)]
            )
        finally:
            await session.close()

    (print if as_json else show_markdown)(asyncio.run(describe()))
    return 0
