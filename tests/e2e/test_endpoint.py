"""How the engine is found and spoken to, and what is said when that fails."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from scripted_engine import scripted_fixture  # noqa: F401
from support import BUSYBOX, USER, write_files

EMPTY_RUN = ["unshare", "-m", "sh", "-ec", 'mount -t tmpfs tmpfs /run; exec "$@"', "-"]


def add_context(env, name, host, certificates=None):
    folder, digest = (
        Path(env["DOCKER_CONFIG"], "contexts"),
        hashlib.sha256(name.encode()).hexdigest(),
    )
    meta = {"Name": name, "Endpoints": {"docker": {"Host": host}}}
    write_files(folder, {f"meta/{digest}/meta.json": json.dumps(meta)})
    if certificates:
        shutil.copytree(certificates, folder / "tls" / digest / "docker")


def test_contexts_and_their_order(jobexec, engine, env, tmp_path):
    add_context(env, "tls", engine.tls_env["DOCKER_HOST"], engine.tls_env["DOCKER_CERT_PATH"])
    add_context(env, "dead", f"unix://{tmp_path}/dead.sock")
    config = Path(env["DOCKER_CONFIG"], "config.json")
    config.write_text('\ufeff{"currentContext": "dead"}\r\n')
    jobexec.ok("ps", env={"DOCKER_CONTEXT": "dead"})
    jobexec.ok("ps", env={"DOCKER_HOST": "", "DOCKER_CONTEXT": "tls"})
    assert f"{tmp_path}/dead.sock" in jobexec("ps", env={"DOCKER_HOST": None}).err
    unknown = jobexec("ps", env={"DOCKER_HOST": None, "DOCKER_CONTEXT": "nonesuch"})
    assert unknown.returncode == 1 and "no Docker context 'nonesuch'" in unknown.err
    config.write_text('{\n  "password" "hunter2"}')
    broken = jobexec("ps").err
    assert f"{config}:2:" in broken and "hunter2" not in broken


def test_a_rootless_engine_serves_where_the_machine_has_none(jobexec, scripted, tmp_path):
    for place in ("docker.sock", "podman/podman.sock"):
        folder = tmp_path / place.replace("/", "-")
        (folder / "podman").mkdir(parents=True)
        (folder / place).symlink_to(scripted.server_address)
        jobexec.ok("ps", env={"DOCKER_HOST": None, "XDG_RUNTIME_DIR": folder}, wrap=EMPTY_RUN)
    assert len(scripted.seen("/_ping")) == 2


def test_a_cut_reply_is_no_empty_list(jobexec, scripted):
    scripted.routes["/containers/json"] = lambda handler, _: handler.hang_up_after('[{"Id": "a')
    result = jobexec("ps", "-q")
    assert result.returncode == 1 and "cut before its end" in result.err
    scripted.routes["/containers/json"] = lambda handler, _: handler.hang_up_after('[{"Id": "a"}]')
    assert jobexec.ok("ps", "-q").out == "a\n"


def test_tls_is_verified(jobexec, engine, tmp_path, program):
    stranger = shutil.copytree(engine.tls_env["DOCKER_CERT_PATH"], tmp_path / "stranger")
    shutil.copy(stranger / "cert.pem", stranger / "ca.pem")
    variables = {**engine.tls_env, "DOCKER_CERT_PATH": stranger}
    refused = jobexec("ps", env=variables)
    assert refused.returncode == 1 and "certificate" in refused.err
    jobexec.ok("ps", env={**variables, "DOCKER_TLS_VERIFY": None, "DOCKER_TLS": "1"})
    assert "no ca.pem" in jobexec("ps", env={**variables, "DOCKER_CERT_PATH": tmp_path}).err
    assert "DOCKER_TLS_VERIFY" in jobexec("ps", env={"DOCKER_HOST": "tcp://127.0.0.1:2376"}).err


def test_no_proxy_serves_this_machine(jobexec, engine):
    proxies = {name: "http://127.0.0.1:1" for name in ("http_proxy", "ALL_PROXY")}
    jobexec.ok("ps", env=proxies)
    jobexec.ok("ps", env={**proxies, "DOCKER_HOST": engine.tcp_host})


def test_errors_name_the_cause_and_the_remedy(jobexec, engine, tmp_path):
    absent = jobexec("ps", env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert "No such file" in absent.err and "DOCKER_HOST" in absent.err
    forbidden = jobexec("ps", user=USER, extra_groups=[])
    assert "permission denied" in forbidden.err and "usermod -aG docker" in forbidden.err
    assert "expected ssh://[USER@]" in jobexec("ps", env={"DOCKER_HOST": "ssh://-x"}).err
    runtime = jobexec("run", "--runtime=habanna", BUSYBOX, "true")
    assert runtime.returncode == 125
    assert all(word in runtime.err for word in ("'habanna'", "habana,", "runc", "daemon.json"))


@pytest.mark.parametrize(
    "offered, used", [("1.41", "1.41"), ("1.44", "1.44"), ("1.52", "1.51"), ("1.100", "1.51")]
)
def test_the_api_version_is_negotiated(jobexec, scripted, offered, used):
    scripted.ping_headers = {"api-version": offered}
    jobexec.ok("ps")
    assert [request.version for request in scripted.requests[:1]] == [None]
    assert {request.version for request in scripted.requests[1:]} == {used}


@pytest.mark.parametrize(
    "headers, words", [({"Api-Version": "1.24"}, "too old"), ({}, "not answer")]
)
def test_what_is_no_usable_engine(jobexec, scripted, headers, words):
    scripted.ping_headers = headers
    result = jobexec("ps")
    assert result.returncode == 1 and words in result.err


def test_proxies_of_config_json_reach_the_job(jobexec, engine, env):
    proxies = {
        "default": {"httpProxy": "no"},
        engine.host: {"httpProxy": "http://p:1", "noProxy": "x"},
    }
    Path(env["DOCKER_CONFIG"], "config.json").write_text(json.dumps({"proxies": proxies}))
    result = jobexec.ok("run", "--net=none", "-e", "no_proxy=mine", BUSYBOX, "env")
    assert sorted(line for line in result.out.split() if "proxy" in line.lower()) == [
        "HTTP_PROXY=http://p:1",
        "NO_PROXY=x",
        "http_proxy=http://p:1",
        "no_proxy=mine",
    ]


def test_a_dry_run_hides_the_password_of_a_proxy(jobexec, env):
    proxies = {"default": {"httpProxy": "http://me:pa@ss@p:1", "ftpProxy": "http://me@p:2"}}
    Path(env["DOCKER_CONFIG"], "config.json").write_text(json.dumps({"proxies": proxies}))
    shown = jobexec.ok("run", "--dry-run", BUSYBOX).json()["Env"]
    assert {"http_proxy=http://me:***@p:1", "ftp_proxy=http://me@p:2"} <= set(shown)


@pytest.mark.core
def test_nothing_is_dropped_in_silence(jobexec, engine, name, env):
    kind = "podman" if engine.kind == "podman" else "old"
    # The installed Docker may be of any version. A new one is held to an API that lacks an option.
    if kind == "old" and int(engine.get("/version")["ApiVersion"].split(".")[1]) >= 44:
        kind, env["DOCKER_API_VERSION"] = "new", "1.44"
    refused = {
        "old": {"--health-start-interval=1s": "needs Engine API 1.44"},
        "new": {"--mount=type=image,src=x,dst=/x,image-subpath=a": "image"},
        "podman": {
            "--runtime=habana": "would ignore the runtime 'habana'",
            "--gpus=all": "would ignore the request for cards",
            "--device=vendor.com/card=0": "would ignore the request for cards",
        },
    }[kind]
    if kind == "podman" and engine.has_cdi():
        refused = {"--runtime=habana": refused["--runtime=habana"]}
    for option, words in refused.items():
        result = jobexec("run", "--name", name, option, BUSYBOX, "true")
        assert result.returncode == 125 and words in result.err
        assert engine.inspect(name) is None


@pytest.mark.core
def test_a_seccomp_profile_takes_effect(jobexec, engine):
    result = jobexec("run", "--net=none", "--seccomp-deny=mkdir,mkdirat", BUSYBOX, "mkdir", "/new")
    assert result.returncode == 1 and "not permitted" in result.err
