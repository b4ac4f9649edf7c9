"""What the tests of `jobexec batch` share."""

import json
from datetime import datetime
from pathlib import Path

from support import BUSYBOX, write_files

# A job's way to wait for a file in the workspace, for a minute at most.
AWAIT = """#!/bin/sh
for i in $(seq 1200); do [ -e "$1" ] && exit; sleep 0.05; done
exit 99
"""


def read_jobs(folder: Path) -> dict:
    """The jobs of the folder's report.json, by id."""
    return {job["id"]: job for job in json.loads((folder / "report.json").read_text())["jobs"]}


def results(jobs: dict) -> dict:
    return {key: job["result"] for key, job in jobs.items()}


def interval(job: dict) -> tuple:
    start = round(datetime.strptime(job["started"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() * 1000)
    return start, start + round(job["seconds"] * 1000)


def most_at_once(jobs, weight=lambda job: 1) -> int:
    spans = [(*interval(job), weight(job)) for job in jobs]
    return max(sum(w for start, end, w in spans if start <= at < end) for at, _, _ in spans)


class Batch:
    """Runs batch.yml in the workspace, into the folder `out`, with labelled containers."""

    def __init__(self, jobexec, engine, name):
        self.jobexec, self.engine, self.name = jobexec, engine, name
        self.workspace = jobexec.cwd
        self.out = self.workspace / "out"
        self.options = ["--image", BUSYBOX, "--label", f"test={name}", "--out", "out"]
        self.options += ["--network", "none"]
        write_files(self.workspace, {"await": AWAIT})

    def write(self, text):
        write_files(self.workspace, {"batch.yml": text})
        return self

    def run(self, *args, **options):
        return self.jobexec("batch", "batch.yml", *self.options, *args, **options)

    def start(self, *args, **options):
        return self.jobexec.start("batch", "batch.yml", *self.options, *args, **options)

    def jobs(self):
        return read_jobs(self.out)

    def report(self):
        """report.json; empty while there is none."""
        path = self.out / "report.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def log(self, key):
        return (self.out / self.jobs()[key]["log"]).read_text()

    def containers(self):
        return self.engine.containers(label=f"test={self.name}")

    def ran(self):
        """The words that jobs have added to the file `ran` since the last call, sorted."""
        path = self.workspace / "ran"
        words = sorted(path.read_text().split()) if path.exists() else []
        path.unlink(missing_ok=True)
        return words
