"""A plugin's variables: its folders, and the options that the user has set."""

import re
from pathlib import Path
from typing import Any

from lsp_agent.extensions.plugins.files import as_object
from lsp_agent.extensions.plugins.installs import plugins_folder
from lsp_agent.settings.shapes import dump
from lsp_agent.system.json import Json

OPTION = re.compile(r"\$\{user_config\.([^}]*)\}")


class Options:
    def __init__(self, plugin: str, folder: Path, manifest: Json, given: Json) -> None:
        declared = {key: as_object(each) for key, each in as_object(manifest.get("userConfig")).items()}
        values = {key: each.get("default") for key, each in declared.items()} | given
        self.values = {key: _text(value) for key, value in values.items() if value is not None}
        self.required = [key for key, each in declared.items() if each.get("required")]
        self.optional = [key for key in declared if key not in self.required]
        self._sensitive = {key for key, each in declared.items() if each.get("sensitive")}
        self.secrets = tuple(value for key, value in self.values.items() if key in self._sensitive and value)
        data = plugins_folder() / "data" / re.sub(r"[^\w-]", "-", plugin, flags=re.ASCII)
        self.folders = {"CLAUDE_PLUGIN_ROOT": str(folder), "CLAUDE_PLUGIN_DATA": str(data)}

    def for_hooks(self) -> tuple[tuple[str, str], ...]:
        return *self.folders.items(), *((variable_of(key), value) for key, value in self.values.items())

    def for_model(self) -> tuple[tuple[str, str], ...]:
        public = ((key, value) for key, value in self.values.items() if key not in self._sensitive)
        return *self.folders.items(), *((f"user_config.{key}", value) for key, value in public)

    def fault(self, needed: list[str]) -> str:
        missing = [key for key in needed if key not in self.values]
        if not missing:
            return ""
        return f'its option {dump(missing[0])[:60]} is not under "pluginConfigs" in your settings'


def variable_of(option: str) -> str:
    return "CLAUDE_PLUGIN_OPTION_" + re.sub(r"[^0-9A-Z]", "_", option.upper())


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else dump(value)
