"""Each command on a small input, the usual one, and one ten times that."""

import json
import os
import time
from collections.abc import Iterator

from cards import Machine
from figures import Figure, Growth
from harness import Bench, Contender, Words, require, says
from jobs import HELLO, said_hello, secret_options
from support import BUSYBOX, REGISTRY, USER
from workflows import ON_HOST, with_jobexec, write_workflow


def host_job(bench: Bench, *options: str) -> Words:
    return [bench.jobexec, "run", "--net=host", *options, "--image", BUSYBOX, "--"]


def large_workspace(bench: Bench) -> Iterator[Figure]:
    """An ordinary user's job, and a checkout, in a workspace of up to 200,000 files."""
    sizes = bench.sizes(20000)
    made = bench.workspace / "made"
    job = bench.timed(bench.as_user([*host_job(bench), "touch", made.name]), lambda _: True)
    steps = ["uses: actions/checkout@v4", "run: echo files=$(find . -name '*.py' | wc -l)"]
    workflow = with_jobexec(bench, write_workflow(bench, "checkout", [ON_HOST], steps))

    def run() -> float:
        seconds = job()
        require(made.stat().st_uid == USER.pw_uid, "the job's file was not given to its caller")
        made.unlink()
        return seconds

    runs, checkouts = [], []
    for have, want in zip([0, *sizes], sizes):
        for number in range(have, want):
            folder = bench.workspace / f"package{number // 100}"
            folder.mkdir(exist_ok=True)
            (folder / f"module{number % 100}.py").touch()
        bench.commit_workspace()
        checkouts += bench.medians(3, bench.timed(workflow, says(f"files={want}\n")))
        os.chown(bench.workspace, USER.pw_uid, USER.pw_gid)
        runs += bench.medians(5, run)
        os.chown(bench.workspace, 0, 0)
    yield Growth("`run` as an ordinary user, files in the workspace", sizes, runs)
    yield Growth("`workflow` with a checkout, files", sizes, checkouts)


def large_bind(bench: Bench) -> Iterator[Figure]:
    """An ordinary user's job that makes up to a million files in a bind, and the job after it."""
    sizes = bench.sizes(100000)
    os.chown(bench.workspace, USER.pw_uid, USER.pw_gid)
    given_back, walked = [], []
    for count in sizes:
        cache = bench.folder / f"cache{count}"
        cache.mkdir()
        os.chown(cache, USER.pw_uid, USER.pw_gid)
        job = bench.as_user(host_job(bench, "-v", f"{cache}:/cache", "-w", "/cache"))
        script = f"""for folder in $(seq {max(count // 1000, 1)}); do
            mkdir $folder; (cd $folder; seq {min(count, 1000)} | xargs touch); done; touch last"""
        bench.run([*job, "sh", "-c", script])
        last = (cache / "last").stat()
        given_back.append(time.time() - last.st_mtime)
        require(not bench.run(["find", cache, "-uid", "0"]), "files were not given back")
        walked += bench.medians(3, bench.timed([*job, *HELLO], said_hello))
    yield Growth("From a job's end until its new files are the caller's", sizes, given_back)
    yield Growth("`run` as an ordinary user, older files in a bind", sizes, walked)


def crowded_engine(bench: Bench) -> Iterator[Figure]:
    """Every command that asks the engine, with up to 1,000 containers on it."""
    Machine(bench.folder).habana()
    sizes = bench.sizes(100)
    jobexec = bench.jobexec
    detached: Words = [jobexec, "run", "-d", "--net=host", "--stop-timeout=0", BUSYBOX, "sh", "-c"]
    detached = [*detached, f"{HELLO[-1]}; exec sleep 1000"]
    live = bench.run(detached).split()[-1]

    def remove() -> float:
        container = bench.run(detached).split()[-1]
        return bench.timed([jobexec, "rm", "-f", container], says(container[:12]))()

    commands: dict[str, Contender] = {
        "run": bench.timed([*host_job(bench), *HELLO], said_hello),
        "exec": bench.timed([jobexec, "exec", live, *HELLO], said_hello),
        "logs": bench.timed([jobexec, "logs", live], said_hello),
        "ps -a": bench.timed([jobexec, "ps", "-a"], says(live[:12])),
        "rm -f": remove,
        "devices": bench.timed([jobexec, "devices"], says("habana")),
        "doctor": bench.timed([jobexec, "doctor"], says("habana")),
    }
    idle = {"Image": BUSYBOX, "HostConfig": {"NetworkMode": "none"}}
    times = []
    for have, want in zip([1, *sizes], sizes):
        for _ in range(have, want):
            bench.engine.post("/containers/create", idle)
        bench.keep_containers()
        times.append(bench.medians(5, *commands.values()))
    for command, seconds in zip(commands, zip(*times)):
        yield Growth(f"`{command}`, containers on the engine", sizes, seconds)


def many_secrets(bench: Bench) -> Iterator[Figure]:
    """A job with up to 1,000 secrets, which prints them all."""
    sizes = bench.sizes(100)

    def job(count: int) -> Contender:
        words = [*host_job(bench, *secret_options(bench, count)), "env"]
        return bench.timed(words, lambda output: output.count("=***") == count)

    yield Growth("`run`, secrets", sizes, bench.medians(7, *map(job, sizes)))


def many_images(bench: Bench) -> Iterator[Figure]:
    """pull of up to 30 images that are current."""
    sizes = bench.sizes(3)
    images = [bench.engine.publish(BUSYBOX, f"{REGISTRY}/bench:v{n}") for n in range(sizes[2])]
    pulls = [
        bench.timed([bench.jobexec, "pull", *images[:count]], says(images[count - 1]))
        for count in sizes
    ]
    yield Growth("`pull`, images", sizes, bench.medians(5, *pulls))


def large_context(bench: Bench) -> Iterator[Figure]:
    """eval of a filter over up to 100,000 objects."""
    sizes = bench.sizes(10000)

    def evaluate(count: int) -> Contender:
        context = bench.workspace / f"{count}.json"
        context.write_text(json.dumps({"event": [{"name": f"n{n}"} for n in range(count)]}))
        expression = f"contains(event.*.name, 'n{count - 1}')"
        return bench.timed([bench.jobexec, "eval", "--context", context, expression], says("true"))

    yield Growth("`eval`, objects in the context", sizes, bench.medians(7, *map(evaluate, sizes)))


def many_leases(bench: Bench) -> Iterator[Figure]:
    """`devices --since` over a history of up to 100,000 leases."""
    machine = Machine(bench.folder).habana()
    sizes = bench.sizes(10000)
    times = []
    for count in sizes:
        first = time.time_ns() // 1000 - 2 * count
        lines = []
        for n in range(count):
            lease: dict[str, object] = {"entry": str(n), "title": "job", "devices": ["habana:0"]}
            lines += [dict(lease, began=first + 2 * n), dict(lease, ended=first + 2 * n + 1)]
        machine.write("/var/tmp/jobexec-history.0.2025-01.00", "\n".join(map(json.dumps, lines)))
        words: Words = [bench.jobexec, "devices", "--since=7d"]
        times += bench.medians(5, bench.timed(words, says(f" {count}\n")))
    yield Growth("`devices --since`, leases", sizes, times)


CASES = [
    large_workspace,
    large_bind,
    crowded_engine,
    many_secrets,
    many_images,
    large_context,
    many_leases,
]
