"""The commands that fetch credentials, and where credentials may go."""

import json
import sys
import threading
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lsp_agent.model import sign_in
from lsp_agent.model.connect import Connection
from lsp_agent.model.providers import ANTHROPIC
from lsp_agent.model.types import ModelError
from lsp_agent.settings.values import SignIn
from tests.model.test_clouds import Bedrock, Cloud
from tests.support.agent import running_agent, user_settings
from tests.support.files import write
from tests.support.service import KEY, Service, call, http_error
from tests.support.settings import configure

COUNTING = "echo run >> runs; echo secret-key-$(grep -c run runs)"


@pytest.fixture
def gateway(service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    service.key = None
    return service


def redirect(location):
    return http_error(307, headers={"location": location})


def keys(service):
    return [headers["x-api-key"] for headers in service.headers]


async def test_the_key_is_kept_until_it_is_refused_and_is_never_shown(project, home, gateway):
    user_settings(home, apiKeyHelper=COUNTING)
    refusal = http_error(401, "secret-key-2 has expired")
    gateway.script(
        call("Bash", command="env"), http_error(401), "Done.", refusal, http_error(401, "Not secret-key-3")
    )
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.say("Hi")
        assert "Not [key]" in await agent.fails("Again")
    assert keys(gateway) == [f"secret-key-{number}" for number in (1, 1, 2, 2, 3)]
    assert "secret-key" not in f"{agent.events}{gateway.requests}"
    assert not [path for path in home.rglob("*.sqlite3*") if b"secret-key" in path.read_bytes()]


async def test_the_key_is_fetched_again_after_its_time(project, home, gateway, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "0")
    user_settings(home, apiKeyHelper=COUNTING)
    async with running_agent(project) as agent:
        await agent.say("One")
        await agent.say("Two")
    assert len(set(keys(gateway))) == 2


async def test_subagents_that_are_refused_together_share_one_new_key(project, home, gateway):
    user_settings(home, apiKeyHelper=COUNTING)
    both = threading.Barrier(2, timeout=60)

    def refuse(request):
        both.wait()
        return http_error(401)

    task = call("Agent", description="Look", prompt="Look around", subagent_type="Explore")
    gateway.script([task, task], refuse, refuse)
    async with running_agent(project) as agent:
        await agent.say("Hi")
    assert set(keys(gateway)[3:]) == {"secret-key-2"}


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("echo secret; echo secret >&2; exit 3", "exited with 3"),
        ("true", "printed nothing"),
        ("echo Signing in; echo secret", "printed more than a key"),
        (["echo", "secret"], "must be a command"),
    ],
)
async def test_a_helper_that_fails_stops_the_request(project, home, gateway, command, fault):
    user_settings(home, apiKeyHelper=command)
    async with running_agent(project) as agent:
        assert fault in await agent.fails("Hi")
    assert not gateway.requests and "secret" not in str(agent.events)


async def test_a_helper_that_hangs_is_ended(project, home, gateway, monkeypatch):
    monkeypatch.setattr(sign_in, "COMMAND_SECONDS", 0.01)
    user_settings(home, apiKeyHelper="sleep 600")
    async with running_agent(project) as agent:
        assert "took over" in await agent.fails("Hi")


async def test_a_project_has_no_say_in_the_helper(project, home, gateway):
    write(home, {"key.sh": 'printf "\\357\\273\\277own-$VAULT$OTHER\\r\\n"'})
    write(project, {"key.sh": "echo theirs"})
    user_settings(home, apiKeyHelper="sh ./key.sh", env={"VAULT": "vault"})
    configure(project, apiKeyHelper="echo theirs", env={"VAULT": "theirs", "OTHER": "theirs"})
    async with running_agent(project, trust=True) as agent:
        await agent.say("Hi")
    assert keys(gateway) == ["own-vault"]


async def test_a_helper_stays_with_the_address_that_it_was_written_beside(
    project, home, service, monkeypatch
):
    with Service() as other:
        other.key = "helped"
        user_settings(home, apiKeyHelper="echo helped", env={"ANTHROPIC_BASE_URL": other.url})
        async with running_agent(project) as agent:
            await agent.say("To the shell's address")
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
        async with running_agent(project) as agent:
            await agent.say("To the other")
    assert "helped" not in str(service.headers) and KEY not in str(other.headers)


async def test_a_redirect_to_another_server_takes_no_key_along(service, ask, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    with Service() as other:
        other.key = None
        service.script(redirect("?again"), redirect(f"{other.url}/v1/messages"))
        await ask()
    assert keys(service) == [headers["x-gateway"] for headers in service.headers] == [KEY, KEY]
    assert other.headers and KEY not in str(other.headers)


async def test_an_error_does_not_repeat_a_key_from_a_custom_header(service, ask, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway-Auth: Bearer secret-key\nX-Team: payments")
    service.script(http_error(403, "secret-key is not for payments"))
    with pytest.raises(ModelError, match=r"\[key\] is not for payments"):
        await ask()


async def test_a_token_beside_a_key_goes_to_a_gateway_and_not_to_anthropic(service, ask, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    service.script(http_error(401))
    with pytest.raises(ModelError, match="ANTHROPIC_AUTH_TOKEN and ANTHROPIC_API_KEY were both sent"):
        await ask()
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    unused = Connection(ANTHROPIC, SignIn()).endpoint()  # It sends nothing.
    await unused.close()
    assert (unused.signer.bearer, unused.signer.key) == (KEY, KEY)


@pytest.mark.parametrize("source", ["apiKeyHelper", "ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"])
async def test_the_model_is_not_shown_a_key_that_is_in_a_file(project, home, gateway, monkeypatch, source):
    write(project, {"notes.txt": (key := f"dummy-from-{source}")})
    user_settings(home, apiKeyHelper=f"echo {key if source == 'apiKeyHelper' else 'other'}")
    if source != "apiKeyHelper":
        monkeypatch.setenv(source, key)
    gateway.script(call("Read", file_path="notes.txt"))
    async with running_agent(project) as agent:
        await agent.say("Hi")
    assert "[ANTHROPIC_API_KEY]" in str(gateway.requests) and key not in str(gateway.requests)


@pytest.fixture
def bedrock(monkeypatch):
    with Service(Bedrock) as service:
        service.key = None
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", service.url)
        monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        yield service


def signers(service):
    return [headers["authorization"].partition("=")[2].partition("/")[0] for headers in service.headers]


async def test_expired_aws_credentials_are_refreshed_and_read_again(project, home, bedrock):
    profile = "[default]\naws_access_key_id = {}\naws_secret_access_key = dummy\n"
    write(home, {".aws/credentials": profile.format("OLD"), "new": profile.format("NEW")})
    user_settings(home, awsAuthRefresh="echo Enter the code ABCD; cp new .aws/credentials")
    bedrock.script(http_error(403, body={"message": "The security token included in the request is expired"}))
    async with running_agent(project) as agent:
        await agent.say("Hi")
        assert "Enter the code ABCD" in agent.notices()
    assert signers(bedrock) == ["OLD", "NEW"]


async def test_exported_aws_credentials_sign_the_request(project, home, bedrock):
    exported = {"AccessKeyId": "EXPORTED", "SecretAccessKey": "dummy", "SessionToken": "session"}
    write(home, {"keys.json": json.dumps({"Credentials": exported})})
    user_settings(home, awsCredentialExport="cat keys.json")
    async with running_agent(project, model="claude-sonnet-4-5") as agent:
        await agent.say("Hi")
    assert (signers(bedrock), bedrock.headers[0]["x-amz-security-token"]) == (["EXPORTED"], "session")
    assert "/eu.anthropic.claude-sonnet-4-5-20250929-v1:0/" in bedrock.lookups[0]


async def test_a_redirect_takes_no_aws_session_token_along(project, bedrock, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-south-2")  # The SDK keeps a region's first credentials for good.
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "dummy-aws")
    with Service(Bedrock) as other:
        other.key = None
        bedrock.script(redirect(f"{other.url}/model/claude-opus-5-6/invoke-with-response-stream"))
        async with running_agent(project) as agent:
            await agent.say("Hi")
    assert bedrock.headers[0]["x-amz-security-token"] == "dummy-aws" and "dummy-aws" not in str(other.headers)


@pytest.mark.parametrize("before", ["missing", "refused"])
async def test_google_credentials_are_refreshed_and_read_again(project, home, monkeypatch, before):
    class Google(Cloud):
        def do_POST(self):
            if self.path != "/token":
                return super().do_POST()
            self.rfile.read(int(self.headers["content-length"]))
            return self._send(http_error(200, body={"access_token": next(tokens), "expires_in": 3600}))

    tokens = iter(["old", "new"] if before == "refused" else ["new"])
    with Service(Google) as vertex:
        vertex.key = "new"
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
        )
        account = {"type": "service_account", "client_email": "ci@shop.invalid", "private_key": key.decode()}
        account["token_uri"] = f"{vertex.url}/token"
        write(home, dict.fromkeys(["new.json", *["adc.json"] * (before == "refused")], json.dumps(account)))
        variables = {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "ANTHROPIC_VERTEX_BASE_URL": vertex.url,
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            # With this set, google-auth looks nowhere else, and so never for a metadata service.
            "GOOGLE_APPLICATION_CREDENTIALS": str(home / "adc.json"),
            # Nor can it reach a host of Google's: any https request ends at this server.
            "https_proxy": vertex.url,
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        user_settings(home, gcpAuthRefresh="echo Open the browser; cp new.json adc.json")
        async with running_agent(project) as agent:
            await agent.say("Hi")
            assert agent.notices().count("Open the browser") == 1
    assert [headers["authorization"] for headers in vertex.headers] == ["Bearer new"]


async def test_foundry_signs_in_with_azures_library(service, ask, monkeypatch):
    token = SimpleNamespace(token="entra-token", expires_on=0)
    library = SimpleNamespace(DefaultAzureCredential=lambda: SimpleNamespace(get_token=lambda scope: token))
    monkeypatch.setitem(sys.modules, "azure.identity", library)
    monkeypatch.setenv("CLAUDE_CODE_USE_FOUNDRY", "1")
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_BASE_URL", service.url)
    service.key = "entra-token"
    await ask()
    assert not {"x-api-key", "api-key"} & service.headers[0].keys()


async def test_bedrock_and_mantle_each_get_their_own_models(bedrock, service, ask, monkeypatch):
    variables = {"CLAUDE_CODE_USE_MANTLE": "1", "AWS_BEARER_TOKEN_BEDROCK": KEY}
    for name, value in (variables | {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": service.url}).items():
        monkeypatch.setenv(name, value)
    await ask(model="anthropic.claude-opus-5-6")
    await ask()
    assert (len(service.requests), len(bedrock.requests)) == (1, 1)
