"""What an `async` hook writes while a command runs is not taken back with that command."""

import os
import time

import pytest

from lsp_agent.api.events import Notice
from tests.extensions.guarding import BYPASS, bash, made, waiting_for
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.settings import configure, hook


def waiting(path):
    """Waits in a way that shows no sign of writing."""
    return f"""python3 -c 'import os, time\nwhile not os.path.exists("{path}"): time.sleep(0.02)'"""


@pytest.mark.parametrize("back", ["/rewind 1", "/revert"])
@pytest.mark.parametrize("writing", ['echo Noted >> "$CLAUDE_PROJECT_DIR"/notes.md', "sh hook.sh"])
async def test_a_hooks_file_outlasts_going_back(project, home, service, tmp_path, back, writing):
    began, written = tmp_path / "began", tmp_path / "written"
    write(project, {"hook.sh": 'make --version; name=notes; echo Noted > "$name.md"'})
    late = f"{waiting_for(f'[ -e {began} ]')}; {writing}; touch {written}"
    configure(home, hooks={"UserPromptSubmit": [hook(late, **{"async": True})]})
    service.script(bash(f"git init -q {began}; echo a > own.txt; {waiting(written)}"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("Go")
        await agent.send(back)
    assert made(project) == ["hook.sh", "notes.md"]


async def test_what_a_command_writes_after_a_hook_has_ended_is_the_commands(project, home, service, tmp_path):
    began, ended = tmp_path / "began", tmp_path / "ended"
    write(project, {"make.sh": 'name=own; echo a > "$name.txt"'})
    late = f"{waiting_for(f'[ -e {began} ]')}; git init -q {began}; exit 1"
    configure(home, hooks={"UserPromptSubmit": [hook(late, **{"async": True})]})
    # File times are coarser than the clock.
    later = waiting_for(f"touch {began} && [ {began} -nt {ended} ]")
    service.script(bash(f"mkdir {began}; {waiting(ended)}; {later}; sh make.sh"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        turn = agent.send("Go")
        await agent.event(Notice, lambda notice: notice.topic == "hook")
        (mark := tmp_path / "mark").touch()
        os.utime(mark, (time.time(),) * 2)
        mark.rename(ended)
        await turn
        await agent.say("/rewind 1")
    assert made(project) == ["make.sh"]


async def test_a_formatter_in_the_background_hides_no_new_file_from_review(project, home, service):
    write(project, {"src/a.py": "", "make.sh": 'name=new; echo a > "s"rc/"$name.py"'})
    configure(home, hooks={"UserPromptSubmit": [hook("sleep 600; ruff format src", **{"async": True})]})
    service.script(bash("sh make.sh"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("Go")
        await agent.say("/revert src/new.py")
    assert not (project / "src/new.py").exists()
