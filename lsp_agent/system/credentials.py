"""The environment variables that no child process gets."""

import os
import re
from collections.abc import Mapping

from lsp_agent.system.switches import is_on

_CREDENTIAL = re.compile(
    r"(?!CLAUDE_PLUGIN_OPTION_)(ANTHROPIC|CLAUDE)_(\w+_)?(KEY|TOKEN|SECRET|HEADERS|PASSPHRASE)"
    r"|AWS_BEARER_TOKEN_BEDROCK"
)
_CLOUD_CREDENTIAL = re.compile(
    r"AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN)|GOOGLE_APPLICATION_CREDENTIALS"
    r"|AZURE_CLIENT_(SECRET|CERTIFICATE_PATH)"
)


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    """Commands often need the clouds' credentials, so those go only if the user asks for it."""
    scrub = is_on(os.environ.get("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"))
    return {
        name: value
        for name, value in variables.items()
        if not (_CREDENTIAL.fullmatch(name) or (scrub and _CLOUD_CREDENTIAL.fullmatch(name)))
    }
