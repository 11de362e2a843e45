"""An image file as a block that the model accepts."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes
from lsp_agent.tools.base import Outcome

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".ico"}
ACCEPTED = {"PNG", "JPEG", "GIF", "WEBP"}
FILE_LIMIT = 32 << 20
PIXEL_LIMIT = 64_000_000
LONGEST_SIDE = 1568  # The service scales anything larger down.
SENT_BYTES = 1 << 20  # Every later request carries the image again.
IMAGE_BYTES = 4000  # Of text that costs as many tokens as an image.
IMAGES_IN_RESULT = 10
# The largest image takes up to a GiB to scale down, and the allocator keeps that for each thread that did so.
_ONE_THREAD = ThreadPoolExecutor(1)


def read_image(path: Path) -> Outcome:
    return image_of(read_bytes(path, FILE_LIMIT), path.name)


def pasted_image(encoded: str, name: str) -> Outcome:
    if len(encoded) * 3 // 4 > FILE_LIMIT:
        raise UserError(f"{name} is over the limit of {FILE_LIMIT >> 20} MiB.")
    try:
        return image_of(base64.b64decode(encoded), name)
    except ValueError as error:
        raise UserError(f"{name} is not in base64.") from error


def image_of(data: bytes, name: str) -> Outcome:
    return _ONE_THREAD.submit(_fitted, data, name).result()


def _fitted(data: bytes, name: str) -> Outcome:
    from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(data), formats=[*ACCEPTED, "BMP", "TIFF", "ICO"]) as image:
            (width, height), kind = image.size, image.format or ""
            if width * height > PIXEL_LIMIT:
                raise UserError(f"{name} is {width}×{height}, over the limit of {PIXEL_LIMIT:,} pixels.")
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            image.load()  # A damaged image would fail this request and every later one.
            scaled = image.size != (width, height)
            if scaled or not upright or kind not in ACCEPTED or len(data) > SENT_BYTES:
                picture, out = ImageOps.exif_transpose(image).convert("RGBA"), io.BytesIO()
                picture.save(out, kind := "PNG")
                if out.tell() > SENT_BYTES:
                    flat, out = (
                        Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture),
                        io.BytesIO(),
                    )
                    flat.convert("RGB").save(out, kind := "JPEG", quality=85)
                data = out.getvalue()
    except UnidentifiedImageError:  # Its message holds only a memory address.
        raise UserError(f"{name} is not an image that can be read: its format is unknown.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} is not an image that can be read: {error}") from error
    except MemoryError:
        raise UserError(f"There is not enough memory to read {name}. Use a smaller copy of it.") from None
    source = {
        "type": "base64",
        "media_type": f"image/{kind.lower()}",
        "data": base64.b64encode(data).decode(),
    }
    text = f"{name}: an image of {width}×{height} pixels{', scaled down' if scaled else ''}."
    return Outcome(text, images=[{"type": "image", "source": source}])
