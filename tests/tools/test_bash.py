import asyncio

import pytest

from lsp_agent.system.errors import UserError
from tests.support.processes import alive, pids_in


async def test_a_command_runs_in_the_root_with_the_editors_variables_and_no_input(bench, project):
    bench.shell.variables = {"VIRTUAL_ENV": "venv", "ANTHROPIC_API_KEY": "dummy"}
    await bench.bash("cd /")
    outcome = await bench.call(
        "Bash", command=r"cat; pwd; printf '\e[31m%s\e[0m\n' $VIRTUAL_ENV$ANTHROPIC_API_KEY >&2; exit 2"
    )
    assert (outcome.text, outcome.is_error) == (f"{project}\nvenv\n[Exit code 2.]", True)


async def test_output_is_shown_while_the_command_runs(bench, project):
    shown = asyncio.Queue()
    bench.progress = shown.put_nowait
    task = asyncio.create_task(bench.bash("mkfifo gate; echo first; cat gate; rm gate"))
    assert await shown.get() == "first\n"
    await asyncio.to_thread((project / "gate").write_text, "second")
    assert await task == "first\nsecond"


async def test_a_timeout_stops_the_command_and_says_so(bench):
    outcome = await bench.call("Bash", command="sleep 600", timeout=50)
    assert outcome.is_error and "timed out after 0.05 s" in outcome.text


async def test_yes_is_stopped_and_cut(bench):
    shown = []
    bench.progress = shown.append
    text = await bench.text("Bash", command="yes")
    assert "bytes cut" in text and "printed more than 256 MiB" in text
    assert len(text) < 1_100_000 and max(map(len, shown)) < 10_000


async def test_a_background_command_is_read_and_stopped(bench):
    await bench.call("Bash", command="sleep 600 & echo pid $!", run_in_background=True)
    first = await bench.text("BashOutput", id="1", wait=60)
    assert first.endswith("[State: exited with code 0.]") and alive(pids_in(first)[0])
    assert (await bench.text("BashOutput", id="1", stop=True)).startswith("[No new output.]")
    assert not alive(*pids_in(first))
    with pytest.raises(UserError, match="These exist: 1"):
        await bench.call("BashOutput", id="2")


async def test_closing_the_shell_ends_its_jobs(bench):
    await bench.call("Bash", command="sleep 600", run_in_background=True)
    assert "[State: running.]" in await bench.text("BashOutput", id="1")
    await bench.shell.close()
    [job] = bench.shell.jobs()
    assert job.state == "stopped" and not alive(job.child.pid)
