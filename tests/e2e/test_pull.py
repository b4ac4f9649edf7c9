"""jobexec pull: real registries and logins, and a scripted engine for their faults."""

import base64
import json
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from scripted_engine import scripted_fixture  # noqa: F401
from support import BUSYBOX, PASSWORD, PRIVATE_REGISTRY, REGISTRY, USERNAME, write_files

LAYER = {"status": "Downloading", "id": "a1", "progressDetail": {"current": 1024, "total": 4096}}
DONE = {"status": "Status: Downloaded newer image"}


def auths(server, password=PASSWORD):
    return {
        "auths": {server: {"auth": base64.b64encode(f"{USERNAME}:{password}".encode()).decode()}}
    }


def configure(env, config):
    Path(env["DOCKER_CONFIG"], "config.json").write_text(json.dumps(config))


@pytest.mark.core
def test_several_images_arrive_although_one_is_missing(jobexec, engine, name):
    images = [engine.publish(BUSYBOX, f"{REGISTRY}/{name}:{tag}") for tag in ("one", "two")]
    missing = f"{REGISTRY}/{name}:three"
    result = jobexec("pull", images[0], missing, images[1], env={"GITHUB_ACTIONS": "true"})
    assert (result.returncode, result.out.split()) == (1, images)
    assert all(engine.image(image) for image in images)
    log = result.err.splitlines()
    assert log[0].startswith("::group::") and log[-2] == "::endgroup::" and len(log) < 15
    assert log[-1].startswith(f"jobexec: cannot pull {missing}: ")
    assert "\033" not in result.err and "retrying" not in result.err


@pytest.mark.core
def test_logins_come_from_each_of_dockers_places(jobexec, engine, name, env, tmp_path):
    image = engine.publish(BUSYBOX, f"{PRIVATE_REGISTRY}/{name}")
    denied = jobexec("pull", image)
    assert denied.returncode == 1 and f"docker login {PRIVATE_REGISTRY}" in denied.err
    assert "retrying" not in denied.err

    configure(env, auths(f"https://{PRIVATE_REGISTRY}/v2/"))
    jobexec.ok("pull", image)

    configure(env, auths(PRIVATE_REGISTRY, "wrong-password"))
    wrong = jobexec("pull", image)
    assert wrong.returncode == 1 and "your login" in wrong.err and "wrong-password" not in wrong.err
    jobexec.ok("pull", image, env={"DOCKER_AUTH_CONFIG": json.dumps(auths(PRIVATE_REGISTRY))})

    configure(env, {"credsStore": "absent", "credHelpers": {PRIVATE_REGISTRY: "test"}})
    answer = json.dumps({"Username": USERNAME, "Secret": PASSWORD})
    script = f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {PRIVATE_REGISTRY}' ] && echo '{answer}'\n"
    write_files(tmp_path / "bin", {"docker-credential-test": script})
    jobexec.ok("pull", image, env={"PATH": f"{tmp_path}/bin:{env['PATH']}"})
    absent = jobexec("pull", f"{REGISTRY}/{name}")
    assert absent.returncode == 1 and "docker-credential-absent is not in PATH" in absent.err


@pytest.mark.parametrize(
    "answer, sent",
    [
        ("""echo '{"Username": "<token>", "Secret": "??>>~~"}'""", {"identitytoken": "??>>~~"}),
        ("echo credentials not found in native keychain; exit 1", None),
    ],
)
def test_a_credential_programs_answers(jobexec, scripted, env, tmp_path, answer, sent):
    configure(env, {"credsStore": "test"})
    write_files(tmp_path / "bin", {"docker-credential-test": f"#!/bin/sh\n{answer}\n"})
    scripted.routes["/images/create"] = lambda handler, _: handler.stream(DONE)
    jobexec.ok("pull", "alpine", "--platform=linux/arm64", env={"PATH": tmp_path / "bin"})
    (request,) = scripted.seen("/images/create")
    assert request.query == dict(
        fromImage="docker.io/library/alpine", tag="latest", platform="linux/arm64"
    )
    header = request.headers["X-Registry-Auth"]
    if sent:
        assert not set("+/") & set(header)
        login = json.loads(base64.urlsafe_b64decode(header))
        assert login == {**sent, "serveraddress": "https://index.docker.io/v1/"}
    else:
        assert header is None


def test_a_bad_reference_is_refused_before_any_request(jobexec, scripted):
    result = jobexec("pull", "good", "img:latest:latest")
    assert result.returncode == 125 and "'img:latest:latest'" in result.err
    assert scripted.requests == []


def stall(handler):
    """Some engines go on reporting while nothing arrives."""
    handler.begin_stream()
    for _ in range(1200):
        handler.chunk(LAYER)
        time.sleep(0.05)


def test_what_may_pass_is_retried_and_what_cannot_is_not(jobexec, scripted):
    passing = {
        "busy": lambda h: h.reply(429, {"message": "slow down"}),
        "broken": lambda h: h.reply(500, {"message": "received unexpected HTTP status: 503"}),
        "limited": lambda h: h.stream(LAYER, {"errorDetail": {"message": "toomanyrequests: wait"}}),
        "cut": lambda h: h.stream(LAYER, cut=True),
        "short": lambda h: h.stream(LAYER),
        "torn": lambda h: h.stream(b'{"status": "Down'),
        "unmarked": lambda h: h.hang_up_after('{"status": "Pull complete", "id": "a1"}\n'),
        "stalled": stall,
        "forbidden-fruit": lambda h: h.reply(500, {"message": "GET /v2/a/forbidden-fruit: EOF"}),
    }
    final = {
        "denied": lambda h: h.reply(500, {"message": "Head x: unauthorized: bad password"}),
        "refused": lambda h: h.stream({"error": "denied: requested access is denied"}),
        "curt": lambda h: h.reply(500, {"message": "denied"}),
        "unknown": lambda h: h.reply(404, {"message": "manifest unknown"}),
        "full": lambda h: h.stream(LAYER, {"errorDetail": {"message": "no space left on device"}}),
    }
    faults = {**passing, **final}

    def tries(fault):
        return sum(
            r.query["fromImage"].endswith(f"/{fault}") for r in scripted.seen("/images/create")
        )

    def pull(handler, request):
        fault = request.query["fromImage"].split("/")[-1]
        faults[fault](handler) if tries(fault) == 1 else handler.stream(LAYER, DONE)

    scripted.routes["/images/create"] = pull
    result = jobexec("pull", "--pull-stall-timeout=1500ms", *(f"a/{fault}" for fault in faults))
    assert result.returncode == 1
    assert result.out.split() == [f"docker.io/a/{fault}:latest" for fault in passing]
    assert {fault: tries(fault) for fault in faults} == {f: 1 + (f in passing) for f in faults}
    assert "a/stalled: stalled: no progress for 1.5s" in result.err
    assert "cannot pull a/full: no space left on device" in result.err


class FaultyRegistry(BaseHTTPRequestHandler):
    """Answers every request for an image with the status that the image is named after."""

    def do_GET(self):
        status = 200 if self.path == "/v2/" else int(self.path.split("/")[2])
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def test_a_real_engines_words_for_a_registrys_faults(jobexec, engine):
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultyRegistry) as registry:
        threading.Thread(target=registry.serve_forever, args=(0.01,), daemon=True).start()
        pulls = {
            status: jobexec.start("pull", f"127.0.0.1:{registry.server_port}/{status}")
            for status in (429, 500, 503, 401, 403, 404)
        }
        for status, pull in pulls.items():
            if status in (429, 500, 503):
                pull.expect("retrying", "stderr")
                pull.kill_group()
            else:
                result = pull.finish()
                assert result.returncode == 1 and "retrying" not in result.err, result.err
        registry.shutdown()


def test_retries_end(jobexec, scripted):
    scripted.routes["/images/create"] = lambda handler, _: handler.stream(LAYER, cut=True)
    result = jobexec("pull", "-q", "alpine")
    assert (result.returncode, result.out) == (1, "") and "gave up after 4 attempts" in result.err
    assert len(scripted.seen("/images/create")) == 4


def test_a_batch_meets_a_registrys_fault_once(jobexec, scripted):
    scripted.routes["/images/create"] = lambda handler, _: handler.stream({"error": "unknown: 418"})
    result = jobexec("batch", "-j1", "--image", "alpine", "-", input="true\n" * 10)
    assert result.returncode == 1 and result.err.count("unknown: 418") >= 10
    # The first job's, and at most the one that looks ahead.
    assert len(scripted.seen("/images/create")) <= 2


def test_spellings_of_one_image_share_a_request(jobexec, scripted):
    scripted.routes["/images/create"] = lambda handler, _: handler.stream(LAYER, DONE)
    result = jobexec.ok("pull", "-q", "alpine", "library/alpine:latest", "index.docker.io/alpine")
    assert (result.out, result.err) == ("docker.io/library/alpine:latest\n" * 3, "")
    assert len(scripted.seen("/images/create")) == len(scripted.seen("/_ping")) == 1


@pytest.mark.parametrize("no_colour", [None, "1"])
def test_bars_on_a_terminal_until_a_signal(jobexec, scripted, no_colour):
    scripted.routes["/images/create"] = lambda handler, _: stall(handler)
    terminal = jobexec.on_terminal("pull", "three", "two", env={"NO_COLOR": no_colour})
    terminal.expect("two   [\033[36m=====  " if no_colour is None else "two   [=====  ")
    terminal.send_signal(signal.SIGINT)
    result = terminal.finish()
    assert result.returncode == 130 and "1 KiB of 4 KiB, 0/1 layers" in result.out
    assert ("\033[36m" in result.out) == (no_colour is None)
