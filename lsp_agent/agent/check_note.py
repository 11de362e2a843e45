"""The standing fact that lists the checks for the model."""

from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import Check
from lsp_agent.checks.summary import place
from lsp_agent.log.entries import Enforced, Epoch, Note
from lsp_agent.system.text import one_line

KEY = "checks"
_MOST_FROM_FILES = 20
_TITLE = "Checks enforce these rules of the user. This list replaces any earlier one."
_NONE_LEFT = "The checks of this conversation were removed."


def listed(state: AgentState) -> str:
    """Empty if there is nothing to list."""
    return "\n".join([_TITLE, *lines]) if (lines := _lines(state)) else ""


def update(state: AgentState) -> list[Note]:
    """Nothing while the last list, and the model's own calls since, add up to what is in force."""
    window, checks = state.window, state.environment.checks
    told = window.told.get(KEY)
    known = set(told.entry.text.split("\n")[1:]) if told else set()
    if not state.is_subagent and (made := state.log.all(Enforced)):
        epochs = [record.id for record in state.log.all(Epoch)[-1:]]
        since = max([told.id if told else 0, *epochs])
        calls = [
            each for each in made if each.id > since and each.entry.stated and state.log.is_live(each.id)
        ]
        known |= {_line(checks.parsed(record), state) for record in calls}
    if known == set(_lines(state)) or KEY in window.dropped_keys():
        return []
    return [Note(listed(state) or _NONE_LEFT, KEY)]


def _lines(state: AgentState) -> list[str]:
    """A file's check that has a source is left out: the model gets its rule with that instruction file."""
    checks = state.environment.checks
    own, all_ = list(checks.own().values()), checks.latest
    unwritten = [check for check in all_ if check.file and not (check.source or check.warns)]
    return [_line(check, state) for check in (*own, *unwritten[:_MOST_FROM_FILES])]


def _line(check: Check, state: AgentState) -> str:
    where = one_line(place(check, state.root), 80)
    return f"- {check.name}: {one_line(check.rule, 200)}" + f" ({where})" * (where not in check.rule)
