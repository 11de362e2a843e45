"""Commands that choose the mode and the model."""

from difflib import get_close_matches

from lsp_agent.agent.admission import Submission
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Output
from lsp_agent.model import allowed, catalog
from lsp_agent.settings.values import EFFORTS
from lsp_agent.system.errors import UserError

_MODES = {
    "default": "Edits and commands ask",
    "acceptEdits": "Edits in the workspace pass; deleting and commands still ask",
    "plan": "Only reads, until you approve a plan",
}


def mode_offers(current: Current) -> list[Offer]:
    return [Offer(mode, f"/mode {mode}", detail) for mode, detail in _MODES.items()]


def _set_mode(call: Invocation, mode: str) -> Output:
    conversation = call.current.conversation
    if mode == "plan" and conversation.mode != "plan":
        conversation.choose(**{"mode before plan": conversation.mode})
    conversation.choose(mode=mode)
    return call.output(f"Mode: **{mode}**. {_MODES[mode]}.")


async def mode_command(call: Invocation) -> Output:
    names, now = list(_MODES), call.current.conversation.mode
    if not call.argument:
        output = _set_mode(call, names[(names.index(now) + 1) % len(names)] if now in names else names[0])
        # The cycle reaches plan only through acceptEdits, which the user never chose to work in.
        call.current.conversation.choose(**{"mode before plan": "default"})
        return output
    by_lower = {name.lower(): name for name in names} | {
        "accept": "acceptEdits",
        "auto-accept": "acceptEdits",
    }
    if call.argument.lower() not in by_lower:
        raise call.usage()
    return _set_mode(call, by_lower[call.argument.lower()])


async def plan_command(call: Invocation) -> Output | Submission:
    output = _set_mode(call, "plan")
    return call.as_prompt() if call.argument else output


def model_offers(current: Current) -> list[Offer]:
    model = current.conversation.model
    efforts = [Offer(f"Effort: {effort}", f"/model {effort}", f"with {model}") for effort in EFFORTS]
    return [*_allowed_models(current), *efforts]


def _allowed_models(current: Current) -> list[Offer]:
    settings = current.project.settings.current()
    offers = {
        catalog.resolve(model.alias): Offer(
            model.name,
            f"/model {model.alias}",
            f"${model.input:g} in, ${model.output:g} out, a million tokens",
        )
        for model in catalog.MODELS
    }
    for name in allowed.offered(settings):
        offers.setdefault(catalog.resolve(name), Offer(name, f"/model {name}", "listed in availableModels"))
    return [offer for model, offer in offers.items() if allowed.is_allowed(model, settings)]


def _require_allowed(call: Invocation, name: str) -> str:
    settings = call.current.project.settings.current()
    if not (model := allowed.allowed_version(name, settings)):
        raise UserError(
            f"{allowed.refusal(name, settings)} The model stays {call.current.conversation.model}."
        )
    return model


def _in_use(call: Invocation) -> str:
    conversation = call.current.conversation
    return f"Model: {code(conversation.model)}" + (
        f", effort {conversation.effort}." if conversation.effort else "."
    )


async def model_command(call: Invocation) -> Output:
    if not call.argument:
        offers = _allowed_models(call.current)
        lines = [f"- {code(offer.text)}: {offer.title}, {offer.detail}" for offer in offers]
        efforts = f"Efforts: {', '.join(EFFORTS)}."
        return call.output("\n".join([_in_use(call), "", *lines, "", efforts]), offers)
    model, _, last = call.argument.rpartition(" ")
    chosen = {"model": model.strip(), "effort": last} if last in EFFORTS else {"model": call.argument}
    if " " in chosen["model"] and not chosen["model"].startswith(catalog.LOCAL):
        raise call.usage(f"An effort is one of {', '.join(EFFORTS)}.")
    if chosen["model"]:
        _require_allowed(call, chosen["model"])
    call.current.conversation.choose(**{key: value for key, value in chosen.items() if value})
    # It is taken as typed, since a server of the user's own may have a model of any name.
    names = [*(known.alias for known in catalog.MODELS), *(known.id for known in catalog.MODELS)]
    unknown = chosen["model"] and not catalog.claude_id(call.current.conversation.model)
    if unknown and (close := get_close_matches(chosen["model"].lower(), names, 1, 0.75)):
        offer = Offer(f"Use {close[0]}", f"/model {close[0]}")
        return call.output(f"{_in_use(call)} Did you mean {code(close[0])}?", [offer])
    return call.output(_in_use(call))


async def fast_command(call: Invocation) -> Output:
    conversation, fast = call.current.conversation, _require_allowed(call, "sonnet")
    if conversation.model == fast:
        settings = call.current.project.settings.current()
        conversation.choose(
            model=conversation.log.choice("model before fast") or allowed.choose([], settings)
        )
    else:
        conversation.choose(model=fast, **{"model before fast": conversation.model})
    return call.output(_in_use(call))
