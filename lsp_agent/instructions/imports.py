"""Where an `@name` points, and whether one that points nowhere was meant as a file at all."""

import os
from pathlib import Path, PurePosixPath

from lsp_agent.instructions.shelf import is_file, is_folder, present
from lsp_agent.system.paths import WINDOWS, joined

MAX_HOPS = 4

_DOCUMENTS = frozenset((".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", ".adoc"))
_DATA = frozenset((".json", ".jsonc", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".xml", ".csv", ".sql"))
_CODE = frozenset((".py", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cs", ".go", ".rs", ".rb", ".java", ".kt"))
_MORE_CODE = frozenset(
    (".swift", ".php", ".c", ".h", ".cpp", ".sh", ".lua", ".vue", ".css", ".html", ".proto")
)
FILE_SUFFIXES = _DOCUMENTS | _DATA | _CODE | _MORE_CODE


def locate(name: str, folder: Path) -> Path:
    """The path that a name written in `folder` stands for."""
    name = name.replace("\\_", "_").replace("\\", "/")
    name = "/" + name.lstrip("/") if name.startswith("//") and not WINDOWS else name
    path = joined(Path.home(), name[2:]) if name.startswith("~/") else joined(folder, name)
    return Path(os.path.normpath(path))


def import_target(name: str, real_folder: Path, link_folder: Path) -> Path:
    """A linked file's imports start beside its target, or failing that beside the link."""
    path = locate(name, real_folder)
    if link_folder != real_folder and not present(path) and present(other := locate(name, link_folder)):
        return other
    return path


def meant_as_file(name: str, folder: Path) -> bool:
    """False for people (`@maria`), packages (`@types/node`), decorators and aliases (`@/lib`)."""
    name = name.replace("\\", "/")
    if any(mark in name for mark in '*<>{}$()=@|"') or "://" in name:
        return False
    suffix = PurePosixPath(name).suffix.lower()
    first, slash, _ = name.partition("/")
    if name.startswith(("./", "../", "~/")) or suffix in _DOCUMENTS:
        return True
    if not slash:
        # `@response.json` and `@pytest.mark.sql` are code.
        return (suffix in FILE_SUFFIXES and name.count(".") == 1 and suffix != ".js") or is_file(
            locate(f"{name}.md", folder)
        )
    if not first:
        return False
    return is_file(locate(f"{name}.md", folder)) or (
        is_folder(folder / first) and (suffix in FILE_SUFFIXES or name.endswith("/"))
    )
