"""Submitted jobs and the history, beside pueue and task-spooler."""

import contextlib
import json
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from cards import Machine
from figures import Bound, Figure, Ratio
from harness import Bench, Contender, Unavailable, Words, require, says


def listed(bench: Bench, state: str) -> list[str]:
    jobs = json.loads(bench.run([bench.jobexec, "jobs", "-a", "--json"]))["jobs"]
    return [job["id"] for job in jobs if job["state"] == state]


def one_by_one(bench: Bench, count: int, submit: str, wait: str) -> Contender:
    script = f"for _ in $(seq {count}); do {submit}; done >ids; {wait}; echo waited"
    return bench.timed(["sh", "-ec", script], says("waited"))


def submit(bench: Bench) -> Iterator[Figure]:
    """100 commands submitted one by one and waited for, beside pueue and task-spooler."""
    pueue, daemon = bench.peer("pueue", "pueue"), bench.peer("pueued", "pueue")
    if not shutil.which("tsp"):
        raise Unavailable("task-spooler is not installed")
    count = bench.size(100)
    # Eight cards are what makes jobexec run eight at a time.
    Machine(bench.folder).habana()
    bench.env["TS_SOCKET"] = str(bench.folder / "tmp/spooler")
    bench.env["XDG_RUNTIME_DIR"] = str(bench.folder / "tmp")

    def with_jobexec(options: str) -> Contender:
        line = f"{bench.jobexec} submit lease {options} -- true"
        return one_by_one(bench, count, line, f"{bench.jobexec} wait $(cat ids)")

    def with_pueue() -> float:
        seconds = one_by_one(bench, count, f"{pueue} add -- true", f"{pueue} wait -q")()
        require(bench.run([pueue, "status", "--json"]).count('"Success"') == count, "pueue failed")
        bench.run([pueue, "clean"])
        return seconds

    def with_spooler() -> float:
        wait = "for id in $(tail -8 ids); do tsp -w $id; done"
        seconds = one_by_one(bench, count, "tsp true", wait)()
        require(bench.run(["tsp"]).count(" finished ") == count, "task-spooler failed")
        bench.run(["tsp", "-C"])
        return seconds

    with bench.start([daemon]) as server:
        try:
            retry = f"until {pueue} parallel 8; do sleep 0.1; done; tsp -S 8 >/dev/null 2>&1"
            bench.run(["sh", "-c", retry])
            carded, plain, theirs, spooler = bench.medians(
                5, with_jobexec("--accel habana:1"), with_jobexec(""), with_pueue, with_spooler
            )
        finally:
            server.kill()
            bench.run(["tsp", "-K"])
    what = f"Submitting {count} `true` commands one by one and waiting for them"
    yield Ratio(f"{what}, on 8 cards", carded, "pueue", theirs, 4)
    yield Ratio("The same with no cards", plain, "pueue", theirs, 4)
    yield Ratio("The same with no cards", plain, "task-spooler", spooler)


def totals(bench: Bench) -> tuple[float, float]:
    """The megabytes (PSS) and the processor seconds of all processes of the case's jobs."""
    kilobytes = nanoseconds = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "exe").resolve() == bench.jobexec:
                memory = re.findall(r"(?m)^Pss: +(\d+)", (process / "smaps_rollup").read_text())
                kilobytes += int(memory[0])
                for thread in process.glob("task/*/schedstat"):
                    nanoseconds += int(thread.read_text().split()[0])
    return kilobytes * 1024 / 1e6, nanoseconds / 1e9


def long_queue(bench: Bench) -> Iterator[Figure]:
    """The memory and the processor time of 1,000 submitted jobs that wait for a card."""
    Machine(bench.folder).habana(1)
    count, seconds = bench.size(1000), 10
    line = f"{bench.jobexec} submit lease --accel habana:1"
    bench.run(["sh", "-c", f"{line} sh -c 'until [ -e go ]; do sleep 0.5; done'"])
    try:
        submitting = one_by_one(bench, count, f"{line} true", ":")()
        require(len(listed(bench, "queued")) == count, "not every job waits")
        time.sleep(2)
        megabytes, before = totals(bench)
        time.sleep(seconds)
        busy = (totals(bench)[1] - before) / seconds
        listing = bench.medians(9, bench.timed([bench.jobexec, "jobs"], says("queued")))[0]
    finally:
        (bench.workspace / "go").touch()
    draining = bench.timed(["sh", "-c", f"{bench.jobexec} wait $(cat ids)"], says(""))()
    yield Bound(f"{count:,} queued jobs, memory (PSS) of each", megabytes / count, 2, "MB")
    yield Bound("The same, processor time of all in a second", busy)
    yield Bound("The same, one `submit`", submitting / count)
    yield Bound("The same, `jobs`", listing)
    yield Bound("The same, running them all on one card", draining)


def history(bench: Bench) -> Iterator[Figure]:
    """`jobs` with 10,000 records, and what the history costs a short job."""
    bench.commit_workspace()
    job: Words = [bench.jobexec, "lease", "echo", "ran", "--learning-rate", "0.001", "--seed", "42"]
    with_records = bench.timed(["env", *job], says("ran"))
    without = bench.timed(["env", "XDG_STATE_HOME=/dev/null/none", *job], says("ran"))
    kept, none = bench.medians(101, with_records, without)
    yield Bound("What its records add to `lease echo` in a git working tree", max(kept - none, 0))

    listed(bench, "success")
    count = bench.size(10000)
    path = bench.folder / "home/.local/state/jobexec/history"
    version, _, rest = path.read_text().splitlines(keepends=True)[0].split("\t", 2)
    path.write_text("".join(f"{version}\t{number:08x}\t{rest}" for number in range(count)))
    for flags, rows in [("", 0), (" -a", count), (" -a --json", count)]:
        def has_all(output: str, rows: int = rows) -> bool:
            return output.count("success") == rows

        seconds = bench.medians(9, bench.timed([bench.jobexec, "jobs", *flags.split()], has_all))[0]
        yield Bound(f"`jobs{flags}` with {count:,} records", seconds, 0.05)


CASES = [submit, long_queue, history]
