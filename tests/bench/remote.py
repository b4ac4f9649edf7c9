"""Jobs on another machine, 50 ms away: a real sshd behind a relay that delays each direction."""

import asyncio
import contextlib
import itertools
import os
import random
import shutil
import threading
from collections.abc import Iterator

from far_machine import FarMachine, free_port
from figures import Bound, Figure, Ratio
from harness import Bench, Contender, Unavailable, Words, require, says
from support import BUSYBOX

ONE_WAY_SECONDS = 0.025
SCRIPT = "cat edited; cp edited result"


async def delay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    def write(data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data)

    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            loop.call_later(ONE_WAY_SECONDS, write, data)
    await asyncio.sleep(ONE_WAY_SECONDS)
    writer.close()


@contextlib.contextmanager
def far_machine(bench: Bench) -> Iterator[tuple[FarMachine, int]]:
    """Gives the machine, and the port at which it is a round trip away."""
    if not os.path.exists("/usr/sbin/sshd") or not shutil.which("rsync"):
        raise Unavailable("openssh-server or rsync is not installed")
    variables = {name: bench.env[name] for name in ("TMPDIR", "JOBEXEC_RUNTIME_DIR")}
    variables["PATH"] = f"{bench.jobexec.parent}:{bench.env['PATH']}"
    box = FarMachine(bench.folder / "box", bench.workspace, variables)
    bench.env["PATH"] = f"{box.bin}:{bench.env['PATH']}"

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # TCP's own handshake takes a round trip.
        await asyncio.sleep(2 * ONE_WAY_SECONDS)
        from_box, to_box = await asyncio.open_connection("127.0.0.1", box.port, limit=1 << 22)
        await asyncio.gather(delay(reader, to_box), delay(from_box, writer))

    port, loop = free_port(), asyncio.new_event_loop()
    loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", port, limit=1 << 22))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield box, port
    finally:
        box.stop()


def fill_workspace(bench: Bench, count: int) -> None:
    """A packed repository of source files, of about 1 kB each."""
    chooser = random.Random(1)
    words = [f"name{number}" for number in range(2000)]
    script = bench.folder / "commit"
    with open(script, "w") as out:
        out.write("commit refs/heads/main\ncommitter B <b@example.invalid> 1 +0000\ndata 0\n")
        for number in range(count):
            text = " ".join(chooser.choices(words, k=110))
            out.write(f"M 644 inline package{number // 100}/module{number % 100}.py\n")
            out.write(f"data {len(text)}\n{text}\n")
    bench.run(["git", "init", "-q", "-b", "main"])
    bench.run(["sh", "-ec", f"git fast-import --quiet --depth=0 <{script}; git reset -q --hard"])
    script.unlink()
    os.sync()


def over_ssh(bench: Bench, port: int, *words: str) -> Words:
    return [bench.jobexec, "-H", f"ssh://box:{port}", *words]


def edited(bench: Bench, contender: Contender) -> Contender:
    """Edits a file first, which the job must have copied to a result afterwards."""

    def run() -> float:
        text = f"edit-{random.random()}"
        (bench.workspace / "edited").write_text(text)
        figure = contender()
        require((bench.workspace / "result").read_text() == text, "the result did not come back")
        return figure

    return run


def afresh(bench: Bench, box: FarMachine, contender: Contender) -> Contender:
    """Neither side has anything from an earlier run."""
    numbers = itertools.count()

    def run() -> float:
        for folder in (box.home / "copy", box.home / ".cache", bench.folder / "home/.cache"):
            if folder.exists():
                folder.rename(bench.folder / f"old-{id(contender)}-{next(numbers)}")
        os.sync()
        return contender()

    return run


def remote_job(bench: Bench) -> Iterator[Figure]:
    """A job over ssh with a 50 ms round trip, beside rsync and `docker -H ssh://`."""
    docker, count = bench.peer("docker"), bench.size(20000)
    with far_machine(bench) as (box, port):
        line = ["run", "--rm", BUSYBOX, "echo", "hello"]
        ours, theirs = bench.medians(
            7,
            bench.timed(over_ssh(bench, port, *line), says("hello")),
            bench.timed([docker, "-H", f"ssh://box:{port}", *line], says("hello")),
        )
        yield Ratio("A job over ssh with no workspace", ours, "docker -H ssh://", theirs, 2.5)

        fill_workspace(bench, count)
        job = over_ssh(bench, port, "run", "--image", BUSYBOX, "sh", "-c", SCRIPT)
        rsync = f"rsync -a -e 'ssh -p {port}'"
        there = f"docker run --rm -v {box.home}/copy:/w -w /w {BUSYBOX} sh -c '{SCRIPT}'"
        by_hand = f'{rsync} --delete ./ box:copy/; ssh -p {port} box "{there}"; '
        by_hand += f"{rsync} --no-owner --no-group box:copy/ ./"
        both = [
            edited(bench, bench.timed(words, says("edit-")))
            for words in (job, ["sh", "-ec", by_hand])
        ]
        peer = "rsync, ssh docker run, rsync"
        ours, theirs = bench.medians(3, *(afresh(bench, box, each) for each in both))
        yield Ratio(f"A job over ssh with {count:,} files, at first", ours, peer, theirs, 1.5)
        bench.medians(1, *both)
        ours, theirs = bench.medians(7, *both)
        yield Ratio("The same after an edit", ours, peer, theirs, 3)


def seconds_and_memory(bench: Bench, what: str, words: Words) -> Iterator[Figure]:
    """The memory is that of the largest process here, which may be git or ssh."""
    seconds, kilobytes = bench.run(["/usr/bin/time", "-f", "%e %M", *words]).split()[-2:]
    yield Bound(what, float(seconds))
    yield Bound("Its memory", int(kilobytes) * 1024 / 1e6, 100, "MB")


def remote_files(bench: Bench) -> Iterator[Figure]:
    """A job over ssh with 200,000 files."""
    count = bench.size(200000)
    with far_machine(bench) as (box, port):
        fill_workspace(bench, count)
        job = over_ssh(bench, port, "run", "--image", BUSYBOX, "sh", "-c", SCRIPT)
        for what in (f"A job over ssh with {count:,} files, at first", "The same after an edit"):
            (bench.workspace / "edited").write_text(f"{what}\n")
            yield from seconds_and_memory(bench, what, job)
            require((bench.workspace / "result").read_text() == f"{what}\n", "no result came back")


def remote_result(bench: Bench) -> Iterator[Figure]:
    """A job over ssh with one result of 5 GB."""
    megabytes = bench.size(5000)
    with far_machine(bench) as (box, port):
        job = over_ssh(bench, port, "lease", "sh", "-c", f"head -c {megabytes}MB /dev/zero >large")
        yield from seconds_and_memory(bench, f"A job over ssh that makes {megabytes:,} MB", job)
        result = bench.workspace / "large"
        require(result.stat().st_size == megabytes * 1000000, "the result is not whole")
        result.unlink()
        shutil.rmtree(box.home / ".cache")


CASES = [remote_job, remote_files, remote_result]
