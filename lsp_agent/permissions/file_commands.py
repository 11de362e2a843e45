"""`mkdir`, `touch` and `cp`, which count as edits when all that they reach is ordinary."""

import os
from pathlib import Path

from lsp_agent.permissions.file_rules import FileRules, TooMany, walk
from lsp_agent.permissions.options import read_options
from lsp_agent.permissions.words import Word, expand
from lsp_agent.system.paths import joined

_OPTIONS = {"mkdir": "-pv --parents", "touch": "-c", "cp": "-afnprRv --recursive"}


def is_plain_edit(words: list[Word], folder: Path, files: FileRules, after_new_files: bool) -> bool:
    """`after_new_files`: an earlier part made files, so a wildcard or a folder may hold more than now."""
    if not words or words[0].text not in _OPTIONS or not all(word.known for word in words):
        return False

    def may_write(path: Path) -> bool:
        # A wildcard would hand such a name to a later program as an option.
        is_option = any(name.startswith("-") for name in path.parts[len(folder.parts) :])
        return not is_option and files.write(path, "Edit", accept_edits=True).decision == "allow"

    try:
        texts = [match.text for word in words[1:] for match in expand(word, folder)]
        found = read_options(texts, _OPTIONS[words[0].text])
        paths = [joined(folder, text) for text in found.operands]
        if found.unknown or found.mixed or (after_new_files and any(word.pattern for word in words)):
            return False
        # `mkdir -p a/../b` makes `a` too.
        if words[0].text != "cp":
            return all(".." not in path.parts and files.inside(path) and may_write(path) for path in paths)
        if len(paths) < 2:
            return False
        *sources, target = paths
        for source in sources:
            if not os.path.exists(source) or (after_new_files and source.is_dir()):  # noqa: PTH110
                return False
            for path in (source, *walk(source)):
                # Which of the two it becomes depends on whether the target is a folder by then.
                copies = [start / path.relative_to(source) for start in (target, target / source.name)]
                is_ordinary = not path.is_symlink() and files.inside(path) and files.readable(path)
                if not (is_ordinary and all(files.inside(copy) and may_write(copy) for copy in copies)):
                    return False
    except TooMany:
        return False
    return True
