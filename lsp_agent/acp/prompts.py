"""A prompt's content blocks as a `Request`."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from acp import schema

from lsp_agent.acp.folders import Folder
from lsp_agent.acp.uris import lines_in, path_in
from lsp_agent.api.requests import Attached, Linked, Request
from lsp_agent.commands.markdown import code
from lsp_agent.commands.routing import is_shell_command, is_slash_command
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def request_of(blocks: Sequence[Block], folder: Folder, are_in_place: bool) -> Request:
    """Whatever comes from a file keeps its path, so that the rules on reading and its instructions apply.

    `are_in_place` says that each block is where the user typed it. Some clients append the open file.
    """
    opening = blocks[0].text if blocks and isinstance(blocks[0], schema.TextContentBlock) else ""
    if blocks[1:] and is_shell_command(f"{opening}x"):
        return Request(_shell_command(blocks, folder, are_in_place), typed=True, answers=False)
    is_slash, text, after_text = is_slash_command(opening), "", True
    sources: list[Attached | Linked | None] = []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words, gap, after_text = block.text, "\n" if after_text else " ", True
        else:
            name, source = _read(block, folder)
            sources.append(source)
            # A command takes the name as it is, and only after a space that the user typed.
            words, gap, after_text = name * text[-1:].isspace() if is_slash else code(name), " ", False
        is_glued = text and words and not (text[-1].isspace() or words[0].isspace())
        text += gap + words if is_glued else words
    return Request(
        text,
        attached=[each for each in sources if isinstance(each, Attached)],
        linked=[each for each in sources if isinstance(each, Linked)],
        typed=is_shell_command(opening),
        answers=False,
    )


def _shell_command(blocks: Sequence[Block], folder: Folder, are_in_place: bool) -> str:
    """A mentioned file is one quoted word."""
    command = ""
    for block in blocks:
        if are_in_place and isinstance(block, schema.TextContentBlock):
            command += block.text
        elif are_in_place and (source := _read(block, folder)[1]) and (path := source.path):
            is_inside = path.is_relative_to(folder.root)
            command += shlex.quote(
                f"./{path.relative_to(folder.root).as_posix()}" if is_inside else path.as_posix()
            )
        else:
            raise UserError(
                "The command did not run, as the prompt has attachments. Remove them, and type the paths."
            )
    return command


def _read(block: Block, folder: Folder) -> tuple[str, Attached | Linked | None]:
    """The name that stands for it in the prompt's text, and what it attaches."""
    if isinstance(block, schema.ResourceContentBlock):
        path = path_in(block.uri, folder)
        return _name(block.uri, path, folder), Linked(path, lines_in(block.uri)) if path else None
    if isinstance(block, schema.ImageContentBlock):
        return "", _image(path_in(block.uri or "", folder), block.data, folder)
    if not isinstance(block, schema.EmbeddedResourceContentBlock):
        raise UserError("The model takes no audio. Send the prompt without it.")
    resource = block.resource
    name = _name(resource.uri, path := path_in(resource.uri, folder), folder)
    if path and os.path.isdir(path):  # noqa: PTH112  Its text may be that of private files in it.
        return name, Linked(path)
    if isinstance(resource, schema.TextResourceContents):
        return name, Attached(name, resource.text, path)
    if (resource.mime_type or "").startswith("image/"):
        return "", _image(path, resource.blob, folder)
    if not path:
        raise UserError(f"{name} is neither text nor an image. Save it, and attach the file.")
    return name, Linked(path)


def _image(path: Path | None, data: str, folder: Folder) -> Attached | Linked:
    if path and not data:
        return Linked(path)
    return Attached(shown(path, folder.root) if path else "Image", path=path, image=data)


def _name(uri: str, path: Path | None, folder: Folder) -> str:
    lines = lines_in(uri)
    return shown(path, folder.root) + (f"#L{lines[0]}-{lines[1]}" if lines else "") if path else uri[:2000]
