"""Prompts are Markdown files in a `prompts` folder beside the code that uses them."""

from functools import cache
from pathlib import Path
from string import Template


def prompt(module_file: str, name: str, /, **values: object) -> str:
    """The prompt of that name, with each `$key` filled in."""
    return _template(module_file, name).substitute(values)


@cache
def _template(module_file: str, name: str) -> Template:
    path = Path(module_file).parent / "prompts" / f"{name}.md"
    return Template(path.read_text(encoding="utf-8").strip())
