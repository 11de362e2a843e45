"""The key that `--login` stores."""

import os
import subprocess

import pytest

from lsp_agent.system.stored_keys import key_address, keys_file, stored_keys
from tests.acp.client import Refused, said
from tests.support.cli import COMMAND, run
from tests.support.files import write
from tests.support.service import KEY, call, results_of
from tests.support.settings import configure

OTHER_KEY = "sk-ant-another-dummy-key"


def log_in(key, **variables):
    done = subprocess.run(
        [*COMMAND, "acp", "--login"],
        input=f"{key}\n",
        env=os.environ | variables,
        cwd=os.environ["HOME"],
        text=True,
        capture_output=True,
        start_new_session=True,  # With a terminal, it would read from that.
    )
    assert done.returncode == 0 and key not in done.stdout + done.stderr
    return done.stdout


async def test_a_stored_key_goes_only_to_its_own_address(connect, service, home):
    del os.environ["ANTHROPIC_API_KEY"]
    client = await connect(name="zed", capabilities={"auth": {"terminal": True}})
    [method] = client.initialized["authMethods"]
    assert (method["type"], method["args"]) == ("terminal", ["--login"])
    await client.new()
    with pytest.raises(Refused, match=r"needs an API key.*lsp-agent acp --login") as refusal:
        await client.prompt("Go")
    assert refusal.value.code == -32000 and r"acp \-\-login" in said(client.turn)  # Not a dash.

    assert "only to https://api.anthropic.com" in log_in(KEY, ANTHROPIC_BASE_URL="")
    with pytest.raises(Refused, match=r"needs an API key.*for another address"):
        await client.prompt("/retry")

    log_in(OTHER_KEY)
    with pytest.raises(Refused, match="refused the API key"):
        await client.prompt("/retry")

    configure(home, env={"ANTHROPIC_BASE_URL": f"{service.url}/"})
    assert f"only to {service.url}\n" in log_in(KEY, ANTHROPIC_BASE_URL="")
    assert await client.say("/retry") == "Done."
    assert stored_keys().keys() == {key_address(None), service.url}
    assert keys_file() == home / ".local/share/lsp-agent/mcp-logins/api-keys.json"
    assert keys_file().stat().st_mode & 0o077 == 0

    service.key = OTHER_KEY
    configure(home, apiKeyHelper=f"echo {OTHER_KEY}")
    await client.say("Go")
    assert KEY not in str(service.headers[-1])


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
def test_another_front_end_keeps_the_stored_key_from_the_model(service, project, mode):
    log_in(OTHER_KEY)
    write(project, {"show.sh": f"env; cat {keys_file()}"})
    service.script(
        call("Read", file_path=str(keys_file())),
        call("Grep", pattern="sk-", path=str(keys_file().parents[1]), output_mode="content"),
        call("Bash", command="sh show.sh"),
    )
    done = run(project, "-p", "Go", "--permission-mode", mode, "--output-format", "stream-json", "--verbose")
    read, _, ran = (results_of(request)[0] for request in service.requests[1:])
    assert "holds your API key" in read and "PATH=" in ran
    assert ("[ANTHROPIC_API_KEY]" in ran) == (mode != "auto")  # The sandbox hides the file.
    assert OTHER_KEY not in str(service.requests) + str(service.headers) + done.stdout
