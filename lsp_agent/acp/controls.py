"""What a client shows beside the chat: the pickers, the meter, the title and the list of commands."""

from collections.abc import Sequence

from acp import schema

from lsp_agent.acp.outbox import Update
from lsp_agent.api.events import Offer
from lsp_agent.api.status import MODE_LABELS
from lsp_agent.host import Host
from lsp_agent.model import allowed, catalog
from lsp_agent.session.session import Session
from lsp_agent.settings.values import EFFORTS
from lsp_agent.system.errors import UserError

ConfigOption = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
_COMMANDS = {"mode": "/mode", "model": "/model", "effort": "/model"}


def config_options(host: Host, session: Session) -> list[ConfigOption]:
    """The choices are those of the pickers of `/mode` and `/model`."""
    settings, model = session.checkout.settings.current(), session.model
    models = [each for each in _options(host.choices(session, "model")) if each.value not in EFFORTS]
    in_use = next((each.value for each in models if allowed.resolve(each.value, settings) == model), model)
    if all(each.value != in_use for each in models):
        models.append(schema.SessionConfigSelectOption(value=model, name=model))
    selects = [
        _select("mode", "mode", session.mode, _modes(host, session)),
        _select("model", "model", in_use, models),
    ]
    if effort := session.choices.effort_for(model):
        efforts = [
            schema.SessionConfigSelectOption(value=each, name=f"Effort: {each}")
            for each in EFFORTS
            if each in catalog.efforts(model)
        ]
        selects.append(_select("effort", "thought_level", effort, efforts))
    return selects


def mode_state(host: Host, session: Session) -> schema.SessionModeState:
    """For clients that have no config options."""
    modes = [
        schema.SessionMode(id=each.value, name=each.name, description=each.description)
        for each in _modes(host, session)
    ]
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=modes)


def command_for(host: Host, session: Session, option: str, value: object) -> str | None:
    """The slash command that makes this choice. None if it is in force."""
    for select in config_options(host, session):
        if select.id == option and isinstance(select, schema.SessionConfigOptionSelect):
            values = [
                each.value for each in select.options if isinstance(each, schema.SessionConfigSelectOption)
            ]
            if value not in values:
                raise UserError(f"The {option} must be one of: {', '.join(values)}.")
            return None if value == select.current_value else f"{_COMMANDS[option]} {value}"
    raise UserError(f"This conversation has no option {option[:40]}.")


def present_state(host: Host, session: Session) -> list[Update]:
    status = session.status()
    commands = [
        schema.AvailableCommand(
            name=each.name,
            description=each.description,
            input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=each.hint))
            if each.hint
            else None,
        )
        for each in host.commands(session)
    ]
    cost = schema.Cost(amount=status.cost_usd, currency="USD")
    return [
        schema.AvailableCommandsUpdate(available_commands=commands),
        schema.CurrentModeUpdate(current_mode_id=status.mode),
        schema.ConfigOptionUpdate(config_options=config_options(host, session)),
        schema.UsageUpdate(used=status.context.used, size=status.context.window, cost=cost),
        *([schema.SessionInfoUpdate(title=session.name)] if session.name else []),
    ]


def _modes(host: Host, session: Session) -> list[schema.SessionConfigSelectOption]:
    modes = _options(host.choices(session, "mode"))
    if all(each.value != session.mode for each in modes):  # Only a setting gives it.
        modes.append(schema.SessionConfigSelectOption(value=session.mode, name=MODE_LABELS[session.mode]))
    return modes


def _options(offers: Sequence[Offer]) -> list[schema.SessionConfigSelectOption]:
    return [
        schema.SessionConfigSelectOption(
            value=offer.text.partition(" ")[2], name=offer.title, description=offer.detail or None
        )
        for offer in offers
    ]


def _select(
    id: str, category: str, value: str, options: list[schema.SessionConfigSelectOption]
) -> ConfigOption:
    return schema.SessionConfigOptionSelect(
        id=id, name=id.title(), category=category, current_value=value, options=options
    )
