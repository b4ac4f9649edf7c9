"""What the real Kubernetes cannot be made to show, or only slowly, on a scripted API. It allows no
`exec`, so the pods have no supervisor."""

import base64
import json
import platform
import re
import select
import threading
import time
from urllib.parse import unquote

import pytest
from one_node import Proxy, kubeconfig
from support import Result, wait_until

STAMP = "2025-01-31T14:00:00.000000001Z"


class ScriptedApi:
    """The pods run once `count` Jobs are there, and exit with 7 when `ended` is set."""

    count = 1

    def __init__(self):
        self.jobs = []
        self.created, self.ended = threading.Event(), threading.Event()

    def create(self, request):
        job = json.loads(request.body)
        job["metadata"]["uid"] = job["metadata"]["name"]
        self.jobs.append(job)
        if len(self.jobs) == self.count:
            self.created.set()
        request.answer(201, job)

    def send_pods(self, request, **state):
        self.created.wait(60)
        status = {"containerStatuses": [{"name": "job", "state": state}]}
        for job in self.jobs:
            pod = {"metadata": {**job["metadata"], "resourceVersion": "2"}, "status": status}
            request.send_chunk(json.dumps({"type": "MODIFIED", "object": pod}).encode() + b"\n")

    def watch(self, request):
        request.begin(200)
        self.send_pods(request, running={})
        self.ended.wait(60)
        self.send_pods(request, terminated={"exitCode": 7})
        request.rfile.read(1)

    def log(self, request):
        request.begin(200)
        request.send_chunk(f"{STAMP} hello\n".encode())
        self.ended.set()
        request.send_chunk(b"")

    def __call__(self, request):
        if "selfsubjectaccessreviews" in request.path:
            request.answer(201, {"status": {"allowed": False}})
        elif request.command == "POST":
            self.create(request)
        elif "watch=" in request.path:
            self.watch(request)
        elif "/log?" in request.path:
            self.log(request)
        else:
            request.answer(200, {"metadata": {"resourceVersion": "1"}, "items": []})


@pytest.fixture
def server(env, tmp_path):
    with Proxy(None) as server:
        env["KUBECONFIG"] = tmp_path / "config"
        env["KUBECONFIG"].write_text(json.dumps(kubeconfig(server.address)))
        yield server
        server.shutdown()


@pytest.fixture
def run(jobexec, server):
    def run_on(api, *options):
        server.route = api
        result = jobexec("run", "--cluster", "--no-workspace", "--entrypoint=x", *options, "img")
        notice = rb"jobexec: the pod has no supervisor, since the role may not .*\n"
        return Result(result.returncode, result.stdout, re.sub(notice, b"", result.stderr))

    return run_on


def is_open(connection):
    try:
        return not select.select([connection], [], [], 0)[0]
    except ValueError:
        return False


def test_a_batch_has_one_watch_and_few_streams_and_waits_for_a_quota(jobexec, server, workspace):
    streams = []

    class Api(ScriptedApi):
        count = 40
        refusals = iter([0, 1, 1])

        def create(self, request):
            if next(self.refusals, 0):
                request.answer(403, {"message": "forbidden: exceeded quota: count/jobs.batch"})
            else:
                super().create(request)

        def log(self, request):
            if "follow=true" not in request.path:
                super().log(request)
                return
            request.begin(200)
            streams.append(request)
            request.rfile.read(1)

    server.route = api = Api()
    job = {"matrix": {"n": list(range(40))}, "image": "img", "no-workspace": True, "run": "true"}
    (workspace / "batch.yml").write_text(json.dumps({"jobs": {"wait": job}}))
    batch = jobexec.start("batch", "--cluster", "-j40", "--out=out", "batch.yml")
    wait_until(lambda: len({request.path for request in list(streams)}) == 40, "each log's turn")
    wait_until(lambda: sum(is_open(request.connection) for request in list(streams)) == 32)
    api.ended.set()
    assert batch.finish().returncode == 1 and server.count("watch=") == 1
    jobs = json.loads((workspace / "out/report.json").read_text())["jobs"]
    assert [job["exit_code"] for job in jobs] == [7] * 40
    assert all("hello\n" in (workspace / "out" / job["log"]).read_text() for job in jobs)


def test_the_entrypoint_comes_from_a_registry_that_wants_a_token(jobexec, server, workspace):
    """As on Docker Hub: a token service, an index of platforms, and blobs on another host."""
    ours = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    login = base64.b64encode(b"tester:correct-horse").decode()
    created, strangers = [], []

    def store(request):
        strangers.append(request.headers["Authorization"])
        config = {"Entrypoint": ["/entry"], "Cmd": ["default"], "StopSignal": "SIGINT"}
        request.answer(200, {"architecture": request.path.split(":")[1], "config": config})

    def registry(request):
        kind, name = unquote(request.path).split("/")[-2:]
        index = [
            {"digest": f"sha256:{each}", "platform": {"os": "linux", "architecture": each}}
            for each in ("s390x", ours)
        ]
        if request.path.startswith("/token?service=here&scope=repository%3Ateam%2Fimg%3Apull"):
            known = request.headers["Authorization"] == f"Basic {login}"
            request.answer(200 if known else 403, {"token": "granted"} if known else {})
        elif request.headers["Authorization"] != "Bearer granted":
            realm = f'Bearer realm="{hub.address["server"]}/token",service="here"'
            request.answer(401, {}, WWW_Authenticate=realm)
        elif kind == "blobs":
            request.answer(307, {}, Location=f"{blobs.address['server']}/{name}")
        elif name in ("both", "foreign"):
            request.answer(200, {"manifests": index[: 2 if name == "both" else 1]})
        else:
            request.answer(200, {"config": {"digest": name}})

    def api(request):
        if "/jobs?" in request.path:
            created.append(json.loads(request.body)["spec"]["template"]["spec"]["containers"][0])
            request.answer(422, {"message": "enough"})
        elif "watch=" in request.path:
            request.rfile.read(1)
        else:
            request.answer(200, {"metadata": {"resourceVersion": "1"}, "status": {"allowed": True}})

    def said(tag, **options):
        job = {"image": f"{host}/team/img:{tag}", "no-workspace": True, "command": ["given"]}
        (workspace / "batch.yml").write_text(json.dumps({"jobs": {"a": job}}))
        result = jobexec("batch", "--cluster", f"--out=out{len(created)}", "batch.yml", **options)
        return result.out + result.err

    server.route = api
    with Proxy(None, registry) as hub, Proxy(None, store) as blobs:
        host = f"127.0.0.1:{hub.server_port}"
        logged_in = {"DOCKER_AUTH_CONFIG": json.dumps({"auths": {host: {"auth": login}}})}
        assert "no supervisor" not in said("both", env=logged_in)
        assert (created[-1]["args"], created[-1]["command"][-1]) == (["/entry", "given"], "2")
        assert "no supervisor, since it runs on s390x" in said("foreign", env=logged_in)
        assert "is unknown" in said("both") and "command" not in created[-1]
        assert strangers == [None, None]
        hub.shutdown()
        blobs.shutdown()


def test_a_lost_race_and_a_torn_reply_are_asked_again(run):
    class Api(ScriptedApi):
        posts = 0

        def create(self, request):
            self.posts += 1
            if self.posts == 1:
                request.answer(409, {"reason": "Conflict", "message": "the quota was modified"})
            elif self.posts == 2:
                request.wfile.write(b'HTTP/1.0 201 Created\r\n\r\n{"metadata": {"na')
                request.close_connection = True
            else:
                super().create(request)

    result = run(Api())
    assert (result.returncode, result.out, result.err) == (7, "hello\n", "")


def test_an_outage_is_neither_silence_nor_the_end(run):
    class Api(ScriptedApi):
        watches = 0

        def watch(self, request):
            self.watches += 1
            if self.watches == 1:
                request.begin(200)
                self.send_pods(request, running={})
                request.send_chunk(b"")
            elif self.watches < 8:
                request.answer(500, {"message": "etcdserver: leader changed"})
            else:
                super().watch(request)

        def log(self, request):
            if self.watches < 8:
                request.answer(503, {"message": "restarting"})
            else:
                super().log(request)

    result = run(Api(), "--idle-timeout=2s")
    assert (result.returncode, result.out) == (7, "hello\n"), result.err


def test_a_stream_that_is_left_on_a_rotated_file_is_opened_anew(run):
    flood = "a" * (1 << 20) + "\n"

    class Api(ScriptedApi):
        def log(self, request):
            request.begin(200)
            if "sinceTime" in request.path:
                request.send_chunk(b"2025-01-31T14:00:09Z later\n")
                self.ended.set()
            else:
                request.send_chunk(f"{STAMP} {flood}".encode())
                request.rfile.read(1)
            request.send_chunk(b"")

    result = run(Api())
    assert (result.returncode, result.out) == (7, f"{flood}later\n")
    assert "output may be incomplete" in result.err


@pytest.mark.parametrize("cut", [False, True])
def test_a_rotated_log_is_read_from_the_open_stream(jobexec, server, cut):
    """The job ends while its log is half sent, and a new request finds only an empty file."""
    halves = ["a" * 100000 + "\n", "b" * 100000 + "\n"]

    class Api(ScriptedApi):
        def log(self, request):
            request.begin(200)
            if not self.ended.is_set():
                request.send_chunk(f"{STAMP} {halves[0]}".encode())
                self.ended.wait(60)
                time.sleep(0.2)
                request.close_connection = True
                if cut:
                    return
                request.send_chunk(f"{STAMP} {halves[1]}".encode())
            request.send_chunk(b"")

    server.route = api = Api()
    job = jobexec.start("run", "--cluster", "--no-workspace", "--entrypoint=x", "img")
    job.expect(halves[0])
    api.ended.set()
    result = job.finish()
    assert (result.returncode, result.out) == (7, halves[0] if cut else "".join(halves))
    assert not cut or "may be incomplete: the node rotated its log" in result.err


def test_a_long_outage_is_told_once(jobexec, server):
    back = threading.Event()

    def api(request, healthy=ScriptedApi()):
        if "/pods?" in request.path and not back.is_set():
            request.answer(503, {"message": "restarting"})
        else:
            healthy(request)

    server.route = api
    job = jobexec.start("run", "--cluster", "--entrypoint=x", "img")
    job.expect("the cluster is busy or out of reach: asking again for up to 5m00s", "stderr")
    back.set()
    result = job.finish()
    assert (result.returncode, result.out, result.err.count("out of reach")) == (7, "hello\n", 1)


@pytest.mark.parametrize("has_served", [False, True])
def test_only_a_plugin_that_has_served_is_retried(run, server, env, tmp_path, has_served):
    """Its tokens have expired already, so it is run for each request."""
    answer = {"status": {"token": "t", "expirationTimestamp": "2020-01-01T00:00:00Z"}}
    plugin, fault = tmp_path / "plugin", tmp_path / "plugin.fault"
    fails = 'rm "$0.fault" 2>/dev/null' if has_served else "true"
    plugin.write_text(
        '#!/bin/sh\necho >>"$0.calls"\n'
        f"{fails} && echo no network >&2 && exit 3\n"
        f"echo '{json.dumps(answer)}'\n"
    )
    plugin.chmod(0o755)

    class Api(ScriptedApi):
        posts = 0

        def create(self, request):
            """By now jobexec has had an answer. The conflict makes it run the plugin again."""
            self.posts += 1
            if self.posts == 1:
                fault.touch()
                request.answer(409, {"reason": "Conflict", "message": "the quota was modified"})
            else:
                super().create(request)

    user = {"exec": {"apiVersion": "v1", "command": str(plugin)}}
    env["KUBECONFIG"].write_text(json.dumps(kubeconfig(server.address, user)))
    result = run(Api())
    if has_served:
        assert (result.returncode, result.out, result.err) == (7, "hello\n", "")
        assert not fault.exists()
    else:
        assert result.returncode == 125 and "failed with exit code 3: no network" in result.err
        # The watch and the first question may each run it, but neither tries again.
        assert len((tmp_path / "plugin.calls").read_text()) <= 2
