"""`lsp-agent check`: the editor's findings about instructions, settings and checks, for CI."""

import asyncio
import json
import os
import sys
from collections.abc import Container
from pathlib import Path

from lsp_agent.checks.since import changed_files
from lsp_agent.headless.check_rules import rule_findings
from lsp_agent.instructions.lint.findings import Finding
from lsp_agent.instructions.lint.subject import place_of
from lsp_agent.instructions.lint.survey import closed_folders, files_below, survey
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.page import Span
from lsp_agent.instructions.shelf import is_folder, present, project_top
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.paths import joined


def run(paths: list[Path], as_json: bool, since: str | None = None) -> int:
    """0 if all is sound, 1 if there are findings, 2 if a path cannot be checked."""
    here = real(Path.cwd())
    checked: dict[Path, list[Finding]] = {}
    try:
        for root, group in _by_project(paths or [here], here, since).items():
            checked |= asyncio.run(rule_findings(root, group, since))
            if since is None:
                checked |= _check(root, group, checked)
    except UserError as error:
        print(f"lsp-agent check: {error}", file=sys.stderr)
        return 2
    findings = _each_once(checked)
    if as_json:
        print(json.dumps([_as_json(finding, here) for finding in findings], indent=2))
    else:
        for finding in findings:
            line = (
                f"{shown(finding.path, here)}:{finding.span.line + 1}: {finding.severity}: {finding.message}"
            )
            # A file's name or text must not begin a line of its own, which CI could take for a command.
            print("".join(c if c.isprintable() else " " for c in line), f"[{finding.code}]")
        files = _count(len(set(map(real, checked))), "file")
        print(f"{_count(len(findings), 'finding')} in {files}.", file=sys.stderr)
    return 1 if findings else 0


def _each_once(checked: dict[Path, list[Finding]]) -> list[Finding]:
    """A file that links give several names is reported under its own name, or else under the first."""
    owners: dict[tuple[Path, Span, str], Path] = {}

    def owner(finding: Finding) -> Path:
        is_about_name = finding.code in ("not-loaded", "local-not-ignored", "breach", "unchecked")
        key = finding.path if is_about_name else real(finding.path), finding.span, finding.code
        return owners.setdefault(key, finding.path)

    kept = {
        path: [finding for finding in checked[path] if owner(finding) == finding.path]
        for path in sorted(checked, key=lambda path: (real(path) != path, path))
    }
    return [finding for path in sorted(kept) for finding in kept[path]]


def _by_project(paths: list[Path], here: Path, since: str | None) -> dict[Path, list[Path]]:
    groups: dict[Path, list[Path]] = {}
    for given in paths:
        path = Path(os.path.normpath(joined(here, str(given))))
        if not present(path) and not (since and _was_deleted(here, path, since)):
            raise UserError(f"{given} does not exist.")
        if not path.is_relative_to(here):  # Inside the project, a file is known by its link's name.
            path = real(path) if is_folder(path) else real(path.parent) / path.name
        folder = path if is_folder(path) else path.parent
        if path.is_relative_to(here) or path.is_relative_to(real(claude_folder())):
            root = here
        else:
            root = project_top(next((up.parent for up in path.parents if up.name == ".claude"), folder))
        groups.setdefault(root, []).append(path)
    return groups


def _was_deleted(here: Path, path: Path, since: str) -> bool:
    """A list of changed files, as CI passes it, names deleted ones too."""
    return any(file.old_path.is_relative_to(path) for file in asyncio.run(changed_files(here, since)))


def _check(root: Path, paths: list[Path], checks: Container[Path]) -> dict[Path, list[Finding]]:
    source = SettingsSource(root, Flags())
    policy = Policy(source, lambda: ())
    instructions = Instructions(source, policy.readable)
    tree = asyncio.run(Tree.of(project_top(root)))
    files = [file for path in paths for file in (files_below(path, tree) if is_folder(path) else [path])]
    if root in paths:
        # What loads from the folders above is this project's concern too, and so is its memory.
        walk = instructions.walk()
        above = [file.path for file in walk.files] + [skip.path for skip in walk.skipped if not skip.via]
        files += [path for path in above if path.is_relative_to(tree.top) and place_of(path, root)]
        files += filter(present, [instructions.memory.index_path])
    checked = survey(instructions, files, tree) | (closed_folders(instructions) if root in paths else {})
    for path in filter(present, source.files()):
        if any(path.is_relative_to(given) for given in paths):
            checked[path] = [
                Finding(path, Span(problem.line - 1, 0, 0), "settings", problem.message)
                for problem in policy.problems()
                if problem.path == path and not problem.valid
            ]
    for path in paths:
        if not is_folder(path) and path not in checked and path not in checks:
            print(f"{shown(path, root)} is not an instruction or settings file; skipped.", file=sys.stderr)
    return checked


def _as_json(finding: Finding, here: Path) -> dict[str, object]:
    return {
        "file": shown(finding.path, here),
        "line": finding.span.line + 1,
        "column": finding.span.start + 1,
        "severity": finding.severity,
        "code": finding.code,
        "message": finding.message,
    }


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
