"""In a turn of `/enforce`, each check is a proposal: the user sees what it matches, and it is saved."""

from dataclasses import replace

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.check_saving import placed, save
from lsp_agent.agent.check_trial import tried
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.rule_files import RuleFile, named_file, rule_files
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Question
from lsp_agent.checks.check import FOLDER, Check
from lsp_agent.checks.parsing import parse_check
from lsp_agent.checks.saving import Destination, yaml_of
from lsp_agent.checks.sources import rule_line, source_file
from lsp_agent.checks.summary import effect, free_name
from lsp_agent.checks.survey import survey
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line

_SURVEY_SECONDS = 5.0


class Proposals:
    """For one turn."""

    def __init__(self, state: AgentState, gate: FileGate) -> None:
        self._state = state
        self._gate = gate
        self._files: list[RuleFile] | None = None
        self._approved: set[str] = set()  # The rules.

    async def propose(self, fields: Json, name: str) -> str:
        """Returns what to tell the model."""
        state, checks = self._state, self._state.environment.checks
        check = parse_check(fields, name, state.root)
        file = await self._file_of(check)
        check = _scoped(fields, check, file) if file else replace(check, source="")
        await tried(state, self._gate, check)
        await checks.load([check.base / FOLDER])
        saved = checks.files.latest.checks
        if same := next((other for other in saved if self._stands_for(other, check)), None):
            return f"Skipped: the check {same.name} already enforces this rule."
        taken = {other.name for other in checks.latest if not other.does_same(check)}
        check = replace(check, name=free_name(name, check.rule, taken))
        destination = file.destination if file else Destination(state.root / FOLDER)
        readable = self._gate.for_many()
        found = await survey(check, state.checkout.workspace, checks.files.matcher, readable, _SURVEY_SECONDS)
        matches = found.text(check) if found else ""
        question = self._question(check, destination, matches)
        answer = await state.session.ask(question, "denial")
        seen = "" if self._gate.reads_are_hooked() else matches  # A hook might keep these lines from it.
        if answer is None:
            parts = [f"Proposed, and not saved: “{check.rule}”", question.reason, matches]
            state.session.emit(Notice("\n".join(filter(None, parts)), topic="check"))
            return f"Listed for the user, and not saved, since nobody is here to approve it. {seen}".strip()
        if answer.choice == "deny":
            raise Denied(f"{seen}\nThe user declined this check.".strip(), answer.feedback)
        self._approved.add(check.rule)
        told = await save(state, check, destination)
        state.session.emit(Notice(told, topic="check"))
        unlinked = (
            "" if check.source else "It has no source, since no instruction file has the words of `rule`."
        )
        return "\n".join(filter(None, [told, seen.partition("\n")[0], unlinked]))

    def _stands_for(self, saved: Check, proposed: Check) -> bool:
        """A rule may need several checks, but a later turn must not only put one of them another way."""
        if (saved.kind, saved.base, saved.paths) != (proposed.kind, proposed.base, proposed.paths):
            return False
        is_older = saved.rule == proposed.rule and saved.rule not in self._approved
        return saved.value == proposed.value or (saved.reads_text and is_older)

    async def _file_of(self, check: Check) -> RuleFile | None:
        """The one that has the rule's words, or else the one that the model names."""
        if self._files is None:
            self._files = await rule_files(self._state, self._gate)
        try:
            path = source_file(check)
            named = [await named_file(self._state, self._gate, self._files, path)] if path else []
        except UserError:
            named = []
        holding = [file for file in (*named, *self._files) if rule_line(check.rule, file.text) is not None]
        return next(iter([*holding, *named]), None)

    def _question(self, check: Check, destination: Destination, matches: str) -> Question:
        root = self._state.root
        file = shown(placed(self._state, check, destination)[1], self._state.checkout.project.root)
        reach = ", which git will ignore" if destination.is_local else ""
        reach += ", for all your projects" * destination.is_for_all_projects
        trust = " Saving it lets that command run without asking." * (check.kind == "require_success")
        detail = f"{matches}\n\nTo be saved in {file}{reach}:\n\n{yaml_of(check)}".strip()
        return Question(
            "", "tool", f"Enforce “{one_line(check.rule, 200)}”?", effect(check, root) + trust, detail
        )


def _scoped(fields: Json, check: Check, file: RuleFile) -> Check:
    """The check reaches no further than its rule. The model may give `paths` from the root or from there."""
    folder = "".join(f"{part}/" for part in file.base.relative_to(check.base).parts)

    def from_base(glob: str) -> str:
        sign, path = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
        path = path.removeprefix("./").lstrip("/")
        return f"{sign}/{path.removeprefix(folder) or '**'}" if folder and path.startswith(folder) else glob

    paths = [from_base(glob) for glob in check.paths] or list(file.globs)
    source = "" if rule_line(check.rule, file.text) is None else file.source
    scoped = parse_check(fields | {"paths": paths, "source": source}, check.name, file.base)
    if check.kind != "forbid_edit":
        return scoped
    breaks, keeps = (
        tuple(path.removeprefix(folder) for path in each) for each in (check.breaks, check.keeps)
    )
    return replace(scoped, breaks=breaks, keeps=keeps)
