"""The statements of a page, in a form that can be compared."""

import re
from collections.abc import Iterator

from lsp_agent.instructions.page import Page

MIN_WORDS = 3

_NESTED_ITEM = re.compile(r"(?: {2,}|\t)[-*+] ")  # It takes its meaning from the item above it.


def statements(page: Page) -> Iterator[tuple[str, int, int]]:
    """Each list item, and each run of lines that ends a sentence, without its markup."""
    importing = {found.span.line for found in page.imports}
    for block in page.blocks:
        if block.kind != "p" or block.text.startswith("|"):
            continue
        if _NESTED_ITEM.match(page.lines[block.first]):
            continue
        first, pending = block.first, []
        for number, line in enumerate(block.text.split("\n"), block.first):
            pending.append(line)
            if number == block.end - 1 or line.rstrip(" *_").endswith((".", "!", "。")):
                text = " ".join(re.sub(r"[*`]", "", " ".join(pending)).lower().split())
                long_enough = len(text.split()) >= MIN_WORDS or (not text.isascii() and len(text) >= 10)
                if (
                    long_enough
                    and not text.endswith(":")
                    and first not in importing
                    and not _about_itself(text)
                ):
                    yield text.rstrip(".!。"), first, number + 1
                first, pending = number + 1, []


def _about_itself(text: str) -> bool:
    """The same words mean something else in each file."""
    return "this file" in text
