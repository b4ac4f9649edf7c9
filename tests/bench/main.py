"""Measures jobexec beside its peers and prints Markdown. tests/bench/run.sh calls this."""

import argparse
import os
import platform
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import batches
import cluster
import growth
import jobs
import leases
import proxies
import remote
import submits
import workflows
from figures import Figure, tables
from harness import Bench, Unavailable, WrongResult
from support import Engine

Case = Callable[[Bench], Iterator[Figure]]
CASES: dict[str, Case] = {
    case.__name__.replace("_", "-"): case
    for area in (jobs, leases, proxies, submits, batches, workflows, remote, cluster, growth)
    for case in area.CASES
}
CASE_SECONDS = 600


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<18}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        usage="tests/bench/run.sh [--quick] [CASE...]",
        epilog=f"cases:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("jobexec", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true", help="one round, on smaller inputs")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case {unknown[0]}; there are:\n{listing}")
    return arguments


def describe(bench: Bench) -> str:
    """The machine, and the version of each contender."""
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [
        f"{len(os.sched_getaffinity(0))} cores ({model[0] if model else platform.machine()})",
        f"Linux {platform.release()}",
        f"Docker Engine {bench.engine.get('/version')['Version']}",
    ]
    for name in ("docker", "act", "actionlint"):
        if shutil.which(name, path=bench.env["PATH"]):
            version = re.findall(r"\d+\.\d+\.\d+", bench.run([name, "--version"]))[0]
            parts.append(f"{name} {version}")
    quick = " Quick mode: one round on smaller inputs, so the goals do not apply."
    return f"{', '.join(parts)}.{quick if bench.quick else ''}\n"


def give_up(number: int, frame: object) -> None:
    raise WrongResult(f"still running after {CASE_SECONDS} s")


def main(folder: Path) -> int:
    arguments = parse_arguments()
    engine = Engine(os.environ["JOBEXEC_TEST_ENGINE"])
    # An ordinary user must be able to run it, wherever the checkout is.
    folder.chmod(0o755)
    jobexec = Path(shutil.copy(arguments.jobexec, folder))
    shutil.copy(arguments.jobexec.parents[2] / "simulate-queue", folder)
    signal.signal(signal.SIGALRM, give_up)
    figures: list[Figure] = []
    notes = []
    failed = False
    for name in arguments.cases or CASES:
        (folder / name).mkdir()
        bench = Bench(jobexec, engine, folder / name, arguments.quick)
        begin = time.monotonic()
        signal.alarm(CASE_SECONDS)
        try:
            figures += CASES[name](bench)
        except Unavailable as reason:
            notes.append(f"Skipped {name}: {reason}.")
        except WrongResult as problem:
            print(problem, file=sys.stderr)
            notes.append(f"**{name} failed**, so its figures are missing.")
            failed = True
        signal.alarm(0)
        bench.empty_engine()
        print(f"{name}: {time.monotonic() - begin:.0f} s", file=sys.stderr)
    print(describe(bench), tables(figures), *notes, sep="\n")
    return int(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="jobexec-bench.", dir="/var/tmp") as scratch:
        sys.exit(main(Path(scratch)))
