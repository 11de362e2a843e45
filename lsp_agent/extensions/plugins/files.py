"""Reads the JSON files and folders that describe plugins, and notices when one changes."""

from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsp_agent.settings.layers import Layer, read_layer
from lsp_agent.settings.shapes import is_text, items
from lsp_agent.system.files import stamp
from lsp_agent.system.json import Json

MANIFEST = Path(".claude-plugin", "plugin.json")
_MAX_BYTES = 32 * 1024 * 1024  # A marketplace lists thousands of plugins.


class Unreadable(Exception):
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text


class PluginFiles:
    def __init__(self) -> None:
        self._stamps: dict[Path, Hashable] = {}
        self._layers: dict[Path, Layer] = {}

    def changed(self) -> bool:
        return any(stamp(path) != was for path, was in self._stamps.items())

    def exists(self, path: Path) -> bool:
        self._stamps[path] = stamp(path)
        return self._stamps[path] is not None

    def children(self, folder: Path) -> list[Path]:
        with suppress(OSError):
            return sorted(folder.iterdir()) if self.exists(folder) else []
        return []

    def read(self, path: Path) -> Json:
        """Empty if there is no such file. Raises `Unreadable`."""
        if not self.exists(path):
            return {}
        if path not in self._layers:
            self._layers[path] = read_layer("user", "", path, _MAX_BYTES)
        if (layer := self._layers[path]).broken:
            raise Unreadable(path, layer.origin.text)
        return layer.data


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [item for _, item in items(value, []) if isinstance(item, dict)]


def prefix_in(manifest: Json, otherwise: str) -> str:
    return "-".join(str(manifest["name"] if is_text(manifest.get("name")) else otherwise).split())
