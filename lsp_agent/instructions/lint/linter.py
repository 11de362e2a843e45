"""All the findings for one file."""

import re
from collections.abc import Iterator
from pathlib import Path

from lsp_agent.instructions import memory
from lsp_agent.instructions.definitions import definition_fault, definition_remarks, is_note
from lsp_agent.instructions.globs import Glob
from lsp_agent.instructions.lint.findings import Finding, Fix, Ignore, Replace, Severity, Trust
from lsp_agent.instructions.lint.glob_index import fixed_start
from lsp_agent.instructions.lint.import_checks import import_findings, import_line
from lsp_agent.instructions.lint.repeats import repeat_findings
from lsp_agent.instructions.lint.stale_paths import stale_path_findings
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.page import Span
from lsp_agent.instructions.shelf import present
from lsp_agent.system.files import real
from lsp_agent.workspace.git import is_ignored, repository_root

MAX_LINES = 200
MAX_SKILL_LINES = 500  # A skill costs nothing until it is used.
MAX_FINDINGS = 200

_MEANT_PATHS = ("globs", "glob", "path", "applyto")
_DOCUMENT = re.compile(
    r"agents/(?:.*/)?(?:_|[A-Z_-]+\.md$|(?:docs?|references?|templates?|examples?|shared)/)"
    r"|(?i:readme|index|guide|template|reference|overview|usage)s?\.md$"
)


def lint(subject: Subject, tree: Tree) -> list[Finding]:
    found = [*_not_loaded(subject), *import_findings(subject, tree)]
    if subject.sort != "imported":
        found += [*_front_matter(subject), *_length(subject), *stale_path_findings(subject, tree)]
    if subject.sort == "rule":
        found += [*_cursor_keys(subject), *_globs(subject, tree)]
    if subject.sort == "instructions":
        found += [*_hidden_agents_file(subject), *_unignored_local_file(subject)]
    # An imported document has readers of its own, for whom it must be complete.
    if subject.sort in ("instructions", "rule"):
        found += repeat_findings(subject)
    once = {(finding.span.line, finding.span.start, finding.code): finding for finding in reversed(found)}
    return [once[key] for key in sorted(once)][:MAX_FINDINGS]


def _not_loaded(subject: Subject) -> Iterator[Finding]:
    skip = subject.skipped
    if skip and skip.cause in ("unreadable", "unapproved"):
        fixes = [Trust(skip.want)] if skip.want else []
        message = f"This file does not load: {skip.reason.rstrip('.')}."
        severity: Severity = "warning" if skip.waits_for else "error"
        yield Finding(subject.path, subject.page.whole(0), "not-loaded", message, severity, fixes)


def _front_matter(subject: Subject) -> Iterator[Finding]:
    page, fault = subject.page, subject.page.front.fault
    if subject.sort in ("skill", "command", "agent"):
        if subject.skipped or is_note(subject.path, page, subject.sort) or _is_reference(subject):
            return
        if (fault := definition_fault(page, subject.sort)) and not fault.valid:
            message = f"This {subject.sort} is skipped: {fault.message}."
            yield Finding(
                subject.path, page.whole(fault.line), "front-matter", message, "error", _mend(subject)
            )
        else:
            for remark in (each for each in definition_remarks(page, subject.sort) if not each.valid):
                yield Finding(subject.path, page.whole(remark.line), "ignored-key", remark.message)
    # Elsewhere a block with no keys at all is prose between two horizontal rules.
    elif fault and (subject.sort == "rule" or page.front.fields):
        lost = (
            " The rule does not load until you fix it."
            if subject.sort == "rule" and not page.scope.globs
            else ""
        )
        message = f"The front matter cannot be read: {fault.message}.{lost}"
        yield Finding(subject.path, page.whole(fault.line), "front-matter", message, "error", _mend(subject))


def _is_reference(subject: Subject) -> bool:
    """Claude Code takes a file without front matter for a document. Its name tells whether that was meant."""
    has_front = subject.page.front.fields or subject.page.front.fault
    return subject.sort == "agent" and not has_front and bool(_DOCUMENT.search(subject.shown(subject.path)))


def _mend(subject: Subject) -> list[Fix]:
    page, fault = subject.page, subject.page.front.fault
    if not fault:
        return []
    line = page.lines[fault.line]
    if line.strip() == "---":
        following = range(fault.line + 1, len(page.lines))
        end = next((n for n in following if not re.match(r"[\w-]+\s*:|\s+\S|- ", page.lines[n])), None)
        return [Replace("Close the front matter", subject.path, Span(end, 0, 0), "---\n")] if end else []
    if key := re.match(r"(paths|name|description|tools|model)(\s*=\s*|\s+)(?=[^:\s])", line):
        return [
            Replace(f"Add the colon after `{key[1]}`", subject.path, Span(fault.line, *key.span(2)), ": ")
        ]
    return []


def _cursor_keys(subject: Subject) -> Iterator[Finding]:
    front = subject.page.front
    if "paths" in front.fields or front.flag("alwaysapply", False):
        return
    for field in (front.fields[key] for key in _MEANT_PATHS if front.items(key)):
        span = subject.page.locate(field.key, field.line)
        message = f"`{field.key}:` is not read, so this rule loads for every file. The key is `paths:`."
        fix = Replace("Change to `paths:`", subject.path, span, "paths")
        yield Finding(subject.path, span, "globs-key", message, fixes=[fix])


def _globs(subject: Subject, tree: Tree) -> Iterator[Finding]:
    page = subject.page
    for fault in page.scope.bad_globs:
        yield Finding(
            subject.path, page.whole(fault.line), "bad-glob", f"This is left out: {fault.message}.", "error"
        )
    if subject.personal or not tree.complete or not page.scope.globs:
        return
    lines = dict(page.front.fields["paths"].items())
    matched = {g.written: tree.matches_any(g, subject.base) for g in page.scope.globs if not g.negated}
    loads = any(matched.values())
    for glob in page.scope.globs:
        if matched.get(glob.written) is not False or (loads and not _names_lost_place(glob, subject.base)):
            continue
        # The list leaves out what git ignores, but a rule may well be about such files.
        sample = subject.base / re.sub(r"\*+|\?", "x", glob.written.replace("**/", "").lstrip("/"))
        if (present(sample) and "*" not in glob.written) or tree.may_lack(sample):
            continue
        span = page.locate(glob.written, lines[glob.written])
        fixes = []
        if "\\" in glob.written and span != page.whole(span.line):
            fixes.append(Replace("Use forward slashes", subject.path, span, glob.written.replace("\\", "/")))
        where = "the project" if subject.base == subject.root else f"{subject.shown(subject.base)}/"
        message = f"`{glob.written}` matches no file in {where}."
        yield Finding(subject.path, span, "unmatched-glob", message, fixes=fixes)


def _names_lost_place(glob: Glob, base: Path) -> bool:
    """False for one that only provides for files to come, such as `**/*.pyi` beside `**/*.py`."""
    starts = ((pattern.lstrip("/"), fixed_start(pattern)) for pattern in glob.patterns)
    places = (start if start == pattern else start.rpartition("/")[0] for pattern, start in starts)
    return "\\" in glob.written or not any(present(base / place) for place in places)


def _length(subject: Subject) -> Iterator[Finding]:
    page = subject.page
    count = page.text.count("\n") + 1
    if subject.sort == "index":
        kept, overflow = memory.loaded_part(page.text)
        if overflow:
            # Counted from the end, since front matter and comments above do not count.
            last = max(number for number, line in enumerate(page.lines) if line.strip())
            first = last - max(0, count - kept.count("\n") - 2)
            message = (
                f"The model does not see the index past this line: {overflow}. Shorten it or merge entries."
            )
            yield Finding(subject.path, page.whole(first), "memory-overflow", message)
    elif subject.sort != "topic" and count > (
        limit := MAX_LINES if subject.imports_load else MAX_SKILL_LINES
    ):
        advice = "rules with `paths:` or skills" if subject.imports_load else "files that it links to"
        message = (
            f"This file has {count} lines. The model follows files over {limit} lines less reliably. Move "
            f"parts to {advice}."
        )
        yield Finding(subject.path, page.whole(limit + page.front.lines), "too-long", message)


def _hidden_agents_file(subject: Subject) -> Iterator[Finding]:
    for agents, claude in subject.walk.hidden:
        if not (subject.is_self(agents) or subject.is_self(claude)):
            continue
        hidden, winner = subject.walk.peek(agents), subject.walk.peek(claude)
        imported = (file := subject.stage.loaded(real(agents))) and file.reason
        if imported or not hidden or not winner or _adds_nothing(hidden.text, winner.text):
            continue
        line = import_line(agents, claude)
        name, other = subject.shown(agents), subject.shown(claude)
        fix = Replace(f"Import {name} in {other}", claude, Span(winner.front.lines, 0, 0), f"{line}\n\n")
        message = f"{name} does not load, because {other} is used instead. Import it there with `{line}`."
        yield Finding(subject.path, subject.page.whole(0), "hidden-agents-file", message, fixes=[fix])


def _adds_nothing(agents: str, claude: str) -> bool:
    """An AGENTS.md that is a copy for other tools, or points them to CLAUDE.md."""
    lines = {line.strip() for line in agents.splitlines()} - {""}
    own = lines - {line.strip() for line in claude.splitlines()}
    return agents in claude or len(own) <= len(lines) // 5 or "CLAUDE.md" in agents


def _unignored_local_file(subject: Subject) -> Iterator[Finding]:
    path = subject.path
    if path.name == "CLAUDE.local.md" and repository_root(path.parent) and not is_ignored(path):
        message = (
            "Git does not ignore this personal file, so it can be committed. If it is already committed, "
            "also untrack it."
        )
        fix = Ignore(f"Add {path.name} to .gitignore")
        yield Finding(path, subject.page.whole(0), "local-not-ignored", message, fixes=[fix])
