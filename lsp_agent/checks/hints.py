"""Tells a model that does not know ast-grep how to fix its check."""

from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.checks.check import Check
from lsp_agent.checks.parsing import BadCheck
from lsp_agent.system.languages import named_by
from lsp_agent.system.text import one_line

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_PARSED_CHARS = 600
_TREE_CHARS = 1200
_DEPTH = 12
# ast-grep can look a field up, but cannot list a node's fields.
_FIELDS = ("name", "type", "return_type", "returns", "parameters", "body", "function", "value", "source")
_HINTS = {
    "forbid_text": "forbid_text is a regular expression. ^ and $ match at each line.",
    "forbid_edit": "Examples for forbid_edit are files' paths. `paths` takes globs, as in .gitignore.",
    "forbid_command": "forbid_command must fit one whole command, with * for any text, as in `git push *`.",
}


def ast_grep_primer() -> str:
    return Path(__file__).with_suffix(".md").read_text(encoding="utf-8").strip()


def hint(check: Check, fault: BadCheck) -> str:
    """It parses an example, so call it off the event loop."""
    if check.kind != "forbid_code":
        return _HINTS.get(check.kind, "") if fault.key == "examples" else ""
    if fault.key == "paths":
        return ""
    examples = [*check.breaks, *check.keeps]
    example = next((text for text in examples if str(fault).endswith(f"rule: {one_line(text, 200)}")), None)
    example = example or next(iter(examples), None)
    if not (example and (languages := named_by(check.paths))):
        lead = "With `paths` that name one language and an example in `breaks`, you get its syntax tree here."
        return f"{lead}\n{ast_grep_primer()}"
    from ast_grep_py import SgRoot

    trees = {each: _tree(SgRoot(example[:_PARSED_CHARS], each).root(), _DEPTH) for each in languages}
    language = min(trees, key=lambda each: trees[each].count("ERROR"))
    tree = one_line(trees[language], _TREE_CHARS)
    broken = "\nIt does not parse as it stands. Give a whole declaration." * ("ERROR" in tree)
    return f"In {language}, `{one_line(example, 80)}` has these nodes: {tree}{broken}\n{ast_grep_primer()}"


def _tree(node: "SgNode", depth: int) -> str:
    children = [child for child in node.children() if child.is_named()]
    if not children or not depth:
        return f"{node.kind()} `{one_line(node.text(), 20)}`"
    fields = {found.range(): f"{name}: " for name in _FIELDS if (found := node.field(name))}
    inner = ", ".join(fields.get(child.range(), "") + _tree(child, depth - 1) for child in children)
    return f"{node.kind()}({inner})"
