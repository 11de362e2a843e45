import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lsp_agent.system import programs
from lsp_agent.system.errors import UserError
from lsp_agent.system.processes import run
from lsp_agent.system.programs import find_program


def install(path: Path, script: str = "#!/bin/sh\necho planted\n") -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(script)
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("entry", ["", ".", "./", "bin", "./bin", "../{project}"])
async def test_the_working_folder_is_not_searched(project, tmp_path, monkeypatch, entry):
    for name in ("tool", "bash", "sh", "cat", "missing"):
        install(project / name)
        install(project / "bin" / name)
    real = install(tmp_path / "programs" / "tool", "#!/usr/bin/env sh\necho real\n")
    monkeypatch.chdir(project)
    first = [entry.format(project=project.name), str(tmp_path / "programs")]
    monkeypatch.setenv("PATH", os.pathsep.join([*first, os.environ["PATH"]]))
    assert (find_program("tool"), find_program("missing")) == (real, None)
    assert (await run(["tool"], cwd=project, timeout=60)).stdout == "real\n"
    assert (await run("tool | cat", cwd=project, timeout=60)).stdout == "real\n"
    with pytest.raises(UserError, match="missing is not on PATH"):
        await run(["missing"], cwd=project, timeout=60)


async def test_a_shell_command_still_finds_the_projects_own_tools(project, monkeypatch):
    install(project / "node_modules/.bin/own-tool", "#!/bin/sh\necho own\n")
    monkeypatch.setenv("PATH", os.pathsep.join(["node_modules/.bin", os.environ["PATH"]]))
    assert (await run("own-tool", cwd=project, timeout=60)).stdout == "own\n"
    assert (await run(["node_modules/.bin/own-tool"], cwd=project, timeout=60)).stdout == "own\n"


def test_a_folder_or_a_plain_file_is_no_program(tmp_path):
    (tmp_path / "a/tool").mkdir(parents=True)
    Path(install(tmp_path / "b/tool")).chmod(0o644)
    real = install(tmp_path / "c/tool")
    assert find_program("tool", os.pathsep.join(str(tmp_path / name) for name in "abc")) == real


@pytest.mark.skipif(sys.platform == "win32", reason="imitates Windows")
def test_on_windows_a_batch_file_in_the_working_folder_is_not_git(project, tmp_path, monkeypatch):
    install(project / "git.bat")
    for name in ("git", "git.js", "git.cmd"):
        install(tmp_path / "Git" / name)
    real = install(tmp_path / "Git/git.exe")
    monkeypatch.chdir(project)
    monkeypatch.setattr(programs, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("PATHEXT", ".JS;.COM;.EXE;.BAT;.CMD")
    assert find_program("git", f'"{tmp_path / "Git"}"') == real
    assert find_program("git.exe", str(tmp_path / "Git")) == real
    assert find_program("git", "") is None
