"""What a worktree may be called, and the name of its folder."""

import os
import random
import re

from lsp_agent.system.errors import UserError

MAX_BYTES = 80
_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*(?<!\.)")
_ADJECTIVES = "amber bold brisk calm clear deep eager fair keen mild neat plain quick quiet warm wise"
_NOUNS = "alder aspen beech birch cedar elm fir hazel holly larch maple oak pine rowan willow yew"


def folder_name(name: str) -> str:
    if not _NAME.fullmatch(name) or len(name.encode()) > MAX_BYTES:
        raise UserError(
            f"{name[:100]!r} cannot name a worktree. Use up to {MAX_BYTES} letters, digits, "
            "`.`, `-`, `_` and `/`, starting with a letter or digit."
        )
    return name.replace("/", "+")


def name_of_folder(folder: str) -> str:
    return folder.replace("+", "/")


def random_name() -> str:
    return f"{random.choice(_ADJECTIVES.split())}-{random.choice(_NOUNS.split())}-{os.urandom(2).hex()}"
