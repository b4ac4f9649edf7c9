"""Jobs on the one-node Kubernetes, beside kubectl."""

import json
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from figures import Bound, Figure, Ratio
from harness import Bench, Contender, Words, mark, marks, pipeline, require, says
from jobs import HELLO, said_hello
from support import ROOT, TOOLS
from workflows import write_workflow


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


def cleared(bench: Bench, seconds: float) -> float:
    kubectl = bench.peer("kubectl", "kubernetes")
    bench.run([kubectl, "delete", "jobs,pods", "--all", "--ignore-not-found"])
    # The kubelet looks at its pods once a second, and no contender may be in step with it.
    time.sleep(random.random())
    return seconds


def write_manifest(bench: Bench, image: str, command: Words) -> Path:
    """The Job that kubectl creates, which is named `peer`."""
    run: Words = [bench.jobexec, "run", "--cluster", "--dry-run", "--accel=habana:1"]
    manifest = json.loads(bench.run([*run, "--stop-timeout=1", image, *command]))
    manifest["metadata"] = {"name": "peer"}
    path = bench.folder / "job.json"
    path.write_text(json.dumps(manifest))
    return path


def cluster_job(bench: Bench) -> Iterator[Figure]:
    """A short job on Kubernetes."""
    kubectl = bench.peer("kubectl", "kubernetes")
    with cluster(bench) as image:
        run: Words = [bench.jobexec, "run", "--cluster", "--accel=habana:1", image, *HELLO]
        manifest = write_manifest(bench, image, HELLO)
        commands = [
            bench.timed([kubectl, "create", "-f", manifest], says("created")),
            bench.timed([kubectl, "wait", "--for=condition=complete", "job/peer"], says("met")),
            bench.timed([kubectl, "logs", "job/peer"], said_hello),
        ]
        ours, theirs = bench.medians(
            7,
            lambda: cleared(bench, bench.timed(run, said_hello)()),
            lambda: cleared(bench, sum(command() for command in commands)),
        )
    yield Ratio("A short job on Kubernetes", ours, "`kubectl create`, `wait`, `logs`", theirs, 3)


def cluster_workspace(bench: Bench) -> Iterator[Figure]:
    """A job on Kubernetes that reads a workspace of 2,000 files, and writes one."""
    kubectl, count = bench.peer("kubectl", "kubernetes"), bench.size(2000)
    for number in range(count):
        path = bench.workspace / f"src/{number % 50}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 150)
    script = "cd /workspace && find src -type f | wc -l >result"
    result = bench.workspace / "result"

    def checked(words: Words) -> float:
        seconds = bench.timed(words, says(""))()
        require(int(result.read_text()) == count, "the job did not see the files")
        result.unlink()
        return cleared(bench, seconds)

    with cluster(bench) as image:
        run: Words = [bench.jobexec, "run", "--cluster", "--accel=habana:1", "--image", image]
        by_hand = f"""
            {kubectl} create -f {write_manifest(bench, image, ["sleep", "600"])}
            {kubectl} wait --for=jsonpath={{.status.ready}}=1 job/peer
            pod=$({kubectl} get pods -o name); pod=${{pod#pod/}}
            {kubectl} cp . "$pod:/workspace"
            {kubectl} exec "$pod" -- sh -c '{script}'
            {kubectl} cp "$pod:/workspace/result" result
        """
        ours, theirs = bench.medians(
            5,
            lambda: checked([*run, "--", "sh", "-c", script]),
            lambda: checked(["sh", "-ec", by_hand]),
        )
    peer = "`kubectl create`, `wait`, `cp`, `exec`, `cp`"
    yield Ratio(f"A job on Kubernetes with {count:,} files", ours, peer, theirs, 3)


def cluster_output(bench: Bench) -> Iterator[Figure]:
    """200 MB of lines from a pod, beyond the time of a job that writes none."""
    megabytes = bench.size(200)
    with cluster(bench) as image:

        def flood(size: int) -> Contender:
            script = f"yes {'x' * 79} | head -c 1000000 >/tmp/f; for i in $(seq {size}); "
            run: Words = [bench.jobexec, "run", "--cluster", image, "sh", "-c"]
            words = pipeline([*run, script + "do cat /tmp/f; done"], ["wc", "-lc"])
            wanted = [str(size * 12500), str(size * 1000000)]
            timed = bench.timed(words, lambda output: output.split() == wanted)
            return lambda: cleared(bench, timed())

        empty, full = bench.medians(3, flood(0), flood(megabytes))
    yield Bound(f"{megabytes} MB of lines from a pod, at 50 MB/s", full - empty, megabytes / 50)


def cluster_steps(bench: Bench) -> Iterator[Figure]:
    """What one of 50 steps in a pod costs, from the first one's output to the last one's."""
    count = bench.size(50)
    steps = [f"run: {mark(number)}" for number in range(count + 1)]
    with cluster(bench) as image:
        workflow = write_workflow(bench, "pod", ["runs-on: any", f"container: {image}"], steps)
        bench.commit_workspace()

        def per_step() -> float:
            with bench.start([bench.jobexec, "workflow", "--cluster", workflow]) as process:
                assert process.stdout
                seen = [(time.perf_counter(), line) for line in process.stdout if "did-" in line]
            seen = [(at, line) for at, line in seen if "echo" not in line]
            whole = marks(count + 1)("".join(line for _, line in seen))
            require(process.returncode == 0 and whole, "the steps did not run")
            return cleared(bench, (seen[-1][0] - seen[0][0]) / count)

        (cost,) = bench.medians(5, per_step)
    yield Bound(f"One of {count} steps in a pod", cost, 0.005)


CASES = [cluster_job, cluster_workspace, cluster_output, cluster_steps]
