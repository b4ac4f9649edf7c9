"""A proxy to test, and the calls that CI systems make. It is both imported and a plugin, hence:

PYTEST_DONT_REWRITE
"""

import json
import os
import re
import socket
from pathlib import Path

import pytest
from support import BUSYBOX, Engine, EngineError, give_to

SHOW_CARDS = 'echo "cards=$NVIDIA_VISIBLE_DEVICES."'
GITLAB = "com.gitlab.gitlab-runner."

# The calls of actions/runner 2.336 for a job with a container and a service. The arguments are the
# runner's label, the job's `options` and its one step. The current folder is the runner's _work.
GITHUB_JOB = r"""
set -e
label=$1 options=$2 step=$3 image=jobexec-busybox
mkdir -p widgets/widgets _temp/_github_home _temp/_github_workflow _actions _tool ../externals
echo "$step" >_temp/step.sh
docker version --format "'{{.Server.APIVersion}}'" >/dev/null
for old in $(docker ps --all --quiet --no-trunc --filter "label=$label"); do
  docker rm --force "$old" || :
done
docker network prune --force --filter "label=$label" || :
network=github_network_${label}_$$
docker network create --label "$label" "$network"
job=$(docker create --name "${label}_job_$$" --label "$label" --workdir /__w/widgets/widgets \
  --network "$network" $options -e HOME=/github/home -e GITHUB_ACTIONS=true -e CI=true \
  -v /var/run/docker.sock:/var/run/docker.sock -v "$PWD:/__w" -v "${PWD%/*}/externals:/__e:ro" \
  -v "$PWD/_temp:/__w/_temp" -v "$PWD/_actions:/__w/_actions" -v "$PWD/_tool:/__w/_tool" \
  -v "$PWD/_temp/_github_home:/github/home" -v "$PWD/_temp/_github_workflow:/github/workflow" \
  --entrypoint tail "$image" -f /dev/null)
docker start "$job"
docker ps --all --filter "id=$job" --filter status=running --no-trunc \
  --format "{{.ID}} {{.Status}}" | grep "^$job"
docker inspect --format "{{range .Config.Env}}{{println .}}{{end}}" "$job" >/dev/null
if [ "${SERVICE-}" ]; then
  service=$(docker create --name "${label}_service_$$" --label "$label" --network "$network" \
    --network-alias service $options -e GITHUB_ACTIONS=true -e CI=true "$image" sleep 600)
  docker start "$service"
  docker port "$service"
  docker inspect --format="{{if .Config.Healthcheck}}{{print .State.Health.Status}}{{end}}" \
    "$service"
  docker exec "$service" sh -c "$SERVICE"
fi
GITHUB_REPOSITORY=acme/widgets GITHUB_RUN_ID=$$ GITHUB_JOB=test docker exec -i \
  --workdir /__w/widgets/widgets -e GITHUB_REPOSITORY -e GITHUB_RUN_ID -e GITHUB_JOB \
  "$job" sh -e /__w/_temp/step.sh
docker rm --force "$job"
if [ "${SERVICE-}" ]; then
  docker logs --details "$service"
  docker rm --force "$service"
fi
docker network rm "$network"
rm -r widgets/widgets
echo done
"""

# Those of Jenkins' docker-workflow for `inside`. The arguments are its ARGS and a command.
JENKINS_INSIDE = r"""
set -e
docker inspect -f . jobexec-busybox >/dev/null
docker -v
id=$(docker run -t -d -u "$(id -u):$(id -g)" $1 -w "$PWD" -v "$PWD:$PWD:rw,z" \
  -v "$PWD@tmp:$PWD@tmp:rw,z" -e JOB_NAME -e BUILD_NUMBER jobexec-busybox cat)
docker top "$id" -eo pid,comm | grep -w cat
docker exec --workdir "$PWD" --env JOB_NAME="$JOB_NAME" "$id" sh -c "$2"
docker stop --time=1 "$id"
docker rm -f --volumes "$id"
"""


def cards_in(output):
    """The set of cards that each SHOW_CARDS has printed."""
    return [set(filter(None, cards.split(","))) for cards in re.findall(r"cards=(\S*)\.", output)]


class Proxy:
    """`jobexec proxy` on a machine of four NVIDIA cards, open to those who may use the engine."""

    def __init__(self, jobexec, engine, folder):
        self.jobexec, self.process, self.listener = jobexec, None, None
        self.socket = folder / "proxy.sock"
        self.env = {"DOCKER_HOST": f"unix://{self.socket}"}
        self.group = engine.socket.stat().st_gid
        self.api = Engine(engine.folder)
        self.api.socket = self.socket

    def start(self, *options, **settings):
        if self.listener:
            wrap = ["bash", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "-"]
            settings.update(wrap=wrap, stdin=self.listener)
        else:
            options += ("--group", self.group)
        self.process = self.jobexec.start("proxy", "--listen", self.socket, *options, **settings)
        self.says("listening on")
        return self

    def keep_socket(self):
        """Makes the socket, and hands it to each proxy, as systemd does."""
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.socket))
        self.listener.listen(1000)
        os.chown(self.socket, -1, self.group)
        self.socket.chmod(0o660)
        return self

    def says(self, text):
        return self.process.expect(text, "stderr")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.socket))
        return connection

    def jobs(self):
        return self.jobexec.ok("jobs", "-a", "--json").json()["jobs"]


class GitLabJob:
    """The calls of gitlab-runner 19's docker executor, with `gpus = "all"`."""

    def __init__(self, proxy, name, number):
        self.proxy, self.api, self.name, self.number = proxy, proxy.api, name, number
        self.api.get("/info")
        self.api.get("/version")

    def container(self, kind):
        name = f"runner-{self.name}-project-1-concurrent-{self.number}-{kind}"
        try:
            return self.api.get(f"/containers/{name}/json")["Id"]
        except EngineError:
            self.api.get("/networks")
        labels = {"type": kind, "managed": "true", "job.id": str(self.number),
                  "job.url": f"https://gitlab.test/{self.name}/widgets/-/jobs/{self.number}"}
        return self.api.post("/containers/create", {
            "Image": self.api.image(BUSYBOX)["Id"],
            "Cmd": ["sh"],
            "Labels": {GITLAB + key: value for key, value in labels.items()},
            **dict.fromkeys(("AttachStdin", "AttachStdout", "OpenStdin", "StdinOnce"), True),
            "HostConfig": {
                "NetworkMode": "none",
                "RestartPolicy": {"Name": "no"},
                "DeviceRequests": [{"Count": -1, "Capabilities": [["gpu"]]}],
            },
        }, name=name)["Id"]

    def stage(self, kind, script, code=0):
        """Gives the output."""
        path = f"/containers/{self.container(kind)}"
        with self.proxy.connect() as stream, stream.makefile("rb") as reader:
            stream.sendall(
                f"POST /v1.41{path}/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
                "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode()
            )
            while reader.readline().strip():
                pass
            self.api.post(f"{path}/start")
            stream.sendall(f"{script}\n".encode())
            stream.shutdown(socket.SHUT_WR)
            output = reader.read().decode(errors="replace")
        self.api.post(f"{path}/stop")
        assert self.api.post(f"{path}/wait", condition="not-running")["StatusCode"] == code
        return output

    def clean_up(self):
        for kind in ("predefined", "build"):
            self.api.delete(f"/containers/{self.container(kind)}", force=1, v=1)


class Runner:
    """A runner of GitHub's: each job is a process named Runner.Worker."""

    def __init__(self, worker, proxy, folder, label, user):
        self.worker, self.proxy, self.label, self.user = worker, proxy, label, user
        self.work = folder / label / "_work"
        self.work.mkdir(parents=True)
        give_to(user, self.work.parent)

    def start(self, script, *arguments, env=None, **options):
        # The last command keeps bash from becoming the one before it.
        return self.worker.start(
            "-c", f"{script}\nexit $?", "worker", *arguments,
            user=self.user, cwd=self.work, env={**self.proxy.env, **(env or {})}, **options
        )

    def job(self, step, options="--gpus all", **settings):
        return self.start(GITHUB_JOB, self.label, options, step, **settings)

    def foreign_files(self):
        return [path for path in self.work.rglob("*") if path.lstat().st_uid != self.user.pw_uid]


@pytest.fixture
def proxy(jobexec, engine, tmp_path, name):
    """Not started yet."""
    made = Proxy(jobexec, engine, tmp_path)
    yield made
    if made.listener:
        made.listener.close()


@pytest.fixture
def runner(program, proxy, tmp_path, name, docker):
    """runner(USER) makes one more."""
    (tmp_path / "Runner.Worker").symlink_to("/bin/bash")
    worker = program(tmp_path / "Runner.Worker")
    made = []

    def make(user):
        made.append(Runner(worker, proxy, tmp_path, f"{name}-{len(made)}", user))
        return made[-1]

    return make


@pytest.fixture
def plugins(env, peer):
    """Gives the Docker CLI its Compose and buildx."""
    folders = {str(peer(f"docker-{name}").path.parent) for name in ("compose", "buildx")}
    config = Path(env["DOCKER_CONFIG"], "config.json")
    config.write_text(json.dumps({"cliPluginsExtraDirs": list(folders)}))
