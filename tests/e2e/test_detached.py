"""exec, logs, ps and rm: the commands for containers that were started with -d."""

import hashlib
import json
import os
import random
import signal
import subprocess
import threading

import pytest
from scripted_engine import frame, scripted_fixture  # noqa: F401
from support import BUSYBOX, wait_until


def start(engine, name, script="exec sleep 600", **settings):
    settings = {"HostConfig": {"NetworkMode": "none"}, **settings}
    body = {"Image": BUSYBOX, "Cmd": ["sh", "-c", script], **settings}
    engine.post("/containers/create", body, name=name)
    engine.post(f"/containers/{name}/start")
    return name


@pytest.fixture
def box(engine, name):
    return start(engine, name)


@pytest.mark.core
def test_exec_passes_settings_streams_and_the_exit_code(jobexec, engine, box, workspace):
    (workspace / "vars").write_bytes(b"\xef\xbb\xbfA=file\r\nB=file\r\n")
    script = 'echo "$A $B $C $(id -u) $PWD"; cat >&2; exit 7'
    options = ["-i", "-eA=flag", "--env-file=vars", "-e", "C", "-u", "1000", "-w", "/tmp"]
    result = jobexec("exec", *options, box, "sh", "-c", script, input=b"in\0put", env={"C": "own"})
    assert (result.returncode, result.out, result.stderr) == (
        7,
        "flag file own 1000 /tmp\n",
        b"in\0put",
    )
    assert jobexec("exec", box, "nonesuch").returncode in (126, 127)

    jobexec.ok("exec", "-d", box, "touch", "/tmp/done")
    wait_until(lambda: jobexec("exec", box, "test", "-e", "/tmp/done").returncode == 0)
    engine.post(f"/containers/{box}/kill")
    wait_until(lambda: not engine.inspect(box)["State"]["Running"])
    for container in (box, f"{box}-absent"):
        result = jobexec("exec", container, "true")
        assert result.returncode == 1 and result.err.startswith("jobexec: ")


@pytest.mark.parametrize("transport", ["unix", "tcp", "tls"])
def test_input_comes_back_whole_through_a_slow_reader(jobexec, engine, box, tmp_path, transport):
    variables = {"unix": {}, "tcp": {"DOCKER_HOST": engine.tcp_host}, "tls": engine.tls_env}[
        transport
    ]
    data = random.Random(1).randbytes(24 << 20)
    (tmp_path / "input").write_bytes(data)
    with open(tmp_path / "input", "rb") as source:
        process = jobexec.start("exec", "-i", box, "cat", stdin=source, env=variables)
        offsets = [-1]

        def stands_still():
            offsets.append(os.lseek(source.fileno(), 0, os.SEEK_CUR))
            return offsets[-1] == offsets[-2] > 0

        wait_until(stands_still, interval=0.2)
        if transport == "unix":
            assert offsets[-1] < len(data), "input was read ahead with nobody to take the output"
        result = process.finish()
    assert result.returncode == 0
    assert hashlib.sha256(result.stdout).digest() == hashlib.sha256(data).digest()


def test_exec_ends_with_either_side(shell, jobexec, box):
    result = shell(f"yes | jobexec exec -i {box} head -n1; echo ${{PIPESTATUS[1]}}")
    assert (result.out, result.err) == ("y\n0\n", "")
    assert shell(f"jobexec exec {box} yes | head -n1; echo ${{PIPESTATUS[0]}}").out == "y\n141\n"
    waiting = jobexec.start("exec", "-i", box, "sh", "-c", "echo up; cat", stdin=subprocess.PIPE)
    waiting.expect("up")
    waiting.send_signal(signal.SIGTERM)
    assert waiting.wait(60) == 143


def test_exec_refuses_what_json_cannot_carry(jobexec):
    bad = os.fsdecode(b"/\xff")
    for words, named in (
        (["-w", bad, "box", "true"], "--workdir"),
        (["-e", f"A={bad}", "box", "true"], "--env"),
        (["box", "rm", bad], "word 2 of the command"),
    ):
        result = jobexec("exec", *words)
        assert result.returncode == 125 and f"{named}: not UTF-8" in result.err


def test_exec_on_a_terminal(jobexec, box):
    script = 'for size in "30 100" "40 120"; do until [ "$(stty size)" = "$size" ]; do sleep 0.05; done; echo "is $size"; done; cat'  # noqa: E501
    terminal = jobexec.on_terminal("exec", "-it", box, "sh", "-c", script, size=(30, 100))
    terminal.expect("is 30 100")
    terminal.resize(40, 120)
    terminal.expect("is 40 120")
    terminal.send("\x03")
    result = terminal.finish()
    assert result.returncode == 130 and "^C" in result.out
    assert "not a TTY" in jobexec("exec", "-it", box, "true").err


def test_a_slow_resize_does_not_undo_a_later_one(jobexec, scripted):
    rows = []
    has_seen_the_resize = threading.Event()

    def attach(handler, _):
        handler.take_over(b"")
        handler.rfile.read(1)
        has_seen_the_resize.set()
        handler.rfile.read()

    def resize(handler, request):
        if request.query["h"] == "30":
            has_seen_the_resize.wait(60)
        rows.append(request.query["h"])
        handler.reply(200, {})

    scripted.routes["/containers/box/exec"] = lambda handler, _: handler.reply(201, {"Id": "e"})
    scripted.routes.update({"/exec/e/start": attach, "/exec/e/resize": resize})
    terminal = jobexec.on_terminal("exec", "-it", "box", "sh", size=(30, 100))
    wait_until(lambda: scripted.seen("/exec/e/resize"))
    terminal.resize(40, 120)
    terminal.send("typed after it\n")
    wait_until(lambda: len(rows) == 2)
    assert rows == ["30", "40"]


@pytest.mark.parametrize(
    "output, status, words",
    [
        (frame(1, b"whole"), {"Running": False, "ExitCode": None}, "exit code is unknown"),
        (frame(1, b"cut short")[:-3], {"ExitCode": 0}, "was cut"),
        (frame(3, b"it broke"), {"ExitCode": 0}, "it broke"),
    ],
)
def test_an_unknown_status_is_never_success(jobexec, scripted, output, status, words):
    scripted.routes["/containers/box/exec"] = lambda handler, _: handler.reply(201, {"Id": "e"})
    scripted.routes["/exec/e/start"] = lambda handler, _: handler.take_over(output)
    scripted.routes["/exec/e/json"] = lambda handler, _: handler.reply(200, status)
    result = jobexec("exec", "box", "true")
    assert result.returncode == 125 and words in result.err


@pytest.mark.core
def test_logs(jobexec, engine, name):
    script = (
        "echo one; echo two >&2; until [ -e /tmp/go ]; do sleep 0.05; done; echo three; sleep 1"
    )
    start(engine, name, script)
    follower = jobexec.start("logs", "-f", name)
    follower.expect("one")
    follower.expect("two", "stderr")
    jobexec.ok("exec", f"/{name}", "touch", "/tmp/go")
    result = follower.finish()
    assert (result.returncode, result.out, result.err) == (0, "one\nthree\n", "two\n")

    assert jobexec.ok("logs", "--tail=1", f"/{name}").out == "three\n"
    assert jobexec.ok("logs", "--since=1h", name).out == "one\nthree\n"
    assert jobexec.ok("logs", "--since=2199-01-01", name).out == ""
    assert jobexec.ok("logs", "-t", name).out.split()[1::2] == ["one", "three"]
    assert jobexec("logs", "--since=yesterday", name).returncode == 125
    assert jobexec("logs", f"{name}-absent").returncode == 1

    start(engine, f"{name}-tty", "echo raw", Tty=True)
    wait_until(lambda: jobexec.ok("logs", f"{name}-tty").stdout == b"raw\r\n")


def test_logs_of_a_cut_stream_fail(jobexec, scripted):
    scripted.routes["/containers/box/json"] = lambda handler, _: handler.reply(200, {})
    scripted.routes["/containers/box/logs"] = lambda h, _: h.stream(frame(1, b"a\n"), cut=True)
    result = jobexec("logs", "box")
    assert (result.returncode, result.out) == (1, "a\n") and "broke" in result.err


def test_ps_prints_what_docker_prints(jobexec, docker, engine, name):
    ports = {f"{port}/tcp": {} for port in (80, 81, 82, 90)}
    settings = {"Labels": {"role": "déjà"}, "ExposedPorts": ports, "HostConfig": {}}
    start(engine, f"{name}-a", "sleep 600; echo a long command", **settings)
    start(engine, f"{name}-ended", "exit 3")
    wait_until(lambda: not engine.inspect(f"{name}-ended")["State"]["Running"])
    for options in (
        ["-q"],
        ["-aq", "--no-trunc"],
        ["--format", "{{.Ports}}"],
        ["-a", "-f", "status=exited", "--format", "{{.Names}}: {{ .State }}"],
        ["-a", "--format", r"table {{.ID}}\t{{.Names}}\t{{.Command}}\t{{.Image}}"],
        ["-a", "--format", '{{.Label "role"}}|{{json .Names}}|{{.Networks}}|{{.CreatedAt}}'],
    ):
        line = ["ps", "--filter", f"name={name}", *options]
        assert jobexec.ok(*line).out == docker.ok(*line).out != ""
    table = jobexec.ok("ps", "-f", f"name={name}").out.splitlines()
    assert table[0].split() == "CONTAINER ID IMAGE COMMAND CREATED STATUS PORTS NAMES".split()
    assert (
        json.loads(jobexec.ok("ps", "-f", f"name={name}", "--format=json").out)["State"]
        == "running"
    )
    for wrong, named in (("--format={{upper .Names}}", "upper"), ("--size", "--size")):
        result = jobexec("ps", wrong)
        assert result.returncode == 125 and named in result.err


@pytest.mark.core
def test_rm(jobexec, engine, name):
    first = start(engine, f"{name}-1", Volumes={"/data": {}})
    second = start(engine, f"{name}-2")
    assert sorted(jobexec.ok("ps", "-f", f"name={name}", "--format={{.Names}}").out.split()) == [
        first,
        second,
    ]
    volume = engine.inspect(first)["Mounts"][0]["Name"]
    refused = jobexec("rm", first, f"{name}-absent", f"{second}?force=1")
    assert (refused.returncode, refused.out, len(refused.err.splitlines())) == (1, "", 3)
    assert jobexec.ok("rm", "-fv", first, f"{name}-absent", second).out.split() == [first, second]
    assert engine.containers(name=name) == []
    assert volume not in [each["Name"] for each in engine.get("/volumes")["Volumes"] or []]
