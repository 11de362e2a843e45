"""Files that need a yes with no rule: secrets to read, and files that run code or grant rights to change."""

import re

_SECRET = re.compile(
    r"""
    /(?: \.env(?:\.[^/]*|[-_~][^/]*|rc)? | [^/]+\.env
       | id_(?:rsa|dsa|ecdsa|ed25519)[^/]* | [^/]*\.(?:pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate)
       | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.git-credentials | \.vault-token
       | \.claude\.json | \.?credentials(?:\.(?:json|toml|ya?ml))? | \.?secrets?\.(?:json|toml|ya?ml)
       | service[-_]account[^/]*\.json
       | \.docker/config\.json | \.kube/config | gh/hosts\.yml | proc/[^/]+/(?:task/[^/]+/)?environ
    )\Z
    | /\.(?:ssh|aws|gnupg|azure)/
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PUBLIC = re.compile(
    r"\.(?:example|sample|template|dist|pub)\Z|/(?:ca|cacerts?|cert|chain|fullchain|public)\.pem\Z",
    re.IGNORECASE,
)
_PROTECTED = re.compile(
    r"""
    /(?: \.git | \.claude | \.vscode | \.idea | \.helix | \.zed | \.husky | \.agents | \.ssh
       | \.config/(?:git|fish|nvim) )(?:/|\Z)
    | /(?: \.mcp\.json | \.claude\.json | \.gitconfig | \.gitmodules | \.ripgreprc
         | \.(?:bash|zsh|ksh|csh|tcsh)rc | \.bash_(?:profile|login|logout|aliases) | \.profile
         | \.z(?:shenv|profile|login|logout) | \.envrc | \.nvim\.lua | \.nvimrc | \.exrc | \.vimrc
    )\Z
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_secret(path: str) -> bool:
    return bool(_SECRET.search(path)) and not _PUBLIC.search(path)


def is_protected(path: str) -> bool:
    return bool(_PROTECTED.search(path))


def names_secret(pattern: str) -> bool:
    """Whether a rule's pattern is about secrets, as `.env*` is and `src/**` is not."""
    return any(is_secret("/" + re.sub(r"\*+", filler, pattern)) for filler in ("", "x"))
