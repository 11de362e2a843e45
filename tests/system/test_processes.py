import asyncio
import shlex
import socket
import sys
import time

import pytest

from lsp_agent.system.errors import UserError
from lsp_agent.system.processes import run, start
from tests.support.processes import ESCAPING_TREE, alive, ended, pids_in


async def test_output_errors_and_exit_code_come_back(project):
    done = await run("cat; echo oops >&2; exit 3", cwd=project, timeout=60, stdin="é".encode())
    assert (done.code, done.stdout, done.stderr, done.timed_out) == (3, "é", "oops\n", False)


async def test_children_do_not_get_the_models_credentials(project, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
        monkeypatch.setenv(name, "dummy-secret")
    done = await run(["env"], cwd=project, timeout=60, env={"EXTRA": "1"})
    assert "dummy-secret" not in done.stdout
    assert "EXTRA=1" in done.stdout


async def test_long_output_keeps_its_head_and_tail(project):
    done = await run("seq 1 100000", cwd=project, timeout=60, limit=100)
    assert done.stdout.startswith("1\n2\n") and done.stdout.endswith("100000\n")
    assert "588,795 bytes cut" in done.stdout


async def test_a_missing_program_is_named(project):
    with pytest.raises(UserError, match="no-such-program"):
        await run(["no-such-program"], cwd=project, timeout=60)


async def test_input_that_nobody_reads_is_harmless(project):
    assert (await run("true", cwd=project, timeout=60, stdin=bytes(1 << 22))).code == 0


async def test_a_cancel_ends_the_whole_tree_and_no_other(project):
    bystander = pids_in((await run("sleep 600 & echo pid $!", cwd=project, timeout=60)).stdout)
    pieces, output = asyncio.Queue(), ""
    task = asyncio.create_task(run(ESCAPING_TREE, cwd=project, timeout=600, on_output=pieces.put_nowait))
    while "ready" not in output:
        output += await pieces.get()
    task.cancel()
    await asyncio.wait([task])
    assert len(pids_in(output)) == 5
    assert not any(map(alive, pids_in(output)))
    assert alive(bystander[0])
    await run(f"kill {bystander[0]}", cwd=project, timeout=60)


@pytest.mark.parametrize("threads", [0, 4])
async def test_a_stopped_command_has_let_go_of_its_port(project, threads):
    # A process with much memory is slow to die, and closes its sockets last.
    server = f"""
import os, socket, threading, time
memory, listener = b"x" * (256 << 20), socket.create_server(("127.0.0.1", 0))
for _ in range({threads}):
    threading.Thread(target=time.sleep, args=[600]).start()
print(os.getpid(), listener.getsockname()[1], flush=True)
time.sleep(600)
"""
    lines = asyncio.Queue()
    command = f"{shlex.join([sys.executable, '-c', server])} 2>/dev/null | head -1"
    child = await start(command, cwd=project, on_stdout=lines.put_nowait)
    pid, port = map(int, (await lines.get()).split())
    await child.kill()
    assert not alive(pid)
    socket.create_server(("127.0.0.1", port)).close()


async def test_a_process_that_will_not_die_is_not_waited_for_forever(project, monkeypatch):
    lines = asyncio.Queue()
    child = await start("sleep 600 & echo $!", cwd=project, on_stdout=lines.put_nowait)
    pid = int(await lines.get())
    await child.wait()
    with monkeypatch.context() as patch:
        patch.setattr("lsp_agent.system.reaper.DYING_SECONDS", 0.05)
        patch.setattr("psutil.Process.kill", lambda _: None)
        await child.kill()
    assert alive(pid)
    await child.kill()
    assert not alive(pid)


@pytest.mark.parametrize("turns", range(2, 10))
async def test_a_cancel_while_a_command_starts_ends_the_whole_tree(project, turns):
    def wait_without_the_loop():
        while not (project / "pid").exists():
            time.sleep(0.01)

    command = "sleep 600 & echo pid $! >new; mv new pid; wait"
    task = asyncio.create_task(run(command, cwd=project, timeout=600))
    for _ in range(turns):
        await asyncio.sleep(0)
    wait_without_the_loop()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert not alive(*pids_in((project / "pid").read_text()))


async def test_no_child_outlives_a_kill_9(project):
    script = (
        "import asyncio, pathlib, sys; from lsp_agent.system.processes import run;"
        "asyncio.run(run(sys.argv[1], cwd=pathlib.Path(), timeout=600,"
        " on_output=lambda text: print(text, end='', flush=True)))"
    )
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, ESCAPING_TREE, cwd=project, stdout=asyncio.subprocess.PIPE
    )
    pids = pids_in((await server.stdout.readuntil(b"ready")).decode())
    assert len(pids) == 5 and all(map(alive, pids))
    server.kill()
    await server.wait()
    await ended(pids)
