"""The environment variables that no child process gets."""

import re
from collections.abc import Mapping

_CREDENTIAL = re.compile(r"(ANTHROPIC|CLAUDE)_(\w+_)?(KEY|TOKEN|SECRET|HEADERS)|AWS_BEARER_TOKEN_BEDROCK")


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _CREDENTIAL.fullmatch(name)}
