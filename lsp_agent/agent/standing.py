"""The standing facts that the model is told once, and again when they change."""

import platform
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from lsp_agent.agent import check_note, preferences
from lsp_agent.agent.denials import nearest_rules
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.limits import may_start
from lsp_agent.agent.own_memory import memory_note
from lsp_agent.agent.sandboxing import may_leave
from lsp_agent.agent.server_notes import server_notes
from lsp_agent.agent.state import AgentState
from lsp_agent.context.items import Item, first_line
from lsp_agent.context.pins import Pins, key_of
from lsp_agent.instructions.globs import deciding
from lsp_agent.instructions.listing import listed
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.log.entries import Note, Pin
from lsp_agent.log.store import as_stored
from lsp_agent.permissions.call import Call
from lsp_agent.system.files import shown, stamp
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.agent import AgentTool
from lsp_agent.tools.exit_plan_mode import ExitPlanMode
from lsp_agent.tools.skill import SkillTool
from lsp_agent.workspace.git import current_head

_MODES = {
    "default": "Edits and commands wait for the user's approval.",
    "acceptEdits": "Edits in the project are applied without asking.",
    "auto": (
        "Edits in the project are applied, and commands run in a sandbox, without asking. "
        "Its temporary folder and localhost are its own: other tools do not reach them. "
        "Empty folders that it adds at the top of the project, such as `.mcp.json`, are placeholders. "
        "What the sandbox blocks is reported."
    ),
    "dontAsk": "Whatever no rule allows is refused.",
    "bypassPermissions": "Tools run without asking, so take care.",
}
_UNATTENDED = "Unattended run: nobody can answer"
_RULES_WIDTH = 32  # A longer list waits for a denial, which names the nearest rules.
_PYTHONS = [f"{name}/{file}" for name in (".venv", "venv") for file in ("bin/python", "Scripts/python.exe")]
_LEAVING = "Bash with `dangerouslyDisableSandbox: true` asks the user to run one command outside it."
_NO_SANDBOX = (
    "Edits in the project are applied without asking. The sandbox does not work here, "
    "so commands wait for the user's approval, and run with all their rights."
)


class StandingFacts:
    def __init__(self, state: AgentState, files: FileGate) -> None:
        self._state = state
        self._files = files
        self._pins = Pins(state.choices.log)

    def notes(self, held: Sequence[Item] = ()) -> list[Note]:
        """All of them, as they are now. A pinned item that is among `held` needs none."""
        state = self._state
        skills, agents = state.checkout.catalog.definitions()
        own = state.role.definition
        has_approver = state.options.interactive or state.options.permission_tool
        notes = {
            "environment": _environment(state.root),
            "worktree": self._worktree(),
            "mode": self._mode() if has_approver else f"{self._mode()} {self._unattended()}",
            "system": self._extra_system(),
            preferences.KEY: preferences.preferences_note(state),
            "skills": self._listing(
                SkillTool.name,
                "Skills, to load with the Skill tool when one fits the task:",
                [skill for skill in skills if self._is_offered(skill)],
            ),
            "agents": self._listing(
                AgentTool.name,
                "More types for the Agent tool:",
                [each for each in agents if may_start(own, each.name)],
            ),
            "role": self._late_role(),
            "own memory": memory_note(state),
            "background": self._background(),
            **server_notes(state),
            check_note.KEY: check_note.listed(state),
            "active": self._active(),
        }
        dropped = state.window.dropped_keys()
        facts = [Note(text, key) for key, text in notes.items() if text and key not in dropped]
        return [*facts, *self._pins.notes(held)]

    def updates(self) -> list[Note]:
        """What the window lacks of them, and the end of any pin that it still holds."""
        window, told = self._state.window, self._state.window.told
        with self._state.checkout.settings.steady():
            held = () if self._state.is_subagent else window.items
            notes = [note for note in self.notes(held) if note.key != check_note.KEY]
        current = {key_of(pin) for pin in self._pins.all()} | window.dropped_keys()
        for key, item in told.items():
            if key.startswith("pin:") and key not in current and item.form == "whole":
                notes.append(
                    Note(f"The user removed their pin; it no longer holds: {self._pinned(key)}", key)
                )
        notes = [note for note in notes if note.key not in told or not told[note.key].says(note.text)]
        return [*notes, *check_note.update(self._state)]

    def _pinned(self, key: str) -> str:
        pins = self._state.choices.log.all(Pin)
        return next(first_line(pin.entry.text) for pin in pins if key == f"pin:{pin.id}")

    def _active(self) -> str:
        if not (path := self._state.active):
            return ""
        name = shown(path, self._state.root) if self._files.may_quote(path) else "a private file"
        return f"The user is in {name}."

    def _worktree(self) -> str:
        checkout = self._state.checkout
        if not checkout.worktree:
            return ""
        return prompt(__file__, "worktree", worktree=checkout.worktree, project=checkout.project.root)

    def _mode(self) -> str:
        state, mode = self._state, self._state.mode
        if mode == "plan" or state.role.read_only:
            return prompt(__file__, "mode-plan" if state.offers(ExitPlanMode.name) else "mode-read-only")
        if mode == "auto" and state.environment.shell.lacks_sandbox:
            return f"Mode: auto. {_NO_SANDBOX}"
        if not state.options.interactive:
            return f"Mode: {mode}." if mode == "default" else f"Mode: {mode}. {_MODES[mode]}"
        leaving = f" {_LEAVING}" if mode == "auto" and may_leave(state) else ""
        return f"Mode: {mode}. {_MODES[mode]}{leaving}"

    def _unattended(self) -> str:
        state = self._state
        if state.mode in ("default", "acceptEdits", "dontAsk") and not state.role.read_only:
            rules = state.checkout.policy.rules(state.choices.rules)
            allowed = ", ".join(nearest_rules(Call("Bash"), rules))
            allows_all = rules.allowing(lambda rule: rule.tool == "Bash" and not rule.specifier)
            if state.offers("Bash") and not allows_all and 0 < len(allowed) <= _RULES_WIDTH:
                return f"{_UNATTENDED}. Allowed: reading, {allowed}."
        return f"{_UNATTENDED} or approve, so only what the rules and mode allow will run."

    def _extra_system(self) -> str:
        """A resumed conversation keeps its system prompt, so new text for it has to come as a note."""
        state, extra = self._state, self._state.options.extra_system
        return "" if state.is_subagent or extra in state.window.frame.system else extra

    def _late_role(self) -> str:
        """For a conversation that began before the `agent` setting named one."""
        state, definition = self._state, self._state.role.definition
        if state.is_subagent or not definition or as_stored(definition.system) in state.window.frame.system:
            return ""
        return f"From here on, work as follows.\n\n{definition.system}"

    def _background(self) -> str:
        """Also after a compaction, and after a crash or a rewind that left one without an answer."""
        state = self._state
        if running := [] if state.is_subagent else state.environment.background.running():
            names = ", ".join(f"{run.id} ({run.title})" for run in running)
            return f"These subagents are still running in the background: {names}."
        if "background" in state.window.told:
            return "No subagent is running in the background. One that has not answered was interrupted."
        return ""

    def _is_offered(self, skill: Skill) -> bool:
        if not (skill.model_invocable and skill.paths):
            return skill.model_invocable
        state = self._state
        paths = (path for path in (state.active, *reversed(state.log.seen)) if path)
        return any(deciding(skill.paths, shown(path, state.root)) for path in paths)

    def _listing(self, tool: str, title: str, described: Sequence[Skill | AgentDefinition]) -> str:
        """What that tool can use, a line each, with shorter descriptions where there are many."""
        if not (described and self._state.offers(tool)):
            return ""
        lines = listed(described, self._state.budget.window)
        return "\n".join([title, *(line for plugin in sorted(lines) for line in lines[plugin])])


def _environment(root: Path) -> str:
    name, is_branch = current_head(root)
    head = f" ({'git branch' if is_branch else 'detached HEAD'} {name})" if name else ""
    python = next((f" Python: {path}" for path in _PYTHONS if stamp(root / path)), "")
    return f"The project is {root}{head}, on {platform.system()}. Today is {date.today()}.{python}"
