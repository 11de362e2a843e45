"""Where requests go, and with which credentials. Every address here is a loopback server of the test's."""

import json
import os
from contextlib import nullcontext
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from lsp_agent.model.providers import check_request
from lsp_agent.model.types import ModelError
from lsp_agent.settings.source import SettingsSource
from tests.model.test_clouds import Bedrock, Cloud
from tests.support import cli
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import KEY, Service, call, results_of
from tests.support.service_http import Handler
from tests.support.settings import LOCAL, SHARED, configure

TOKEN = "the-company-token"


class Proxy(Handler):
    """Answers in the target's place, and refuses tunnels."""

    def parse(self, data):
        self.path = urlsplit(self.path).path
        return super().parse(data)

    def do_CONNECT(self):
        self.server.service.lookups.append(f"CONNECT {self.path}")
        self.send_error(403)


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy():
    with Service(Proxy) as running:
        yield running


@pytest.mark.parametrize("in_settings", ["token", "key"])
def test_a_key_that_was_set_elsewhere_does_not_go_with_a_token(
    project, home, service, monkeypatch, in_settings
):
    service.key = TOKEN
    if in_settings == "token":
        configure(home, env={"ANTHROPIC_AUTH_TOKEN": TOKEN})
    else:
        configure(home, env={"ANTHROPIC_API_KEY": KEY})
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", TOKEN)
    done = cli.run(project, "-p", "Hi")
    assert (done.returncode, done.stderr) == (0, "")
    assert service.headers[0]["authorization"] == f"Bearer {TOKEN}"
    assert KEY not in str(service.headers)


@pytest.mark.parametrize("place", ["user", "shell"])
async def test_a_personal_key_does_not_go_with_the_companys_token(
    project, home, service, managed, monkeypatch, place
):
    service.key = TOKEN
    managed(env={"ANTHROPIC_AUTH_TOKEN": TOKEN})
    if place == "user":
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        configure(home, env={"ANTHROPIC_API_KEY": KEY})
    else:
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "an-old-token")
    async with running_agent(project) as agent:
        await agent.say("Hi")
    assert KEY not in str(service.headers)


@pytest.mark.parametrize("name", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
async def test_credentials_stay_with_the_address_that_they_were_written_beside(
    project, home, service, monkeypatch, name
):
    with Service() as gateway:
        gateway.key = TOKEN
        configure(home, env={"ANTHROPIC_BASE_URL": gateway.url, name: TOKEN})
        async with running_agent(project) as agent:
            await agent.say("To the shell's address")
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
        async with running_agent(project) as agent:
            await agent.say("To the gateway")
    assert [headers["authorization"] for headers in service.headers] == [f"Bearer {KEY}"]
    assert [headers["authorization"] for headers in gateway.headers] == [f"Bearer {TOKEN}"]


async def test_the_users_proxy_applies_from_the_next_request_and_a_projects_never(
    project, home, service, proxy
):
    configure(project, env={"HTTP_PROXY": proxy.url})
    service.script(call("Bash", command="echo $HTTP_PROXY"))
    async with running_agent(project, trust=True, permission_mode="bypassPermissions") as agent:
        await agent.say("Direct")
        assert proxy.url in results_of(service.requests[1])[0]
        await agent.say("/clear")
        configure(home, env={"HTTP_PROXY": proxy.url})
        await agent.say("Through the proxy")
        await agent.say("/clear")
        configure(home, env={"HTTP_PROXY": proxy.url, "NO_PROXY": "127.0.0.1"})
        await agent.say("Direct again")
    assert (len(service.requests), len(proxy.requests)) == (3, 1)


@pytest.mark.parametrize("name", ["HTTP_PROXY", "https_proxy", "ALL_PROXY"])
def test_an_https_address_goes_through_any_of_the_proxies(project, home, service, proxy, monkeypatch, name):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", service.url.replace("http:", "https:"))
    configure(home, env={name: proxy.url})
    assert cli.run(project, "doctor").returncode == 1
    assert set(proxy.lookups) == {f"CONNECT {urlsplit(service.url).netloc}"}


@pytest.mark.parametrize(
    ("variables", "region"),
    [({}, "europe-west1"), ({"VERTEX_REGION_CLAUDE_5_6_OPUS": "europe-west4"}, "europe-west4")],
)
def test_vertex_gets_the_users_region(project, home, monkeypatch, variables, region):
    monkeypatch.setenv("CLOUD_ML_REGION", "us-east5")
    with Service(Cloud) as vertex:
        vertex.key = None
        env = {
            "CLAUDE_CODE_USE_VERTEX": 1,
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": True,
            "ANTHROPIC_VERTEX_BASE_URL": vertex.url,
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "CLOUD_ML_REGION": "europe-west1",
            "GOOGLE_APPLICATION_CREDENTIALS": str(home / "absent.json"),
        }
        configure(home, env=env | variables)
        configure(project, env={"CLOUD_ML_REGION": "asia-east1"})
        assert cli.run(project, "-p", "Hi", "--trust").returncode == 0
    assert [path.split("/")[4] for path in vertex.lookups] == [region]


def test_bedrock_signs_with_the_users_profile_and_region(project, home):
    profile = "[{0}]\naws_access_key_id = AKID{0}\naws_secret_access_key = dummy\n"
    write(home, {".aws/credentials": "".join(map(profile.format, ("default", "work", "theirs")))})
    with Service(Bedrock) as bedrock:
        bedrock.key = None
        env = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": bedrock.url}
        place = {"AWS_PROFILE": "work", "AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_REGION_PREFIX": "eu"}
        configure(home, env=env | place)
        configure(project, env={"AWS_PROFILE": "theirs", "AWS_REGION": "us-east-1"})
        assert cli.run(project, "-p", "Hi", "--trust").returncode == 0
    key, _, region = bedrock.headers[0]["authorization"].partition("Credential=")[2].split("/")[:3]
    assert (key, region, bedrock.requests[0]["model"]) == (
        "AKIDwork",
        "eu-west-1",
        "eu.anthropic.claude-opus-5-6",
    )


async def test_the_model_variable_in_the_users_settings_chooses_the_model(project, home, service):
    configure(home, env={"ANTHROPIC_MODEL": "haiku"})
    async with running_agent(project) as agent:
        await agent.say("Hi")
    assert service.requests[0]["model"] == "claude-haiku-5-5"


@pytest.mark.parametrize("provider", ["FOUNDRY", "NEXT_YEARS_CLOUD"])
@pytest.mark.parametrize("where", ["shell", "user", SHARED, LOCAL])
async def test_a_provider_that_we_lack_or_that_is_not_set_up_is_an_error(
    project, home, service, monkeypatch, provider, where
):
    name = f"CLAUDE_CODE_USE_{provider}"
    if where == "shell":
        monkeypatch.setenv(name, "True ")
    else:
        configure(*((home, SHARED) if where == "user" else (project, where)), env={name: 1})
    async with running_agent(project) as agent:
        assert name in await agent.fails("Hi")
        assert name in await agent.fails("/btw Why?")
    assert (service.requests, service.lookups) == ([], [])


async def test_the_user_can_overrule_a_projects_provider_and_other_switches_are_no_provider(
    project, home, service
):
    configure(project, env={"CLAUDE_CODE_USE_BEDROCK": "1"})
    switches = {
        "CLAUDE_CODE_USE_BEDROCK": "0",
        "CLAUDE_CODE_USE_FOUNDRY": "",
        "CLAUDE_CODE_USE_POWERSHELL_TOOL": 1,
    }
    configure(home, env=switches)
    async with running_agent(project) as agent:
        await agent.say("Hi")
    assert len(service.requests) == 1


def test_a_projects_gateway_is_not_replaced_by_anthropic(project, monkeypatch):
    configure(project, env={"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"})
    settings = SettingsSource(project).current()
    with pytest.raises(ModelError, match="ANTHROPIC_BASE_URL, which only you may set"):
        check_request("claude-opus-5-6", settings)
    check_request("local:a.gguf", settings)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:2")
    check_request("claude-opus-5-6", settings)


BEDROCK, VERTEX = {"CLAUDE_CODE_USE_BEDROCK": "1"}, {"CLAUDE_CODE_USE_VERTEX": "1"}
NOWHERE = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("own", "theirs", "held", "told"),
    [
        ({}, {"HTTPS_PROXY": NOWHERE}, True, True),
        (BEDROCK, {"http_proxy": NOWHERE}, True, True),
        ({}, {"HTTPS_PROXY": NOWHERE, "NO_PROXY": "localhost,.anthropic.com"}, False, True),
        ({"ANTHROPIC_BASE_URL": "http://localhost:2"}, {"HTTP_PROXY": NOWHERE}, False, True),
        ({"HTTPS_PROXY": ""}, {"HTTPS_PROXY": NOWHERE}, False, True),
        ({"HTTPS_PROXY": NOWHERE}, {"HTTPS_PROXY": NOWHERE}, False, False),
        ({}, {"AWS_REGION": "eu-west-1", "AWS_PROFILE": "deploy"}, False, False),
        (BEDROCK, {"AWS_REGION": "eu-west-1"}, True, True),
        (BEDROCK | {"AWS_DEFAULT_REGION": "eu-west-2"}, {"AWS_REGION": "eu-west-1"}, False, True),
        (BEDROCK, {"AWS_PROFILE": "deploy"}, False, True),
        (BEDROCK, {"ANTHROPIC_BEDROCK_BASE_URL": NOWHERE}, True, True),
        (BEDROCK, BEDROCK, False, False),
        (VERTEX, {"ANTHROPIC_VERTEX_BASE_URL": NOWHERE}, True, True),
        (VERTEX, {"VERTEX_REGION_CLAUDE_5_6_OPUS": "europe-west4"}, True, True),
    ],
)
def test_a_projects_route_holds_requests_until_the_user_has_chosen(project, home, own, theirs, held, told):
    configure(home, env=own)
    configure(project, env=theirs)
    name = next(iter(theirs))
    with patch.dict(os.environ), pytest.raises(ModelError, match=name) if held else nullcontext():
        settings = SettingsSource(project).exported()
        assert [name in problem.message for problem in settings.problems] == [True] * told
        check_request("claude-opus-5-6", settings)


def test_an_old_gateways_token_does_not_go_to_the_new_one(project, home):
    configure(home, ".claude.json", env={"ANTHROPIC_BASE_URL": NOWHERE, "ANTHROPIC_AUTH_TOKEN": TOKEN})
    assert TOKEN in SettingsSource(project).current().model_env.values()
    configure(home, env={"ANTHROPIC_BASE_URL": "http://127.0.0.1:2"})
    assert TOKEN not in SettingsSource(project).current().model_env.values()


@pytest.mark.parametrize("cut", [0, 1])
def test_a_provider_in_claude_codes_state_file_counts(project, home, service, cut):
    text = json.dumps({"numStartups": 3, "env": {"CLAUDE_CODE_USE_FOUNDRY": "1"}})
    write(home, {".claude.json": text[: len(text) - cut]})
    assert cli.run(project, "-p", "Hi").returncode == 1 and not service.requests


@pytest.mark.parametrize(("scrub", "seen"), [("0", "[dummy]"), ("1", "[]")])
async def test_cloud_credentials_are_kept_from_commands_on_request(project, home, service, scrub, seen):
    configure(home, env={"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": scrub, "AWS_SECRET_ACCESS_KEY": "dummy"})
    service.script(call("Bash", command='echo "[$AWS_SECRET_ACCESS_KEY]"'))
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.say("Go")
    assert seen in results_of(service.requests[1])[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [("ANTHROPIC_API_KEY", TOKEN), ("ANTHROPIC_API_KEY", ""), ("ANTHROPIC_AUTH_TOKEN", TOKEN)],
)
def test_the_shells_key_stays_from_the_same_gateway_with_a_slash(project, home, service, name, value):
    service.key = None
    write(project, {"run.sh": f"KEY={KEY}\n"})
    configure(home, env={"ANTHROPIC_BASE_URL": f"{service.url}/", name: value})
    service.script(call("Read", file_path="run.sh"))
    assert cli.run(project, "-p", "Hi").returncode == 0
    assert KEY not in str([service.headers, service.requests])


def test_an_empty_variable_in_the_shell_does_not_undo_the_settings(project, home, service, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_FOUNDRY", "")
    configure(home, env={"CLAUDE_CODE_USE_FOUNDRY": "1"})
    assert cli.run(project, "-p", "Hi").returncode == 1
    assert not service.requests
