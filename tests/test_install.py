"""The package as users get it: installed in a clean environment, and run away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.editor import running_editor
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [wheel, git_url])
async def test_the_main_job_runs_from_a_clean_install(source, tmp_path, project, service):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", environment, cwd=tmp_path)
    pinned = ["--constraint", CHECKOUT / "constraints.txt"]
    run(environment / "bin/pip", "install", "--no-compile", *pinned, source(tmp_path), cwd=tmp_path)
    command = environment / "bin/lsp-agent"

    write(project, {"api/CLAUDE.md": "API rule.", "api/orders.py": "total = a - b\n"})
    looking = reply(call("Grep", pattern="total"), call("Bash", command="ls api"))
    service.script(looking, call("Edit", file_path="api/orders.py", old_string="-", new_string="+"))
    async with running_editor([project], command=[str(command)]) as editor:
        buffer = editor.open(project / "api/orders.py")
        await editor.choose(buffer, "Edit", "a - b")
        await editor.question()
        await editor.choose(buffer, "Allow")
        await editor.until(lambda: editor.turns)
    assert buffer.text == "total = a + b\n"
    assert "API rule." in text_of(service.requests[0])
    assert all("orders.py" in result for result in results_of(service.requests[1]))
    assert "Context:" in run(command, "context", cwd=project)
