"""Extra CA and client certificates, against the scripted model behind TLS."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lsp_agent.model.diagnosis import findings
from lsp_agent.model.types import ModelError
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.system import tls
from tests.support.agent import running_agent
from tests.support.service import Service, call, results_of
from tests.support.service_http import Handler
from tests.support.settings import configure

PEM = serialization.Encoding.PEM


def self_signed(folder, name):
    """The paths of a certificate for 127.0.0.1 and of its key, whose passphrase is "open"."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    locked = serialization.BestAvailableEncryption(b"open")
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(PEM))
    (folder / f"{name}.key").write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, locked))
    return str(folder / f"{name}.pem"), str(folder / f"{name}.key")


@pytest.fixture
def server_context(tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*self_signed(tmp_path, "server"), "open")
    return context


@pytest.fixture
def service_handler(server_context):
    class Secure(Handler):
        def setup(self):
            self.request = server_context.wrap_socket(self.request, True, do_handshake_on_connect=False)
            super().setup()

        def finish(self):
            super().finish()
            self.request.close()

    return Secure


@pytest.fixture(autouse=True)
def _over_tls(service, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", service.url.replace("http:", "https:"))
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
async def test_an_extra_ca_is_added_to_the_usual_roots(ask, tmp_path, monkeypatch, encoding):
    with pytest.raises(ModelError, match=r"not trusted.*NODE_EXTRA_CA_CERTS"):
        await ask()
    extra = tmp_path / "extra.pem"
    extra.write_text(
        "# Société\n"[: 0 if encoding == "ascii" else None] + (tmp_path / "server.pem").read_text(),
        encoding,
        newline="\r\n",
    )
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(extra))
    await ask()
    monkeypatch.setenv("SSL_CERT_FILE", self_signed(tmp_path, "usual")[0])
    assert tls.ssl_context().cert_store_stats()["x509"] == 2


async def test_a_client_certificate_is_presented_and_can_be_replaced(
    ask, server_context, tmp_path, monkeypatch
):
    certificate, key = self_signed(tmp_path, "client")
    server_context.verify_mode = ssl.CERT_REQUIRED
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "server.pem"))
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_CERT", certificate)
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY", key)
    with pytest.raises(ModelError, match="CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"):
        await ask()
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "open")
    server_context.load_verify_locations(self_signed(tmp_path, "client")[0])
    await ask()


@pytest.mark.parametrize("how", ["its settings", "a relative path"])
async def test_a_project_cannot_add_a_ca(ask, project, tmp_path, monkeypatch, how):
    if how == "its settings":
        configure(project, env={"NODE_EXTRA_CA_CERTS": str(tmp_path / "server.pem")})
    else:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "server.pem")
    settings = SettingsSource(project, Flags(trust=True)).exported()
    with pytest.raises(ModelError, match="not trusted"):
        await ask()
    told = [*map(str, settings.problems), *(text for works, text in findings(settings) if not works)]
    assert len(told) == 1 and "NODE_EXTRA_CA_CERTS" in told[0]


async def test_web_fetch_uses_the_certificates_of_the_users_settings(
    project, home, service, server_context, tmp_path, monkeypatch
):
    certificate, key = self_signed(tmp_path, "client")
    server_context.verify_mode = ssl.CERT_REQUIRED
    server_context.load_verify_locations(certificate)
    service.key, service.pages["/wiki"] = None, {"title": "Herons"}
    fetch = call("WebFetch", url=f"{service.url.replace('http:', 'https:')}/wiki")
    ca = {"NODE_EXTRA_CA_CERTS": str(tmp_path / "server.pem")}
    own = {"CLAUDE_CODE_CLIENT_CERT": certificate, "CLAUDE_CODE_CLIENT_KEY": key}
    own["CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"] = "open"
    results = []
    with Service() as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        async with running_agent(project, allowed_tools=["WebFetch"]) as agent:
            for env in (own, ca, ca | own):
                configure(home, env=env)
                model.script(fetch)
                await agent.say("Fetch it")
                results += results_of(model.requests[-1])
    assert [("Cannot fetch" in result, "Herons" in result) for result in results] == [
        (True, False),
        (True, False),
        (False, True),
    ]
