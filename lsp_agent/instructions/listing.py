"""The lines that tell the model which skills or subagents there are."""

from bisect import bisect_right
from collections.abc import Sequence

from lsp_agent.instructions.definitions import MAX_DESCRIPTION, AgentDefinition, Skill

_OWN_SHARE, _PLUGIN_SHARE = 0.08, 0.06  # Characters for each token of the window.
_LEAST_WIDTH = 60


def listed(definitions: Sequence[Skill | AgentDefinition], window: int) -> dict[str, list[str]]:
    """By plugin, with "" for all others. Plugins have a room of their own, so they crowd out nothing."""
    own = [each for each in definitions if not each.plugin]
    brought = [each for each in definitions if each.plugin]
    width = max(_LEAST_WIDTH, int(window * _OWN_SHARE) // max(len(own), 1))
    lines = {"": [_line(each, width) for each in own]}
    by_plugin: dict[str, list[Skill | AgentDefinition]] = {}
    for each in brought:
        by_plugin.setdefault(each.plugin, []).append(each)
    room, needed = int(window * _PLUGIN_SHARE), _size(brought, _LEAST_WIDTH)
    # The largest plugins lose their descriptions first, so that a small one keeps its own.
    for plugin in sorted(by_plugin, key=lambda plugin: -len(by_plugin[plugin])):
        if needed <= room:
            break
        needed -= _size(by_plugin[plugin], _LEAST_WIDTH)
        lines[plugin] = ["- " + ", ".join(each.name for each in by_plugin.pop(plugin))]
        room -= len(lines[plugin][0]) + 1
    described = [each for found in by_plugin.values() for each in found]
    width = bisect_right(range(MAX_DESCRIPTION + 1), room, key=lambda width: _size(described, width)) - 1
    return lines | {plugin: [_line(each, width) for each in found] for plugin, found in by_plugin.items()}


def _size(definitions: Sequence[Skill | AgentDefinition], width: int) -> int:
    return sum(len(each.name) + len("- : \n") + min(len(each.description), width) for each in definitions)


def _line(definition: Skill | AgentDefinition, width: int) -> str:
    return f"- {definition.name}: {' '.join(definition.description.split())[:width]}"
