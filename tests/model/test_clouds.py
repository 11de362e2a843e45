"""Bedrock and Vertex, with dummy credentials, against the strict service behind each one's own framing."""

import base64
import json
import re
import struct
import sys
import zlib

import pytest

from lsp_agent.model.types import ModelError, NoCredentials, TooLong
from tests.support import cli
from tests.support.service import Service, call, cut, http_error
from tests.support.service_http import Handler
from tests.support.settings import configure


class Cloud(Handler):
    def parse(self, data):
        body = json.loads(data)
        assert body.pop("anthropic_version")
        self.server.service.lookups.append(self.path)
        return {**body, "stream": True, "model": re.search(r"/models?/([^/:]+)", self.path)[1]}


class Bedrock(Cloud):
    stream_type = "application/vnd.amazon.eventstream"

    def frame(self, event):
        if event["type"] == "error":
            names = {":message-type": "exception", ":exception-type": "throttlingException"}
            payload = {"message": "Too many tokens, please wait"}
        else:
            names = {":message-type": "event", ":event-type": "chunk"}
            payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in names.items()
        )
        data = json.dumps(payload).encode()
        return _checked(
            _checked(struct.pack(">II", 16 + len(headers) + len(data), len(headers))) + headers + data
        )


def _checked(data):
    return data + struct.pack(">I", zlib.crc32(data))


def serve(monkeypatch, handler, address, **variables):
    with Service(handler) as service:
        service.key = None
        for name, value in {address: service.url, **variables}.items():
            monkeypatch.setenv(name, value)
        yield service
    assert not service.refused


@pytest.fixture
def bedrock(monkeypatch):
    keys = {"AWS_ACCESS_KEY_ID": "AKIDDUMMY", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "eu-west-1"}
    yield from serve(monkeypatch, Bedrock, "ANTHROPIC_BEDROCK_BASE_URL", CLAUDE_CODE_USE_BEDROCK="1", **keys)


@pytest.fixture
def vertex(monkeypatch, home):
    yield from serve(
        monkeypatch,
        Cloud,
        "ANTHROPIC_VERTEX_BASE_URL",
        CLAUDE_CODE_USE_VERTEX="1",
        ANTHROPIC_VERTEX_PROJECT_ID="shop",
        # With this set, google-auth looks nowhere else, and so never for a metadata service.
        GOOGLE_APPLICATION_CREDENTIALS=str(home / "absent.json"),
    )


async def test_bedrock_gets_a_signed_request_and_its_stream_errors_are_retried(bedrock, ask):
    bedrock.script(cut(how="overloaded"), call("Read", file_path="a"))
    response = await ask()
    assert response.blocks[-1]["input"] == {"file_path": "a"}
    assert response.cost_usd > 0
    assert bedrock.lookups == ["/model/eu.anthropic.claude-opus-5-6/invoke-with-response-stream"] * 2
    assert bedrock.headers[0]["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIDDUMMY/")


async def test_a_full_bedrock_id_is_sent_as_it_is_and_overflow_is_known(bedrock, ask):
    bedrock.script(http_error(400, body={"message": "Input is too long for requested model."}))
    with pytest.raises(TooLong):
        await ask(model="eu.anthropic.claude-sonnet-5-6")
    assert bedrock.requests[0]["model"] == "eu.anthropic.claude-sonnet-5-6"
    assert bedrock.requests[0]["thinking"]["type"] == "adaptive"


async def test_a_missing_extra_is_named(bedrock, ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(ModelError, match=r'pip install "\.\[bedrock\]"'):
        await ask()


async def test_vertex_gets_the_project_and_model_in_the_path(vertex, ask, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1")
    assert (await ask()).blocks[-1]["text"] == "Done."
    path = "/projects/shop/locations/global/publishers/anthropic/models/claude-opus-5-6:streamRawPredict"
    assert vertex.lookups == [path]


async def test_vertex_with_no_credentials_says_how_to_sign_in(vertex, ask):
    with pytest.raises(NoCredentials, match="gcloud auth application-default login"):
        await ask()
    assert not vertex.requests


@pytest.mark.parametrize(
    ("region", "chosen", "prefix"),
    [
        ("eu-central-1", "", "eu."),
        ("us-west-2", "", "us."),
        ("us-gov-west-1", "", "us-gov."),
        ("ap-south-1", "", "apac."),
        ("ca-central-1", "", ""),
        ("eu-west-1", "global", "global."),
    ],
)
async def test_bedrock_stays_in_the_regions_geography(bedrock, ask, monkeypatch, region, chosen, prefix):
    monkeypatch.setenv("AWS_REGION", region)
    monkeypatch.setenv("ANTHROPIC_BEDROCK_REGION_PREFIX", chosen)
    await ask()
    assert bedrock.requests[0]["model"] == f"{prefix}anthropic.claude-opus-5-6"


async def test_a_model_that_the_region_lacks_is_not_tried_elsewhere(bedrock, ask):
    bedrock.script(http_error(400, body={"message": "The provided model identifier is invalid."}))
    with pytest.raises(ModelError, match="Set ANTHROPIC_BEDROCK_REGION_PREFIX"):
        await ask()
    assert len(bedrock.requests) == 1


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
async def test_a_gateway_to_a_cloud_gets_the_token(cloud, request, ask, monkeypatch):
    gateway = request.getfixturevalue(cloud)
    monkeypatch.setenv(f"CLAUDE_CODE_SKIP_{cloud.upper()}_AUTH", "1")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-company-token")
    await ask()
    assert gateway.headers[0]["authorization"] == "Bearer the-company-token"


def test_a_projects_vertex_region_is_not_replaced_by_the_global_one(vertex, project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1")
    configure(project, env={"CLOUD_ML_REGION": "europe-west1"})
    assert "CLOUD_ML_REGION, which only you may set" in cli.run(project, "-p", "Hi").stderr
    assert not vertex.requests
    configure(project, env={"CLOUD_ML_REGION": "global"})
    assert cli.run(project, "-p", "Hi").returncode == 0
