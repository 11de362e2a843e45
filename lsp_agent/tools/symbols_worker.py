"""The process that finds a text's definitions. It imports nothing of ours, so that it starts quickly.

Its argument is the language, and its input the text. It prints `[names, first, last, signature, is_value]`
for each definition, outer ones first.
"""

import json
import re
import sys
from collections.abc import Iterator

from ast_grep_py import SgNode, SgRoot

_JS = """function_declaration generator_function_declaration class_declaration method_definition
    =variable_declarator =pair =assignment_expression"""
_TS = f"""{_JS} abstract_class_declaration interface_declaration enum_declaration type_alias_declaration
    internal_module function_signature method_signature abstract_method_signature =public_field_definition
    =property_signature"""
_C = """function_definition struct_specifier union_specifier enum_specifier type_definition
    preproc_function_def =preproc_def =declaration =field_declaration =enumerator"""
_JAVA = """class_declaration interface_declaration enum_declaration record_declaration method_declaration
    constructor_declaration =variable_declarator"""
# The kinds of node that define a name. Those with `=` are values, unless they hold a function.
KINDS = {
    "python": "function_definition class_definition =assignment",
    "javascript": f"{_JS} =field_definition",
    "typescript": _TS,
    "tsx": _TS,
    "go": """function_declaration method_declaration type_spec type_alias method_elem =const_spec =var_spec
        =field_declaration""",
    "rust": """function_item function_signature_item struct_item enum_item union_item trait_item impl_item
        mod_item type_item macro_definition =const_item =static_item =field_declaration =enum_variant""",
    "java": f"{_JAVA} annotation_type_declaration compact_constructor_declaration =enum_constant",
    "csharp": f"""{_JAVA} struct_declaration namespace_declaration delegate_declaration property_declaration
        local_function_statement =enum_member_declaration""",
    "c": _C,
    "cpp": f"{_C} class_specifier namespace_definition alias_declaration",
    "kotlin": "function_declaration class_declaration object_declaration",
    "swift": "function_declaration class_declaration protocol_declaration init_declaration",
    "ruby": "method singleton_method class module",
    "php": """function_definition method_declaration class_declaration interface_declaration
        trait_declaration enum_declaration""",
    "scala": "function_definition class_definition object_definition trait_definition",
    "lua": "function_declaration",
    "bash": "function_definition",
    "markdown": "atx_heading setext_heading",
}
# A node of these kinds belongs to the one definition in it.
_WRAPPERS = re.compile(
    "decorated_definition|(export|expression)_statement"
    "|(lexical|variable|field|constant|template|type|const|var|ambient)_declaration"
)
_CALLABLE = re.compile("(function|method|constructor|lambda|func_literal)(?!_invocation|_call)")
_LEADING = re.compile("comment|decorator|^attribute_item$")

Definition = tuple[list[str], int, int, str, bool]


def _last_line(node: SgNode) -> int:
    end = node.range().end
    return end.line + (end.column > 0)


def _name(node: SgNode) -> str:
    kind = node.kind()
    if kind.endswith("_specifier") and not node.field("body"):  # Only a mention, as in `struct a *b`.
        return ""
    if kind == "impl_item":
        named = node.field("type")
    elif named := node.field("declarator"):
        while inner := named.field("declarator") or (
            named.kind().endswith("_declarator") and next(iter(named.named_children()), None)
        ):
            named = inner
    else:
        fields = (node.field(field) for field in ("name", "left", "key", "property"))
        plain = (child for child in node.children() if child.kind().endswith("identifier"))
        named = next(filter(None, fields), None) or next(plain, None)
    name = named.text() if named else ""
    if receiver := node.field("receiver"):
        owner = receiver.find(kind="type_identifier")
        name = f"{owner.text()}.{name}" if owner else name
    return name if "operator" in name else re.sub(r"<.*>|^&('\w+ )?(mut )?|[\"']", "", name)


def _extent(node: SgNode) -> tuple[int, int]:
    """Its lines, with the decorators and comments right above it."""
    while (parent := node.parent()) and _WRAPPERS.fullmatch(parent.kind()):
        near = (node.prev(), node.next(), parent.child(1))
        if any(each and each.range() != node.range() and each.kind() in (node.kind(), "(") for each in near):
            break
        node = parent
    first, last = node.range().start.line + 1, _last_line(node)
    # Python and Ruby put the comment on a block's first statement before the block.
    above = node.prev() or (parent.prev() if parent else None)
    while above and _LEADING.search(above.kind()) and _last_line(above) >= first - 1:
        start, above = above.range().start.line + 1, above.prev()
        if above and _last_line(above) == start:  # It is a remark on that line.
            break
        first = start
    return first, last


def _definitions(root: SgNode, kinds: list[str]) -> Iterator[Definition]:
    around: list[tuple[int, list[str], bool]] = []  # The end, the names, and whether it is a function.
    for node in root.find_all(any=[{"kind": kind.lstrip("=")} for kind in kinds]):
        span, value = node.range(), node.field("value") or node.field("right")
        while around and around[-1][0] <= span.start.index:
            around.pop()
        _, outer, is_local = around[-1] if around else (0, [], False)
        function = value if value and _CALLABLE.search(value.kind()) else None
        is_value = f"={node.kind()}" in kinds and not function
        if is_value and (is_local or node.kind() in ("pair", "assignment_expression")):
            continue
        if not (name := _name(node)) or "\n" in name or name[0] in "[{(":
            continue
        names = [*outer, *re.split(r"\.|::?", name)]
        around.append((span.end.index, names, bool(function or _CALLABLE.search(node.kind()))))
        body = (function or node).field("body") or value
        head = node.text()[: body.range().start.index - span.start.index if body else None]
        yield (names, *_extent(node), " ".join(head.split()), is_value)


def _sections(root: SgNode, kinds: list[str]) -> Iterator[Definition]:
    headings = []
    for node in root.find_all(any=[{"kind": kind} for kind in kinds]):
        level = re.search(r"_h(\d)_", " ".join(child.kind() for child in node.children()))
        if level and (title := node.field("heading_content")):
            headings.append((level[1], " ".join(title.text().rstrip("# ").split()), node.range().start.line))
    around: list[tuple[str, str]] = []
    for at, (depth, name, line) in enumerate(headings):
        around = [*(each for each in around if each[0] < depth), (depth, name)]
        ends = (headings[later][2] for later in range(at + 1, len(headings)) if headings[later][0] <= depth)
        yield [name for _, name in around], line + 1, next(ends, _last_line(root)), "", False


def main() -> None:
    language = sys.argv[1]
    root = SgRoot(sys.stdin.buffer.read().decode(), language).root()
    find = _sections if language == "markdown" else _definitions
    print(json.dumps(list(find(root, KINDS[language].split())) if language in KINDS else None))


if __name__ == "__main__":
    main()
