"""Splits a shell command into the simple commands and redirects that it holds, with tree-sitter-bash.

That grammar differs from bash in corners: it misses backticks in here-documents, and takes an escaped
space or line break for a separator. So every leaf, and every gap between leaves, is checked, and what
is not plainly understood becomes the script's `doubt`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.permissions.words import Word, quoted, words_of

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_COMMAND_CHARS = 128 * 1024
MAX_PARTS = 200
MAX_DEPTH = 100

_GROUPS = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "do_group"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "variable_assignments"),
    *("command_substitution", "process_substitution"),
}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_KEYWORDS = {"coproc", "select", "function", "do", "done", "then", "else", "elif", "fi", "{", "}", "!", "[["}
_PRINTABLE = {"$?", "$$", "$!", "$PWD", "$HOME", "$USER", "$SHELL", "$PATH", "$OSTYPE", "$VIRTUAL_ENV"}
_BARE_WORD = re.compile(r"(?:\\[^\n]|[^\\ \t\n;&|<>()`'\"$]|\$\Z)++")
_BARE_STRING = re.compile(r"(?:\\.|[^\\`$\"]|\$(?![\w({[@*#?$!\\-]))*+", re.DOTALL)
_WORD_GAP = re.compile(r"(?:\\\n)*+[ \t](?:[ \t]|\\\n)*+")
_STATEMENT_GAP = re.compile(r"(?:[ \t\n]|\\\n)*+")


@dataclass
class Part:
    """One simple command."""

    words: list[Word] = field(default_factory=list)
    assignments: list[Word] = field(default_factory=list)  # Each is NAME=value.
    piped: bool = False  # It stands after a `|`.

    def __str__(self) -> str:
        return " ".join(sources([*self.assignments, *self.words]))


def sources(words: list[Word]) -> Iterator[str]:
    """The words as written. Those from one pair of braces share their source."""
    for before, word in zip([None, *words], words, strict=False):
        if not (before and before.source is word.source and "{" in word.source):
            yield word.source


@dataclass
class Script:
    parts: list[Part] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)  # Files that redirects read,
    outputs: list[Word] = field(default_factory=list)  # and write.
    loop_items: list[Word] = field(default_factory=list)
    doubt: str | None = None  # Why these may not be all that it does.
    loops: bool = False
    forks: bool = False  # Something is sent to the background.
    swaps_input: bool = False  # A redirect replaces some standard input.


@functools.cache
def _language() -> Language:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def syntax_tree(command: str) -> Node | None:
    """None if it is too long."""
    from tree_sitter import Parser

    # The parser's error recovery takes quadratic time on a long run of operators.
    if len(command) > MAX_COMMAND_CHARS or command.count("|") + command.count("<") > 20 * MAX_PARTS:
        return None
    return Parser(_language()).parse(command.encode(errors="replace")).root_node


def parse(command: str) -> Script:
    source = command.encode(errors="replace")
    reader = _Reader(source)
    if (root := syntax_tree(command)) is None:
        reader.doubt("it is too long to judge")
    elif re.search(r"[\0\r\f\v]", command):
        reader.doubt("it holds a control character")
    else:
        if root.has_error or (source[: root.start_byte] + source[root.end_byte :]).strip(b" \t\n"):
            reader.doubt("it cannot be parsed")
        reader.statement(root, 0)
    script = reader.script
    for part in script.parts:
        part.piped &= not (script.swaps_input or script.doubt)
    if len(script.parts) + len(script.inputs) + len(script.outputs) > MAX_PARTS:
        reader.doubt(f"it has more than {MAX_PARTS} parts")
        del script.parts[MAX_PARTS:], script.inputs[MAX_PARTS:], script.outputs[MAX_PARTS:]
    return script


def rough_parts(command: str) -> list[Part]:
    """Every stretch that could be a command, for deny rules to look at when the parse is in doubt."""
    text = re.sub(r"\\\n|[\\'\"\0]", "", command)
    parts = []
    for stretch in dict.fromkeys(re.split(r"[;&|\n()`]+", text)):
        words = [Word.plain(word) for word in re.split(r"[\s<>]+", stretch) if word]
        start = next((i for i, word in enumerate(words) if not is_preamble(word.text)), len(words))
        if words[start:]:
            parts.append(Part(words[start:]))
    return parts


def is_preamble(word: str) -> bool:
    return word in _KEYWORDS or word in ("if", "while", "until") or bool(re.match(r"\w+=", word))


class _Reader:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self.script = Script()

    def doubt(self, reason: str) -> None:
        self.script.doubt = self.script.doubt or reason

    def _text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

    def _unsure(self, node: Node) -> None:
        self.doubt(
            f"`{self._between(node.start_byte, min(node.end_byte, node.start_byte + 60))}` is not judged"
        )

    def statement(self, node: Node, depth: int) -> Part | None:
        """Collect what a statement holds. Returns its last simple command, if it ends with one."""
        if depth > MAX_DEPTH:
            self.doubt("it is nested too deeply")
            return None
        match node.type:
            case "comment":
                if node.start_byte and self._source[node.start_byte - 1] not in b" \t\n;":
                    self._unsure(node)
                return None
            case "command" | "declaration_command" | "unset_command":
                return self._command(node, depth)
            case "variable_assignment":
                self.script.parts.append(Part(assignments=[self._assignment(node, depth)]))
                return None
            case "redirected_statement":
                return self._redirected(node, depth)
            case "for_statement":
                self._for(node, depth)
                return None
            case "test_command" if node.children[0].type == "[":
                self._test(node, depth)
                return None
        # `((…))` is a compound statement too, and arithmetic can run commands.
        if node.type not in _GROUPS or (node.children and node.children[0].type == "(("):
            self._unsure(node)
        self.script.loops |= node.type == "while_statement"
        self._check_gaps(node, _STATEMENT_GAP)
        last = None
        for child in node.children:
            self.script.forks |= child.type == "&"
            if child.type in _REDIRECTS:
                self._redirect(child, None, depth)
            elif child.is_named:
                last = self.statement(child, depth + 1)
                if last and child.type == "command" and (before := child.prev_sibling):
                    last.piped = before.type in ("|", "|&")
        return last if node.type in ("list", "pipeline", "negated_command") else None

    def _check_gaps(self, node: Node, allowed: re.Pattern[str]) -> None:
        for left, right in pairwise(node.children):
            gap = self._between(left.end_byte, right.start_byte)
            joined = not gap and (right.type in _REDIRECTS or left.type.endswith("<") or ">" in left.type)
            is_descriptor = not gap and left.type == "file_descriptor"
            if not (allowed.fullmatch(gap) or is_descriptor or joined or (not gap and left.type[0] == "<")):
                self._unsure(node)
            # In `cat 0<x` and `{fd}>x` the grammar takes the descriptor for an argument.
            if (
                joined
                and right.type in _REDIRECTS
                and re.search(r"(^|\s)(\d+|\{\w+\})$", self._text(left)[-40:])
            ):
                self._unsure(node)

    def _command(self, node: Node, depth: int) -> Part:
        part = Part()
        self.script.parts.append(part)
        self._check_gaps(node, _WORD_GAP)
        for child in node.children:
            if child.type in _REDIRECTS:
                self._redirect(child, part, depth)
            elif child.type == "variable_assignment":
                (part.words if part.words else part.assignments).append(self._assignment(child, depth))
            else:
                part.words += self._words(child, depth)
        if part.words and part.words[0].source in _KEYWORDS:
            self._unsure(node)
        return part

    def _redirected(self, node: Node, depth: int) -> Part | None:
        self._check_gaps(node, _WORD_GAP)
        part = None
        for child in node.children:
            if child.type in _REDIRECTS:
                self._redirect(child, part, depth)
            else:
                part = self.statement(child, depth + 1)
        return part

    def _redirect(self, node: Node, part: Part | None, depth: int) -> None:
        self.script.swaps_input |= self._text(node).lstrip().startswith(("<", "0"))
        if node.type == "heredoc_redirect":
            self._heredoc(node, part, depth)
            return
        self._check_gaps(node, _WORD_GAP)
        operator = next((child.type for child in node.children if not child.is_named), "")
        operands = [child for child in node.named_children if child.type != "file_descriptor"]
        targets = self._words(operands.pop(0), depth) if operands and not operator.endswith("-") else []
        for target in targets:
            is_descriptor = operator in (">&", "<&") and re.fullmatch(r"\d*-?", target.text)
            is_device = target.text in ("/dev/null", "/dev/stdout", "/dev/stderr")
            if operator == "<<<":
                if not target.printable:
                    self._unsure(node)
            elif not (target.known and (is_descriptor or is_device)):
                (self.script.inputs if operator in ("<", "<&") else self.script.outputs).append(target)
        for operand in operands:
            self._argument(operand, part, depth)

    def _argument(self, node: Node, part: Part | None, depth: int) -> None:
        """The grammar hangs the arguments that follow a redirect on that redirect."""
        words = self._words(node, depth)
        if part is None or not part.words:
            self._unsure(node)
        else:
            part.words += words

    def _heredoc(self, node: Node, part: Part | None, depth: int) -> None:
        start = next((child for child in node.children if child.type == "heredoc_start"), node)
        opening = re.fullmatch(r"""(['"]?)([\w.-]+)\1""", self._text(start))
        first_line, *body = self._between(start.end_byte, node.end_byte).split("\n")
        if any(child.type == "<<-" for child in node.children):
            body = [line.lstrip("\t") for line in body]
        # Within `$(…)`, bash also ends it at a line that only begins with the word.
        endings = [line for line in body if opening and line.startswith(opening[2])]
        ends_right = opening and endings == body[-1:] == [opening[2]]
        ends_line = self._source[node.end_byte : node.end_byte + 1] in (b"", b"\n")
        if not (opening and ends_right and ends_line) or first_line.endswith("\\") or "<<" in first_line:
            self._unsure(node)
        elif not opening[1] and re.search(r"[$`\\]", "\n".join(body)):
            self.doubt("its here-document is expanded by the shell")
        reached = start.end_byte
        for index, child in enumerate(node.children):
            if child.start_byte < start.end_byte or child.type in ("heredoc_body", "heredoc_end"):
                continue
            if self._between(reached, child.start_byte).strip(" \t") or "\n" in self._text(child):
                self._unsure(node)
            reached = child.end_byte
            if child.type in _REDIRECTS:
                self._redirect(child, part, depth + 1)
            elif node.field_name_for_child(index) == "argument":
                self._argument(child, part, depth)
            elif child.is_named:
                self.statement(child, depth + 1)
        if self._between(reached, node.end_byte).partition("\n")[0].strip(" \t"):
            self._unsure(node)

    def _for(self, node: Node, depth: int) -> None:
        self.script.loops = True
        self._check_gaps(node, _STATEMENT_GAP)
        for child in node.named_children:
            if child.type == "do_group":
                self.statement(child, depth + 1)
            elif child.type == "variable_name":
                self.script.parts.append(Part(assignments=[Word.plain(f"{self._text(child)}=")]))
            else:
                self.script.loop_items += self._words(child, depth)

    def _test(self, node: Node, depth: int) -> None:
        """`[ … ]` is an ordinary command, which the grammar reads as an expression."""
        inner = self._between(node.children[0].end_byte, node.children[-1].start_byte)
        if depth > 10 or not (inner.startswith(" ") and inner.endswith(" ")) or "[" in inner:
            self._unsure(node)
            return
        script = parse(f"test{inner}")
        self.script.parts += script.parts
        if script.doubt or script.inputs or script.outputs or len(script.parts) != 1 or "\n" in inner:
            self._unsure(node)

    def _assignment(self, node: Node, depth: int) -> Word:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        self._check_gaps(node, re.compile(""))
        if name is None or name.type != "variable_name":
            self._unsure(node)
        words = self._words(value, depth) if value else []
        text = self._text(node).partition("=")[0] + "=" + "".join(word.text for word in words)
        return Word(text, self._text(node), all(word.known for word in words))

    def _words(self, node: Node, depth: int) -> list[Word]:
        pieces = list(self._pieces(node, depth, in_quotes=False))
        pattern = "".join(text for text, _, _ in pieces)
        return words_of(pattern, self._text(node), all(p[1] for p in pieces), all(p[2] for p in pieces))

    def _pieces(self, node: Node, depth: int, in_quotes: bool) -> Iterator[tuple[str, bool, bool]]:
        """A word's pieces: each as a pattern, whether it is known, and whether it is printable."""
        text = self._text(node)
        match node.type:
            case "command_name" | "concatenation":
                self._check_gaps(node, re.compile(""))
                for child in node.children:
                    yield from self._pieces(child, depth, in_quotes)
            case "raw_string":
                yield quoted(text[1:-1]), True, True
            case "string":
                yield from self._string(node, depth)
            case "ansi_c_string":
                with suppress(UnicodeError):
                    text = re.sub(r"\\(x[\da-fA-F]{2}|[0-3][0-7]{2}|[nt\\])", _control, text[2:-1])
                if "\\'" in text or "\\\\" in self._text(node):
                    self._unsure(node)
                yield quoted(text.replace("\0", "")), False, True
            case "simple_expansion" | "expansion":
                name = re.sub(r"^\$\{(\w+)\}$", r"$\1", text)
                if not re.fullmatch(r"\$(\w+|[?$!#@*-])|\$\{\w+(:?[-+]|##?|%%?)[\w./*-]*\}", name, re.ASCII):
                    self._inside(node, depth)
                guess = {"$HOME": Path.home().as_posix(), "$PWD": "."}.get(name, text)
                yield quoted(guess), False, name in _PRINTABLE
            case "command_substitution" | "process_substitution":
                if text.lstrip().startswith(("`", "$`")) and re.search(r"[\\`#'\"]", text.strip()[1:-1]):
                    self._unsure(node)
                self.statement(node, depth + 1)
                yield quoted(text), False, in_quotes
            case _:
                is_bare = node.type == "brace_expression" or not node.children
                if not (is_bare and _BARE_WORD.fullmatch(text)):
                    self._inside(node, depth)
                # A lone `$` may be the start of `$"…"`.
                is_known = node.type != "$" or self._source[node.end_byte : node.end_byte + 1] in b" \t\n"
                yield text.replace("\\/", "/"), is_known, is_known

    def _string(self, node: Node, depth: int) -> Iterator[tuple[str, bool, bool]]:
        position = node.start_byte + 1
        expansions = [child for child in node.named_children if child.type != "string_content"]
        for child in [*expansions, None]:
            # The grammar counts the blanks before an expansion as part of it.
            end = child.start_byte if child else node.end_byte - 1
            text = self._between(position, end)
            if not _BARE_STRING.fullmatch(text) or (child and text.endswith("$") and text[-2:] != "\\$"):
                self._unsure(node)
            yield quoted(re.sub(r'\\([$`"\\])|\\\n', lambda match: match[1] or "", text)), True, True
            if child:
                yield from self._pieces(child, depth, in_quotes=True)
                position = child.end_byte

    def _inside(self, node: Node, depth: int) -> None:
        """Syntax that is not judged. The commands in it still meet the deny rules."""
        self._unsure(node)
        for child in node.named_children:
            self.statement(child, depth + 1)


def _control(match: re.Match[str]) -> str:
    return match[0].encode().decode("unicode_escape")
