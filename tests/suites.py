"""Runs the end-to-end suites side by side, each on its own engine, and counts every result.

Called by tests/run.sh, as root, once the unit tests have run:
    suites.py BUILD [--lint | PYTEST-ARGUMENT...]
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
Counts = Counter[str]


@dataclass
class Suite:
    name: str
    engine: str | None
    command: list[str]
    missing: str | None = None  # Why it cannot run here.
    process: "subprocess.Popen[bytes] | None" = field(default=None, init=False)

    def start(self, folder: Path) -> None:
        engine = ["docker/engine.sh", "with", self.engine] if self.engine else []
        report = [f"--junitxml={folder / self.name}.xml"] if self.engine else []
        with open(folder / f"{self.name}.log", "wb") as log:
            self.process = subprocess.Popen(
                engine + self.command + report,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def counts(self, folder: Path) -> Counts:
        counts: Counts = Counter()
        report = folder / f"{self.name}.xml"
        if report.exists():
            counts.update(pytest_outcomes(report).values())
        # A linter's finding, or a suite that died, must not look like no failures.
        if self.process and self.process.returncode != 0 and not counts["failed"]:
            counts["failed"] += 1
        return counts

    def stop(self) -> None:
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait()


def pytest_outcomes(report: Path) -> dict[str, str]:
    """One outcome for each test, although a failed teardown can be listed apart from its test."""
    outcomes: dict[str, str] = {}
    for case in ElementTree.parse(report).iter("testcase"):
        test = f"{case.get('classname')}::{case.get('name')}"
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            outcomes[test] = "failed"
        else:
            outcomes.setdefault(test, "skipped" if "skipped" in tags else "passed")
    return outcomes


def unit_counts(build: Path) -> Counts:
    """Counts the cases in cmocka's output, and a program that failed outside its cases."""
    counts: Counts = Counter()
    log = build / "meson-logs/testlog.json"
    for line in log.read_text().splitlines() if log.exists() else []:
        program = json.loads(line)
        output = program.get("stdout", "")
        passed = len(re.findall(r"^\[ +OK \]", output, re.MULTILINE))
        skipped = len(set(re.findall(r"^\[ +SKIPPED \] (\w+)$", output, re.MULTILINE)))
        failed = len(re.findall(r"^\[ RUN +\]", output, re.MULTILINE)) - passed - skipped
        if program["returncode"] != 0:
            failed = max(failed, 1)
        counts.update(passed=passed, failed=failed, skipped=skipped)
    return counts or Counter(failed=1)


def pytest(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "pytest", "-q", "--durations=5", *arguments]


def all_suites(lint: bool) -> list[list[Suite]]:
    """Lanes that run at once. Those that only compute yield to those that test timing."""
    docker26 = subprocess.run(["docker/tools.sh", "path", "docker26"], capture_output=True)
    no_docker26 = "Docker 26 is not installed" if docker26.returncode else None
    no_podman = None if shutil.which("podman") else "Podman is not installed"
    parallel = ["--dist=loadgroup", "-n", str(min(8, len(os.sched_getaffinity(0)) + 2))]
    idle = ["nice", "-n", "19"]
    lanes = [
        [
            Suite("docker", "docker", pytest(*parallel, "-m", "not cluster and not package")),
            Suite("docker26", "docker26", pytest("-n", "2", "-m", "core"), no_docker26),
            Suite("podman", "podman", pytest("-n", "2", "-m", "core"), no_podman),
        ],
        [
            Suite("package", "docker", idle + pytest("-m", "package")),
            Suite("kubernetes", "docker", pytest("-m", "cluster")),
        ],
    ]
    if lint:
        lanes.append([Suite("lint", None, idle + [".ci/lint", os.environ["JOBEXEC_TEST_BUILD"]])])
    return lanes


def summary(counts: Counts) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def run(lanes: list[list[Suite]], folder: Path) -> dict[str, Counts]:
    results: dict[str, Counts] = {}
    while lanes := [lane for lane in lanes if lane]:
        for lane in lanes:
            suite = lane[0]
            if suite.missing:
                outcome = "failed" if os.environ.get("CI") == "true" else "skipped"
                print(f"== {suite.name}: {outcome.upper()}: {suite.missing}")
                results[lane.pop(0).name] = Counter({outcome: 1})
            elif not suite.process:
                print(f"== {suite.name}: started")
                suite.start(folder)
            elif suite.process.poll() is not None:
                print(f"== {suite.name}: ended")
                print((folder / f"{suite.name}.log").read_text(errors="replace"))
                results[lane.pop(0).name] = suite.counts(folder)
        time.sleep(0.2)
    return results


def main(build: Path, arguments: list[str]) -> int:
    os.chdir(ROOT)
    os.environ.update(JOBEXEC_TEST_BUILD=str(build), PYTHONDONTWRITEBYTECODE="1")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    if arguments in ([], ["--lint"]):
        lanes = all_suites(lint=bool(arguments))
    else:
        lanes = [[Suite("selection", "docker", pytest(*arguments))]]
    suites = [suite for lane in lanes for suite in lane]
    with tempfile.TemporaryDirectory() as folder:
        try:
            results = {"unit": unit_counts(build), **run(lanes, Path(folder))}
        finally:
            for suite in suites:
                suite.stop()
    for name, counts in results.items():
        print(f"{name:<11} {summary(counts) if counts else 'clean'}")
    total: Counts = sum(results.values(), Counter())
    print(summary(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
