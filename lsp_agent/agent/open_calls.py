"""Gives a result to each call that a crash left without one."""

from lsp_agent.agent.state import AgentState
from lsp_agent.agent.user_questions import unfinished
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Command, Ended, Result
from lsp_agent.permissions.effects import only_reads
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.ask_user_question import AskUserQuestion
from lsp_agent.tools.by_name import heading_of
from lsp_agent.workspace.checkpoints import FileChange


def close_open_calls(state: AgentState) -> None:
    """Nothing is run again, since nobody knows how far it got."""
    calls = state.window.open_calls()
    ids = {call["id"] for call in calls}
    if not state.is_subagent:
        ids |= state.environment.background.take_lost_calls()
    if ids:
        commands = [record.entry.text for record in state.log.all(Command) if record.entry.call_id in ids]
        if last := next((text for text in reversed(commands) if not only_reads(text, state.root)), None):
            reason = f"the server was killed before it could record what `{first_line(last)}` did"
            state.record_changes([FileChange.missed(state.root, reason)])
        state.window.append(*(_lost(state, call) for call in calls))


def end_crashed_turn(state: AgentState) -> None:
    """For a conversation that has just been opened, so that a replay says why the turn has no answer."""
    was_cut_off = bool(state.window.open_calls())
    close_open_calls(state)
    if was_cut_off:
        state.log.append(Ended("cancelled", "lsp-agent was interrupted during this turn."))


def _lost(state: AgentState, call: Json) -> Result:
    name = call["name"]
    title = first_line(heading_of(name, call["input"], state.root).title, 120)
    if name == AskUserQuestion.name:
        text = unfinished(state.log, call["id"], "The program was interrupted")
        return Result(text, call["id"], name, title, lasting=True)
    return Result(prompt(__file__, "call-lost"), call["id"], name, title, True)
