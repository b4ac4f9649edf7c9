"""A scripted engine, for the faults and API versions that the real ones cannot show."""

import json
import re
import socketserver
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest


@dataclass
class Request:
    method: str
    version: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, value, **headers):
        body = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), text)
        self.end_headers()
        self.wfile.write(body)

    def begin_stream(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, piece):
        """A dict is sent as a line of JSON, and b"" ends the stream."""
        piece = piece if isinstance(piece, bytes) else json.dumps(piece).encode() + b"\r\n"
        self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def stream(self, *pieces, cut=False):
        self.begin_stream()
        for piece in pieces:
            self.chunk(piece)
        if cut:
            self.close_connection = True
        else:
            self.chunk(b"")

    def hang_up_after(self, body):
        """In the manner of HTTP/1.0, where a cut body looks like a whole one."""
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body.encode())
        self.close_connection = True

    def take_over(self, output):
        self.wfile.write(b"HTTP/1.1 101 UPGRADED\r\nUpgrade: tcp\r\n\r\n" + output)
        self.close_connection = True

    def answer(self):
        url = urlsplit(self.path)
        version, path = re.fullmatch(r"(?:/v(1\.\d+))?(.*)", url.path).groups()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(
            self.command, version, path, dict(parse_qsl(url.query)), self.headers, body
        )
        self.server.requests.append(request)
        if path == "/_ping":
            self.reply(200, "OK", **self.server.ping_headers)
        elif path in self.server.routes:
            self.server.routes[path](self, request)
        elif request.method == "GET" and path in ("/containers/json", "/networks"):
            self.reply(200, [])
        else:
            self.reply(404, {"message": f"no script for {path}"})

    do_GET = do_POST = do_DELETE = answer


class ScriptedEngine(socketserver.ThreadingUnixStreamServer):
    """`routes` maps a path to a function of (Handler, Request)."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, path):
        super().__init__(str(path), Handler)
        self.ping_headers = {"Api-Version": "1.44"}
        self.routes = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def seen(self, path):
        return [request for request in self.requests if request.path == path]


def frame(stream, payload):
    return bytes([stream, 0, 0, 0]) + len(payload).to_bytes(4, "big") + payload


@pytest.fixture(name="scripted")
def scripted_fixture(tmp_path, env):
    """A ScriptedEngine, which the test's programs talk to."""
    env["DOCKER_HOST"] = f"unix://{tmp_path}/scripted.sock"
    with ScriptedEngine(tmp_path / "scripted.sock") as server:
        yield server
        server.shutdown()
