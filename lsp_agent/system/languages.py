"""The languages that can be parsed, by a file's extension."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

_EXTENSIONS = {
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "javascript": "js jsx mjs cjs",
    "python": "py pyi pyw bzl",
    "csharp": "cs",
    "java": "java",
    "go": "go",
    "rust": "rs",
    "cpp": "cc cpp cxx c++ hh hpp hxx cu ino",
    "c": "c h",
    "kotlin": "kt kts",
    "swift": "swift",
    "ruby": "rb rbw gemspec rake",
    "php": "php",
    "scala": "scala sc sbt",
    "dart": "dart",
    "elixir": "ex exs",
    "haskell": "hs",
    "lua": "lua",
    "zig": "zig",
    "solidity": "sol",
    "bash": "sh bash bats ksh zsh",
    "nix": "nix",
    "hcl": "hcl tf tfvars",
    "css": "css scss",
    "html": "html htm xhtml",
    "json": "json",
    "yaml": "yml yaml",
    "markdown": "md markdown",
}
LANGUAGES = tuple(_EXTENSIONS)
NOTEBOOK_LANGUAGE = "python"  # Unless its metadata names another.
_BY_SUFFIX = {f".{each}": language for language, all_ in _EXTENSIONS.items() for each in all_.split()}


def language_of(path: Path | str) -> str | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())  # noqa: PTH122


def is_notebook(path: Path | str) -> bool:
    return os.fspath(path).lower().endswith(".ipynb")


def suffixes_of(languages: Collection[str]) -> list[str]:
    return [suffix for suffix, language in _BY_SUFFIX.items() if language in languages]


def named_by(paths: Sequence[str]) -> list[str] | None:
    """The languages of the files that these patterns take in. None if that may be any language."""
    import bracex

    names = [name for path in paths if not path.startswith("!") for name in bracex.expand(path)]
    suffixes = [os.path.splitext("x" + name.rpartition("/")[2])[1] for name in names]  # noqa: PTH122
    if not suffixes or not all(suffix[1:].replace("+", "").isalnum() for suffix in suffixes):
        return None
    languages = (NOTEBOOK_LANGUAGE if is_notebook(each) else language_of("x" + each) for each in suffixes)
    return list(dict.fromkeys(filter(None, languages)))
