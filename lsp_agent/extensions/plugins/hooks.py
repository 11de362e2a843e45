"""A plugin's hooks, with its variables and options."""

from dataclasses import replace

from lsp_agent.extensions.plugins.options import OPTION, Options, variable_of
from lsp_agent.extensions.plugins.plugin import Plugin
from lsp_agent.settings.hooks import Hook, HookEntry, broken_entry, unreadable_hooks
from lsp_agent.settings.values import Origin


def origin_of(plugin: str) -> Origin:
    return Origin(f"the plugin {plugin}")


def configured(entry: HookEntry, options: Options) -> HookEntry:
    """A hook that lacks an option might let everything pass, so it does not run."""
    if not (hook := entry.hook) or hook.fault:
        return entry
    in_headers = [key for _, text in hook.headers for key in OPTION.findall(text)]
    used = [
        *in_headers,
        *(key for word in (hook.command, *(hook.args or ())) for key in OPTION.findall(word)),
    ]
    if used and hook.args is None and hook.kind != "http":
        return broken_entry(
            entry.keys, hook, 'a plugin option can be used only in an http hook or one with "args"'
        )
    if fault := options.fault([*options.required, *used]):
        return broken_entry(entry.keys, hook, fault)
    hook = replace(
        hook,
        command=_with_variables(hook.command),
        args=hook.args and tuple(map(_with_variables, hook.args)),
        headers=tuple((name, _with_variables(text)) for name, text in hook.headers),
        header_variables=(*hook.header_variables, *map(variable_of, in_headers)),
        variables=options.for_hooks(),
    )
    return replace(entry, hook=hook)


def _with_variables(text: str) -> str:
    """The values are filled in only when it runs: messages quote a hook, and an option may be a secret."""
    return OPTION.sub(lambda found: f"${{{variable_of(found[1])}}}", text)


def lost_guards(plugin: str, text: str, fault: str) -> list[HookEntry]:
    """In place of the hooks that a file which cannot be read may hold."""
    named = list(unreadable_hooks(text, origin_of(plugin), fault))
    return named or [broken_entry([], Hook("PreToolUse", "", origin_of(plugin)), fault)]


def with_hooks(plugin: Plugin, entries: list[HookEntry]) -> Plugin:
    """An event that never runs here gives no warning: it guards nothing, and is not the user's to fix."""
    limits = [each.problem for each in entries if each.valid and len(each.keys) == 1]
    problems = dict.fromkeys(each.problem for each in entries if each.problem and each.problem not in limits)
    hooks = tuple(dict.fromkeys(entry.hook for entry in entries if entry.hook))
    told = [f"In the plugin {plugin.name}: {problem}" for problem in problems]
    if told and any(hook.fault for hook in hooks):
        told[-1] += ' To work without it, set it to false under "enabledPlugins" in your settings.'
    return replace(
        plugin,
        hooks=hooks,
        problems=(*plugin.problems, *told),
        limits=(*plugin.limits, *dict.fromkeys(filter(None, limits))),
    )
