"""`jobexec proxy` as a socket: what it passes unchanged, and what it refuses."""

import hashlib
import json
import os
import signal
import stat

import pytest
from support import BUSYBOX, OTHER_USER, USER, EngineError, wait_until, write_files

pytest_plugins = ["pipelines"]

OVER_THE_LIMIT = 5 << 20  # bytes; more than the proxy takes of a body that it reads


@pytest.fixture
def machine(machine):
    return machine.nvidia(4)


def answer(proxy, request):
    """The status and the body of the reply to these bytes."""
    with proxy.connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(request)
        head, _, body = reader.read().rpartition(b"\r\n\r\n")
    return int(head.rpartition(b"HTTP/1.")[2].split()[1]), body


@pytest.mark.core
def test_streams_half_close_and_a_terminal(proxy, docker, name):
    env = proxy.start().env
    data = os.urandom(OVER_THE_LIMIT)
    run = ("run", f"-ltest={name}", "--network=none")
    script = "cat; echo end >&2; exit 3"
    echoed = docker(*run, "-i", BUSYBOX, "sh", "-c", script, input=data, env=env)
    assert (echoed.returncode, echoed.stdout == data, echoed.err) == (3, True, "end\n")

    events = docker.start("events", "--since=1", "--filter", f"container={name}", env=env)
    docker.ok(*run, "-d", "--name", name, BUSYBOX, "sleep", "600", env=env)
    events.expect("start")
    digest = docker.ok("exec", "-i", name, "md5sum", input=data, env=env).out
    assert digest.startswith(hashlib.md5(data).hexdigest())
    terminal = docker.on_terminal("exec", "-it", name, "sh", "-c", "read x; test -t 0 && echo $x$x",
                                  env=env)
    terminal.send("word\n")
    terminal.expect("wordword")
    assert terminal.finish().returncode == 0


def test_builds_and_large_uploads(proxy, docker, plugins, engine, name, workspace):
    env = proxy.start().env
    data = os.urandom(OVER_THE_LIMIT)
    write_files(workspace, {"Dockerfile": f"FROM {BUSYBOX}\nCOPY large /\n"})
    (workspace / "large").write_bytes(data)
    docker.ok("buildx", "build", "-t", name, ".", env=env)
    docker.ok("create", "--name", name, name, env=env)
    docker.ok("cp", f"{name}:/large", "copy", env=env)
    assert (workspace / "copy").read_bytes() == data
    proxy.api.build(f"{name}-classic", workspace)
    assert engine.image(f"{name}-classic")


def test_the_python_sdk(proxy, machine, program, name):
    script = f"""if True:
        import docker
        client = docker.from_env()
        try:  # A refused upgrade must not leave a connection on which a create goes unread.
            client.api.attach_socket("{name}")
        except docker.errors.NotFound:
            pass
        gpus = [docker.types.DeviceRequest(count=-1, capabilities=[["gpu"]])]
        box = client.containers.run("{BUSYBOX}", "sleep 600", name="{name}", detach=True,
                                    device_requests=gpus, network_mode="none")
        print(box.exec_run("sh -c 'echo $NVIDIA_VISIBLE_DEVICES'").output.decode())
        box.remove(force=True)
    """
    result = program("/usr/bin/python3").ok("-c", script, env=proxy.start("--accel-all=2").env)
    assert result.out.count("GPU-") == 2


def test_every_form_of_a_create_is_seen(proxy, machine, engine, name):
    proxy.start()
    body = json.dumps({"Image": BUSYBOX, "Labels": None, "HostConfig": {
        "DeviceRequests": [{"Count": 1, "Capabilities": [["gpu"]]}]}}).encode()
    for number, prefix in enumerate(["", "/v1.24", "/v1.41", "http://docker/v1.41"]):
        status, _ = answer(
            proxy,
            f"POST {prefix}/containers/%63reate?name={name}-{number} HTTP/1.1\r\n".encode()
            + b"Host: docker\r\nContent-Type: application/json\r\nExpect: 100-continue\r\n"
            + b"transfer-encoding: chunked\r\n\r\n5\r\n%s\r\n" % body[:5]
            + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body) - 5, body[5:]),
        )
        (request,) = engine.inspect(f"{name}-{number}")["HostConfig"]["DeviceRequests"]
        assert (status, len(request["DeviceIDs"])) == (201, 1)


def test_keys_count_in_any_case_as_they_do_for_the_engine(proxy, machine, engine, name):
    gpus = [{"DeviceIds": ["0", "1"], "capabilities": [["gpu"]]}]
    body = {"image": BUSYBOX, "env": ["MINE=1"], "hostConfig": {"deviceRequests": gpus}}
    proxy.start("--accel-all=2").api.post("/containers/create", body, name=name)
    made = engine.inspect(name)
    (request,) = made["HostConfig"]["DeviceRequests"]
    assert [card[:4] for card in request["DeviceIDs"]] == ["GPU-", "GPU-"]
    assert "MINE=1" in made["Config"]["Env"]


def test_no_second_request_follows_a_refused_upgrade(proxy, engine, name):
    body = json.dumps({"Image": BUSYBOX})
    proxy.start()
    for version in ("1.0", "1.1"):
        assert answer(proxy, (
            f"GET /_ping HTTP/{version}\r\nHost: d\r\nConnection: keep-alive, Upgrade\r\n"
            f"Upgrade: tcp\r\n\r\nPOST /containers/create?name={name} HTTP/1.0\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()) == (200, b"OK")
    assert not engine.inspect(name)


def test_bad_requests_get_an_engine_error(proxy, name):
    proxy.start()
    create = b"POST /containers/create HTTP/1.1\r\nHost: d\r\nContent-Length: %d\r\n\r\n%s"
    for request, cause in (
        (b"\x16\x03\x01 hello", "is not HTTP"),
        (b"GET /_ping HTTP/1.1\r\nA: " + b"a" * (2 << 20), "head is over the limit of 1 MiB"),
        (create % (OVER_THE_LIMIT, b" " * OVER_THE_LIMIT), "body is over the limit of 4 MiB"),
        (create % (5, b'{"a":'), "not JSON, at 1:5"),
        (create % (2, b"[]"), "not a JSON object"),
        (create % (19, b'{"Env":[],"env":[]}'), "has both 'Env' and 'env'"),
    ):
        status, body = answer(proxy, request)
        assert status == 400 and cause in json.loads(body)["message"]
    odd = {"Binds": [1], "Mounts": [{"Type": "bind", "Source": "/"}]}
    with pytest.raises(EngineError, match="cannot unmarshal"):
        proxy.api.post("/containers/create", {"Image": BUSYBOX, "HostConfig": odd}, name=name)
    assert answer(proxy, b"GET /_ping HTTP/1.0\r\nConnection: keep-alive\r\n\r\n") == (200, b"OK")


def test_the_client_prints_our_errors(proxy, machine, docker, tmp_path):
    result = docker("run", "--gpus", "5", BUSYBOX, env=proxy.start().env)
    assert result.returncode == 125 and "Error response from daemon: jobexec: " in result.err
    proxy.kill()
    proxy.start(env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert "the proxy cannot reach the engine" in docker("ps", env=proxy.env).err
    assert "none.sock" in docker("create", BUSYBOX, env=proxy.env).err
    assert "none.sock" in docker("stop", "any", env=proxy.env).err


def test_many_connections_and_clients_that_leave(proxy):
    proxy.start()
    proxy.api.get("/_ping")

    def descriptors():
        return len(os.listdir(f"/proc/{proxy.process.pid}/fd"))

    before = descriptors()
    connections = [proxy.connect() for _ in range(300)]
    for index, connection in enumerate(connections):
        connection.sendall(b"GET /events HTTP/1.1\r\nHost: d\r\n\r\n"[:None if index % 2 else 9])
    assert all(connection.recv(12) == b"HTTP/1.1 200" for connection in connections[1::2])
    assert proxy.api.get("/_ping") == b"OK"
    for connection in connections:
        connection.close()
    wait_until(lambda: descriptors() < before + 10)


def test_who_may_use_the_socket(proxy, jobexec, docker):
    alone = jobexec.start("proxy", "--listen", f"unix://{proxy.socket}", umask=0)
    alone.expect("listening", "stderr")
    assert stat.S_IMODE(proxy.socket.stat().st_mode) == 0o600
    assert "another program listens" in jobexec("proxy", "--listen", proxy.socket).err
    alone.send_signal(signal.SIGTERM)
    assert alone.finish().returncode == 0 and not proxy.socket.exists()

    proxy.start()
    docker.ok("ps", user=USER, env=proxy.env)
    assert "permission denied" in docker("ps", user=OTHER_USER, extra_groups=[], env=proxy.env).err


def test_refused_settings(jobexec, engine, tmp_path):
    (tmp_path / "file").touch()
    listen = ("--listen", tmp_path / "proxy.sock")
    for words, env, cause in (
        ((), {}, "give --listen SOCKET"),
        (("--listen", "tcp://127.0.0.1:1"), {}, "only on a unix socket"),
        (("--listen", tmp_path / "file"), {}, "is not a socket"),
        (("--listen", tmp_path / ("x" * 120)), {}, "too long"),
        (("--listen", engine.socket), {}, "both --listen and the engine's socket"),
        ((*listen, "--group", "no-such"), {}, "no group 'no-such'"),
        ((*listen, "--accel-all", "0"), {}, "--accel-all: "),
        ((*listen, "--timeout", "soon"), {}, "--timeout: "),
        (listen, {"DOCKER_HOST": engine.tcp_host}, "needs an engine on a unix socket"),
    ):
        result = jobexec("proxy", *words, env=env)
        assert result.returncode == 125 and cause in result.err


def test_doctor_checks_the_runners(proxy, machine, jobexec):
    def runner(pid, name, program, groups=""):
        machine.write(f"/proc/{pid}/status", f"Name:\t{name}\nUid:\t33\t33\nGroups:\t{groups}")
        (machine.root / f"proc/{pid}/exe").symlink_to(program)

    def findings():
        return " ".join(jobexec("doctor").out.split())

    runner(11, "Runner.Listener", "/srv/a/bin/Runner.Listener", f"4 {proxy.group}")
    assert "/srv/a uses no proxy, so its containers wait for no lease remedy: start" in findings()

    host = proxy.start("--accel-all=2").env["DOCKER_HOST"]
    runner(12, "Runner.Listener", "/srv/b/bin/Runner.Listener")
    runner(13, "Runner.Listener", "/srv/c/bin/Runner.Listener")
    runner(14, "gitlab-runner", "/usr/bin/gitlab-runner", proxy.group)
    for folder in "ab":
        machine.write(f"/srv/{folder}/.env", f"LANG=C\r\nDOCKER_HOST={host}\r")
    machine.write("/etc/gitlab-runner/config.toml",
                  f'[runners.docker]\n# host = "{host}"\n  [runners.docker]\n  host = "{host}"')
    machine.write("/etc/sudoers.d/ci", f"{USER.pw_name} ALL=(ALL) NOPASSWD: ALL # DOCKER_HOST")
    found = findings()
    for text in (
        f'ok proxy {proxy.socket}, run by root; "all cards" means 2',
        f"ok proxy the GitHub runner in /srv/a uses {proxy.socket}",
        "warning proxy `sudo docker` in the jobs of the GitHub runner in /srv/a would miss",
        "warning proxy the GitHub runner in /srv/b may not use",
        f"remedy: add DOCKER_HOST={host} to /srv/c/.env",
        "warning proxy GitLab's Docker runner 1 in",
        "ok proxy GitLab's Docker runner 2 in",
    ):
        assert text in found
    machine.write("/etc/sudoers", "Defaults env_keep += DOCKER_HOST")
    proxy.socket.rename(proxy.socket.with_suffix(".old"))
    assert "has been removed" in findings()
    proxy.socket.with_suffix(".old").rename(proxy.socket)
    assert "sudo docker" not in findings()


def test_a_socket_of_systemds_outlasts_the_proxy(proxy, docker):
    proxy.keep_socket()
    for _ in range(2):
        client = docker.start("version", env=proxy.env)
        proxy.start()
        assert client.finish().returncode == 0
        proxy.process.terminate()
        assert proxy.process.finish().returncode == 0
