"""What the sandbox shows of the home folder."""

import os
from pathlib import Path

import pytest

from lsp_agent.sandbox.home import outside_view
from tests.support.sandbox import sandboxed_agent

SECRETS = (
    *(".ssh/id_rsa", "Documents/tax.txt", ".config/gh/hosts.yml", ".local/share/keyrings/login", ".netrc"),
    *(
        ".cache/browser/cookies",
        ".cargo/credentials.toml",
        "other/.env",
        "other/lib/main.rb",
        "Downloads/a.pdf",
    ),
)


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def program(path, text="#!/bin/sh\n"):
    put(path, text).chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def python(top):
    put(top / "lib/python3.12/os.py")
    return program(top / "bin/python3")


def venv(top, base):
    put(top / "pyvenv.cfg", f"home = {base.parent}\r\n")
    put(top / "lib/python3.12/site-packages/a.py")
    link(top / "bin/python", base)


def reaches(view, name):
    """Whether a command can open the real file by this name."""

    def shown(path):
        kinds = [(view.private, False), (view.hidden, False), (view.visible, True), (view.caches, True)]
        covering = [(len(top.parts), ok) for tops, ok in kinds for top in tops if path.is_relative_to(top)]
        return max(covering, default=(0, True))[1] or "project" in path.parts

    for path in reversed([name, *name.parents]):
        if path.is_symlink():
            if not shown(path) and view.links.get(path) != str(path.readlink()):
                return False
            return reaches(
                view, Path(os.path.normpath(path.parent / path.readlink() / name.relative_to(path)))
            )
    return name.exists() and shown(name)


@pytest.fixture
def look(home, project):
    """The view with these folders on PATH. No view may show a secret."""
    for name in SECRETS:
        put(home / name, "dummy")

    def look(*path, workspace=project, **variables):
        variables = {"HOME": home, "PATH": ":".join(map(str, [*path, "/usr/bin"])), **variables}
        view = outside_view({name: str(value) for name, value in variables.items()}, [workspace])
        assert [name for name in SECRETS if reaches(view, home / name)] == []
        assert b"dummy" not in b"".join(view.copies.values())
        return view

    return look


def test_private_folders_exist_and_leave_the_system_and_the_workspace(look, home, project, tmp_path):
    (project / "tmp").mkdir()
    moved = put(tmp_path.resolve() / "claude/settings.json").parent
    view = look(TMPDIR=project / "tmp", CLAUDE_CONFIG_DIR=moved, XDG_RUNTIME_DIR=home / "absent")
    assert {home, moved, Path("/tmp").resolve()} <= set(view.private)
    assert not {project / "tmp", home / "absent"} & set(view.private)
    assert Path("/") not in outside_view({"HOME": "/"}, [project]).private


@pytest.mark.parametrize(
    ("on_path", "needed"),
    [
        (".pyenv/shims/python", ".pyenv/versions/3.12/lib/a.py"),
        (".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/lib/node_modules/npm/a.js"),
        (".cargo/bin/rustup", ".rustup/toolchains/stable/bin/rustc"),
        (".volta/bin/node", ".volta/tools/image/node"),
        (".sdkman/candidates/java/21/bin/java", ".sdkman/candidates/java/21/lib/modules"),
        (".asdf/shims/node", ".tool-versions"),
        (".local/share/mise/shims/node", ".local/share/mise/installs/node/22/bin/node"),
        (".local/bin/uv", ".local/share/uv/python/cpython-3.12/bin/python3"),
        ("bin/mine", ".local/lib/python3.12/site-packages/a.py"),
        ("miniconda3/condabin/conda", "miniconda3/conda-meta/history"),
        ("sdk/go1.22/bin/go", "sdk/go1.22/pkg/tool/compile"),
        ("other/node_modules/.bin/tsc", "other/node_modules/typescript/lib/tsc.js"),
    ],
)
def test_a_toolchain_on_path_is_visible(look, home, on_path, needed):
    put(home / needed)
    view = look(program(home / on_path).parent)
    assert reaches(view, home / on_path)
    assert reaches(view, home / needed)


def test_a_toolchain_that_nothing_leads_into_stays_hidden(look, home):
    assert not reaches(look(), python(home / ".pyenv/versions/3.12"))


@pytest.mark.parametrize("folder", ["", "other", "other/bin", "Downloads", ".local", ".local/bin", ".config"])
def test_any_other_folder_on_path_shows_only_its_programs(look, home, folder):
    tool = program(home / folder / "tool")
    assert reaches(look(tool.parent), tool)


@pytest.mark.parametrize("name", ["other/.venv", "other"])
def test_another_projects_venv_is_visible_without_the_project(look, home, name):
    venv(home / name, python(home / "pythons/3.12"))
    view = look(home / name / "bin")
    for needed in (f"{name}/bin/python", f"{name}/lib/python3.12/site-packages/a.py", "pythons/3.12/lib"):
        assert reaches(view, home / needed)


def test_links_and_shebangs_in_a_bin_folder_are_followed(look, home):
    venv(home / "tools/a", python(home / "pythons/3.12"))
    program(home / ".local/bin/a", f"#!{home}/tools/a/bin/python\n")
    link(home / ".local/bin/b", program(home / "other/b.sh"))
    link(home / ".local/bin/key", home / ".netrc")
    view = look(home / ".local/bin")
    for needed in ("tools/a/bin/python", "tools/a/pyvenv.cfg", "pythons/3.12/lib", ".local/bin/b"):
        assert reaches(view, home / needed)


def test_the_workspaces_venv_finds_its_python(look, home, project):
    python(home / ".local/share/uv/python/cpython-3.12.4")
    venv(
        project / ".venv",
        link(home / ".local/share/uv/python/cpython-3.12", "cpython-3.12.4") / "bin/python3",
    )
    assert reaches(look(), project / ".venv/bin/python")


def test_a_name_that_goes_through_links_works(look, home):
    program(home / ".local/share/fnm/v22/bin/node")
    link(home / ".local/state/fnm/1", "../../share/fnm/v22")
    link(home / ".current", home / ".local/state/fnm/1")
    link(home / "loop", "loop")
    assert reaches(look(home / "loop/bin", home / ".current/bin"), home / ".current/bin/node")


def test_variables_name_toolchains_and_certificates(look, home):
    needed = [put(home / "jdk/lib/modules"), put(home / "certs/company.pem")]
    view = look(JAVA_HOME=home / "jdk", SSL_CERT_FILE=needed[1], GOROOT=home, PIP_CACHE_DIR=home / ".cache")
    assert all(reaches(view, path) for path in needed)


@pytest.mark.parametrize(
    "target", ["", ".ssh", ".ssh/id_rsa", "Documents", "other", "other/bin", "other/bin/run"]
)
@pytest.mark.parametrize(
    "name", [".venv", ".venv/bin", ".venv/bin/python", "jdk", "cache", "gitconfig", "tools"]
)
def test_a_link_in_the_workspace_shows_nothing(look, home, project, name, target):
    program(home / "other/bin/run")
    put(home / "other/pip.conf")
    link(home / ".gitconfig", project / "gitconfig")
    link(home / "bin/tool", project / "tools")
    variables = {"JAVA_HOME": project / "jdk", "UV_CACHE_DIR": project / "cache"}
    path = (project / ".venv/bin", project / "tools", home / "bin")
    before = look(*path, **variables)
    link(project / name, home / target)
    if not (project / ".venv").is_symlink():
        put(project / ".venv/pyvenv.cfg", f"home = {home / target}\n")
    view = look(*path, **variables)
    assert (view.visible, view.caches, view.copies) == (before.visible, before.caches, before.copies)


def test_the_workspace_cannot_make_its_parent_look_like_a_toolchain(look, home):
    workspace = home / "other/pkg"
    put(workspace / "tool/compile")
    link(workspace / ".venv", home / "other")
    assert look(workspace=workspace).visible == []


def test_a_pipe_in_place_of_pyvenv_cfg_is_not_read(look, project):
    (project / ".venv").mkdir()
    os.mkfifo(project / ".venv/pyvenv.cfg")
    assert look().visible == []


def test_caches_follow_their_variables_and_need_not_exist(look, home, project):
    view = look(XDG_CACHE_HOME=home / "c", GOMODCACHE="/srv/mod", PIP_CACHE_DIR=project / "pip")
    assert {home / "c/uv", home / ".npm", home / ".cargo/registry", Path("/srv/mod")} <= set(view.caches)
    assert not {home / "c", home / ".cache/uv", home / "c/pip", project / "pip"} & set(view.caches)


def test_credentials_within_a_toolchain_are_hidden(look, home):
    assert look(GEM_HOME=home / "gems").hidden == look().hidden
    secret = put(home / "gems/credentials")
    assert secret in look(program(home / "gems/bin/rake").parent, GEM_HOME=home / "gems").hidden


def test_gits_configuration_is_copied_with_what_it_names(look, home):
    text = '[include]\npath = work\n[core]\nexcludesFile = "~/my ignore"\nhooksPath = ~/hooks\n'
    link(home / ".gitconfig", put(home / "dotfiles/git", text))
    put(home / "work", "[user]\nname = Ann\n[github]\ntoken = dummy\n[include]\npath = ~/.gitconfig\n")
    named = [put(home / "my ignore"), program(home / "hooks/pre-commit"), put(home / ".config/git/ignore")]
    view = look()
    assert view.links[home / ".gitconfig"] == str(home / "dotfiles/git")
    assert view.copies[home / "dotfiles/git"] == text.encode()
    assert b"name = Ann" in view.copies[home / "work"]
    assert all(reaches(view, path) for path in named)


def test_configuration_that_commands_can_write_names_nothing(look, home, project):
    text = "[include]\npath = ~/.netrc\n[core]\nhooksPath = ~/other\n"
    link(home / ".gitconfig", put(project / "gitconfig", text))
    assert reaches(look(), home / ".gitconfig")


def test_mirrors_are_copied_without_credentials(look, home):
    put(home / ".npmrc", "registry=https://r.example\ncafile=~/ca.pem\n//r.example/:_authToken=dummy\n")
    put(home / "pip.txt", "[global]\nindex-url = https://u:dummy@r.example\n")
    put(
        home / ".cargo/config.toml",
        '[source.a]\nregistry = "https://r.example"\n[registry]\ntoken = "dummy"\n',
    )
    put(home / "ca.pem")
    view = look(PIP_CONFIG_FILE=home / "pip.txt")
    assert all(
        b"https://r.example" in view.copies[home / name]
        for name in (".npmrc", "pip.txt", ".cargo/config.toml")
    )
    assert reaches(view, home / "ca.pem")


@pytest.mark.parametrize(
    "name", ["GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_CLIENT_KEY", "ANTHROPIC_IDENTITY_TOKEN_FILE"]
)
def test_a_credential_file_is_hidden_though_its_variable_is_gone(look, project, monkeypatch, name):
    monkeypatch.setenv(name, str(put(project / "cloud.json")))
    assert project / "cloud.json" in look().hidden


def test_keys_are_hidden_where_their_link_leads(look, home, project):
    link(home / ".aws", put(project / "aws/config").parent)
    assert project / "aws" in look().hidden


async def test_a_toolchain_runs_in_the_sandbox_and_keeps_its_state_unremarked(
    home, project, service, monkeypatch
):
    script = """#!/bin/sh -e
        mkdir -p ~/.rustup/tmp ~/.config/go/telemetry ~/.local/state/tool
        touch ~/.cargo/.package-cache ~/.cargo/registry/new
        cat ~/.rustup/toolchains/stable/version ~/.cargo/registry/old
        git config user.name
        cat ~/.gitconfig ~/.cargo/*.toml | grep -c dummy || true
    """
    link(home / ".cargo/bin/cargo", program(home / ".cargo/bin/rustup", script).name)
    put(home / ".rustup/toolchains/stable/version", "1.0\n")
    put(home / ".cargo/registry/old", "cached\n")
    put(home / ".cargo/config.toml", '[registry]\ntoken = "dummy"\n')
    put(home / ".cargo/credentials.toml", 'token = "dummy"\n')
    link(home / ".gitconfig", put(home / "dotfiles/git", "[user]\nname = Ann\n[github]\ntoken = dummy\n"))
    for name in ("CARGO_HOME", "RUSTUP_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{link(home / 'current', '.cargo')}/bin:{os.environ['PATH']}")
    async with sandboxed_agent(project, service) as agent:
        assert (await agent.run("cargo")).split() == ["1.0", "cached", "Ann", "0"]
    assert not (home / ".cargo/registry/new").exists()


def test_uv_can_lock_the_folder_of_its_tools(look, home):
    tools = home / ".local/share/uv/tools"
    venv(tools / "ruff", python(home / "pythons/3.12"))
    view = look(program(home / ".local/bin/uv").parent)
    assert reaches(view, tools / "ruff/bin/python")
    assert not reaches(view, put(tools / ".lock"))
