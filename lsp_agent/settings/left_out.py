"""What `--setting-sources` and `--bare` leave of a settings file. A restriction that goes is named."""

from lsp_agent.settings.in_force import Checked
from lsp_agent.settings.keys import RESTRICTIONS, restricts, value_at
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.variables import PROVIDER_MENTIONED

_NOT_IN_BARE = ("hooks", "mcpServers", "enabledPlugins", "statusLine")
_NOT_LIMITS = ("disableAllHooks", "modelOverrides")


def left_out(checked: Checked) -> Checked:
    layer, entries = checked
    lost = [f"{kind} rules" for kind in ("deny", "ask") if any(entry.key == kind for entry in entries)]
    lost += ["guard hooks"] * _has_guards(checked)
    lost += [
        key
        for key, restriction in RESTRICTIONS.items()
        if not (restriction.managed_only or key in _NOT_LIMITS)
        if restricts(key, value := value_at(layer.data, key)) and value != "default"
    ]
    variables = (entry.value[0] for entry in entries if entry.key == "modelEnv")
    lost += filter(PROVIDER_MENTIONED.match, variables)
    empty = Layer(layer.scope, layer.origin)
    if lost:
        message = f"--setting-sources leaves this file out, so these do not apply: {', '.join(lost)}."
        empty.report([], f"{message} To keep them, repeat them in --settings.", valid=True)
    return empty, []


def as_bare(checked: Checked) -> Checked:
    layer = checked[0]
    layer.hook_problems.clear()
    if _has_guards(checked):
        message = (
            "--bare skips these hooks, which can block actions. To keep them, repeat them in --settings."
        )
        layer.hook_problems.append(layer.problem(["hooks"], message, valid=True))
    return without(checked, *_NOT_IN_BARE)


def without(checked: Checked, *keys: str) -> Checked:
    return checked[0], [entry for entry in checked[1] if entry.key not in keys]


def _has_guards(checked: Checked) -> bool:
    return any(entry.key == "hooks" and entry.value.can_refuse for entry in checked[1])
