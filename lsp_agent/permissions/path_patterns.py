"""The gitignore patterns of file rules: `//absolute`, `~/home`, `/from-the-root`, or a name at any depth."""

import os
import re
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.paths import WINDOWS, native_path, pattern_readings
from lsp_agent.system.spelling import USUALLY_IGNORED, folded, ignores_case
from lsp_agent.system.windows_paths import drive_of_pattern

MAX_WILDCARDS = 8
MAX_BRACE_FORMS = 64
_ONE_NAME = re.compile(r"(?:\./)?(?!(?:\.\.?|~|\*\*)(?:/|\Z))([^/]+)(/\*\*|/)?")


class PathPattern:
    """A restriction is `wide`: it also holds where its folder links to, and a bare name holds everywhere.

    As in Claude Code, a restriction's `./name` and `name/**` hold at any depth below the root.
    """

    def __init__(self, specifier: str, root: Path, *, wide: bool) -> None:
        self._forms: list[tuple[str, re.Pattern[str] | None]] = []
        self.followed: dict[Path, Path] = {}  # Where each of its folders led when it was made.
        self.exceptions: list[PathPattern] = []
        self._wide = wide
        self._folds = ignores_case(root) if wide else USUALLY_IGNORED
        self.include(specifier, root)

    def include(self, specifier: str, root: Path) -> None:
        wide = self._wide
        # A restriction that is written with Windows's separators must not miss.
        spellings = pattern_readings(specifier) if wide else [specifier]
        for form in (form for spelling in spellings for form in _expand_braces(spelling)):
            if wide and (one := _ONE_NAME.fullmatch(form)):
                for name in {one[1], re.sub(r"(?<!\\)\[", r"\\[", one[1])}:
                    self._add(root, f"**/{name}{'/' if one[2] else ''}")
            base, rest = _anchor(form, root)
            if base is None:
                self._add(None if wide else root, rest)
                continue
            names = rest.split("/")
            fixed = next((i for i, name in enumerate(names) if re.search(r"[*?[]", name)), len(names))
            plain = "/".join([".", *(re.sub(r"\\(.)", r"\1", name) for name in names[:fixed])])
            folder = Path(os.path.normpath(native_path(plain, base)))
            tail = "/" + "/".join(names[fixed:]) if names[fixed:] else ""
            self._add(folder, tail)
            if wide or not folder.is_relative_to(root):
                self.followed[folder] = target = real(folder)
                if target != folder:
                    self._add(target, tail)
            if wide and "[" in tail:  # People write `app/[id]/**` for a folder of that very name.
                self._add(folder, re.sub(r"(?<!\\)\[", r"\\[", tail))

    def _add(self, folder: Path | None, pattern: str) -> None:
        """With no folder, it holds everywhere, on every drive."""
        prefix = folder.as_posix().rstrip("/") + "/" if folder else "" if WINDOWS else "/"
        # Like `private`, `private/**` covers a listing of the folder itself.
        if self._folds:
            prefix, pattern = folded(prefix), folded(pattern)
        self._forms.append((prefix, _compile(pattern)))

    def matches(self, path: str) -> bool:
        """`path` is absolute and normal, with forward slashes."""
        if not self._covers(path):
            return False
        # As in git, an exception must name the file itself, and cannot reopen a folder that is covered.
        parent = path.rpartition("/")[0]
        excepted = any(each.matches(path) and not each.matches(parent) for each in self.exceptions)
        return not excepted or self._covers(parent)

    def _covers(self, path: str) -> bool:
        name = folded(path) if self._folds else path
        folder = name.rstrip("/") + "/"
        for prefix, regex in self._forms:
            if not folder.startswith(prefix):
                continue
            if regex is None or regex.search(name[len(prefix) :]):
                return True
            if regex.search(folder[len(prefix) :]) and os.path.isdir(path):  # noqa: PTH112
                return True
        return False


def literal_pattern(path: Path, root: Path) -> str:
    """A specifier for just this path."""
    text = f"/{path.relative_to(root).as_posix()}" if path.is_relative_to(root) else _absolute(path)
    return re.sub(r"[\\*?[\]{}()]", r"\\\g<0>", text)


def _absolute(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home()).as_posix()}"
    return "//" + path.as_posix().lstrip("/")


def _expand_braces(specifier: str) -> list[str]:
    if "{" not in specifier:
        return [specifier]
    import bracex

    try:
        return list(bracex.expand(specifier, keep_escapes=True, limit=MAX_BRACE_FORMS))
    except (bracex.ExpansionLimitException, RecursionError, ValueError) as error:
        raise UserError(f"The braces in {specifier} make more than {MAX_BRACE_FORMS} patterns.") from error


def _anchor(pattern: str, root: Path) -> tuple[Path | None, str]:
    """The folder that a pattern starts from, and the rest. None for a name at any depth."""
    if WINDOWS and (start := drive_of_pattern(pattern, str(root))):
        return Path(start[0]), start[1]
    if pattern.startswith("//"):
        return Path(root.anchor), pattern.lstrip("/")
    if pattern == "~" or pattern.startswith("~/"):
        return Path.home(), pattern[2:]
    if pattern.startswith("**/") or ("/" not in pattern[:-1] and pattern.rstrip("/") not in ("", ".", "..")):
        return None, pattern
    return root, pattern.lstrip("/")


def _compile(pattern: str) -> re.Pattern[str] | None:
    if pattern in ("", "/**"):
        return None
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    if len(re.findall(r"\*+", pattern)) > MAX_WILDCARDS:
        raise UserError(f"The pattern {pattern} has more than {MAX_WILDCARDS} wildcards. Split the rule.")
    try:
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"^[#!]", r"\\\g<0>", pattern))
        if regex:
            return re.compile(regex, re.DOTALL)
    except (ValueError, re.error):
        pass
    raise UserError(f"{pattern} is not a gitignore pattern. Put a backslash before a literal [ or \\.")
