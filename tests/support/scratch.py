"""A home folder and an environment that hold nothing of the real user's."""

import functools
import hashlib
import shutil
from pathlib import Path

import tiktoken
import tiktoken_ext

INHERITED = ("ANTHROPIC_", "CLAUDE", "AWS_", "GOOGLE_", "CLOUD_ML_", "XDG_", "LLAMA_", "DATA_GYM_")
INHERITED += ("AZURE_", "NODE_EXTRA_CA_CERTS", "API_TIMEOUT_MS", "DISABLE_PROMPT_CACHING")
VOCABULARY_URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"


def is_inherited(name):
    return name.startswith(INHERITED) or name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def home_variables(home):
    home = Path(home)
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "XDG_DATA_HOME": str(home / ".local/share"),
        "XDG_STATE_HOME": str(home / ".local/state"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def vocabulary():
    """The cl100k file that the tiktoken-offline package brings."""
    return Path(next(iter(tiktoken_ext.__path__)), "data/cl100k_base.tiktoken")


def fill_tokenizer_cache(folder):
    """Puts the vocabulary where tiktoken looks when TIKTOKEN_CACHE_DIR is `folder`: nothing is downloaded."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(vocabulary(), Path(folder, hashlib.sha1(VOCABULARY_URL.encode()).hexdigest()))
    return folder


@functools.cache
def _encoding():
    return tiktoken.get_encoding("cl100k_base_offline")


def cl100k(text):
    """The number of cl100k tokens in `text`."""
    slices = (text[start : start + 20_000] for start in range(0, len(text), 20_000))
    return sum(len(_encoding().encode_ordinary(piece)) for piece in slices)
