"""Folders of dependencies and caches that checkpoints skip, although git does not ignore them."""

from collections import Counter
from collections.abc import Collection, Iterable

from lsp_agent.system.files import innermost_holder
from lsp_agent.workspace.local_files import has_generated_name

# The files by which a cache, such as Cargo's `target`, and a conda environment are known under any name.
MARKERS = ("/CACHEDIR.TAG", "/conda-meta/history")
PACKAGES = "site-packages"
MANY_FILES = 500


def marked_folders(names: Collection[str]) -> set[str]:
    """For a project with no repository. Own files may lie beside a marker, so a name or a size decides."""
    markers = [name for name in names if name.endswith(MARKERS)]
    marked = {name.removesuffix(end) for name in markers for end in MARKERS if name.endswith(end)}
    sizes = Counter[str]()
    for name in names if marked else ():
        if (folder := innermost_holder(name, marked)) and (end := name.find("/", len(folder) + 1)) > 0:
            sizes[name[:end]] += 1
    return {*filter(has_generated_name, marked), *(name for name in sizes if sizes[name] > MANY_FILES)}


def installed_packages(untracked: Iterable[str], watched: Iterable[str]) -> set[str]:
    """The large `site-packages` folders that hold none of the `watched` files."""
    large = {folder for folder, size in _packages(untracked).items() if size > MANY_FILES}
    return large and large - _packages(watched).keys()


def _packages(names: Iterable[str]) -> Counter[str]:
    parts = (name.partition(f"/{PACKAGES}/") for name in names)
    return Counter(f"{start}/{PACKAGES}" for start, found, _ in parts if found)
