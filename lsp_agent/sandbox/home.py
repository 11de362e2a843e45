"""What commands see outside the workspace: the system, and of the home folder only what their tools need."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lsp_agent.sandbox.confinement import View
from lsp_agent.sandbox.outside.caches import find_caches
from lsp_agent.sandbox.outside.configuration import copy_configuration
from lsp_agent.sandbox.outside.survey import KEY_FOLDERS, Survey, exists, is_within, names_in, parent
from lsp_agent.sandbox.outside.toolchains import Toolchains
from lsp_agent.system.folders import APP, cache_folder, claude_folder, data_folder

_PRIVATE = (
    *("$HOME", "/home", "/root", "/Users", "/tmp", "/var/tmp", "/run", "/var/run", "/media", "/Volumes"),
    *("/var/mail", "/private/var/folders", "/mnt/wsl", "/mnt/wslg"),
)
_PRIVATE_UNLESS_IN_WORKSPACE = (
    *(
        "$TMPDIR",
        "$XDG_RUNTIME_DIR",
        "$XDG_CACHE_HOME",
        "$XDG_CONFIG_HOME",
        "$XDG_DATA_HOME",
        "$XDG_STATE_HOME",
    ),
)
# Tools keep locks and statistics in these on every run, which is not worth telling anyone about.
_TEMPORARY = (
    *("/tmp", "/var/tmp", "$CARGO_HOME", "$RUSTUP_HOME", "$GRADLE_USER_HOME", "$HOME/.m2"),
    "$UV_TOOL_DIR|$XDG_DATA_HOME/uv/tools",
)
_LASTING = ("$HOME/.cache", "$XDG_CACHE_HOME", "$XDG_STATE_HOME", "$OS_CONFIG/go/telemetry")
_AGENT_FOLDERS = ("$CLAUDE_CONFIG_DIR", "$HOME/.claude", f"$XDG_DATA_HOME/{APP}")
# Service accounts and containers have such a home, and nothing would run without it.
_SYSTEM = re.compile(
    r"/|(?:/private)?/(?:etc|var|opt|dev|proc|sys)|(?:/usr(?:/local)?)?(?:/s?bin|/lib|/share)?"
)
_SECRETS = (
    *(
        "/etc/shadow",
        "/etc/shadow-",
        "/etc/gshadow",
        "/etc/gshadow-",
        "/etc/security/opasswd",
        "/etc/krb5.keytab",
    ),
    *("/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard", "/etc/apt/auth.conf"),
    *("/etc/apt/auth.conf.d", "/etc/NetworkManager/system-connections", "/etc/mysql/debian.cnf"),
    *("/etc/kubernetes", "/etc/rancher", "/etc/credstore", "/var/lib/sss", "/var/lib/cloud"),
    # These may be links that lead out of the home folder.
    *(f"$HOME/{name}" for name in (*KEY_FOLDERS, ".netrc", ".git-credentials", ".docker")),
    *("$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials", "$GEM_HOME/credentials"),
)
_NAMED_SECRETS = (
    *("$GOOGLE_APPLICATION_CREDENTIALS", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("$KUBECONFIG", "$NETRC", "$PGPASSFILE", "$GNUPGHOME", "$DOCKER_CONFIG/config.json"),
    *("$AZURE_CLIENT_CERTIFICATE_PATH", "$AZURE_FEDERATED_TOKEN_FILE", "$ANTHROPIC_IDENTITY_TOKEN_FILE"),
    "$CLAUDE_CODE_CLIENT_KEY|$CLAUDE_CODE_CLIENT_CERT",  # The certificate's file may hold the key.
)


def outside_view(variables: Mapping[str, str], workspace: Sequence[Path]) -> View:
    """`variables` is the commands' environment. `workspace` is all that they can write."""
    survey = Survey(variables, workspace)
    _find_private(survey)
    installations = Toolchains(survey).show()
    find_caches(survey)
    copy_configuration(survey, installations)
    shown = [*survey.visible, *survey.caches, *survey.workspace]

    def is_shown(path: str) -> bool:
        """The longest path that covers it decides."""
        covering = [folder for folder in survey.private if is_within(path, [folder])]
        top = max(covering, key=len, default=None)
        return top is None or is_within(path, (folder for folder in shown if is_within(folder, [top])))

    return View(
        private=_paths(survey.private),
        visible=_paths(path for path in survey.visible if not is_shown(parent(path))),
        caches=_paths(path for path in survey.caches if not is_within(parent(path), survey.caches)),
        temporary=_paths(route.real for route in survey.places(_TEMPORARY)),
        lasting=_paths(route.real for route in survey.places(_LASTING) if not is_shown(route.real)),
        hidden=_paths(filter(is_shown, _secrets(survey))),
        copies={Path(path): data for path, data in survey.copies.items()},
        links={Path(path): text for path, text in survey.links.items() if not is_shown(path)},
    )


def _find_private(survey: Survey) -> None:
    windows = [f"/mnt/{drive}/Users" for drive in names_in("/mnt") if len(drive) == 1]
    general = [
        *survey.places(_PRIVATE),
        *map(survey.route, (*windows, *_account_home())),
        *(
            route
            for route in survey.places(_PRIVATE_UNLESS_IN_WORKSPACE)
            if route.trusted and (not is_within(route.real, [survey.route(survey.home).real]))
        ),
    ]
    ours = map(str, (claude_folder(), data_folder(), cache_folder()))
    for route in (*general, *survey.places(_AGENT_FOLDERS), *map(survey.route, ours)):
        if os.path.isdir(route.real) and not _SYSTEM.fullmatch(route.real):  # noqa: PTH112
            survey.private.append(route.real)
            survey.keep_links(route)


def _account_home() -> list[str]:
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):  # A container's user may have no account.
            return [f"/{pwd.getpwuid(os.getuid()).pw_dir}"]
    return []


def _secrets(survey: Survey) -> list[str]:
    host_keys = [f"/etc/ssh/{name}" for name in names_in("/etc/ssh") if name.endswith("_key")]
    # The commands' variables have lost these, but the files are still there.
    ours = Survey(os.environ, ()).places(_NAMED_SECRETS)
    routes = (*survey.places(_SECRETS + _NAMED_SECRETS), *ours, *map(survey.route, host_keys))
    return [
        route.real
        for route in routes
        if exists(route.real) and not survey.is_shared(route.real) and not route.real.startswith("/dev/")
    ]


def _paths(paths: Iterable[str]) -> list[Path]:
    return [Path(path) for path in sorted(set(paths))]
