"""What each provider is sent: the address, the credentials and the model. All are on a loopback port."""

import json

import pytest

from tests.support.agent import user_settings
from tests.support.service import KEY, Service, http_error
from tests.support.service_http import Handler

AWS = {"AWS_ACCESS_KEY_ID": "AKIDDUMMY", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "eu-west-1"}
ADDRESSES = {
    "BEDROCK": "ANTHROPIC_BEDROCK_BASE_URL",
    "VERTEX": "ANTHROPIC_VERTEX_BASE_URL",
    "FOUNDRY": "ANTHROPIC_FOUNDRY_BASE_URL",
    "MANTLE": "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "ANTHROPIC_AWS": "ANTHROPIC_AWS_BASE_URL",
    "ANTHROPIC_GOOGLE_CLOUD": "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
}
PLACES = {
    "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
    "CLOUD_ML_REGION": "global",
    "ANTHROPIC_AWS_WORKSPACE_ID": "space",
    "ANTHROPIC_GOOGLE_CLOUD_PROJECT": "shop",
    "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID": "space",
}
VERTEX = "/projects/shop/locations/global/publishers/anthropic/models"


class Recorder(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.service.requests.append({"path": self.path.partition("?")[0], **headers, **body})
        self._send(http_error(402, "That is all"))


@pytest.fixture
def sent(program, monkeypatch):
    """The path, the headers and the body of a run's request. Claude Code may probe other models before it."""

    def sent(model, cloud=None, **variables):
        with Service(Recorder) as server:
            if cloud:
                variables |= {f"CLAUDE_CODE_USE_{cloud}": "1", **AWS, **PLACES}
            for name, value in {ADDRESSES.get(cloud, "ANTHROPIC_BASE_URL"): server.url, **variables}.items():
                monkeypatch.setenv(name, value)
            done = program.run("Hi", "--model", model)
        assert server.requests, done.stdout + done.stderr
        return server.requests[-1]

    return sent


def test_a_gateway_gets_the_key_and_the_token_in_their_own_headers(sent):
    request = sent("fable", ANTHROPIC_AUTH_TOKEN="token")
    assert (request["x-api-key"], request["authorization"]) == (KEY, "Bearer token")
    assert (request["model"], request["anthropic-version"]) == ("claude-fable-5-2", "2023-06-01")


def test_a_helpers_key_goes_in_both_headers(sent, home):
    user_settings(home, apiKeyHelper="echo helped")
    request = sent("opusplan", ANTHROPIC_API_KEY="")
    assert (request["x-api-key"], request["authorization"]) == ("helped", "Bearer helped")
    assert request["model"] == "claude-sonnet-5-6"


def test_a_gateways_name_is_sent_as_written_with_an_effort_that_the_model_has(sent):
    request = sent("anthropic/claude-sonnet-4.6", CLAUDE_CODE_EFFORT_LEVEL="xhigh")
    assert (request["model"], request["x-api-key"]) == ("anthropic/claude-sonnet-4.6", KEY)
    assert (request["thinking"]["type"], request["output_config"]) == ("adaptive", {"effort": "high"})


def test_a_pinned_alias_is_overridden_and_asks_for_the_long_window(sent, home):
    user_settings(home, modelOverrides={"claude-opus-4-6": "prod-opus"})
    request = sent("opus", ANTHROPIC_DEFAULT_OPUS_MODEL="claude-opus-4-6[1m]", ANTHROPIC_BETAS="mine")
    assert request["model"] == "prod-opus"
    assert {"context-1m-2025-08-07", "mine"} <= set(request["anthropic-beta"].split(","))


def test_bedrock_gets_its_own_id_version_and_betas(sent):
    request = sent("claude-opus-4-6[1m]", "BEDROCK")
    assert request["path"] == "/model/eu.anthropic.claude-opus-4-6-v1/invoke-with-response-stream"
    assert request["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIDDUMMY/")
    assert (request["anthropic_version"], request["thinking"]) == ("bedrock-2023-05-31", {"type": "adaptive"})
    assert "context-1m-2025-08-07" in request["anthropic_beta"]


def test_a_gateway_to_vertex_gets_its_id_and_version_and_no_made_up_token(sent):
    request = sent("claude-haiku-4-5-20251001", "VERTEX", CLAUDE_CODE_SKIP_VERTEX_AUTH="1")
    assert request["path"] == f"{VERTEX}/claude-haiku-4-5@20251001:streamRawPredict"
    assert request["anthropic_version"] == "vertex-2023-10-16"
    assert "authorization" not in request


@pytest.mark.parametrize(
    ("cloud", "variables", "expected"),
    [
        ("FOUNDRY", {"ANTHROPIC_FOUNDRY_API_KEY": "azure"}, {"x-api-key": "azure", "authorization": None}),
        (
            "MANTLE",
            {"CLAUDE_CODE_SKIP_MANTLE_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": "token"},
            {"authorization": "Bearer token", "x-api-key": None, "model": "anthropic.claude-opus-5-6"},
        ),
        (
            "ANTHROPIC_AWS",
            {"ANTHROPIC_AWS_API_KEY": "aws"},
            {"x-api-key": "aws", "authorization": None, "anthropic-workspace-id": "space"},
        ),
        (
            "ANTHROPIC_GOOGLE_CLOUD",
            {"CLAUDE_CODE_SKIP_ANTHROPIC_GOOGLE_CLOUD_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": "token"},
            {"authorization": "Bearer token"},
        ),
    ],
)
def test_another_cloud_gets_its_own_credentials(sent, cloud, variables, expected):
    request = sent("claude-opus-5-6", cloud, **variables)
    expected = {"path": "/v1/messages", "model": "claude-opus-5-6"} | expected
    assert {name: request.get(name) for name in expected} == expected


def test_a_chain_of_fallback_models_is_tried_in_order(program, service):
    failures = {"claude-opus-5-6": http_error(529), "claude-sonnet-5-6": http_error(404, "model: not found")}
    service.default = lambda request: failures.get(request["model"], "From the last one.")
    assert program.result("Hi", "--fallback-model", "sonnet,haiku")["result"] == "From the last one."
    families = [request["model"].split("-")[1] for request in service.requests]
    assert families == ["opus", "opus", "opus", "sonnet", "haiku"]
