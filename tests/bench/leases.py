"""Independent processes that share eight simulated Gaudi cards."""

import re
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from cards import Machine
from figures import Bound, Figure, Ratio
from harness import Bench, Words, require
from support import BUSYBOX


def on_cards(bench: Bench, count: int, script: str) -> Words:
    options = [f"--accel=habana:{count}", "--image", BUSYBOX]
    return [bench.jobexec, "run", *options, "--", "bash", "-c", script]


def shared_cards(bench: Bench) -> Iterator[Figure]:
    """32 one-card jobs of 2 s, from 32 processes, on 8 cards."""
    Machine(bench.folder).habana()
    count, seconds = (16, 1) if bench.quick else (32, 2)
    script = f"a=$EPOCHREALTIME; sleep {seconds}; echo on $HABANA_VISIBLE_DEVICES $a $EPOCHREALTIME"

    def contender() -> float:
        begin = time.perf_counter()
        processes = [bench.start(on_cards(bench, 1, script)) for _ in range(count)]
        output = "".join(process.communicate()[0] for process in processes)
        elapsed = time.perf_counter() - begin
        uses = sorted(re.findall(r"^on (\d) (\S+) (\S+)$", output, re.MULTILINE))
        require(len(uses) == count, f"not every job ran:\n{output[-2000:]}")
        require(all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(uses)), "a card was shared")
        return elapsed

    def bare_job(number: int) -> float:
        return bench.bare_job(
            True, f"sleep {seconds}", Runtime="habana", NetworkMode="host", IpcMode="host"
        )

    def bare() -> float:
        begin = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(bare_job, range(count)))
        return time.perf_counter() - begin

    ours, floor = bench.medians(3, contender, bare)
    ideal = count / 8 * seconds
    what = f"{count} one-card jobs of {seconds} s on 8 cards, over the ideal {ideal:g} s"
    yield Bound(what, ours / ideal, 1.15, "x")
    yield Bound("The same by bare API calls, 8 at a time, with no leases", floor / ideal, unit="x")


def on_host(bench: Bench, script: str) -> Words:
    return [bench.jobexec, "lease", "--accel=habana", "--", "bash", "-c", script]


def handover(bench: Bench) -> Iterator[Figure]:
    """How soon a waiting job starts once the cards are released."""
    Machine(bench.folder).habana()
    go = bench.workspace / "go"
    hold = "echo holding; until [ -e go ]; do sleep 0.05; done"

    def contender() -> float:
        go.unlink(missing_ok=True)
        with bench.start(on_cards(bench, 8, hold)) as holder:
            require(holder.stdout and "holding\n" in holder.stdout, "the first job did not start")
            waiter = bench.start(on_cards(bench, 8, "echo at $EPOCHREALTIME"))
            time.sleep(0.5)
            go.touch()
            holder.wait()
            released = time.time()
        started = re.findall(r"^at (\S+)$", waiter.communicate()[0], re.MULTILINE)
        require(started, "the waiting job did not start")
        return float(started[0]) - released

    what = "From a holder's exit to the first instruction of the job that waited"
    yield Bound(what, bench.medians(9, contender)[0], 0.1)


def host_handover(bench: Bench) -> Iterator[Figure]:
    """How soon each of twenty waiting jobs on the host starts once the one before it has ended."""
    Machine(bench.folder).habana()
    script = "a=$EPOCHREALTIME; sleep 0.2; echo ran $a $EPOCHREALTIME"
    hold = "echo holding; until [ -e go ]; do sleep 0.1; done"
    waiters = []
    with bench.start(on_host(bench, hold)) as holder:
        try:
            require(holder.stdout and "holding\n" in holder.stdout, "the first job did not start")
            for _ in range(20):
                waiters.append(bench.start(on_host(bench, script)))
                output = waiters[-1].stdout
                require(output and "waiting for" in output.readline(), "a job did not wait")
        finally:
            (bench.workspace / "go").touch()
    said = "".join(waiter.communicate()[0] for waiter in waiters)
    spans = re.findall(r"^ran (\S+) (\S+)$", said, re.MULTILINE)
    gaps = [float(after[0]) - float(before[1]) for before, after in pairwise(spans)]
    require(len(spans) == len(waiters) and min(gaps) > 0, f"the jobs did not take turns:\n{said}")
    what = "From a host job's last instruction to the first of the host job that waited"
    yield Bound(what, statistics.median(gaps), 0.02)


def queue_order(bench: Bench) -> Iterator[Figure]:
    """The queue's rule against strict order of arrival, on simulated days of mixed jobs."""
    for line in bench.run([bench.jobexec.with_name("simulate-queue")]).splitlines():
        load, *waits = line.split()
        mean, strict_mean, large, strict_large = map(float, waits)
        what = f"Mean wait for cards at a load of {load}%, in median run times"
        yield Ratio(what, mean, "strict order", strict_mean, 2.5, "x")
        what = f"The wait of eight-card jobs at {load}%, over that in strict order"
        yield Bound(what, large / strict_large, 1.25, "x")


CASES = [shared_cards, handover, host_handover, queue_order]
