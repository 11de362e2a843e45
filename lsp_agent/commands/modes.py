"""Commands that choose the mode and the model."""

from dataclasses import replace
from difflib import get_close_matches

from lsp_agent.agent.message import Message
from lsp_agent.agent.sandboxing import warm_up
from lsp_agent.api.events import Offer, Output
from lsp_agent.api.status import MODE_LABELS, Mode
from lsp_agent.commands.invocation import Invocation, Picker, command
from lsp_agent.commands.markdown import code
from lsp_agent.model import allowed, catalog
from lsp_agent.session.session import Session
from lsp_agent.settings.values import EFFORTS
from lsp_agent.system.errors import UserError

_MODES: dict[Mode, str] = {
    "default": "Asks before edits and commands",
    "acceptEdits": "Edits the workspace without asking; still asks before deletions and commands",
    "auto": "Edits the workspace and runs commands in a sandbox, without asking",
    "plan": "Only reads, until you approve a plan",
}


def _available(call: Invocation) -> list[Mode]:
    disabled = call.session.checkout.settings.current().auto_disabled
    return [mode for mode in _MODES if not (disabled and mode == "auto")]


def _mode_offers(call: Invocation) -> list[Offer]:
    return [Offer(MODE_LABELS[mode], f"/mode {mode}", _MODES[mode]) for mode in _available(call)]


def _set_mode(call: Invocation, mode: Mode) -> Output:
    choices = call.session.choices
    if mode not in _available(call):
        label = MODE_LABELS[choices.mode].lower()
        raise UserError(f"disableAutoMode is set in your settings. The mode stays {label}.")
    if mode == "plan" and choices.mode != "plan":
        choices.choose(**{"mode before plan": choices.mode})
    choices.choose(mode=mode)
    if mode == "auto":
        warm_up(call.session.agent.state, for_turn=False)
    return replace(call.output(f"Mode: **{MODE_LABELS[mode].lower()}**. {_MODES[mode]}."), transient=True)


@command(
    "[default | acceptEdits | auto | plan]",
    "Cycle or set the mode",
    picker=Picker("Choose a mode", _mode_offers),
)
async def mode_command(call: Invocation) -> Output:
    names, now = _available(call), call.session.choices.mode
    if not call.argument:
        worked_in = now == "auto" and call.session.choices.mode_was_used()
        output = _set_mode(call, names[(names.index(now) + 1) % len(names)] if now in names else names[0])
        # On its way to plan, the cycle passes through modes that the user never chose to work in.
        call.session.choices.choose(**{"mode before plan": now if worked_in else "default"})
        return output
    by_lower: dict[str, Mode] = {name.lower(): name for name in _MODES}
    by_lower |= {
        "accept": "acceptEdits",
        "auto-accept": "acceptEdits",
    }
    if call.argument.lower() not in by_lower:
        raise call.usage()
    return _set_mode(call, by_lower[call.argument.lower()])


@command(
    "[TASK]",
    "Plan first, and change nothing until you approve",
    asks="The task to plan (optional)",
    is_prompt=True,
)
async def plan_command(call: Invocation) -> Output | Message:
    output = _set_mode(call, "plan")
    return call.as_prompt() if call.argument else output


def _model_offers(call: Invocation) -> list[Offer]:
    session = call.session
    model = session.model
    efforts = [Offer(f"Effort: {effort}", f"/model {effort}", f"with {model}") for effort in EFFORTS]
    return [*_allowed_models(session), *efforts]


def _allowed_models(session: Session) -> list[Offer]:
    settings = session.checkout.settings.current()
    offers = {
        catalog.resolve(model.alias): Offer(
            model.name,
            f"/model {model.alias}",
            f"${model.input:g} in, ${model.output:g} out per million tokens",
        )
        for model in catalog.MODELS
    }
    for name in allowed.offered(settings):
        offers.setdefault(catalog.resolve(name), Offer(name, f"/model {name}", "listed in availableModels"))
    return [offer for model, offer in offers.items() if allowed.is_allowed(model, settings)]


def _require_allowed(call: Invocation, name: str) -> str:
    settings = call.session.checkout.settings.current()
    if not (model := allowed.allowed_version(name, settings)):
        raise UserError(f"{allowed.refusal(name, settings)} The model stays {call.session.model}.")
    return model


def _in_use(call: Invocation) -> str:
    model = call.session.model
    effort = call.session.choices.effort_for(model)
    return f"Model: {code(model)}" + (f", effort {effort}." if effort else ".")


@command("[MODEL] [EFFORT]", "Pick a model and its effort", picker=Picker("Choose a model", _model_offers))
async def model_command(call: Invocation) -> Output:
    if not call.argument:
        offers = _allowed_models(call.session)
        lines = [f"- {code(offer.text)}: {offer.title}, {offer.detail}" for offer in offers]
        efforts = f"Efforts: {', '.join(EFFORTS)}."
        return call.output("\n".join([_in_use(call), "", *lines, "", efforts]), offers)
    model, _, last = call.argument.rpartition(" ")
    chosen = {"model": model.strip(), "effort": last} if last in EFFORTS else {"model": call.argument}
    if " " in chosen["model"] and not chosen["model"].startswith(catalog.LOCAL):
        raise call.usage(f"The effort must be one of {', '.join(EFFORTS)}.")
    if chosen["model"]:
        _require_allowed(call, chosen["model"])
        await call.session.agent.switch_model(chosen["model"])
    if "effort" in chosen:
        call.session.choices.choose(effort=chosen["effort"])
    # It is taken as typed, since a server of the user's own may have a model of any name.
    names = [*(known.alias for known in catalog.MODELS), *(known.id for known in catalog.MODELS)]
    unknown = chosen["model"] and not catalog.claude_id(call.session.model)
    if unknown and (close := get_close_matches(chosen["model"].lower(), names, 1, 0.75)):
        offer = Offer(f"Use {close[0]}", f"/model {close[0]}")
        return call.output(f"{_in_use(call)} Did you mean {code(close[0])}?", [offer])
    return call.output(_in_use(call))


@command("", "Toggle the cheaper, faster model")
async def fast_command(call: Invocation) -> Output:
    session, fast = call.session, _require_allowed(call, "sonnet")
    if (before := session.model) == fast:
        default = allowed.choose([], session.checkout.settings.current())
        await session.agent.switch_model(session.log.choice("model before fast") or default)
    else:
        await session.agent.switch_model(fast)
        session.choices.choose(**{"model before fast": before})
    return call.output(_in_use(call))
