"""Findings as diagnostics, and their fixes as code actions."""

from lsprotocol import types

from lsp_agent.instructions.lint.findings import Finding, Fix, Ignore, Replace
from lsp_agent.instructions.page import Span
from lsp_agent.lsp.authoring import IGNORE_FILE
from lsp_agent.lsp.diagnostics import SOURCE
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.lines import Lines
from lsp_agent.settings.values import Problem

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def range_of(span: Span, content: Lines) -> types.Range:
    return types.Range(start=content.at(span.line, span.start), end=content.at(span.line, span.end))


def diagnostic(finding: Finding, content: Lines) -> types.Diagnostic:
    return types.Diagnostic(
        range=range_of(finding.span, content),
        message=finding.message,
        severity=_SEVERITIES[finding.severity],
        code=finding.code,
        source=SOURCE,
    )


def settings_diagnostic(problem: Problem) -> types.Diagnostic:
    line = max(0, problem.line - 1)
    where = types.Range(types.Position(line, 0), types.Position(line + 1, 0))
    return types.Diagnostic(
        where, problem.message, types.DiagnosticSeverity.Warning, "settings", source=SOURCE
    )


def quick_fix(finding: Finding, fix: Fix, document: Document, documents: Documents) -> types.CodeAction:
    action = types.CodeAction(
        fix.title, kind=types.CodeActionKind.QuickFix, diagnostics=[diagnostic(finding, document.content)]
    )
    if isinstance(fix, Replace):
        action.edit = _edit(fix, document if fix.path == document.name else documents.at(fix.path), documents)
    else:
        name = IGNORE_FILE if isinstance(fix, Ignore) else "lspAgent.trust"
        action.command = types.Command(fix.title, name, arguments=[{"uri": document.uri}])
    return action


def _edit(fix: Replace, document: Document | None, documents: Documents) -> types.WorkspaceEdit:
    if document is None:
        # Fixes to other files only insert lines, which needs no knowledge of their text.
        start = types.Position(fix.span.line, 0)
        edit = types.TextEdit(types.Range(start, start), fix.text)
        return types.WorkspaceEdit(changes={documents.uri(fix.path): [edit]})
    where = range_of(fix.span, document.content)
    if fix.end_line is not None:
        last = fix.end_line >= len(document.lines)
        where.end = document.position(len(document.text)) if last else document.at(fix.end_line, 0)
    text = fix.text.replace("\n", "\r\n") if "\r\n" in document.text else fix.text
    return types.WorkspaceEdit(changes={document.uri: [types.TextEdit(where, text)]})
