"""A PDF as the model reads it: the text of its pages, and an image where the text does not tell enough."""

import asyncio
import json
import re
import sys
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes
from lsp_agent.system.json import Json
from lsp_agent.system.processes import run
from lsp_agent.tools.base import Outcome
from lsp_agent.tools.images import IMAGE_BYTES, IMAGES_IN_RESULT, LONGEST_SIDE, pasted_image

FILE_LIMIT = 128 << 20
SECONDS = 30.0
DEFAULT_PAGES = 10
MOST_PAGES = 100
_WORKER = Path(__file__).with_name("pdf_worker.py")
_SPAN = re.compile(r"\s*0*([1-9]\d{0,8})\s*(?:([-–])\s*(\d{1,9})?\s*)?")
_ERRORS = {
    "encrypted": "is encrypted, and needs a password. Ask the user for a copy without one.",
    "damaged": "is damaged, or is not a PDF.",
}


async def read_pdf(path: Path, pages: str, budget: int) -> Outcome:
    request = {
        "spans": [_span(part) for part in (pages or "1-").split(",")],
        "pages": MOST_PAGES if pages else DEFAULT_PAGES,
        "room": budget - 300,
        "images": IMAGES_IN_RESULT,
        "image_bytes": IMAGE_BYTES,
        "side": LONGEST_SIDE,
    }
    data = await asyncio.to_thread(read_bytes, path, FILE_LIMIT)
    command = [sys.executable, "-P", str(_WORKER), json.dumps(request)]
    done = await run(command, cwd=_WORKER.parent, timeout=SECONDS, stdin=data, limit=64 << 20)
    if done.timed_out:
        raise UserError(f"{path.name} could not be read in {SECONDS:.0f} s. Try fewer or other pages.")
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        why = done.stderr.strip().rpartition("\n")[2][:200] or f"exit code {done.code}"
        raise UserError(f"The PDF reader failed on {path.name} ({why}). Try other pages.") from None
    if "error" in answer:
        raise UserError(f"{path.name} {_ERRORS[answer['error']]}")
    if not answer["pages"]:
        raise UserError(f"There is no such page: {path.name} has {answer['total']:,}.")
    parts, images = [], list[Json]()
    for page in answer["pages"]:
        remark = "" if page["text"] else ": blank"
        if "image" in page:
            images += (await asyncio.to_thread(pasted_image, page["image"], path.name)).images
            remark = f": image {len(images)}"
        elif page.get("has_pictures"):
            remark = ". Read it alone to see its graphics"
        parts += [f"[Page {page['number']} of {answer['total']}{remark}]", page["text"]]
    if following := answer["next"]:
        parts.append(
            f'[For more, use pages="{following}-{min(following + DEFAULT_PAGES - 1, answer["total"])}".]'
        )
    return Outcome("\n".join(filter(None, parts)).encode(errors="replace").decode(), images=images)


def _span(text: str) -> tuple[int, int]:
    if found := _SPAN.fullmatch(text):
        first, last = int(found[1]), int(found[3] or (sys.maxsize if found[2] else found[1]))
        if first <= last:
            return first, last
    raise UserError(f'pages cannot be {text[:50]!r}. Give "3", "1-5" or "2,7-9", counting from 1.')
