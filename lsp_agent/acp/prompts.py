"""A prompt's content blocks as a `Request`."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from lsp_agent.acp.folders import Folder
from lsp_agent.api.requests import Attached, Request
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.paths import trusted_path

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_LINES = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


def request_of(blocks: Sequence[Block], folder: Folder) -> Request:
    """Whatever comes from a file keeps its path, so that the rules on reading and its instructions apply."""
    text, attached, after_text = "", [], True
    for block in blocks:
        words, attachment = _read(block, folder)
        is_text = isinstance(block, schema.TextContentBlock)
        if text and words and not (text[-1].isspace() or words[0].isspace()):
            text += "\n" if is_text and after_text else " "
        text, after_text = text + words, is_text
        attached += [attachment] if attachment else []
    typed = bool(blocks) and isinstance(blocks[0], schema.TextContentBlock)
    return Request(text, attached=attached, typed=typed, answers=False)


def _read(block: Block, folder: Folder) -> tuple[str, Attached | None]:
    """What stands for it in the prompt's text, and what it attaches."""
    if isinstance(block, schema.TextContentBlock):
        return block.text, None
    if isinstance(block, schema.AudioContentBlock):
        raise UserError("The model takes no audio. Send the prompt without it.")
    if isinstance(block, schema.ResourceContentBlock):
        return _mention(block.uri, folder), None
    if isinstance(block, schema.ImageContentBlock):
        return "", _image(block.uri or "", block.data, folder)
    resource = block.resource
    path = _path(resource.uri, folder)
    if isinstance(resource, schema.TextResourceContents):
        label = shown(path, folder.root) + _lines(resource.uri) if path else resource.uri
        return f"`{label}`", Attached(label, resource.text, path)
    if (resource.mime_type or "").startswith("image/"):
        return "", _image(resource.uri, resource.blob, folder)
    if not path:
        raise UserError(f"{resource.uri[:200]} is neither text nor an image. Save it, and attach the file.")
    return _mention(resource.uri, folder), None


def _image(uri: str, data: str, folder: Folder) -> Attached:
    path = _path(uri, folder)
    return Attached(shown(path, folder.root) if path else "Image", path=path, image=data)


def _mention(uri: str, folder: Folder) -> str:
    if not (path := _path(uri, folder)):
        return uri
    name = shown(path, folder.root)
    return (f"@{name}" if re.fullmatch(r"[\w./-]*\w", name) else f'@"{name}"') + _lines(uri)


def _path(uri: str, folder: Folder) -> Path | None:
    if not uri.lower().startswith("file:"):  # Some clients send a bare path.
        return folder.for_agent(trusted_path(uri, folder.named)) if Path(uri).is_absolute() else None
    parts = urlsplit(uri)
    host = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
    return folder.for_agent(trusted_path(url2pathname(host + parts.path), folder.named))


def _lines(uri: str) -> str:
    found = _LINES.fullmatch(uri.rpartition("#")[2]) if "#" in uri else None
    return f"#L{found[1]}-{found[2] or found[1]}" if found else ""
