"""Answers the editor's questions about instruction files, from the text in its buffers."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from lsprotocol import types

from lsp_agent.instructions.lint import insights
from lsp_agent.instructions.lint.findings import Fix, Replace, Trust
from lsp_agent.instructions.lint.gitignore import ignore
from lsp_agent.instructions.lint.linter import lint
from lsp_agent.instructions.lint.subject import Subject, study
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.shelf import project_top
from lsp_agent.lsp.authoring import actions
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.freshness import State
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.files import shown
from lsp_agent.system.links import check_links, link_problem
from lsp_agent.system.tasks import Tasks

PAUSE_SECONDS = 0.15


class ProjectRules(Protocol):
    root: Path
    settings: SettingsSource
    policy: Policy


class Authoring:
    def __init__(
        self,
        documents: Documents,
        project_of: Callable[[Path], ProjectRules],
        counter_for: Callable[[Path], Callable[[str], int]],
        publish: Callable[[str, list[types.Diagnostic]], None],
        refresh_lenses: Callable[[], None],
        has_project: Callable[[Path], bool],
    ) -> None:
        self._documents, self._project_of = documents, project_of
        self._counter_for, self._has_project = counter_for, has_project
        self._publish, self._refresh_lenses = publish, refresh_lenses
        self._tasks = Tasks()
        self._worker: asyncio.Task[None] | None = None
        self._due: dict[Document, None] = {}
        self._seen: set[Document] = set()
        self._ours: set[Document] = set()
        self._settings_shown: dict[Path, dict[Path, list[types.Diagnostic]]] = {}
        # Apart from the agent's, so that an unsaved buffer never displaces what it has read from disk.
        self._loaders: dict[ProjectRules, Instructions] = {}
        self._trees: dict[Path, asyncio.Task[Tree]] = {}

    def changed(self, document: Document) -> None:
        """The other open files are judged again too: a repeated rule or an import involves two."""
        if _is_markdown(document):
            if document not in self._seen:
                self._seen.add(document)
                self._trees.clear()
            self._schedule([document, *(self._ours if document in self._ours else ())])

    def closed(self, document: Document) -> None:
        self._due.pop(document, None)
        self._seen.discard(document)
        if document in self._ours:
            self._ours.remove(document)
            self._publish(document.uri, [])
            self._schedule(list(self._ours))

    def files_changed(self, project: ProjectRules) -> None:
        self._trees.clear()
        self._publish_settings(project)
        self._schedule([document for document in self._documents if _is_markdown(document)])
        if self._ours:
            self._refresh_lenses()

    async def hover(self, document: Document, position: types.Position) -> types.Hover | None:
        content = document.content
        line, column = _place(document, position)
        if not (subject := await self.study(document)):
            return None
        tree = await self._tree(subject) if subject.sort == "rule" else Tree(subject.root)
        tokens = self._counter_for(document.name)
        if not (found := await asyncio.to_thread(insights.describe, subject, line, column, tree, tokens)):
            return None
        markdown = types.MarkupContent(types.MarkupKind.Markdown, found[1])
        return types.Hover(markdown, actions.range_of(found[0], content))

    async def quick_fixes(self, document: Document, where: types.Range) -> list[types.CodeAction]:
        """Worked out afresh, since the diagnostics that the editor holds may be of an older text."""
        content = document.content
        if not (subject := await self.study(document)):
            return []
        findings = await asyncio.to_thread(lint, subject, await self._tree(subject))
        if document.content is not content:
            return []
        project = self._project_of(document.name)
        lines = range(where.start.line, where.end.line + 1)
        fixes = [
            (finding, fix)
            for finding in findings
            if finding.span.line in lines
            for fix in finding.fixes
            if not _strays(fix, document, project.root)
        ]
        project.settings.want([fix.want for _, fix in fixes if isinstance(fix, Trust)])
        return [actions.quick_fix(finding, fix, document, self._documents) for finding, fix in fixes]

    async def code_lenses(self, document: Document) -> list[types.CodeLens]:
        if not (subject := await self.study(document)):
            return []
        title = await asyncio.to_thread(insights.cost_line, subject, self._counter_for(document.name))
        command = types.Command(title, "lspAgent.instructions", arguments=[{"uri": document.uri}])
        return [types.CodeLens(document.range(0, 0), command)]

    async def definition(self, document: Document, position: types.Position) -> types.Location | None:
        line, column = _place(document, position)
        subject = await self.study(document)
        for span, path in await asyncio.to_thread(insights.targets, subject) if subject else ():
            if span.holds(line, column):
                return types.Location(self._documents.uri(path), document.range(0, 0))
        return None

    async def links(self, document: Document) -> list[types.DocumentLink]:
        content = document.content
        subject = await self.study(document)
        return [
            types.DocumentLink(actions.range_of(span, content), self._documents.uri(path))
            for span, path in (await asyncio.to_thread(insights.targets, subject) if subject else ())
        ]

    async def completion(self, document: Document, position: types.Position) -> list[types.CompletionItem]:
        content = document.content
        line, column = _place(document, position)
        if not (subject := await self.study(document)):
            return []
        readable = self._project_of(document.name).policy.readable
        if not (found := await asyncio.to_thread(insights.completions, subject, line, column, readable)):
            return []
        where = actions.range_of(found[0], content)
        return [
            types.CompletionItem(
                name,
                kind=types.CompletionItemKind.Folder if name.endswith("/") else types.CompletionItemKind.File,
                text_edit=types.TextEdit(where, name),
            )
            for name in found[1]
        ]

    async def ignore_file(self, path: Path) -> str:
        project = self._project_of(path)
        check_links(path.with_name(".gitignore"), project.root, f"Have git ignore {path.name} yourself.")
        message = f"{path.name} is now listed in {shown(ignore(path), project.root)}."
        self.files_changed(project)
        return message

    async def study(self, document: Document) -> Subject | None:
        if not _is_markdown(document) or not self._has_project(document.name):
            return None
        project = self._project_of(document.name)
        if project not in self._loaders:
            self._loaders[project] = Instructions(project.settings, project.policy.readable)
        buffers = {
            other.path: other.text
            for other in self._documents
            if other is document or (_is_markdown(other) and other.state is State.UNSAVED)
        }
        return await asyncio.to_thread(study, self._loaders[project], document.name, buffers)

    def close(self) -> None:
        for task in filter(None, (self._worker, *self._trees.values())):
            task.cancel()

    def _schedule(self, documents: Sequence[Document]) -> None:
        self._due.update(dict.fromkeys(documents))
        if self._due and (self._worker is None or self._worker.done()):
            self._worker = self._tasks.start(self._work())

    async def _work(self) -> None:
        while self._due:
            await asyncio.sleep(PAUSE_SECONDS)
            for document in list(self._due):
                self._due.pop(document, None)
                await self._diagnose(document)

    async def _diagnose(self, document: Document) -> None:
        content = document.content
        subject = await self.study(document)
        findings = await asyncio.to_thread(lint, subject, await self._tree(subject)) if subject else []
        # A document that has changed meanwhile is already due again.
        if document.is_open and document.content is content and (subject or document in self._ours):
            (self._ours.add if subject else self._ours.discard)(document)
            self._publish(document.uri, [actions.diagnostic(finding, content) for finding in findings])

    def _publish_settings(self, project: ProjectRules) -> None:
        now: dict[Path, list[types.Diagnostic]] = {}
        for problem in project.policy.problems():
            if problem.path:
                now.setdefault(problem.path, []).append(actions.settings_diagnostic(problem))
        before = self._settings_shown.get(project.root, {})
        self._settings_shown[project.root] = now
        for path in before | now:
            self._publish(self._documents.uri(path), now.get(path, []))

    async def _tree(self, subject: Subject) -> Tree:
        """Listed once, and again after files have changed; typing does not list the project."""
        top = project_top(subject.root)
        if subject.personal and subject.sort != "rule":
            return Tree(top)
        if top not in self._trees:
            self._trees[top] = self._tasks.start(Tree.of(top))
        return await asyncio.shield(self._trees[top])


def _strays(fix: Fix, document: Document, root: Path) -> bool:
    """Whether it would edit another file than the one on screen, through a link that is not safe."""
    return isinstance(fix, Replace) and fix.path != document.name and bool(link_problem(fix.path, root))


def _is_markdown(document: Document) -> bool:
    return document.is_file and document.name.suffix.lower() == ".md"


def _place(document: Document, position: types.Position) -> tuple[int, int]:
    """The line, and the column in code points."""
    return position.line, document.offset(position) - document.offset(types.Position(position.line, 0))
