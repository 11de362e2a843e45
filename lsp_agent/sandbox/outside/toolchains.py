"""Finds the toolchains in private folders that commands need."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass

from lsp_agent.sandbox.outside.survey import Route, Survey, exists, is_within, link_text, names_in, parent
from lsp_agent.system.posix import open_at_once

MAX_LOOSE_PROGRAMS = 64
HEAD_BYTES = 2048


@dataclass(frozen=True)
class Manager:
    """A toolchain at a well-known place. It is shown if a path leads into it, or its program is on PATH."""

    folders: tuple[str, ...]
    program: str = ""
    locks: bool = False  # It writes a lock in its folder even to read, so only the subfolders are shown.


_MANAGERS = (
    Manager(("$PYENV_ROOT|$HOME/.pyenv",), "pyenv"),
    Manager(("$UV_PYTHON_INSTALL_DIR|$XDG_DATA_HOME/uv/python",), "uv"),
    Manager(("$UV_TOOL_DIR|$XDG_DATA_HOME/uv/tools",), "uv", locks=True),
    Manager(("$PIPX_HOME/venvs|$XDG_DATA_HOME/pipx/venvs", "$PIPX_HOME/shared|$XDG_DATA_HOME/pipx/shared")),
    Manager(("$HOME/.local/pipx/venvs", "$HOME/.local/pipx/shared")),
    Manager(("$HOME/.conda/envs",), "conda"),
    Manager(("$MAMBA_ROOT_PREFIX/envs|$HOME/micromamba/envs",), "micromamba"),
    Manager(("$HOME/.pixi/bin", "$HOME/.pixi/envs")),
    Manager(("$NVM_DIR|$HOME/.nvm",)),
    Manager(("$FNM_DIR|$XDG_DATA_HOME/fnm", "$HOME/.fnm")),
    Manager(("$VOLTA_HOME|$HOME/.volta",)),
    Manager(("$BUN_INSTALL/bin", "$BUN_INSTALL/install/global")),
    Manager(("$PNPM_HOME|$XDG_DATA_HOME/pnpm",)),
    Manager(("$HOME/.yarn/bin", "$XDG_CONFIG_HOME/yarn/global")),
    # Not the whole folder, in which rustup must be able to write.
    Manager(("$RUSTUP_HOME/toolchains", "$RUSTUP_HOME/settings.toml"), "rustup"),
    Manager(("$SDKMAN_DIR|$HOME/.sdkman",)),
    Manager(("$ASDF_DATA_DIR|$HOME/.asdf", "$HOME/.tool-versions"), "asdf"),
    Manager(
        (
            "$MISE_DATA_DIR|$XDG_DATA_HOME/mise",
            "$XDG_STATE_HOME/mise/trusted-configs",
            "$HOME/.tool-versions",
        ),
        "mise",
    ),
    Manager(("$RBENV_ROOT|$HOME/.rbenv",), "rbenv"),
    Manager(("$GEM_HOME", "$HOME/.gem/ruby", "$XDG_DATA_HOME/gem/ruby"), "ruby"),
    Manager(("$HOME/.dotnet/tools",)),
    *(
        Manager((f"$HOME/.{name}",))
        for name in ("nodenv", "goenv", "jenv", "rvm", "ghcup", "opam", "juliaup", "elan", "linuxbrew")
    ),
    Manager(("/home/linuxbrew/.linuxbrew",)),
)
_IN_ANY_HOME = re.compile(r"(.*/\.(?:pyenv|rbenv|nodenv|goenv|jenv|nvm|fnm|volta|sdkman|asdf|rvm))/")
# Variables that name a toolchain, or certificates.
_NAMED = (
    *(
        "JAVA_HOME",
        "JDK_HOME",
        "GRAALVM_HOME",
        "MAVEN_HOME",
        "M2_HOME",
        "GRADLE_HOME",
        "KOTLIN_HOME",
        "GOROOT",
    ),
    *("ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME", "DOTNET_ROOT", "FLUTTER_ROOT", "CUDA_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "DENO_CERT"),
    *("NPM_CONFIG_CAFILE", "npm_config_cafile", "CONDA_SSL_VERIFY"),
)
# A folder with one of these holds a toolchain and nothing else.
_OWN_FOLDER = ("conda-meta/history", "lib/jvm.cfg", "pkg/tool", "bin/m2.conf", "host/fxr", "lib/rustlib")
# A folder with one of these may hold more, as after `python -m venv .`, so only `_PARTS` of it are shown.
_PREFIX = ("pyvenv.cfg", "lib/node_modules", "include/node", "lib/ruby")
_PARTS = ("bin", "libexec", "include", "share", "pyvenv.cfg")
_LIBRARY = re.compile(r"(?:python|pypy)\d[\d.]*t?|node_modules|lib.*\.(?:so[\d.]*|dylib)")
_PROGRAM_FOLDERS = frozenset(("bin", "sbin", ".bin", "shims", "condabin"))
_SYSTEM_PROGRAMS = re.compile(r"(?:/usr)?/s?bin|/nix/store/.*")
_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z]/")  # Slow to read, and its programs cannot run in the sandbox.
# pip starts a script with the second form if the interpreter's path is long or has a space.
_INTERPRETER = re.compile(r"""#!/bin/sh\n'''exec' ["']?(/[^"'\n]+?)["']? "\$0"|#! ?(/\S+)""")
_BASE_PYTHON = re.compile(r"^home *= *(/.*?)\s*$", re.MULTILINE)


class Toolchains:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        entries = dict.fromkeys(survey.variables.get("PATH", "").split(os.pathsep))
        self._path = [
            survey.route(each) for each in entries if each[:1] == "/" and not _WINDOWS_DRIVE.match(each)
        ]
        self._managers = {manager: survey.places(manager.folders) for manager in _MANAGERS}
        for folder in self._path:
            if folder.trusted and (found := _IN_ANY_HOME.match(folder.real)):
                self._managers[Manager((found[1],))] = [survey.route(found[1])]
        self._owners = {
            f"{route.real}/": manager
            for manager, routes in reversed(self._managers.items())
            for route in routes
            if exists(route.real) and survey.may_show(route)
        }
        self._prefixes: dict[str, bool] = {}
        self._followed: set[str] = set()

    def show(self) -> list[str]:
        """Returns the folders that may be the top of an installation."""
        survey = self._survey
        for folder in self._path:
            self._show_path_entry(folder)
        for manager in set(self._owners.values()):
            if manager.program and any(exists(f"{each.real}/{manager.program}") for each in self._path):
                self._show_manager(manager)
        for route in survey.places(f"${name}" for name in _NAMED):
            survey.show(route)
            self._follow(route)
        environments = [f"{root}/{name}" for root in survey.workspace for name in (".venv", "venv")]
        for route in (*map(survey.route, environments), *survey.places(("$VIRTUAL_ENV", "$CONDA_PREFIX"))):
            self._follow(route)
            self._follow_base_python(route.real)
        for base in survey.places(("$PYTHONUSERBASE", "$HOME/.local")):
            self._show_libraries(base.real)
        survey.show(survey.route(f"{survey.home}/Library/Python"))
        return list(dict.fromkeys(parent(folder.real) for folder in self._path if folder.trusted))

    def _show_path_entry(self, folder: Route) -> None:
        survey = self._survey
        if self._follow(folder) and survey.is_private(folder.real) and self._owner(folder.real):
            return
        self._follow_base_python(parent(folder.real))
        if not folder.trusted or _SYSTEM_PROGRAMS.fullmatch(folder.real):
            return
        files = [f"{folder.real}/{name}" for name in sorted(names_in(folder.real))]
        if not survey.is_private(folder.real):
            files = [file for file in files if (link_text(file) or "").startswith("/")]
        elif folder.real.rpartition("/")[2] in _PROGRAM_FOLDERS:
            survey.show(folder)
            if self._prefixes.get(parent(folder.real)) and not survey.is_shared(parent(folder.real)):
                files = [file for file in files if link_text(file)]
        else:  # It may be a project, or a folder of downloads.
            survey.keep_links(folder)
            files = [file for file in files if _is_program(file)][:MAX_LOOSE_PROGRAMS]
        for file in files:
            self._show_program(survey.route(file))

    def _show_program(self, program: Route) -> None:
        if self._follow(program) or not program.trusted or not _is_program(program.real):
            return
        packages, found, _ = program.real.partition("/node_modules/")
        self._survey.show(Route(f"{packages}/node_modules", program.links) if found else program)
        if program.real not in self._followed and (script := _INTERPRETER.match(_head(program.real))):
            self._followed.add(program.real)
            interpreter = script[1] or script[2]
            self._follow(self._survey.route(parent(interpreter)))  # A venv's python is a link out of it.
            self._show_program(self._survey.route(interpreter))

    def _follow(self, route: Route) -> bool:
        """Shows the toolchain that the route leads into, if it plainly is one. Says if it is usable."""
        survey = self._survey
        if not exists(route.real):
            return False
        if manager := self._owner(route.real):
            self._show_manager(manager)
            self._follow_base_python(parent(route.real))
            self._follow_base_python(parent(parent(route.real)))
        elif survey.is_private(route.real) and not survey.is_writable(route.real):
            tops = (route.real, parent(route.real), parent(parent(route.real)))
            if not any(self._show_prefix(top, route.real) for top in tops):
                return False
        survey.keep_links(route)
        return True

    def _owner(self, path: str) -> Manager | None:
        return next((owner for top, owner in self._owners.items() if f"{path}/".startswith(top)), None)

    def _show_manager(self, manager: Manager) -> None:
        for route in self._managers.pop(manager, ()):
            if not manager.locks:
                self._survey.show(route)
            elif self._survey.may_show(route):
                self._survey.keep_links(route)
                for name in names_in(route.real):
                    if not name.startswith("."):
                        self._show_part(route.real, name)
                        self._follow_base_python(f"{route.real}/{name}")

    def _show_prefix(self, top: str, wanted: str) -> bool:
        if top not in self._prefixes:
            self._prefixes[top] = False  # A venv may name itself as its base.
            self._prefixes[top] = self._show_installation(top)
        return self._prefixes[top] and (wanted == top or is_within(wanted, self._survey.visible))

    def _show_installation(self, top: str) -> bool:
        survey = self._survey

        def has(marker: str) -> bool:
            return exists(f"{top}/{marker}") and survey.route(f"{top}/{marker}").trusted

        if not survey.is_private(top):
            return False
        if survey.is_shared(top):
            self._show_libraries(top)
            return False
        if any(map(has, _OWN_FOLDER)):
            survey.show(Route(top))
            return True
        pythons = [f"lib/{name}/os.py" for name in names_in(f"{top}/lib") if _LIBRARY.fullmatch(name)]
        if not any(map(has, (*_PREFIX, *pythons))):
            return False
        for part in _PARTS:
            self._show_part(top, part)
        if has("pyvenv.cfg"):
            self._show_libraries(top)
        else:
            self._show_part(top, "lib")
            self._show_part(top, "lib64")
        self._follow_base_python(top)
        return True

    def _show_libraries(self, top: str) -> None:
        """For a prefix whose `lib` may hold other things, such as ~/.local."""
        for folder in ("lib", "lib64"):
            for name in filter(_LIBRARY.fullmatch, names_in(f"{top}/{folder}")):
                self._show_part(top, f"{folder}/{name}")

    def _show_part(self, top: str, part: str) -> None:
        """Another conversation's commands may have written this venv, so no link may lead out of it."""
        if (route := self._survey.route(f"{top}/{part}")).real.startswith(f"{top}/"):
            self._survey.show(route)

    def _follow_base_python(self, venv: str) -> None:
        if venv in self._followed:
            return
        self._followed.add(venv)
        if base := _BASE_PYTHON.search(_head(f"{venv}/pyvenv.cfg")):
            self._follow(self._survey.route(base[1]))
            self._follow(self._survey.route(f"{venv}/bin/python"))


def _is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)  # noqa: PTH113


def _head(path: str) -> str:
    """The start of a regular file. A command may have put a pipe in its place."""
    with suppress(OSError, ValueError):
        descriptor = open_at_once(path)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fsdecode(os.read(descriptor, HEAD_BYTES).partition(b"\0")[0])
        finally:
            os.close(descriptor)
    return ""
