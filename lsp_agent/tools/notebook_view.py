"""A notebook as the model reads it: cells, with their text output and images."""

import json
import re
from collections.abc import Iterator

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Outcome
from lsp_agent.tools.images import IMAGE_BYTES, IMAGES_IN_RESULT, pasted_image
from lsp_agent.tools.notebook import Notebook, joined

OUTPUT_CHARS = 2000
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTS = ("text/markdown", "text/plain", "text/latex", "application/json", "text/html")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ONLY_A_NAME = re.compile(r"<[\w.]+ (object|size |at 0x)[^>]*>")
_INLINE_DATA = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{200,}")


def cells_of(notebook: Notebook, first: int, count: int, budget: int) -> tuple[Outcome, int]:
    """As many as fit, and the number of the last."""
    total = len(notebook.cells)
    if not total:
        return Outcome("[The notebook has no cells.]"), 0
    if first > total:
        raise UserError(f"There is no cell {first:,}: the notebook has {total:,}, and offset counts cells.")
    texts: list[str] = []
    images: list[Json] = []
    room = budget - 300
    for at in range(first - 1, min(total, first - 1 + count)):
        text, own = _cell(notebook, at, len(images), budget // 2 if count == 1 else OUTPUT_CHARS)
        room -= len(text.encode(errors="replace")) + 1 + IMAGE_BYTES * len(own)
        if texts and (room < 0 or len(images) + len(own) > IMAGES_IN_RESULT):
            break
        texts.append(text)
        images += own
    last = first - 1 + len(texts)
    if last < total:
        texts.append(f"[Cells {first:,} to {last:,} of {total:,}. For more, use offset={last + 1}.]")
    return Outcome("\n".join(texts).encode(errors="replace").decode(), images=images), last


def _cell(notebook: Notebook, at: int, earlier_images: int, output_chars: int) -> tuple[str, list[Json]]:
    cell, images = notebook.cells[at], list[Json]()

    def shown(bundle: object) -> str:
        if not isinstance(bundle, dict) or not bundle:
            return ""
        if kind := next((kind for kind in _IMAGES if kind in bundle), None):
            if len(images) == IMAGES_IN_RESULT:
                return "[one more image, not shown]"
            try:
                images.extend(pasted_image(joined(bundle[kind]), "It").images)
            except UserError:
                return "[an image that cannot be read]"
            return f"[image {earlier_images + len(images)}]"
        texts = (text for text in _texts(bundle) if not _ONLY_A_NAME.fullmatch(text))
        return next(texts, f"[{', '.join(kind for kind in bundle if kind != 'text/plain')} not shown]")

    outputs = []
    for output in cell["outputs"] if isinstance(cell.get("outputs"), list) else ():
        if not isinstance(output, dict):
            continue
        if isinstance(traceback := output.get("traceback"), list):
            outputs.append("\n".join(map(str, traceback)) or f"{output.get('ename')}: {output.get('evalue')}")
        else:
            outputs.append(joined(output.get("text")).removesuffix("\n") or shown(output.get("data")))
    if isinstance(attached := cell.get("attachments"), dict):
        outputs += [f"{name}: {shown(bundle)}" for name, bundle in attached.items()]
    lines = _COLOUR.sub("", "\n".join(filter(None, outputs))).split("\n")
    last_frames = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    hint = f"offset={at + 1} limit=1 gives more" if output_chars == OUTPUT_CHARS else ""
    source = _INLINE_DATA.sub(lambda data: f"[… {len(data[0]):,} characters cut]", joined(cell["source"]))
    parts = [f'<cell id="{notebook.ids[at]}" {cell["cell_type"]}>', source]
    if last_frames:
        parts += ["<output>", head_and_tail(last_frames, output_chars, hint)]
    return "\n".join(parts), images


def _texts(bundle: Json) -> Iterator[str]:
    for kind in _TEXTS:
        if kind in bundle:
            yield json.dumps(bundle[kind]) if kind == "application/json" else joined(bundle[kind])
