"""Files that need a yes with no rule: secrets to read, and files that run code or grant rights to change."""

import re

from lsp_agent.permissions.backups import originals
from lsp_agent.system.folders import LOGINS

_DATA = r"(?:json|toml|ya?ml|ini|cfg|conf|properties|plist|csv)"
_STAGE = r"(?:local|dev|development|test|stage|staging|prod|production)"
_SECRET_NAME = re.compile(
    rf"""
    # Variables
      \.env(?:[._~-].*|rc(?:\..*)?)? | .+\.env(?:\.{_STAGE})? | env[._-](?:bak|backup|old|orig|save)
    | \.dev\.vars(?:\..*)? | local\.settings\.json | wp-config\.php
    # Keys
    | id_(?:rsa|dsa|ecdsa|ed25519).* | [\w-]+_(?:rsa|ecdsa|ed25519) | ssh_host_\w+_key | deploy[-_]key
    | .*\.(?:pem|key|p8|pk8|pkcs8|p12|pkcs12|pfx|jks|keystore|ppk|kdbx|keytab|ovpn) | secring\.gpg
    | key(?:store)?\.properties
    # Terraform and clouds
    | .*\.(?:tfstate|tfvars(?:\.json)?) | (?:.*\.)?(?:tfplan|kubeconfig) | \.terraformrc | terraform\.rc
    | credentials\.tfrc\.json | .*\.publishsettings | .*accesskeys\.csv
    | (?:.*[._-])?(?:client[-_]?secret|service[-_]?account|firebase-adminsdk).*\.json
    | (?-i:token)\.(?:json|pickle) | (?:gha-)?creds(?:-\w+)?\.json
    # Named for what they hold
    | \.?credentials | \.secrets? | .+\.secrets? | secrets\.txt
    | (?:.*[._-])?credentials(?:[._-]{_STAGE})?\.{_DATA} | (?:.*\.)?secrets?(?:[._-]{_STAGE})?\.{_DATA}
    # Logins of tools, and shell histories
    | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|authinfo|s3cfg|boto|dockercfg)
    | \.(?:vault[-_](?:token|pass|password)|sentryclirc|databrickscfg|my(?:login)?\.cnf|claude\.json)
    | rclone\.conf | \.(?:bash|zsh|psql|mysql)_history
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_FOLDER = r"\.(?:ssh|aws|gnupg|azure|password-store)"
_SECRET_PLACE = re.compile(
    rf"""
    /(?: \.docker/config\.json | \.kube/config | gh/hosts\.yml | \.m2/settings\.xml
       | \.?(?:composer|codex)/auth\.json | proc/[^/]+/(?:task/[^/]+/)?environ )\Z
    | /(?: {_FOLDER} | \.config/gcloud | {LOGINS} )/
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIKE_FOLDER = re.compile(rf"/[^/]*{_FOLDER}[^/]*", re.IGNORECASE)
_TEMPLATE = r"(?:example|sample|template)"
_PUBLIC_NAME = re.compile(
    rf"""
      .*(?:[._-]{_TEMPLATE} | \.(?:dist|pub|tpl|tmpl|schema\.json))
    | (?:.*\.)?{_TEMPLATE}\.(?:env|tfvars|{_DATA}) | {_TEMPLATE}[._-](?:credentials|secrets?)\.{_DATA}
    | (?:ca|cacerts?|cert|chain|fullchain|public)\.pem
    | \.env\.(?:schema|d\.ts) | id_.*\.(?:py|go|rs|[jt]s|rb|java|c|md)
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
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
    """By the file's name and place, or those of what it is a backup of."""
    folder, _, name = path.rpartition("/")
    names = [name, *originals(name)]
    secret = (
        any(_SECRET_NAME.fullmatch(each) or _SECRET_PLACE.search(f"{folder}/{each}") for each in names)
        # A copy of a whole folder, such as `.ssh.bak/` or `.aws.zip`.
        or any(
            _SECRET_PLACE.search(f"/{original}/")
            for like in _LIKE_FOLDER.findall(path)
            for original in originals(like[1:])
        )
    )
    return secret and not any(map(_PUBLIC_NAME.fullmatch, names))


def is_protected(path: str) -> bool:
    return bool(_PROTECTED.search(path))


def names_secret(pattern: str) -> bool:
    """Whether a rule's pattern is about secrets, as `.env*` is and `src/**` is not."""
    return any(is_secret("/" + re.sub(r"\*+", filler, pattern)) for filler in ("", "x"))
