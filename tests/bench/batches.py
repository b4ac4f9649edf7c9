"""Many short jobs, beside xargs and the Docker CLI."""

import json
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from figures import Bound, Figure, Growth, Ratio
from harness import Bench, Check, Unavailable, Words, mark, marks, pipeline
from support import BUSYBOX


def short_jobs(bench: Bench) -> Iterator[Figure]:
    """100 short jobs, four at a time, in fresh containers and with --reuse."""
    count = bench.size(100)
    (bench.workspace / "jobs").write_text("".join(f"{mark(n)}\n" for n in range(count)))
    batch: Words = [bench.jobexec, "batch", "-j4", "--net=host", "--image", BUSYBOX]
    mount = f"{bench.workspace}:/workspace"
    xargs: Words = ["xargs", "-P4", "-n1", "-d\n", bench.peer("docker"), "run", "--rm"]
    xargs = [*xargs, "--net=host", "-v", mount, "-w", "/workspace", BUSYBOX, "sh", "-ec"]

    def bare() -> float:
        begin = time.perf_counter()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: bench.bare_job(True, NetworkMode="host"), range(count)))
        return time.perf_counter() - begin

    commands = ([*batch, "-"], [*batch, "--reuse", "-"], xargs)
    contenders = [bench.timed(pipeline(["cat", "jobs"], words), marks(count)) for words in commands]
    fresh, reused, docker, floor = bench.medians(3, *contenders, bare)
    what, peer = f"{count} short jobs, 4 at a time", "`xargs -P4 docker run --rm`"
    yield Ratio(what, fresh, peer, docker, 1.15)
    yield Ratio(what, fresh, "bare API: create, start, wait, delete", floor)
    yield Ratio(f"{what}, `--reuse`", reused, peer, docker, 30)


def host_jobs(bench: Bench) -> Iterator[Figure]:
    """1,000 commands on the host, eight at a time, beside task-spooler."""
    if not shutil.which("tsp"):
        raise Unavailable("task-spooler is not installed")
    count = bench.size(1000)
    made = bench.workspace / "made"
    made.mkdir()
    bench.env["TS_SOCKET"] = str(bench.folder / "tmp/spooler")

    def all_made(output: str) -> bool:
        links = list(made.iterdir())
        for link in links:
            link.unlink()
        return len(links) == count

    # task-spooler takes a program's words, so a line with shell syntax costs it a shell too.
    for kind, name, shell in [("commands", "{}", ""), ("shell lines", "$(({}))", "sh -c")]:
        lines = [f"ln -s . made/{name.format(number)}" for number in range(count)]
        (bench.workspace / "jobs").write_text("\n".join(lines))
        queued = [f"tsp {shell} '{line}'" if shell else f"tsp {line}" for line in lines]
        waits = [f"tsp -w {number}" for number in range(max(count - 8, 0), count)]
        (bench.workspace / "spool").write_text("\n".join(["tsp -S 8", *queued, *waits, "tsp -K"]))
        batch = pipeline(["cat", "jobs"], [bench.jobexec, "batch", "--host", "-j8", "-"])
        contenders = (bench.timed(words, all_made) for words in (batch, ["sh", "spool"]))
        ours, theirs = bench.medians(5, *contenders)
        yield Ratio(f"{count:,} {kind} on the host, 8 at a time", ours, "task-spooler", theirs, 1)


def large_batch(bench: Bench) -> Iterator[Figure]:
    """Planning and running 1,000 and 10,000 jobs, with reports."""
    sizes = bench.sizes(1000)
    out = bench.folder / "out"
    for count in sizes:
        jobs = "".join(f"  job{n}:\n    run: {mark(n)}\n" for n in range(count))
        defaults = f"defaults: {{image: {BUSYBOX}, network: host, reuse: true}}"
        (bench.workspace / f"{count}.yml").write_text(f"{defaults}\njobs:\n{jobs}")

    def plan(count: int) -> tuple[Words, Check]:
        words: Words = [bench.jobexec, "batch", "--dry-run", f"{count}.yml"]
        return words, lambda output: f"job{count - 1}" in output

    def run(count: int) -> tuple[Words, Check]:
        def reported(output: str) -> bool:
            jobs = json.loads((out / "report.json").read_text())["jobs"]
            shutil.rmtree(out)
            return marks(count)(output) and [job["result"] for job in jobs] == ["success"] * count

        return [bench.jobexec, "batch", "-j4", "--out", out, f"{count}.yml"], reported

    planned = bench.medians(5, *(bench.timed(*plan(count)) for count in sizes))
    ran = bench.medians(3, *(bench.timed(*run(count)) for count in sizes))
    _, usual, large = sizes
    yield Growth("`batch --dry-run`, jobs", sizes, planned)
    yield Growth("`batch --out` with `reuse`, jobs", sizes, ran)
    yield Bound(f"Planning {large:,} jobs", planned[2], 1)
    what = f"The cost of a job among {large:,}, over its cost among {usual:,}"
    yield Bound(what, ran[2] / large / (ran[1] / usual), 1, "x")
    peak = bench.medians(1, bench.peak(*run(large)))[0]
    yield Bound(f"Running {large:,} jobs, peak memory", peak, 100, "MB")


CASES = [short_jobs, host_jobs, large_batch]
