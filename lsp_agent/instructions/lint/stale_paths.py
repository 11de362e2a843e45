"""Paths in the text that do not exist. Much that has a slash is no path, so each needs evidence."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from lsp_agent.instructions.imports import FILE_SUFFIXES, locate
from lsp_agent.instructions.lint.findings import Finding, Replace
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.lint.wording import Wording, is_made_by_tools, is_made_up
from lsp_agent.instructions.page import MASK, Page, Span
from lsp_agent.instructions.shelf import is_folder, present
from lsp_agent.system.files import real

MAX_FINDINGS = 50  # Each costs a question to git.

_LINK = re.compile(r"\]\(<?([^\s()<>#?\0]++)[^()\n]*+\)")
_PATH = re.compile(r"((?:\./)?\.?\w[\w.-]*+/[\w./-]*+)(?:(?:::?|#)[\w:.()-]+)?")
_BARE = re.compile(r"(?<![^\s(*])(?<!\]\()(?:\./)?\w[\w.-]*+/[\w./-]*[\w/](?=[.,;:)*]*(?:\s|$))")
_BRACKET = re.compile(r"\\.|[\[\]]")
# Git keeps no empty folder, and these are often empty.
_HOLDS_WORK = re.compile(
    r"(?:^|/)(?:archived?|ready|active|done|completed?|pending|in[-_]?progress|(?:in|out)box|drafts?|reviews?|wip"
    r"|staging|backlog|queue|scratch|cache|uploads|downloads|artifacts|data|specs|changes|plans|proposals"
    r"|results|reports|worktrees|backups?|screenshots|sessions|tasks|notes)/$"
)
_SOURCE_FOLDERS = ("src", "packages", "apps", "scripts")
_USUAL_FOLDERS = (*_SOURCE_FOLDERS, "lib", "app", "api", "docs", "test", "tests", "config", "tools")
_IN_ANY_PROJECT = (
    "docs",
    ".github",
    ".github/workflows",
    ".claude/rules",
    ".claude/agents",
    ".claude/commands",
)
_ALSO_IN_PACKAGES = (".js", ".mjs", ".css", ".h", ".hpp", ".json", ".html", ".proto")


def links(page: Page) -> Iterator[tuple[str, Span]]:
    """The relative targets of Markdown links."""
    for number in page.prose:
        for _, found in _links_in(page, number):
            if not re.search(r"^[/~]|[:{}$*@]|^www\.", found[1]):
                yield unquote(found[1]).replace("\0", ""), Span(number, *found.span(1))


def _links_in(page: Page, number: int) -> Iterator[tuple[range, re.Match[str]]]:
    """The columns of each link's text, and its target. An escaped bracket makes no link."""
    line = page.prose[number]
    above = [mark[0] for mark in _BRACKET.finditer(page.prose.get(number - 1, ""))]
    opened = [0] if above.count("[") > above.count("]") else []
    for mark in _BRACKET.finditer(line):
        if mark[0] == "[":
            opened.append(mark.start())
        elif mark[0] == "]" and opened:
            text = range(opened.pop(), mark.start())
            if found := _LINK.match(line, mark.start()):
                yield text, found


def stale_path_findings(subject: Subject, tree: Tree) -> Iterator[Finding]:
    asked = 0
    for name, span, linked in _absent(subject, tree):
        if (asked := asked + 1) > MAX_FINDINGS:
            return
        start = real(subject.path).parent if linked else subject.base
        # Only with a name below it can git tell that a missing folder would be ignored.
        probe = f"{name}file" if name.endswith("/") else name
        if not subject.personal and any(tree.may_lack(locate(probe, folder)) for folder in {start, tree.top}):
            continue
        if not linked and not _history_agrees(subject, name, tree):
            continue
        fixes = []
        if not subject.personal and len(found := tree.named(PurePosixPath(name).name)) == 1:
            now = Path(os.path.relpath(tree.top / found[0], start)).as_posix() + "/" * name.endswith("/")
            fixes.append(
                Replace(f"Change to {now}", subject.path, span, now.replace(" ", "%20") if linked else now)
            )
        yield Finding(subject.path, span, "stale-path", f"{name} does not exist.", fixes=fixes)


def _starts(subject: Subject, tree: Tree) -> set[Path]:
    """The folders that a path in the page may be relative to."""
    return {subject.base, real(subject.path).parent, subject.path.parent, subject.root, tree.top}


def _history_agrees(subject: Subject, name: str, tree: Tree) -> bool:
    """A path that was already absent when its line was committed is mostly meant to be."""
    commit = tree.history.first_naming(real(subject.path), name)
    if commit is None:
        return True
    places = [start / name for start in _starts(subject, tree)]
    if tree.history.had_any(commit, places):
        return True
    folders = [place.parent for place in places if "/" in name.strip("./") and is_folder(place.parent)]
    path = PurePosixPath(name)
    return bool(folders) and (tree.history.is_new or _has_moved(path, tree) or _is_misspelled(path, folders))


def _is_misspelled(path: PurePosixPath, folders: list[Path]) -> bool:
    """A name with a number may well be the next of a series."""
    names = [entry.name for folder in folders for entry in folder.glob(f"*{path.suffix}")]
    return not re.search(r"\d", path.stem) and bool(difflib.get_close_matches(path.name, names, cutoff=0.9))


def _absent(subject: Subject, tree: Tree) -> Iterator[tuple[str, Span, bool]]:
    starts, wording = _starts(subject, tree), Wording(subject.page)

    def exists(name: str) -> bool:
        return any(present(locate(name, start)) for start in starts)

    if not subject.personal or subject.sort in ("index", "skill"):
        for name, span in links(subject.page):
            is_path = PurePosixPath(name).suffix.lower() in FILE_SUFFIXES or name.endswith("/")
            within = subject.personal or locate(name, subject.path.parent).is_relative_to(tree.top)
            if not is_path or not within or exists(name):
                continue
            if subject.sort == "index" or not (is_made_up(name) or wording.is_unreal(span)):
                yield name, span, True
    if subject.personal or not tree.complete:
        return
    named = list(_named(subject.page))
    here = {name for name, _ in named if exists(name) or tree.has_ending(name.removeprefix("./").rstrip("/"))}
    absent = [(name, span) for name, span in named if name not in here]
    # What one sentence says is made or optional is so in the others too.
    doubted = {name for name, span in absent if wording.doubts(span) or wording.has_other_root(span)}
    known = {PurePosixPath(name).parent for name in here if not name.endswith("/")}
    for name, span in absent:
        if name in doubted or is_made_up(name) or is_made_by_tools(name.removeprefix("./").rstrip("/")):
            continue
        is_quoted = subject.page.prose[span.line][span.start] == MASK
        if (
            not is_quoted
            and name.count("/") == 1
            and not any(is_folder(start / name.partition("/")[0]) for start in starts)
        ):
            continue  # The slash may mean "or".
        if _surely_a_path(subject, name, tree, wording.is_english, known):
            yield name, span, False


def _named(page: Page) -> Iterator[tuple[str, Span]]:
    """What has the form of a path. A link's text is left out, since its target says where the file is."""
    for number, line in page.prose.items():
        found = [(bare[0], Span(number, *bare.span())) for bare in _BARE.finditer(line)]
        found = [(name, span) for name, span in found if PurePosixPath(name).suffix in FILE_SUFFIXES]
        for code, span in page.code_spans(number):
            if path := _PATH.fullmatch(code):
                found.append((path[1], Span(number, span.start, span.start + len(path[1]))))
        if found:
            in_links = {column for text, _ in _links_in(page, number) for column in text}
            yield from ((name, span) for name, span in found if span.start not in in_links)


def _surely_a_path(
    subject: Subject, name: str, tree: Tree, is_english: bool, known: set[PurePosixPath]
) -> bool:
    """`known` has the folders in which the page names a file that does exist."""
    path = PurePosixPath(name)
    first = path.parts[0] if path.parts else ""
    starts = (subject.base, subject.path.parent, tree.top)
    anchored = name.startswith("./") or any(is_folder(start / first) for start in starts)
    has_folder = path.suffix in FILE_SUFFIXES and any(is_folder(start / path.parent) for start in starts)
    if subject.sort in ("skill", "command", "agent"):
        # These often name what they are about to make, or are written for any project.
        is_general = path.parent.as_posix() in _IN_ANY_PROJECT or not is_english
        return has_folder and (not is_general or path.parent in known or _has_moved(path, tree))
    if not is_english:
        return has_folder or (anchored and _has_moved(path, tree))
    if name.endswith("/"):
        return not _HOLDS_WORK.search(name) and (anchored or "." not in first)
    if path.suffix in FILE_SUFFIXES:
        return anchored or first in _USUAL_FOLDERS or not ("." in first or path.suffix in _ALSO_IN_PACKAGES)
    return anchored and first in _SOURCE_FOLDERS and not path.suffix and not path.name[0].isupper()


def _has_moved(path: PurePosixPath, tree: Tree) -> bool:
    """One file has its name elsewhere, or it has become a folder or changed its suffix."""
    return len(tree.named(path.name)) == 1 or tree.has_ending((path.parent / path.stem).as_posix())
