"""Ties the lines of an instruction file to checks: a lens where there is one, an action where not."""

import asyncio

from lsprotocol import types

from lsp_agent.checks.check import Check
from lsp_agent.checks.sources import rule_line, source_file
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.lsp.authoring import OPEN_CHECK
from lsp_agent.lsp.checks.scope import Scope
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.messages import code_action, command_id
from lsp_agent.system.files import real


async def lenses(scope: Scope, document: Document, documents: Documents) -> list[types.CodeLens]:
    content, found = document.content, []
    for check, line in await _enforced(scope, document):
        if check.file:
            when = " once you trust the project" if scope.files.waits_for_trust(check) else ""
            name, uri = OPEN_CHECK, documents.uri(check.file)
        else:
            when, name, uri = " in this conversation", command_id("checks"), document.uri
        command = types.Command(f"enforced by {check.name}{when}", name, arguments=[{"uri": uri}])
        found.append(types.CodeLens(types.Range(content.at(line, 0), content.at(line, 0)), command))
    return found


async def enforce_actions(
    scope: Scope, document: Document, subject: Subject, line: int
) -> list[types.CodeAction]:
    page = subject.page
    in_prose = any(block.kind == "p" and block.first <= line < block.end for block in page.blocks)
    if not (subject.imports_load and in_prose) or page.lines[line].lstrip().startswith("@"):
        return []
    for check, first in await _enforced(scope, document):
        # A line that says more than the check's rule may hold a second rule.
        if check.file and first <= line and rule_line(page.lines[line], check.rule) is not None:
            return []
    text = f"/enforce {subject.shown(subject.path)}:{line + 1}"
    argument = {"text": text, "uri": document.uri, "codeAction": True}
    return [code_action("Enforce this rule", "prompt", argument)]


async def _enforced(scope: Scope, document: Document) -> list[tuple[Check, int]]:
    """The checks that come from this file, each with its line."""
    checks = await scope.load([document.name])
    if not (own := [c for c in checks if (file := source_file(c)) and real(file) == document.path]):
        return []
    text = document.text
    lines = await asyncio.to_thread(lambda: [rule_line(check.rule, text) for check in own])
    found = [(check, line) for check, line in zip(own, lines, strict=True) if line is not None]
    return sorted(found, key=lambda pair: pair[1])
