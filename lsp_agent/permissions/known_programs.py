"""The names of programs that the permission rules make assumptions about, or that users commonly allow."""

import re

from lsp_agent.permissions.looking import PROGRAMS
from lsp_agent.permissions.read_only import KNOWN
from lsp_agent.permissions.wrappers import WRAPPERS

# With what a read-only git command may start: a pager, a filter, a signature check, a transport.
_TOOLS = re.compile(
    r"""git | git-(?:lfs|crypt|remote-.*|credential-.*) | pager | gpg2? | ssh | ssh-keygen
    | (?:python|pip)[\d.]* | uvx? | pytest | ruff | mypy | poetry | node | np[mx] | pnpm | yarn | bunx? | deno
    | tsc | eslint | prettier | cargo | rustc | go | gofmt | make | cmake | gcc | clang | java | mvn | gradle
    | dotnet | ruby | bundle | gem | rake | perl | php | composer | lua | zig
    | gh | curl | wget | docker | kubectl | helm | terraform | openssl""",
    re.VERBOSE,
)


def is_known_program(file_name: str) -> bool:
    name = re.sub(r"\.(?:com|exe|bat|cmd)$", "", file_name.lower())
    return name in {*PROGRAMS, *KNOWN, *WRAPPERS} or bool(_TOOLS.fullmatch(name))
