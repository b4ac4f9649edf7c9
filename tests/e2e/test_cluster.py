"""Jobs and batches on a real one-node Kubernetes. Most of a pod's life is waiting, so each test
starts its jobs together."""

import json
import re
import shutil
import signal
import subprocess
import tempfile
import time
from datetime import datetime

import pytest
import yaml
from one_node import SCRIPT, Cluster, Proxy, kubeconfig
from support import ROOT, TOOLS, unavailable, wait_until, write_files

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster():
    if not (TOOLS / "kubernetes/.installed").exists() or not shutil.which("/usr/lib/cni/ptp"):
        unavailable("Kubernetes is not installed: see docker/tools.sh")
    folder = tempfile.mkdtemp(prefix="jxk", dir="/var/tmp")
    yield Cluster(folder)
    subprocess.run([SCRIPT, "down", folder], check=True)


@pytest.fixture
def start(jobexec, cluster, env, name):
    """start(SCRIPT, OPTION...) runs a job in the background, labelled test=NAME."""
    env["KUBECONFIG"] = cluster.kubeconfig

    def run(script, *options, image=cluster.image, label=name, **settings):
        claimed = any(option.startswith("--workspace-claim") for option in options)
        words = [*([] if claimed else ["--no-workspace"]), f"--label=test={label}", *options]
        command = ["sh", "-c", script] if isinstance(script, str) else script
        return jobexec.start(
            "run", "--cluster", *words, "--image", image, "--", *command, **settings
        )

    return run


@pytest.fixture
def proxy(cluster, env, tmp_path, start):
    """The test's programs reach the cluster through it."""
    with Proxy(cluster) as server:
        env["KUBECONFIG"] = tmp_path / "proxied"
        env["KUBECONFIG"].write_text(json.dumps(kubeconfig(server.address)))
        yield server
        server.shutdown()


def write_batch(workspace, cluster, name, jobs):
    defaults = {
        "image": cluster.image,
        "workspace-claim": f"workspace:{name}",
        "label": [f"test={name}"],
    }
    (workspace / "batch.yml").write_text(json.dumps({"defaults": defaults, "jobs": jobs}))
    (cluster.workspace / name).mkdir()
    return cluster.workspace / name


def report(workspace):
    return json.loads((workspace / "out/report.json").read_text())["jobs"]


def complaints(result):
    """What jobexec said, but for the reasons to wait that a loaded machine may give."""
    return [line for line in result.err.splitlines() if not line.startswith("jobexec: pending: ")]


def wait_until_gone(cluster, name):
    wait_until(lambda: not any(cluster.items(kind, name) for kind in ("jobs", "pods", "secrets")))


def test_the_gaudi_job(start, cluster, name):
    script = """
        renice -n -5 $$ >/dev/null && ip address show lo | grep -q 192.0.2.1 && echo "$PWD $TOKEN"
        printf '%s\\n' "$@" "$PLAIN" "${#TOKEN}" >&2
        until [ -e go ]; do sleep 0.05; done
        printf 'no newline'; exit 7
    """
    folder = write_files(cluster.workspace / name, {"tests/ci/slow_tests_1x.sh": script})
    words = ["$$", "$(PLAIN)", "$$(PLAIN)", "é 'x'"]
    job = start(
        ["bash", "tests/ci/slow_tests_1x.sh", *words],
        *("--accel=habana:8", f"--workspace-claim=workspace:{name}"),
        *("--secret=TOKEN=hunter$(22)", "--env=PLAIN=$(TOKEN)$$"),
    )
    job.expect("\n11\n")
    (pod,), (owner,), (secret,) = (
        cluster.items(kind, name) for kind in ("pods", "jobs", "secrets")
    )
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"habana.ai/gaudi": "8"}
    assert pod["spec"]["hostIPC"] and "hunter" not in json.dumps([pod, owner])
    assert secret["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
    (folder / "go").touch()
    result = job.finish()
    assert (result.returncode, complaints(result)) == (7, [])
    lines = result.out.split("\n")
    lines.remove("/workspace ***")
    assert lines == [*words, "$(TOKEN)$$", "11", "no newline"]
    wait_until_gone(cluster, name)


def test_each_way_to_fail_is_named(start, cluster, name):
    cases = [
        (start("true", "--pull=never", image="absent"), 125, "ErrImageNeverPull"),
        (start("true", "--workspace-claim=absent"), 125, '"absent" not found'),
        (start("true", "--runtime-class=absent"), 125, 'RuntimeClass "absent" not found'),
        (start("true", "--namespace=absent"), 125, '"absent" not found'),
        (start("true", "--node-selector=a=b", "--accel-wait=1s"), 124, "affinity/selector"),
        (start(["nonesuch"]), 127, "executable file not found"),
        (start("sleep 600", "--timeout=1s"), 124, "timed out"),
        (start("exec tail /dev/zero", "--memory=32m"), 137, "out of memory"),
        (start("exit 3", "--retries=1"), 3, "attempt 1 of 2"),
    ]
    pulling = start("true", image="127.0.0.1:1/unreachable")
    pulling.expect("pending: the node cannot pull the image", "stderr")
    pulling.send_signal(signal.SIGINT)
    for job, code, words in [*cases, (pulling, 130, "cancelled")]:
        result = job.finish()
        assert result.returncode == code and words in result.err, result
    wait_until_gone(cluster, name)


def test_a_job_is_stopped_by_us_or_by_the_cluster(start, cluster, name):
    polite = "trap 'echo bye; exit 0' TERM; echo up; sleep 600 & wait"
    deaf = "trap 'echo ignored' TERM; echo up; while :; do sleep 0.1; done"
    cancelled = start(polite, label=f"{name}-cancelled")
    killed = start(deaf, "--stop-timeout=600", label=f"{name}-killed")
    timed_out = start(deaf, "--timeout=1s", "--stop-timeout=1", label=f"{name}-timed-out")
    evicted = start(polite)
    for job in (cancelled, killed, evicted):
        job.expect("up")
    cancelled.send_signal(signal.SIGTERM)
    killed.send_signal(signal.SIGINT)
    pod = cluster.items("pods", name)[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    cluster.request("POST", f"/api/v1/namespaces/default/pods/{pod}/eviction", eviction)
    killed.expect("ignored")
    killed.send_signal(signal.SIGINT)

    result = cancelled.finish()
    assert (result.returncode, result.out) == (143, "up\nbye\n")
    assert (
        cluster.items("jobs", f"{name}-cancelled")
        == cluster.items("pods", f"{name}-cancelled")
        == []
    )
    result = killed.finish()
    assert result.returncode == 130 and "still stopping the pod" in result.err
    assert cluster.items("jobs", f"{name}-killed") == []
    assert timed_out.finish().returncode == 124 and cluster.items("pods", f"{name}-timed-out") == []
    result = evicted.finish()
    assert result.returncode == 125 and "evicted" in result.err


def test_logins_and_the_documented_role(start, cluster, name, tmp_path):
    role = re.search(
        r"```yaml\n(.*?kind: Role\n.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S
    )
    cluster.kubectl("create", "namespace", name)
    cluster.kubectl("-n", name, "apply", "-f", "-", input=role[1])
    token = cluster.kubectl("-n", name, "create", "token", "jobexec").strip()
    credential = '{"status": {"token": "%s"}}'
    folder = write_files(
        tmp_path / "kube",
        {
            "ca.crt": cluster.authority,
            "token": f"{token}\n",
            "namespace": name,
            # The first token that it gives has been revoked.
            "plugin": f"""
                #!/bin/sh
                echo "$1 $WHO $KUBERNETES_EXEC_INFO" >>"$0.calls"
                [ "$(wc -l <"$0.calls")" = 1 ] && echo '{credential % "stale"}' && exit
                echo '{credential % token}'
            """,
            "current": "current-context: test\r\n",
        },
    )
    address = {"server": cluster.address["server"], "certificate-authority": "ca.crt"}
    variable = {"name": "WHO", "value": "me"}
    plugin = {"apiVersion": "v1", "command": "./plugin", "args": ["get-token"], "env": [variable]}
    certificate = {
        "client-certificate": f"{cluster.folder}/server.crt",
        "client-key": f"{cluster.folder}/server.key",
    }
    cases = {
        "token-file": (address, {"tokenFile": "token"}, "ran"),
        "exec": (address, {"exec": plugin}, "ran"),
        "certificate": ({**address, "tls-server-name": "localhost"}, certificate, "ran"),
        "wrong-token": (address, {"token": "wrong"}, "Unauthorized"),
        "wrong-name": ({**address, "tls-server-name": "other.test"}, certificate, "other.test"),
        "no-authority": ({"server": address["server"]}, {"token": token}, "certificate"),
    }
    jobs = []
    for case, (server, user, words) in cases.items():
        config = {**kubeconfig(server, user, name), "current-context": "shadowed"}
        (folder / case).write_text(yaml.safe_dump(config))
        paths = f"{folder}/absent:{folder}/current:{folder}/{case}"
        jobs.append((start("echo ran", "--secret=A=secret", env={"KUBECONFIG": paths}), words))

    account = "/var/run/secrets/kubernetes.io/serviceaccount"
    mount = (
        f'mount -t tmpfs tmpfs /run; mount --bind -o X-mount.mkdir {folder} {account}; exec "$@"'
    )
    host, port = address["server"].removeprefix("https://").split(":")
    in_pod = {"KUBECONFIG": None, "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    jobs.append(
        (start("echo ran", env=in_pod, wrap=["unshare", "-m", "sh", "-ec", mount, "-"]), "ran")
    )

    for job, words in jobs:
        result = job.finish()
        if words == "ran":
            assert (result.returncode, result.out, complaints(result)) == (0, "ran\n", [])
        else:
            assert result.returncode == 125 and words in result.err
    calls = (folder / "plugin.calls").read_text().splitlines()
    assert len(calls) == 2 and calls[0].startswith('get-token me {"kind":"ExecCredential"')
    assert cluster.items("jobs", name, namespace=name) == []


def test_nothing_is_lost_or_doubled_through_faults(start, proxy, cluster, name):
    def route(request):
        kind = next(word for word in ("/log?", "watch=", "POST", "") if word in request.requestline)
        count = proxy.count(kind)
        if kind in ("/log?", "watch=", "POST") and count == 1:
            request.answer(429, {"message": "busy"}, Retry_After="0")
        elif kind == "POST" and count == 2:
            request.forward(answer=False)
        elif kind == "watch=" and count == 2:
            request.answer(200, {"type": "ERROR", "object": {"code": 410, "reason": "Expired"}})
        elif kind == "/log?" and count < 7:
            request.forward(limit=count * 30011)
        else:
            request.forward()

    proxy.route = route
    script = "for i in 1 2 3 4; do seq 3000; head -c 40000 /dev/zero | tr '\\0' $i; sleep 1; done"
    result = start(script).finish()
    numbers = "".join(f"{number}\n" for number in range(1, 3001))
    assert (result.returncode, complaints(result)) == (0, [])
    assert result.out == "".join(numbers + digit * 40000 for digit in "1234")
    assert (
        proxy.count("/log?", "sinceTime") >= 3
        and proxy.count("GET", "/pods?") - proxy.count("watch=") == 2
    )
    wait_until_gone(cluster, name)


def test_forty_jobs_on_eight_cards_outlast_a_restart_of_the_api(
    jobexec, start, cluster, name, workspace
):
    script = """
        mkdir running-$N; ls -d running-* | wc -l >>seen; echo $N >>started
        echo first $N; sleep 1; echo last $N; rmdir running-$N
    """
    job = {"matrix": {"n": list(range(40))}, "accel": "habana:1", "env": {"N": "${{ matrix.n }}"}}
    folder = write_batch(workspace, cluster, name, {"train": {**job, "run": script}})
    # It takes 20 s to give up on this one, while the others must go on waiting for their cards.
    misfit = start("true", "--accel=habana:9")
    misfit.expect("pending: 0/1 nodes are available: 1 Insufficient habana.ai/gaudi\n", "stderr")
    batch = jobexec.start("batch", "--cluster", "-j40", "--out=out", "batch.yml")
    started = folder / "started"
    wait_until(lambda: started.exists() and len(started.read_text().split()) >= 16, timeout=200)
    cluster.control("restart")
    result = batch.finish(timeout=250)
    assert result.returncode == 0, result.out + result.err
    assert sorted(map(int, started.read_text().split())) == list(range(40))
    assert 1 < max(map(int, (folder / "seen").read_text().split())) <= 8
    for number, entry in enumerate(report(workspace)):
        log = (workspace / "out" / entry["log"]).read_text().splitlines()
        assert [line for line in log if not line.startswith("jobexec: ")] == [
            f"first {number}",
            f"last {number}",
        ]
    result = misfit.finish()
    assert result.returncode == 125 and "can never start" in result.err
    assert cluster.items("jobs", name) == []


def test_resume_attaches_to_jobs_that_still_run(jobexec, start, cluster, name, workspace):
    script = "echo started >>starts; echo before; until [ -e go ]; do sleep 0.1; done; echo after"
    folder = write_batch(workspace, cluster, name, {"long": {"run": script, "timeout": "10m"}})
    first = jobexec.start("batch", "--cluster", "--out=out", "batch.yml")
    wait_until((folder / "starts").exists)
    first.kill_group()
    first.wait()

    def deadline():
        (job,) = cluster.items("jobs", name)
        return job["spec"]["activeDeadlineSeconds"]

    assert deadline() == 910
    began = datetime.fromisoformat(cluster.items("jobs", name)[0]["status"]["startTime"])
    wait_until(lambda: time.time() > began.timestamp() + 1, "a whole second of the deadline")
    second = jobexec.start("batch", "--cluster", "--out=out", "--resume", "batch.yml")
    wait_until(lambda: deadline() > 910, "the deadline to move")
    (folder / "go").touch()
    assert second.finish().returncode == 0
    assert (folder / "starts").read_text() == "started\n"
    assert (workspace / "out" / report(workspace)[0]["log"]).read_text().endswith("before\nafter\n")
    wait_until_gone(cluster, name)
