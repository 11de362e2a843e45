"""What a file costs and when it loads, and what its imports and globs stand for."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from lsp_agent.instructions import memory
from lsp_agent.instructions.imports import locate
from lsp_agent.instructions.lint.stale_paths import links
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.page import MASK, Span
from lsp_agent.instructions.shelf import is_file, is_folder
from lsp_agent.system.files import real

Tokens = Callable[[str], int]

MAX_SHOWN = 10
MAX_COMPLETIONS = 500


def cost_line(subject: Subject, tokens: Tokens) -> str:
    page = subject.page
    if subject.skipped and subject.skipped.cause in ("unreadable", "unapproved"):
        return f"Does not load: {subject.skipped.reason}"
    own = tokens(memory.loaded_part(page.text)[0] if subject.sort == "index" else page.text)
    imported = sum(tokens(text) for text in _imported_texts(subject)) if subject.imports_load else 0
    cost = f"{own:,} tokens" + (f", {own + imported:,} with imports" if imported else "")
    return f"{cost} · {_when(subject, tokens)}"


def _when(subject: Subject, tokens: Tokens) -> str:
    page = subject.page
    if subject.sort in ("skill", "command", "agent"):
        when = "loads in the subagent's own context" if subject.sort == "agent" else "loads when it is used"
        if page.front.flag("disable-model-invocation", False):
            return f"{when}, and only you can use it"
        return f"{when}; its description, {tokens(page.front.text('description')):,} tokens, always loads"
    if subject.sort == "topic":
        return "is read on demand"
    if (
        subject.sort == "rule"
        and page.scope.globs
        and not (subject.skipped and subject.skipped.cause == "excluded")
    ):
        return f"loads for files that match {', '.join(glob.written for glob in page.scope.globs)[:200]}"
    if subject.skipped and not subject.loaded:
        return f"does not load: {subject.skipped.reason}"
    loaded = subject.loaded
    if loaded and loaded.reason.startswith("imported"):
        return loaded.reason
    if (
        subject.sort == "index"
        or subject.root.is_relative_to(subject.base)
        or (loaded and loaded.kind == "base")
    ):
        return "loads in every conversation"
    return f"loads for files in {subject.shown(subject.base)}/"


def _imported_texts(subject: Subject) -> Iterator[str]:
    files = {real(file.path): file for file in subject.walk.files}
    waiting = [file for file in [files.pop(real(subject.path), None)] if file]
    while waiting:
        importer = waiting.pop()
        for found in subject.walk.page_of(importer).imports:
            if file := files.pop(real(locate(found.name, real(importer.path).parent)), None):
                waiting.append(file)
                yield file.text


def targets(subject: Subject) -> list[tuple[Span, Path]]:
    """The imports and links that lead to a file."""
    found = [(item.span, subject.target(item.name)) for item in subject.page.imports]
    found += [(span, locate(name, real(subject.path).parent)) for name, span in links(subject.page)]
    return [(span, path) for span, path in found if is_file(path)]


def describe(subject: Subject, line: int, column: int, tree: Tree, tokens: Tokens) -> tuple[Span, str] | None:
    """Markdown about the import or the glob at that place."""
    page = subject.page
    for found in page.imports:
        if found.span.holds(line, column) and (text := _about_import(subject, found.name, tokens)):
            return found.span, text
    if subject.sort != "rule" or not page.scope.globs:
        return None
    here = [written for written, number in page.front.fields["paths"].items() if number == line]
    for glob in (glob for glob in page.scope.globs if glob.written in here):
        span = page.locate(glob.written, line)
        if span.holds(line, column) and (files := tree.matching(glob, subject.base)) is not None:
            verb = "leaves out" if glob.negated else "matches"
            rows = [f"- {_code(file)}" for file in files[:MAX_SHOWN]]
            rows += [f"- and {len(files) - MAX_SHOWN:,} more"] * (len(files) > MAX_SHOWN)
            count = f"{len(files):,} file{'s' * (len(files) != 1)}"
            return span, "\n".join([f"{_code(glob.written)} {verb} {count}", "", *rows]).strip()
    return None


def _about_import(subject: Subject, name: str, tokens: Tokens) -> str | None:
    path = subject.target(name)
    title = _code(subject.shown(path))
    if not subject.imports_load:
        return f"{title} is attached when this is used." if is_file(path) else None
    # Only what loads is shown, so that a hover never puts a secret on the screen.
    if file := next((file for file in subject.walk.files if real(file.path) == real(path)), None):
        lines = file.text.split("\n")
        start = "\n".join(line[:200] for line in lines[:MAX_SHOWN])
        fence = "`" * max(3, _longest_backticks(start) + 1)
        size = f"{tokens(file.text):,} tokens, {len(lines):,} line{'s' * (len(lines) != 1)}"
        return f"{title}: {size}\n\n{fence}\n{start}\n{fence}"
    skip = next((skip for skip in subject.walk.skipped if skip.path == path), None)
    return f"{title} does not load: {_code(skip.reason)}" if skip else None


def completions(
    subject: Subject, line: int, column: int, readable: Callable[[Path], bool]
) -> tuple[Span, list[str]] | None:
    """What can follow the `@folder/` before the cursor, and the stretch that it replaces."""
    before = subject.page.prose.get(line, "")[max(0, column - 1000) : column]
    typed = re.search(rf"(?<!\S)@((?:\\ |[^\s{MASK}])*)$", before)
    if not typed:
        return None
    folder, slash, start = typed[1].rpartition("/")
    origin = real(subject.path).parent if subject.imports_load else subject.root
    try:
        entries = sorted(locate((folder + slash).replace("\\ ", " "), origin).iterdir())
    except OSError:
        return None
    wanted = start.replace("\\ ", " ").lower()
    fitting = [
        entry
        for entry in entries
        if entry.name.lower().startswith(wanted) and entry.name != ".git" and entry != subject.path
    ]
    names = [
        entry.name.replace(" ", "\\ ") + "/" * is_folder(entry)
        for entry in fitting[:MAX_COMPLETIONS]
        if readable(entry) and entry.name.isprintable()
    ]
    return Span(line, column - len(start), column), names


def _code(text: str) -> str:
    """Inline code that the text cannot end."""
    text = " ".join(text.splitlines())
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
