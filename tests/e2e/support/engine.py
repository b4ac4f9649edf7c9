"""A bare client of the private engine that docker/engine.sh starts."""

import base64
import contextlib
import http.client
import io
import json
import socket
import tarfile
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

BUSYBOX = "jobexec-busybox"  # busybox and bash; users root and tester (1000); CMD sh
SCRATCH = "jobexec-scratch"  # one file: /busybox
GIT_IMAGE = "jobexec-git"  # BUSYBOX with git and glibc
REDIS_IMAGE = "jobexec-redis"  # BUSYBOX with redis-server (its CMD) and redis-cli
# BUSYBOX with a make that runs ./make.sh. It is in the registry, and in the engine once pulled.
GAUDI_IMAGE = (
    "vault.habana.ai/gaudi-docker/1.17.0/ubuntu22.04/habanalabs/pytorch-installer-2.3.1:latest"
)
REGISTRY = "registry.test"  # 127.0.0.1:80, as vault.habana.ai is
PRIVATE_REGISTRY = "private.test:5000"
USERNAME = "tester"
PASSWORD = "correct-horse"


class EngineError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Engine:
    tcp_host = "tcp://127.0.0.1:2375"

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.kind = (self.folder / "kind").read_text().strip()  # docker, docker26 or podman
        self.socket = self.folder / "docker.sock"
        self.host = f"unix://{self.socket}"
        self.tls_env = {
            "DOCKER_HOST": "tcp://docker:2376",
            "DOCKER_TLS_VERIFY": "1",
            "DOCKER_CERT_PATH": str(self.folder / "certs/client"),
        }

    def request(
        self, method: str, path: str, body: Any = None, headers: Any = None, **query: Any
    ) -> Any:
        """Returns the reply, parsed if it is one JSON value. Raises EngineError from status 400."""
        headers = dict(headers or {})
        if isinstance(body, dict):
            body = json.dumps(body)
            headers["Content-Type"] = "application/json"
        query = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in query.items()}
        connection = http.client.HTTPConnection("engine")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(120)
            connection.sock.connect(str(self.socket))
            target = f"{path}?{urlencode(query)}" if query else path
            connection.request(method, target, body, headers)
            with connection.getresponse() as response:
                reply = response.read()
        if response.status >= 400:
            raise EngineError(response.status, reply.decode())
        try:
            return json.loads(reply)
        except ValueError:
            return reply

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, **query)

    def post(self, path: str, body: Any = None, **query: Any) -> Any:
        return self.request("POST", path, body, **query)

    def delete(self, path: str, **query: Any) -> Any:
        return self.request("DELETE", path, **query)

    def end(self, container, verb):
        """Has the engine `kill` or `stop` a running container."""
        try:
            self.post(f"/containers/{container}/{verb}")
        except EngineError as error:
            # Podman then waits for its end, and complains if it is removed before that wait begins.
            if self.kind != "podman" or "no such container" not in str(error):
                raise

    def _find(self, path):
        try:
            return self.get(path)
        except EngineError as error:
            # Podman answers with 500 if the container is removed during the call.
            if error.status != 404 and "no such container" not in str(error):
                raise
            return None

    def has_cdi(self):
        """Whether this Podman's service takes CDI names."""
        return tuple(map(int, self.get("/version")["Version"].split(".")[:2])) >= (5, 4)

    def inspect(self, container):
        """What `docker inspect` prints, or None when there is no such container."""
        return self._find(f"/containers/{container}/json")

    def image(self, name):
        """What `docker image inspect` prints, or None when there is no such image."""
        return self._find(f"/images/{name}/json")

    def containers(self, **filters: str) -> Any:
        """Containers in any state: containers(label="test=x", status="running")."""
        return self.get("/containers/json", all=1, filters={k: [v] for k, v in filters.items()})

    def spec(self, container_id):
        """The OCI spec that the habana or nvidia runtime was given. It outlives the container."""
        (path,) = (self.folder / "specs").glob(f"{container_id}*.json")
        return json.loads(path.read_text())

    def specs(self, text):
        """The recorded specs that hold `text` (in a variable, say), oldest first."""
        paths = sorted((self.folder / "specs").iterdir(), key=lambda path: path.stat().st_mtime)
        return [json.loads(spec) for path in paths if text in (spec := path.read_text())]

    def _stream(self, path, body=None, headers=None, **query):
        reply = self.request("POST", path, body, headers, **query)
        if '"error"' in (json.dumps(reply) if isinstance(reply, dict) else reply.decode()):
            raise EngineError(200, reply)

    def build(self, tag, folder):
        """Builds the Dockerfile in `folder`."""
        context = io.BytesIO()
        with tarfile.open(fileobj=context, mode="w") as archive:
            for path in Path(folder).iterdir():
                archive.add(path, path.name)
        headers = {"Content-Type": "application/x-tar"}
        self._stream("/build", context.getvalue(), headers, t=tag, forcerm=1, networkmode="host")

    def publish(self, image: str, name: str) -> str:
        """Pushes `image` as `name` (REGISTRY/... or PRIVATE_REGISTRY/...), and drops that tag."""
        repository, tag = name.rsplit(":", 1) if ":" in name.split("/")[-1] else (name, "latest")
        login = json.dumps({"username": USERNAME, "password": PASSWORD})
        headers = {"X-Registry-Auth": base64.urlsafe_b64encode(login.encode()).decode()}
        self.post(f"/images/{image}/tag", repo=repository, tag=tag)
        self._stream(f"/images/{repository}/push", None, headers, tag=tag)
        self.delete(f"/images/{repository}:{tag}", noprune=1)
        return name

    def remove_named(self, name):
        """Removes what has `name` in its name, and the containers with it as label `test`."""
        named = {"name": [name]}
        containers = self.containers(name=name) + self.containers(label=f"test={name}")
        if self.kind == "podman":  # Its forced removal waits out the grace period.
            for running in (c["Id"] for c in containers if c["State"] in ("running", "stopping")):
                with contextlib.suppress(EngineError):
                    self.post(f"/containers/{running}/kill")
        paths = [f"/containers/{c['Id']}?force=1&v=1" for c in containers]
        paths += [f"/networks/{n['Id']}" for n in self.get("/networks", filters=named)]
        volumes = self.get("/volumes", filters=named)["Volumes"] or []
        paths += [f"/volumes/{v['Name']}" for v in volumes]
        for path in paths:
            try:
                self.delete(path)
            except EngineError:
                pass  # Already on its way out; the engine is thrown away after the run in any case.
