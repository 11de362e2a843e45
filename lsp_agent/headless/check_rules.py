"""What `lsp-agent check` finds about a project's checks: those that do not load, and new breaches."""

from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import CheckFiles
from lsp_agent.checks.hookify import FILE_NAME
from lsp_agent.checks.since import breaches_in, changed_files
from lsp_agent.checks.sources import lost_source
from lsp_agent.instructions.lint.findings import Finding, Severity
from lsp_agent.instructions.page import Span
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.files import real, within
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.text import one_line
from lsp_agent.workspace.git import repository_root

_TOP = Span(0, 0, 0)


async def rule_findings(root: Path, paths: list[Path], since: str | None) -> dict[Path, list[Finding]]:
    """By file. Personal checks count only if they are named, so that everyone gets the same result."""
    source = SettingsSource(root)
    is_personal = any(within(path, real(claude_folder())) or FILE_NAME.fullmatch(path.name) for path in paths)
    files = CheckFiles(source, Policy(source).readable, shared_only=not is_personal)

    def is_asked(path: Path) -> bool:
        return any(within(path, given) for given in paths)

    try:
        changed = [] if since is None else await changed_files(root, since)
        loaded = await files.load([*paths, *(file.path for file in changed)])
        found = await breaches_in(repository_root(root) or root, changed, loaded.checks, files.matcher)
    finally:
        await files.close()
    # A check that does not load might have covered the paths, wherever its own file is.
    findings = [
        Finding(fault.path, Span(fault.line, 0, 0), "bad-check", fault.message, "error")
        for fault in loaded.faults
        if since is not None or root in paths or is_asked(fault.path)
    ]
    for breach in (breach for breach in found.breaches if is_asked(breach.path)):
        # The line is not quoted: a check may be for secrets, and a CI log is often public.
        span = Span(match.line, match.column, match.column) if (match := breach.match) else _TOP
        severity: Severity = "warning" if breach.check.warns else "error"
        findings.append(Finding(breach.path, span, "breach", _words(breach.check), severity))
    for (check, path), reason in found.unchecked.items():
        if is_asked(path):
            findings.append(Finding(path, _TOP, "unchecked", f"{check.name} could not be tested: {reason}."))
    examined = {c.file: c for c in loaded.checks if c.file and since is None and is_asked(c.file)}
    findings += [
        Finding(file, _TOP, "lost-source", lost) for file, c in examined.items() if (lost := lost_source(c))
    ]
    checked: dict[Path, list[Finding]] = {
        path: [] for path in (*examined, *(file.path for file in changed)) if is_asked(path)
    }
    for finding in sorted(findings, key=lambda each: (each.span.line, each.span.start)):
        checked.setdefault(finding.path, []).append(finding)
    return checked


def _words(check: Check) -> str:
    return f"{one_line(check.rule, 300)} (check {check.name})"
