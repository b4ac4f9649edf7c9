"""The cluster of docker/cluster.sh, and a proxy that puts faults in front of its real API."""

import base64
import contextlib
import http.client
import json
import os
import select
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from support import ROOT, TOOLS, wait_until

SCRIPT = ROOT / "docker/cluster.sh"


def kubeconfig(cluster, user=None, namespace="default"):
    return {
        "current-context": "test",
        "contexts": [
            {"name": "test", "context": {"cluster": "c", "user": "u", "namespace": namespace}}
        ],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user or {}}],
    }


class Cluster:
    def __init__(self, folder):
        self.folder = Path(folder)
        printed = dict(word.split("=") for word in self.control("up").split() if "=" in word)
        self.kubeconfig, self.image = printed["KUBECONFIG"], printed["IMAGE"]
        config = yaml.safe_load(Path(self.kubeconfig).read_text())
        self.registry = self.image.split("/")[0]
        self.address = config["clusters"][0]["cluster"]
        self.token = config["users"][0]["user"]["token"]
        self.authority = base64.b64decode(self.address["certificate-authority-data"]).decode()
        self.workspace = self.folder / "workspace"

    def control(self, verb):
        return subprocess.check_output([SCRIPT, verb, self.folder], text=True, timeout=200)

    def kubectl(self, *words, input=None):
        command = [TOOLS / "kubernetes/bin/kubectl", f"--cache-dir={self.folder}/cache", *words]
        variables = {"KUBECONFIG": self.kubeconfig, "PATH": os.environ["PATH"]}
        return subprocess.check_output(command, input=input, text=True, env=variables, timeout=120)

    def connect(self):
        context = ssl.create_default_context(cadata=self.authority)
        return http.client.HTTPSConnection(urlsplit(self.address["server"]).netloc, context=context)

    def send(self, connection, method, path, body=None, content_type=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        connection.request(
            method, path, body, {**headers, "Content-Type": content_type or "application/json"}
        )
        return connection.getresponse()

    def request(self, method, path, body=None, content_type=None):
        with contextlib.closing(self.connect()) as connection:
            response = self.send(connection, method, path, body and json.dumps(body), content_type)
            reply = json.load(response)
        assert response.status < 400, reply
        return reply

    def items(self, kind, label, namespace="default"):
        """The jobs, pods, secrets or services whose label `test` has this value."""
        group = "apis/batch" if kind == "jobs" else "api"
        path = f"/{group}/v1/namespaces/{namespace}/{kind}?labelSelector=test={label}"
        return self.request("GET", path)["items"]


def wait_until_gone(cluster, name):
    kinds = ("jobs", "pods", "secrets", "services")
    wait_until(lambda: not any(cluster.items(kind, name) for kind in kinds))


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def send_chunk(self, piece):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in {**headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def answer(self, status, value, **headers):
        self.begin(status, **headers)
        self.send_chunk(json.dumps(value).encode() + b"\n")
        self.send_chunk(b"")

    def tunnel(self, limit):
        """A WebSocket. It is cut after `limit` bytes, and silent while the server is `stalled`."""
        self.close_connection = True
        with contextlib.closing(self.server.cluster.connect()) as connection:
            connection.connect()
            far, near = connection.sock, self.connection
            headers = {**self.headers, "Authorization": f"Bearer {self.server.cluster.token}"}
            lines = [self.requestline, *(": ".join(pair) for pair in headers.items()), "", ""]
            far.sendall("\r\n".join(lines).encode())
            far.settimeout(0.05)
            while limit is None or limit > 0:
                source = far if far.pending() else select.select([far, near], [], [])[0][0]
                try:
                    piece = source.recv(65536)[:limit]
                except TimeoutError:
                    continue
                if not piece:
                    return
                if not self.server.stalled:
                    far.settimeout(None)
                    (near if source is far else far).sendall(piece)
                    far.settimeout(0.05)
                limit = limit and limit - len(piece)

    def forward(self, limit=None, answer=True):
        """Hangs up after `limit` bytes of the reply, or without `answer` before its first."""
        cluster = self.server.cluster
        if self.headers["Upgrade"]:
            self.tunnel(limit)
            return
        with contextlib.closing(cluster.connect()) as connection:
            kind = self.headers["Content-Type"]
            response = cluster.send(connection, self.command, self.path, self.body, kind)
            self.close_connection = True
            if not answer:
                return
            self.begin(response.status, Connection="close")
            while piece := response.read1(65536):
                self.send_chunk(piece[:limit])
                if limit is not None and (limit := limit - len(piece)) <= 0:
                    return
            self.send_chunk(b"")

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        self.server.requests.append(f"{self.command} {self.path}")
        self.server.route(self)

    do_GET = do_POST = do_DELETE = do_PATCH = serve


class Proxy(ThreadingHTTPServer):
    """`route` is given each request's Forwarder. It logs in by itself, and speaks plain HTTP."""

    request_queue_size = 128
    stalled = False

    def __init__(self, cluster, route=Forwarder.forward):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.cluster, self.route, self.requests = cluster, route, []
        self.address = {"server": f"http://127.0.0.1:{self.server_port}"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def count(self, *words):
        return sum(all(word in request for word in words) for request in self.requests)
