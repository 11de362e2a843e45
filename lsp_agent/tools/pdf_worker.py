"""The process that reads a PDF, so that a bad one can take only this down. It imports nothing of ours.

Its input is the file, and its argument `{spans, pages, room, images, image_bytes, side}`. It prints
`{total, pages: [{number, text, image?, has_pictures?}], next}` or `{error}`.
"""

import base64
import io
import json
import sys
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pypdfium2 as pdfium

MEMORY = 2 << 30
_LITTLE_TEXT = 200  # A scanned page may have a stamp or a number.
_DRAWING = 20  # Fewer paths are rules and boxes.


def _page(page: Any, alone: bool) -> tuple[dict[str, Any], bool]:
    """Its text, and whether it must be seen too."""
    text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
    kinds = [each.type for each in islice(page.get_objects(), 20_000)]
    has_pictures = (
        pdfium.raw.FPDF_PAGEOBJ_IMAGE in kinds or kinds.count(pdfium.raw.FPDF_PAGEOBJ_PATH) > _DRAWING
    )
    unreadable = sum(not (each.isprintable() or each.isspace()) for each in text) * 10 > len(text)
    text = "" if unreadable else text  # Its fonts do not say which letters they draw.
    needs_image = (has_pictures and len(text) < _LITTLE_TEXT) or (bool(kinds) and not text)
    has_pictures |= bool(page.formenv)  # What is filled in is not part of the text.
    return {"text": text, "has_pictures": has_pictures}, alone or needs_image


def _rendered(page: Any, side: int) -> str:
    out = io.BytesIO()
    page.render(scale=(side - 1) / max(page.get_size())).to_pil().convert("RGB").save(out, "JPEG", quality=80)
    return base64.b64encode(out.getvalue()).decode()


def _read(data: bytes, request: dict[str, Any]) -> dict[str, Any]:
    document = pdfium.PdfDocument(data)
    document.init_forms()
    total, spans, room, images = len(document), request["spans"], request["room"], request["images"]
    wanted = sorted(set(chain(*(range(first, min(last, total) + 1) for first, last in spans))))
    pages: list[dict[str, Any]] = []
    for number in wanted[: request["pages"]]:
        try:
            page = document[number - 1]
            found, needs_image = _page(page, alone=spans == [[number, number]])
            room -= len(found["text"].encode(errors="replace")) + 80 + needs_image * request["image_bytes"]
            images -= needs_image
            if pages and min(room, images) < 0:
                break
            if needs_image:
                found["image"] = _rendered(page, request["side"])
        except pdfium.PdfiumError:
            found = {"text": "[This page is damaged.]"}
        pages.append(found | {"number": number})
    return {"total": total, "pages": pages, "next": next(iter(wanted[len(pages) :]), None)}


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS takes no such limit.
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    try:
        answer = _read(sys.stdin.buffer.read(), json.loads(sys.argv[1]))
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        answer = {"error": "encrypted" if locked else "damaged"}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
