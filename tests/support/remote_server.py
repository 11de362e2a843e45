"""A remote MCP server on loopback that wants a token, and its OAuth authorization server."""

import base64
import hashlib
import json
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.scripted_server import answer, text, tool


class Remote(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.tokens = set()  # Those that it accepts now.
        self.refresh_tokens = set()
        self.issued = []  # Every token of either kind.
        self.seen = []  # The path, headers and form of each request.
        self.session = "first"
        self.registers = True
        self.codes = {}

    def entry(self, **more):
        return {"type": "http", "url": self.url, **more}

    def forms(self, path):
        return [form for at, _, form in self.seen if at == path]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        query = dict(parse_qsl(parts.query))
        server.seen.append((parts.path, self.headers, query))
        if parts.path == "/.well-known/oauth-protected-resource/mcp":
            self._send(200, {"resource": server.url, "authorization_servers": [server.origin]})
        elif parts.path in ("/.well-known/oauth-authorization-server", "/metadata"):
            names = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
            names |= {"registration": "register"} if server.registers else {}
            about = {f"{key}_endpoint": f"{server.origin}/{path}" for key, path in names.items()}
            about |= {"issuer": server.origin, "code_challenge_methods_supported": ["S256"]}
            self._send(200, {**about, "response_types_supported": ["code"], "scopes_supported": ["all"]})
        elif parts.path == "/authorize":
            server.codes[code := secrets.token_hex(8)] = query["code_challenge"]
            self._send(
                302,
                {},
                Location=f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}",
            )
        else:
            self._send(405 if parts.path == "/mcp" else 404, {})

    def do_DELETE(self):
        self._send(200, {})

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
        server.seen.append((self.path, self.headers, form))
        if self.path == "/register":
            self._send(201, {**form, "client_id": "made", "token_endpoint_auth_method": "none"})
        elif self.path == "/token":
            self._issue(form)
        elif self.path == "/revoke":
            self._send(200, {})
        elif self.path == "/old":
            self._send(307, {}, Location="/mcp")
        elif self.path.startswith("/mcp"):
            self._serve(form)
        else:
            self._send(404, {})

    def _issue(self, form):
        server = self.server
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if (
            server.codes.pop(form.get("code"), None) != proof
            and form.get("refresh_token") not in server.refresh_tokens
        ):
            return self._send(400, {"error": "invalid_grant"})
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        server.tokens, server.refresh_tokens = {access}, {refresh}
        server.issued += [access, refresh]
        return self._send(200, {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"})

    def _serve(self, request):
        server, given = self.server, self.headers.get("Authorization", "")
        if given.partition(" ")[2] not in server.tokens:
            self._send(401, {}, WWW_Authenticate='Bearer scope="read write"')
        elif self.headers.get("Mcp-Session-Id", server.session) != server.session:
            self._send(404, {})
        elif "id" not in request:
            self._send(202, {})
        else:
            offer = {"tools": [tool("whoami", result={"content": [text(f"You sent {given}")]})]}
            result = answer(offer, request["method"], request.get("params") or {})
            self._send(
                200, {"jsonrpc": "2.0", "id": request["id"], "result": result}, Mcp_Session_Id=server.session
            )

    def _send(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def running_remote():
    with Remote() as remote:
        threading.Thread(target=remote.serve_forever, args=[0.01], daemon=True).start()
        yield remote
        remote.shutdown()
