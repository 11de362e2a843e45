"""Finds the output style that the settings name."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.extensions.plugins import Plugins
from lsp_agent.instructions.shelf import Shelf, project_top
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder, managed_folder
from lsp_agent.system.prompts import prompt

BUILT_IN = ("Proactive", "Concise", "Explanatory", "Learning")
MAX_CHARS = 40_000
_FOLDER = "output-styles"


@dataclass(frozen=True)
class Style:
    name: str
    text: str


def style_files(place: Path) -> list[Path]:
    """A plugin may name a file in place of a folder."""
    with suppress(OSError):
        return [place] if place.is_file() else sorted(place.glob("*.md"))
    return []


class OutputStyles:
    def __init__(self, source: SettingsSource, readable: Callable[[Path], bool], plugins: Plugins) -> None:
        self._plugins = plugins
        self._source = source
        self._readable = readable
        self._shelf = Shelf()

    def in_use(self) -> Style | None:
        """Raises `UserError` if the chosen one cannot be used."""
        name = self._source.current().preferences.output_style
        if style := self._of_plugin(name):
            return style
        if name.lower() in ("", "default"):
            return None
        for path, within_folder in self._files():
            if style := self._if_named(name, path, within_folder):
                return style
        if name.title() in BUILT_IN:
            return Style(name.title(), prompt(__file__, f"style-{name.lower()}"))
        raise UserError(
            f'The output style "{name}" was not found, so none is used. '
            f"Built in: {', '.join(BUILT_IN)}. Your own go in .claude/{_FOLDER}."
        )

    def _of_plugin(self, name: str) -> Style | None:
        """The first that a plugin forces, or else the one that is named as `plugin:style`."""
        named = None
        for plugin in self._plugins.trusted():
            prefix, _, wanted = name.partition(":")
            for path in (path for place in plugin.output_styles for path in style_files(place)):
                with suppress(UserError):
                    if self._shelf.read(real(path)).front.flag("force-for-plugin", False):
                        return self._if_named(path.stem, path, plugin.boundary)
                if not named and prefix == plugin.prefix:
                    named = self._if_named(wanted, path, plugin.boundary)
        return named

    def _files(self) -> Iterator[tuple[Path, Path | None]]:
        """Strongest first. A project's file comes with the folder that it must not link out of."""
        root, top = self._source.root, project_top(self._source.root)
        places: list[tuple[Path, Path | None]] = [
            (managed_folder() / ".claude", None),
            *((each / ".claude", top) for each in (root, *root.parents) if within(each, top)),
            (claude_folder(), None),
        ]
        for place, limit in places:
            yield from ((path, limit) for path in style_files(place / _FOLDER))

    def _if_named(self, name: str, path: Path, limit: Path | None) -> Style | None:
        target, by_file = real(path), path.stem.lower() == name.lower()
        try:
            if (limit and not within(target, limit)) or (target != path and not self._readable(target)):
                raise UserError("it links out of the repository, or to a private file")
            page = self._shelf.read(target)
            if not (by_file := by_file or page.front.text("name").lower() == name.lower()):
                return None
            if len(page.body) > MAX_CHARS:
                raise UserError(f"it is longer than {MAX_CHARS:,} characters")
        except UserError as error:
            if by_file:
                where = shown(path, self._source.root)
                raise UserError(f"The output style {where} is not used: {error}.") from None
            return None
        return Style(page.front.text("name") or path.stem, page.body.strip())
