"""The entries that count, once trust and the managed settings have had their say."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from lsp_agent.settings.harmless import is_harmless
from lsp_agent.settings.keys import RESTRICTIONS
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry

Checked = tuple[Layer, Sequence[Entry]]


class InForce:
    """Each key's values, strongest first."""

    def __init__(
        self, layers: Sequence[Checked], trusted: Callable[[Layer, Entry], bool], allow_from_flags: bool
    ) -> None:
        self._found: dict[str, list[tuple[Layer, Any]]] = defaultdict(list)
        self._allow_from_flags = allow_from_flags
        self.waiting: list[Entry] = []
        own: dict[str, Any] = {}
        for layer, entries in layers:
            for entry in entries if not layer.from_project else ():
                own.setdefault(entry.key, entry.value)
        for layer, entries in layers:
            for entry in entries:
                if layer.scope != "managed" and self._is_overruled(layer, entry):
                    continue
                if not layer.from_project or is_harmless(entry, own) or trusted(layer, entry):
                    self._found[entry.key].append((layer, entry.value))
                elif entry.key == "claudeMdExcludes":  # Trust is asked for only if it hits a user's file.
                    self._found["projectMdExcludes"].append((layer, entry.value))
                else:
                    self.waiting.append(entry)
        if self.first("disableAllHooks"):  # Trust would not make them run.
            self.waiting = [entry for entry in self.waiting if entry.key not in ("hooks", "statusLine")]

    def found(self, key: str) -> list[tuple[Layer, Any]]:
        return self._found[key]

    def all(self, key: str) -> list[Any]:
        return [value for _, value in self._found[key]]

    def first(self, key: str, default: Any = None) -> Any:
        return next(iter(self.all(key)), default)

    def managed(self, key: str) -> list[Any]:
        return [value for layer, value in self._found[key] if layer.scope == "managed"]

    def by_name(self, key: str) -> dict[str, Any]:
        """For a key whose values are pairs: the strongest for each name."""
        return dict(reversed(self.all(key)))

    def is_locked(self, surface: str) -> bool:
        """Whether only the organisation may add "skills", "agents", "hooks" or "mcp"."""
        return bool({surface, "all"} & set(self.all("strictPluginOnlyCustomization")))

    @property
    def only_managed_hooks(self) -> bool:
        return bool(self.first("allowManagedHooksOnly")) or self.is_locked("hooks")

    def runs_hooks_of(self, layer: Layer) -> bool:
        if layer.scope == "managed":
            return not any(self.managed("disableAllHooks"))
        if layer.given:  # A weaker file must not switch off the guards of a script.
            switches = (
                off for each, off in self.found("disableAllHooks") if each.scope in ("managed", "flags")
            )
            return not (next(switches, False) or self.only_managed_hooks)
        return not (self.first("disableAllHooks") or self.only_managed_hooks)

    def _is_overruled(self, layer: Layer, entry: Entry) -> bool:
        """Managed layers come first, so their entries are known by now."""
        replaced = self._allow_from_flags and layer.scope != "flags"
        match entry.key:
            case "permissions.defaultMode":
                return replaced and entry.value in ("acceptEdits", "auto", "bypassPermissions")
            case "allow":
                return replaced or bool(self.first("allowManagedPermissionRulesOnly"))
            case "hooks":
                return self.only_managed_hooks
            case "statusLine":
                return bool(self.first("allowManagedHooksOnly"))
            case "availableModels":
                return bool(self.managed(entry.key))
            case "modelOverrides":  # It could point an allowed name at any model.
                return bool(self.managed("availableModels"))
            case "allowedMcpServers":
                return bool(self.first("allowManagedMcpServersOnly"))
        return entry.key == "claudeMd" or (entry.key in RESTRICTIONS and RESTRICTIONS[entry.key].managed_only)
