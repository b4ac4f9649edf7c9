"""A job on the one-node Kubernetes, beside kubectl."""

import json
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from figures import Figure, Ratio
from harness import Bench, Words, says
from jobs import HELLO, said_hello
from support import ROOT, TOOLS


@contextmanager
def cluster(bench: Bench) -> Iterator[str]:
    """Runs the cluster, with the benchmark pointed at it. Gives the name of its image."""
    script, folder = ROOT / "docker/cluster.sh", bench.folder / "cluster"
    bench.env["JOBEXEC_TEST_TOOLS"] = str(TOOLS)
    printed = dict(re.findall(r"(\w+)=(\S+)", bench.run([script, "up", folder])))
    bench.env["KUBECONFIG"] = printed["KUBECONFIG"]
    try:
        yield printed["IMAGE"]
    finally:
        bench.run([script, "down", folder])


def cluster_job(bench: Bench) -> Iterator[Figure]:
    """A short job on Kubernetes."""
    kubectl = bench.peer("kubectl", "kubernetes")
    with cluster(bench) as image:
        run: Words = [bench.jobexec, "run", "--cluster", "--no-workspace", "--pull=never"]
        job = ["--accel=habana:1", "--image", image, "--", *HELLO]
        manifest = json.loads(bench.run([*run, "--dry-run", *job]))
        manifest["metadata"] = {"name": "peer"}
        (bench.workspace / "job.json").write_text(json.dumps(manifest))
        commands = [
            bench.timed([kubectl, "create", "-f", "job.json"], says("created")),
            bench.timed([kubectl, "wait", "--for=condition=complete", "job/peer"], says("met")),
            bench.timed([kubectl, "logs", "job/peer"], said_hello),
        ]

        def cleared(seconds: float) -> float:
            bench.run([kubectl, "delete", "jobs,pods", "--all", "--ignore-not-found"])
            # The kubelet looks at its pods once a second, and no contender may be in step with it.
            time.sleep(random.random())
            return seconds

        ours, theirs = bench.medians(
            7,
            lambda: cleared(bench.timed([*run, *job], said_hello)()),
            lambda: cleared(sum(command() for command in commands)),
        )
    yield Ratio("A short job on Kubernetes", ours, "`kubectl create`, `wait`, `logs`", theirs, 1.4)


CASES = [cluster_job]
