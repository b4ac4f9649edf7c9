"""`jobexec proxy`: what sharing gains, and what the socket in between costs."""

import contextlib
import copy
import re
import resource
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cards import Machine
from figures import Bound, Figure, Ratio
from harness import Bench, Contender, require
from support import BUSYBOX, Engine


@contextlib.contextmanager
def proxy(bench: Bench, *options: str) -> Iterator[tuple[Engine, int]]:
    """A client of a new proxy, and the proxy's pid."""
    client = copy.copy(bench.engine)
    client.socket = bench.folder / "proxy.sock"
    with bench.start([bench.jobexec, "proxy", "--listen", client.socket, *options]) as process:
        try:
            require(process.stdout and "listening" in process.stdout.readline(), "no proxy")
            yield client, process.pid
        finally:
            process.terminate()


def connect(engine: Engine, request: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(engine.socket))
    connection.sendall(f"{request} HTTP/1.1\r\nHost: d\r\nConnection: close\r\n\r\n".encode())
    return connection


def proxy_runners(bench: Bench) -> Iterator[Figure]:
    """16 `--gpus all` jobs of 3 s on 8 cards, from four runners and from one."""
    Machine(bench.folder).nvidia()
    count, seconds = (4, 1) if bench.quick else (16, 3)
    script = f"echo $NVIDIA_VISIBLE_DEVICES; sleep {seconds}"

    def runners(number: int, engine: Engine, cards: str) -> Contender:
        docker = str(bench.peer("docker"))
        words = [docker, "-H", f"unix://{engine.socket}", "run", "--rm", "--gpus=all"]

        def job(_: int) -> None:
            output = bench.run([*words, BUSYBOX, "sh", "-c", script])
            require(re.fullmatch(cards, output.strip()), f"wrong cards: {output}")

        def contender() -> float:
            begin = time.perf_counter()
            with ThreadPoolExecutor(number) as pool:
                list(pool.map(job, range(count)))
            return time.perf_counter() - begin

        return contender

    with proxy(bench, "--accel-all=2") as (client, _):
        four, one, unleased = bench.medians(
            1,
            runners(4, client, "GPU-[^,]+,GPU-[^,]+"),
            runners(1, bench.engine, "all"),
            runners(4, bench.engine, "all"),
        )
    what = f"{count} `--gpus all` jobs of {seconds} s, from four runners behind the proxy"
    yield Ratio(what, four, "one runner", one, 3.5)
    yield Ratio("The same", four, "four runners with no leases", unleased)


def proxy_costs(bench: Bench) -> Iterator[Figure]:
    """What the proxy adds to a call, a container and a stream, and its memory."""

    def call(engine: Engine) -> Contender:
        def contender() -> float:
            begin = time.perf_counter()
            require(all(engine.get("/_ping") == b"OK" for _ in range(100)), "no answer")
            return (time.perf_counter() - begin) / 100

        return contender

    def life(engine: Engine) -> Contender:
        other = copy.copy(bench)
        other.engine = engine
        return lambda: other.bare_job(True, NetworkMode="none")

    def stream(engine: Engine) -> Contender:
        size = bench.size(500)
        body = {"Image": BUSYBOX, "Cmd": ["dd", "if=/dev/zero", "bs=1000000", f"count={size}"],
                "HostConfig": {"NetworkMode": "none", "LogConfig": {"Type": "none"}}}

        def contender() -> float:
            path = f"/containers/{engine.post('/containers/create', body)['Id']}"
            with connect(engine, f"POST {path}/attach?stream=1&stdout=1") as connection:
                connection.recv(4096)
                engine.post(f"{path}/start")
                begin, block = time.perf_counter(), bytearray(1 << 18)
                total = sum(iter(lambda: connection.recv_into(block), 0))
                require(total >= size * 10**6, "the stream was cut")
                return time.perf_counter() - begin

        return contender

    with proxy(bench) as (client, pid):
        ours, theirs = bench.medians(15, call(client), call(bench.engine))
        yield Bound("What the proxy adds to a call", ours - theirs, 0.001)
        ours, theirs = bench.medians(101, life(client), life(bench.engine))
        yield Bound("What it adds to a container's life", ours - theirs, 0.005)
        ours, theirs = bench.medians(7, stream(client), stream(bench.engine))
        yield Ratio(f"{bench.size(500)} MB of output through it", ours, "the engine", theirs, 0.9)

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(connect(client, "GET /events")) for _ in range(1000)]
            require(all(each.recv(12).endswith(b"200") for each in streams), "a stream failed")
            yield Bound("A call through it beside 1,000 open connections", call(client)())
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            yield Bound("Its memory with those", int(peak[0]) * 1024 / 1e6, 50, "MB")


CASES = [proxy_runners, proxy_costs]
