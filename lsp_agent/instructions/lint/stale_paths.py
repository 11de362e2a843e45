"""Paths in the text that do not exist. Much that has a slash is no path, so each needs evidence."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from lsp_agent.instructions.imports import FILE_SUFFIXES, locate
from lsp_agent.instructions.lint.findings import Finding, Replace
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.page import MASK, Page, Span
from lsp_agent.instructions.shelf import is_folder, present
from lsp_agent.system.files import real
from lsp_agent.workspace.git import is_ignored

MAX_FINDINGS = 50  # Each costs a question to git.

_LINK = re.compile(r"\]\(<?([^\s()<>#?\0]++)[^()\n]*+\)")
_PATH = re.compile(r"((?:\./)?\.?\w[\w.-]*+/[\w./-]*+)(?:(?:::?|#)[\w:.()-]+)?")
_BARE = re.compile(r"(?<![^\s(*])(?<!\]\()(?:\./)?\w[\w.-]*+/[\w./-]*[\w/](?=[.,;:)*]*(?:\s|$))")
_PLACEHOLDER = re.compile(
    r"path/to|\.\.\.|(?i:(?<![a-z])(?:foo|bar|baz|xxx+|xyz|nnn+|yyyy\w*|name|your|my|some|slug)(?![a-z]))"
    r"|(?:My|Your|Some|Example|Foo)[A-Z]|[a-z]Name\b|\b[A-Z]\b|[A-Z]{2,}[_/]"
)
# The sentence tells of something made later, gone already, optional, elsewhere, or only imagined.
_NOT_HERE = re.compile(
    r"\b(?:created|generated|produced|emitted|optional|planned|future|upcoming|upstream|former(?:ly)?|previously"
    r"|deprecated|used to|no longer|not yet|todo|removed|deleted|moved|renamed|gone|exists?|branch(?:es)?"
    r"|if (?:present|any|there|missing|needed)|(?:will|would) (?:be|go|live|hold|contain))\b"
    r"|(?<!this )(?<!the )\b(?:repo|repository|container|bucket)\b"
    # These count only before the path: after it, they say what the file does.
    r"|\b(?:(?:creat|generat|produc|emit|output|scaffold|prefix|example|imagin|suppos|endpoint)\w*"
    r"|e\.g|such as|like|for instance|instead of|rather than|there is no|a new|(?:not|never|\w+n.t) add"
    r"|(?:writ|sav|cop|buil|compil|install)\w+ .*\b(?:to|into))\b(?=.*\0)",
    re.IGNORECASE,
)
_NOT_HERE_HEADING = re.compile(
    r"\b(?:example|plan|roadmap|future|todo|branch|output|generated|history)", re.IGNORECASE
)
_MADE_BY_TOOLS = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|out|target|bin|obj|vendor|coverage|tmp|temp|logs?|venv|generated"
    r"|__pycache__|\.(?!github/|claude/(?:rules|skills|agents|commands)/)\w[^/]*)(?:/|$)|\.local\b"
)
_SOURCE_FOLDERS = ("src", "packages", "apps", "scripts")
_USUAL_FOLDERS = (*_SOURCE_FOLDERS, "lib", "app", "api", "docs", "test", "tests", "config", "tools")
_ALSO_IN_PACKAGES = (".js", ".mjs", ".css", ".h", ".hpp", ".json", ".html", ".proto")


def links(page: Page) -> Iterator[tuple[str, Span]]:
    """The relative targets of Markdown links."""
    for number, line in page.prose.items():
        for found in _LINK.finditer(line):
            if not re.search(r"^[/~]|[:{}$*@]|^www\.", found[1]):
                yield unquote(found[1]).replace("\0", ""), Span(number, *found.span(1))


def stale_path_findings(subject: Subject, tree: Tree) -> Iterator[Finding]:
    asked = 0
    for name, span, linked in _absent(subject, tree):
        if (asked := asked + 1) > MAX_FINDINGS:
            return
        start = real(subject.path).parent if linked else subject.base
        # Only with a name below it can git tell that a missing folder would be ignored.
        probe = f"{name}file" if name.endswith("/") else name
        if not subject.personal and any(is_ignored(locate(probe, folder)) for folder in {start, tree.top}):
            continue
        fixes = []
        if not subject.personal and len(found := tree.named(PurePosixPath(name).name)) == 1:
            now = Path(os.path.relpath(tree.top / found[0], start)).as_posix() + "/" * name.endswith("/")
            fixes.append(
                Replace(f"Change to {now}", subject.path, span, now.replace(" ", "%20") if linked else now)
            )
        yield Finding(subject.path, span, "stale-path", f"{name} does not exist.", fixes=fixes)


def _absent(subject: Subject, tree: Tree) -> Iterator[tuple[str, Span, bool]]:
    starts = dict.fromkeys(
        (subject.base, real(subject.path).parent, subject.path.parent, subject.root, tree.top)
    )

    def exists(name: str) -> bool:
        return any(present(locate(name, start)) for start in starts)

    if not subject.personal or subject.sort in ("index", "skill"):
        for name, span in links(subject.page):
            is_path = PurePosixPath(name).suffix.lower() in FILE_SUFFIXES or name.endswith("/")
            within = subject.personal or locate(name, subject.path.parent).is_relative_to(tree.top)
            unreal = subject.sort != "index" and _PLACEHOLDER.search(name)
            if is_path and within and not unreal and not exists(name):
                yield name, span, True
    if subject.personal or not tree.complete:
        return
    for name, span in _named(subject.page):
        plain = name.removeprefix("./").rstrip("/")
        if (
            _PLACEHOLDER.search(name)
            or _MADE_BY_TOOLS.search(plain)
            or exists(name)
            or tree.has_ending(plain)
        ):
            continue
        if _surely_a_path(subject, name, tree):
            yield name, span, False


def _named(page: Page) -> Iterator[tuple[str, Span]]:
    """What has the form of a path, in sentences that speak of this project as it is."""
    heading = lead_in = ""
    for block in page.blocks:
        if block.kind not in ("p", "html"):
            heading, lead_in = block.text, ""
        lines = [page.prose[number] for number in range(block.first, block.end)]
        if not re.match(r"\s*(?:[-*+]|\d+[.)])\s", lines[0]):
            lead_in = ""
        if not _NOT_HERE_HEADING.search(heading) and not _NOT_HERE.search(lead_in + MASK):
            for offset, line in enumerate(lines):
                number = block.first + offset
                found = [(bare[0], Span(number, *bare.span())) for bare in _BARE.finditer(line)]
                found = [(name, span) for name, span in found if PurePosixPath(name).suffix in FILE_SUFFIXES]
                for code, span in page.code_spans(number):
                    if path := _PATH.fullmatch(code):
                        found.append((path[1], Span(number, span.start, span.start + len(path[1]))))
                for name, span in found:
                    if not _NOT_HERE.search(_sentence(lines, offset, span)):
                        yield name, span
        if block.text.rstrip("*_").endswith(":"):
            lead_in = lines[-1][-300:]


def _sentence(lines: list[str], offset: int, span: Span) -> str:
    """The words around a span, which is masked. Those of a table's row end with the row."""
    line = lines[offset]
    before, after = line[max(0, span.start - 300) : span.start], line[span.end : span.end + 300]
    if not line.lstrip().startswith("|"):
        before = " ".join([*(near[-300:] for near in lines[max(0, offset - 1) : offset]), before])
        after = " ".join([after, *(near[:300] for near in lines[offset + 1 : offset + 2])])
    stop = r"(?<!e\.g)[.!?]\s"
    return MASK.join(
        part.replace(MASK, " ") for part in (re.split(stop, before)[-1], re.split(stop, after)[0])
    )


def _surely_a_path(subject: Subject, name: str, tree: Tree) -> bool:
    path = PurePosixPath(name)
    first = path.parts[0]
    starts = (subject.base, subject.path.parent, tree.top)
    anchored = name.startswith("./") or any(is_folder(start / first) for start in starts)
    if subject.sort in ("skill", "command", "agent"):
        # These often name what they are about to make.
        return path.suffix in FILE_SUFFIXES and any(is_folder(start / path.parent) for start in starts)
    if name.endswith("/"):
        return anchored or "." not in first
    if path.suffix in FILE_SUFFIXES:
        return anchored or first in _USUAL_FOLDERS or not ("." in first or path.suffix in _ALSO_IN_PACKAGES)
    return anchored and first in _SOURCE_FOLDERS and not path.suffix and not path.name[0].isupper()
