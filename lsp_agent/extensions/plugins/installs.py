"""Where Claude Code has put a marketplace's plugin."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.extensions.plugins.files import PluginFiles, as_object, as_objects
from lsp_agent.settings.shapes import is_text
from lsp_agent.system.files import real
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.json import Json


@dataclass(frozen=True)
class Install:
    folder: Path | None  # None: it is not installed.
    listing: Json = field(default_factory=dict)  # Its entry in its marketplace.
    market_source: Json = field(default_factory=dict)
    market_folder: Path | None = None  # Given if the plugin runs from there, and not from a copy.


def plugins_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or claude_folder() / "plugins")


def find_install(plugin: str, project: Path, files: PluginFiles) -> Install:
    name, _, market = plugin.rpartition("@")
    seeds = [
        Path(each) for each in os.environ.get("CLAUDE_CODE_PLUGIN_SEED_DIR", "").split(os.pathsep) if each
    ]
    for home in (*seeds, plugins_folder()):
        if known := as_object(files.read(home / "known_marketplaces.json").get(market)):
            break
    folder = _copy_for(plugin, project, files)
    location = Path(known["installLocation"]) if is_text(known.get("installLocation")) else None
    if home in seeds:  # The paths in a seed's files are those of the machine that built it.
        location = home / "marketplaces" / market
        folder = folder or next(reversed(files.children(home / "cache" / market / name)), None)
    source = as_object(known.get("source"))
    if not location:
        return Install(folder, {}, source)
    is_file = os.path.isfile(location)  # noqa: PTH113
    catalog = files.read(location if is_file else location / ".claude-plugin" / "marketplace.json")
    listing = next((each for each in as_objects(catalog.get("plugins")) if each.get("name") == name), {})
    if not is_text(place := listing.get("source")) or (folder and source.get("source") != "directory"):
        return Install(folder, listing, source)
    below = as_object(catalog.get("metadata")).get("pluginRoot")
    is_bare = is_text(below) and not str(place).startswith(".")
    folder = location / str(below if is_bare else "") / str(place)
    return Install(folder if files.exists(folder) else None, listing, source, location)


def _copy_for(plugin: str, project: Path, files: PluginFiles) -> Path | None:
    """The copy for the nearest project, or else the user's."""
    installs = as_object(files.read(plugins_folder() / "installed_plugins.json").get("plugins")).get(plugin)
    for_us = [
        each
        for each in as_objects(installs)
        if not is_text(each.get("projectPath")) or project.is_relative_to(real(Path(each["projectPath"])))
    ]
    nearest = max(for_us, key=lambda each: len(str(each.get("projectPath") or "")), default={})
    folder = Path(nearest["installPath"]) if is_text(nearest.get("installPath")) else None
    return folder if folder and files.exists(folder) else None
