"""Imports that do not load."""

import difflib
import os
from collections.abc import Iterator
from pathlib import Path

from lsp_agent.instructions.imports import MAX_HOPS, meant_as_file
from lsp_agent.instructions.lint.findings import Finding, Fix, Replace, Severity, Trust
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.lint.wording import Wording, is_made_by_tools, is_made_up
from lsp_agent.instructions.page import Import
from lsp_agent.instructions.shelf import is_file, present
from lsp_agent.instructions.walk import Skipped
from lsp_agent.system.files import real, within

MAX_SUGGESTIONS = 3

_CODES = {
    "missing": "broken-import",
    "unreadable": "broken-import",
    "too-deep": "import-too-deep",
    "cycle": "import-cycle",
    "unapproved": "unapproved-import",
}


def import_findings(subject: Subject, tree: Tree) -> Iterator[Finding]:
    if not subject.imports_load:
        yield from _broken_mentions(subject, tree)
        return
    for skip in subject.stage.skips(real(subject.path)):
        if not skip.via or skip.cause not in _CODES:
            continue
        if skip.cause == "missing" and not present(skip.path) and _is_optional(subject, skip.path, tree):
            continue
        if subject.is_self(skip.via[-1][0]):
            yield _direct(subject, skip, tree)
        elif subject.is_self(skip.via[0][0]) and skip.cause in ("too-deep", "cycle"):
            # These are faults of a whole chain, and nobody would open its last file to find them.
            found = skip.via[0][1]
            fixes = [_import_here(subject, found, skip.path)] if skip.cause == "too-deep" else []
            yield Finding(subject.path, found.span, _CODES[skip.cause], _message(subject, skip), fixes=fixes)


def _direct(subject: Subject, skip: Skipped, tree: Tree) -> Finding:
    found = skip.via[-1][1]
    fixes: list[Fix] = list(_corrections(subject, found, tree)) if skip.cause == "missing" else []
    if skip.waits_for == "trust":
        fixes.append(Trust(skip.want))
    fixes.append(_as_text(subject, found))
    code = _CODES[skip.cause]
    severity: Severity = "error" if code == "broken-import" else "warning"
    return Finding(subject.path, found.span, code, _message(subject, skip), severity, fixes)


def _message(subject: Subject, skip: Skipped) -> str:
    chain = " → ".join(subject.shown(path) for path in (*(path for path, _ in skip.via), skip.path))
    if skip.cause == "cycle":
        return f"These imports form a cycle: {chain}. Each file loads once, so the last import does nothing."
    if skip.cause == "too-deep":
        return f"{subject.shown(skip.path)} does not load: imports go only {MAX_HOPS} deep ({chain})."
    if skip.cause == "missing":
        what = "is a folder, and only files can be imported" if present(skip.path) else "does not exist"
        return f"This import does not load: {skip.path} {what}."
    return f"This import does not load. Tried {skip.path}: {skip.reason.rstrip('.')}."


def _broken_mentions(subject: Subject, tree: Tree) -> Iterator[Finding]:
    if subject.sort not in ("skill", "command") or subject.personal:
        return
    wording = Wording(subject.page)
    for found in subject.page.imports:
        path = subject.target(found.name)
        if present(path) or not meant_as_file(found.name, subject.root) or tree.has_ending(found.name):
            continue
        if is_made_up(found.name) or wording.doubts(found.span) or _is_optional(subject, path, tree):
            continue
        if within(path, tree.top) and is_made_by_tools(found.name.removeprefix("./")):
            continue
        message = f"This file cannot be attached: {path} does not exist."
        yield Finding(subject.path, found.span, "broken-import", message, fixes=[_as_text(subject, found)])


def _is_optional(subject: Subject, path: Path, tree: Tree) -> bool:
    """A shared file may import what only some people have: a file in their home, or an ignored one."""
    if subject.personal or subject.path.name == "CLAUDE.local.md":
        return False
    if within(path, tree.top):
        return tree.may_lack(path)
    return any(
        found.name.startswith("~/") and subject.target(found.name) == path for found in subject.page.imports
    )


def _corrections(subject: Subject, found: Import, tree: Tree) -> Iterator[Replace]:
    """A file of the same name elsewhere, or one of nearly the same name in the same folder."""
    missing = subject.target(found.name)
    moved = [tree.top / path for path in tree.named(missing.name)]
    try:
        names = [path.name for path in missing.parent.iterdir()]
    except OSError:
        names = []
    misspelt = [missing.parent / name for name in difflib.get_close_matches(missing.name, names, cutoff=0.75)]
    candidates = [
        path for path in dict.fromkeys(misspelt + moved) if is_file(path) and not subject.is_self(path)
    ]
    for path in candidates[:MAX_SUGGESTIONS]:
        written = import_line(path, subject.path)
        yield Replace(f"Change to {written}", subject.path, found.span, written)


def _as_text(subject: Subject, found: Import) -> Replace:
    written = subject.page.lines[found.span.line][found.span.start : found.span.end]
    return Replace(
        "Put it in backticks, so that it is not an import", subject.path, found.span, f"`{written}`"
    )


def _import_here(subject: Subject, found: Import, path: Path) -> Replace:
    written = subject.page.lines[found.span.line][found.span.start : found.span.end]
    added = import_line(path, subject.path)
    return Replace(f"Import {subject.shown(path)} from here", subject.path, found.span, f"{written} {added}")


def import_line(path: Path, importer: Path) -> str:
    return "@" + Path(os.path.relpath(path, real(importer).parent)).as_posix().replace(" ", "\\ ")
