"""The scripted model's HTTP side."""

import contextlib
import json
import select
import socket
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.service_script import HttpError, http_error
from tests.support.service_stream import DROP, HOLD


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, service, handler, port):
        super().__init__(("127.0.0.1", port), handler)
        self.service = service
        self.connections = set()

    def run(self):
        """Like `serve_forever`, but `stop` wakes it at once."""
        with contextlib.suppress(OSError):
            while True:
                connection, address = self.get_request()
                self.connections.add(connection)
                self.process_request(connection, address)

    def stop(self):
        for connection in [self.socket, *self.connections]:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.socket.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    stream_type = "text/event-stream"

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        service = self.server.service
        service.lookups.append(self.path)
        page = service.pages.get(self.path.partition("?")[0], http_error(404, "Not found"))
        if not service.accepts(self.headers):
            page = http_error(401, "invalid x-api-key")
        self._send(page if isinstance(page, HttpError) else HttpError(200, page))

    def do_POST(self):
        service = self.server.service
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if len(data) < length:  # The client was cancelled or killed while it was sending.
            self.close_connection = True
            return
        service.arrivals.append(time.perf_counter())
        body = self.parse(data)
        answer = http_error(404, "Not found") if body is None else service.answer(body, self.headers)
        if isinstance(answer, HttpError):
            self._send(answer)
        else:
            self._stream(*answer)

    def parse(self, data):
        return json.loads(data) if self.path.partition("?")[0] == "/v1/messages" else None

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def _send(self, response):
        data = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        kind = "text/html" if isinstance(response.body, str) else "application/json"
        self._start(response.status, {"content-type": kind, "content-length": len(data), **response.headers})
        self.wfile.write(data)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in {"request-id": "req_scripted", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self, events, hold):
        self._start(200, {"content-type": self.stream_type, "transfer-encoding": "chunked"})
        self._pending = []
        for event in events:
            if event == DROP or (event == HOLD and hold):
                self.flush()
                if event == DROP or not self._wait(hold):
                    self.close_connection = True
                    return
            elif event != HOLD:
                self.queue(event)
        self._pending.append(b"0\r\n\r\n")
        self.server.service.departures.append(time.perf_counter())
        self.flush()

    def queue(self, event: dict) -> None:
        data = self.frame(event)
        self._pending.append(b"%x\r\n%b\r\n" % (len(data), data))

    def flush(self) -> None:
        self.wfile.write(b"".join(self._pending))
        self._pending.clear()

    def _wait(self, hold):
        """False if the client hangs up first."""
        service = self.server.service
        service.holding.set()
        while not hold.wait(0.01):
            if select.select([self.connection], [], [], 0)[0]:
                service.hung_up.set()
                return False
        return True
