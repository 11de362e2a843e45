"""The notes that carry the user's language, attribution and output style to the model."""

from lsp_agent.agent.state import AgentState
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import one_line

KEY = "preferences"
_WITHDRAWN = "The user's earlier settings for language, attribution and style no longer apply."


def preferences_note(state: AgentState) -> str:
    chosen = state.checkout.settings.current().preferences
    language = one_line(chosen.language, 100)
    parts = [
        language and f"Write to the user in this language: {language}. Leave code and names as they are.",
        _attribution("commit message", chosen.commit_attribution),
        _attribution("pull request description", chosen.pr_attribution),
        "" if state.is_subagent else _style(state),
    ]
    return "\n\n".join(filter(None, parts)) or (_WITHDRAWN if KEY in state.window.told else "")


def _attribution(place: str, text: str | None) -> str:
    if text is None:
        return ""
    return f"End each {place} with:\n{text}" if text else f"Add no attribution or co-author to a {place}."


def _style(state: AgentState) -> str:
    try:
        style = state.checkout.styles.in_use()
    except UserError as error:
        state.session.warn_once(str(error), "settings")
        return ""
    if not style:
        return ""
    return f"The user chose the style {style.name}. It comes before your usual manner:\n{style.text}"
