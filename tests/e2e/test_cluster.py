"""`run --cluster` on a real one-node Kubernetes. Most of a pod's life is waiting, so each test
starts its jobs together."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from one_node import Proxy, kubeconfig, wait_until_gone
from support import ROOT, TOOLS, wait_until, write_files

pytestmark = pytest.mark.cluster


@pytest.fixture
def start(jobexec, cluster, env, name):
    """start(SCRIPT, OPTION...) runs a job in the background, labelled test=NAME."""
    env["KUBECONFIG"] = cluster.kubeconfig

    def run(script, *options, image=cluster.image, label=name, **settings):
        has_workspace = any(option.startswith("--workspace") for option in options)
        words = [*([] if has_workspace else ["--no-workspace"]), f"--label=test={label}", *options]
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


def complaints(result):
    """What jobexec said, but for the reasons to wait that a loaded machine may give."""
    return [line for line in result.err.splitlines() if not line.startswith("jobexec: pending: ")]


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def apply_role(cluster, namespace, change=str):
    """Gives a token for the manual's role, in a new namespace."""
    manual = (ROOT / "docs/kubernetes.md").read_text()
    role = re.search(r"```yaml\n(apiVersion: rbac.*?)```", manual, re.S)[1]
    cluster.kubectl("create", "namespace", namespace)
    cluster.kubectl("-n", namespace, "apply", "-f", "-", input=change(role))
    return cluster.kubectl("-n", namespace, "create", "token", "jobexec").strip()


def login(cluster, folder, namespace, change=str):
    user = {"token": apply_role(cluster, namespace, change)}
    (folder / namespace).write_text(json.dumps(kubeconfig(cluster.address, user, namespace)))
    return {"KUBECONFIG": folder / namespace}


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
    job.expect("\n11\n", "stderr")
    (pod,), (owner,), (secret,) = (
        cluster.items(kind, name) for kind in ("pods", "jobs", "secrets")
    )
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"habana.ai/gaudi": "8"}
    assert pod["spec"]["hostIPC"] and "hunter" not in json.dumps([pod, owner])
    assert list(secret["data"]) == ["jobexec-init"]
    wait_until(lambda: cluster.items("pods", name)[0]["status"]["phase"] == "Running")
    wait_until(lambda: "\n11\n" in cluster.kubectl("logs", pod["metadata"]["name"]))
    assert secret["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
    (folder / "go").touch()
    result = job.finish()
    assert (result.returncode, result.out) == (7, "/workspace ***\nno newline")
    assert complaints(result) == [*words, "$(TOKEN)$$", "11"]
    wait_until_gone(cluster, name)


def test_streams_signals_and_terminals(jobexec, start, cluster, name, workspace):
    flood = start("seq 3000000; printf 'a\\r\\nb' >&2")
    bar = start("for i in $(seq 40); do printf '\\r%s' $i; sleep 0.1; done", "--idle-timeout=3s")
    entrypoint = start([], image=f"{cluster.registry}/entrypoint")
    arguments = start(["a  b"], image=f"{cluster.registry}/entrypoint")
    reader = start(["cat"], "-i", stdin=subprocess.PIPE)
    kept = start("echo for later; exit 4", "--keep", label=f"{name}-kept")
    trainer = "trap 'echo saved | tee checkpoint; exit' TERM; echo up; while :; do sleep 0.1; done"
    write_files(workspace, {"trainer": trainer})
    saver = start("busybox ash trainer; echo never", "--workspace=.")
    shell = jobexec.on_terminal("run", "--cluster", "-it", cluster.image, size=(30, 100))

    shell.expect("# ")
    shell.send("stty size\n")
    shell.expect("30 100")
    shell.send("exit 5\n")
    assert shell.finish().returncode == 5
    noise = os.urandom(3 << 20)
    assert reader.finish(noise).stdout == noise
    result = flood.finish()
    assert result.out == numbers(3000000) and result.stderr.endswith(b"a\r\nb")
    assert bar.finish().returncode == 0
    assert entrypoint.finish().out == "entrypoint default\n"
    assert arguments.finish().out == "entrypoint a  b\n"

    saver.expect("up")

    def running_trainers():
        jobs = jobexec.ok("jobs", "--json").json()["jobs"]
        return [job for job in jobs if "trainer" in job["name"] and job["state"] == "running"]

    (running,) = wait_until(running_trainers, "the job's record")
    jobexec.ok("cancel", running["id"])
    assert saver.finish().out == "up\nsaved\n"
    assert (workspace / "checkpoint").read_text() == "saved\n"

    result = kept.finish()
    (job,) = cluster.items("jobs", f"{name}-kept")
    assert result.returncode == 4 and f"kept as {job['metadata']['name']}," in result.err
    wait_until(lambda: cluster.items("pods", f"{name}-kept")[0]["status"]["phase"] == "Failed")
    assert cluster.kubectl("logs", f"job/{job['metadata']['name']}") == "for later\n"
    wait_until_gone(cluster, name)


def test_the_workspace_travels_under_the_restricted_policy(start, cluster, name, workspace):
    write_files(workspace, {".gitignore": "secret\nmade/\n", "secret": "", "src/é x": "old\n"})
    subprocess.run(["git", "init", "-q", workspace], check=True)
    cluster.kubectl("create", "namespace", name)
    cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    script = "ls; echo new >>'src/é x'; mkdir made; echo $PWD $(id -u) >made/result; exit 3"
    policy = "--user=1000 --cap-drop=ALL --security-opt=no-new-privileges --read-only".split()
    result = start(script, "--workspace=.", f"--namespace={name}", *policy).finish()
    assert (result.returncode, result.out, complaints(result)) == (3, "src\n", [])
    assert (workspace / "src/é x").read_text() == "old\nnew\n"
    assert (workspace / "made/result").read_text() == "/workspace 1000\n"


def test_each_way_to_fail_is_named(start, cluster, name, workspace):
    write_files(workspace, {"typo.yml": "spec: {serviceAcountName: x}"})
    cases = [
        (start("true", "--pod-template=typo.yml"), 125, "serviceAcountName"),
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
    deaf = "trap 'echo ignored' INT TERM; echo up; while :; do sleep 0.1; done"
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
    killed.send_signal(signal.SIGTERM)

    result = cancelled.finish()
    assert (result.returncode, result.out) == (143, "up\nbye\n")
    assert (killed.finish().returncode, timed_out.finish().returncode) == (130, 124)
    for label in ("cancelled", "killed", "timed-out"):
        assert cluster.items("jobs", f"{name}-{label}") == []
    result = evicted.finish()
    assert result.returncode == 125 and "evicted" in result.err


def test_a_job_ends_with_its_client(start, proxy, cluster, name):
    """The keeper deletes a killed client's Job. With the client's machine, the keeper is lost too.
    """
    script = "echo up; sleep 600"
    killed = start(script, label=f"{name}-killed", env={"KUBECONFIG": cluster.kubeconfig})
    waiting = start(script, "--accel=habana:9", label=f"{name}-killed")
    vanished = start(script, "--keep", env={"JOBEXEC_SILENCE_TIMEOUT": "5s"})
    killed.expect("up")
    waiting.expect("pending:", "stderr")
    killed.kill_group()
    waiting.kill_group()
    vanished.expect("up")
    vanished.kill_group(signal.SIGSTOP)
    wait_until_gone(cluster, f"{name}-killed")
    wait_until(lambda: cluster.items("pods", name)[0]["status"]["phase"] == "Failed")
    vanished.kill_group(signal.SIGCONT)
    result = vanished.finish()
    assert result.returncode == 125 and "had not heard from jobexec" in result.err


def test_a_job_is_not_kept_with_a_container_that_runs_on(start, cluster, name, workspace):
    side = {"name": "side", "image": cluster.image, "command": ["sleep", "600"]}
    pods = {"containers": side, "initContainers": {**side, "restartPolicy": "Always"}}
    jobs = []
    for key, container in pods.items():
        template = {"spec": {key: [container], "terminationGracePeriodSeconds": 1}}
        write_files(workspace, {key: json.dumps(template)})
        jobs.append(start("exit 3", "--keep", f"--pod-template={key}", label=f"{name}-{key}"))
    runs_on, ends = (job.finish() for job in jobs)
    assert runs_on.returncode == 3 and "the Job is not kept" in runs_on.err
    assert ends.returncode == 3 and "the Job is kept" in ends.err
    wait_until_gone(cluster, f"{name}-containers")
    kept = f"{name}-initContainers"
    wait_until(lambda: cluster.items("pods", kept)[0]["status"]["phase"] == "Failed")


def test_a_pod_with_no_supervisor(jobexec, start, proxy, cluster, name, tmp_path, workspace):
    def route(request):
        if "/exec?" in request.path:
            request.answer(400, {"message": "no WebSockets here"})
        else:
            request.forward()

    proxy.route = route
    real = {"KUBECONFIG": cluster.kubeconfig}
    no_exec = login(cluster, tmp_path, name, lambda role: re.sub(".*pods/exec.*\n", "", role))
    # The supervisor's place is taken by a program for no machine.
    foreign = """
        spec:
          volumes: [{name: jobexec-program, configMap: {name: foreign, defaultMode: 365}}]
    """
    write_files(workspace, {"foreign.yml": foreign})
    cluster.kubectl("create", "configmap", "foreign", "--from-literal=jobexec-init=ELF")
    script = "echo $A; echo two >&2; exit 7"
    cases = {
        "may not get and create pods/exec": start(script, "--secret=A=secret", env=no_exec),
        "`exec` in it fails": start(script, "--secret=A=secret"),
        "it does not start there": start(
            script, "--secret=A=secret", "--pod-template=foreign.yml", env=real
        ),
        "ENTRYPOINT of jobexec.test/busybox is unknown": start(
            script, "--secret=A=secret", image="jobexec.test/busybox", env=real
        ),
    }
    flood = start("seq 200000", env=no_exec)
    polite = start("trap 'echo bye; exit' TERM; echo up; sleep 600 & wait", env=no_exec)
    result = start("true", "--workspace=.", env=no_exec).finish()
    assert result.returncode == 125 and "--workspace-claim and --no-workspace" in result.err
    polite.expect("up")
    polite.send_signal(signal.SIGTERM)
    for cause, job in cases.items():
        result = job.finish()
        assert (result.returncode, sorted(result.out.split())) == (7, ["***", "two"]), result
        (notice,) = complaints(result)
        assert "the pod has no supervisor" in notice and cause in notice
    assert "output may be incomplete" in flood.finish().err
    result = polite.finish()
    assert (result.returncode, result.out) == (143, "up\nbye\n")
    result = jobexec("doctor", "--cluster", env=no_exec)
    assert result.returncode == 0 and re.search("warning .* get pods/exec", result.out)
    wait_until_gone(cluster, name)


def test_a_suspended_job_says_so_and_counts_as_waiting(start, proxy, cluster, name):
    def route(request):
        if request.command == "POST" and "/jobs" in request.path:
            job = json.loads(request.body)
            job["spec"]["suspend"] = True
            request.body = json.dumps(job)
        request.forward()

    proxy.route = route
    result = start("true", "--accel-wait=1s", label=f"{name}-late").finish()
    assert result.returncode == 124 and "(--accel-wait): the Job is suspended" in result.err
    job = start("echo admitted")
    job.expect("pending: the Job is suspended", "stderr")
    cluster.kubectl(
        *("patch", "job", cluster.items("jobs", name)[0]["metadata"]["name"]),
        *("-p", '{"spec": {"suspend": false}}'),
    )
    assert job.finish().out == "admitted\n"


def test_one_job_on_several_nodes(start, cluster, name, tmp_path, workspace):
    script = """
        echo $PET_NODE_RANK of $PET_NNODES with $PET_NPROC_PER_NODE, $(cat given)
        if [ $NODE_RANK = 0 ]; then
            nc -l -p $MASTER_PORT >heard
        else
            # nc does not wait for a pipe's writer once the other side has ended its own input.
            echo from $JOBEXEC_NODE_RANK >/tmp/words
            until nc $PET_MASTER_ADDR $PET_MASTER_PORT </tmp/words 2>/dev/null; do sleep 0.1; done
        fi
        printf 'no newline' >&2; touch made-$NODE_RANK
    """
    write_files(workspace, {"given": "a file\n"})
    role = login(cluster, tmp_path, name)
    pair = start(script, "--nodes=2", "--accel=habana:2", "--workspace=.", env=role)
    broken = start("[ $NODE_RANK = 2 ] && exit 9; sleep 600", "--nodes=3")
    result = pair.finish()
    assert result.returncode == 0, result
    assert sorted(result.out.splitlines()) == [f"[{n}] {n} of 2 with 2, a file" for n in (0, 1)]
    assert sorted(complaints(result)) == ["[0] no newline", "[1] no newline"]
    assert (workspace / "heard").read_text() == "from 1\n" and (workspace / "made-1").exists()
    result = broken.finish()
    assert result.returncode == 9 and "node 2 failed with exit code 9" in result.err

    half = start("echo started", "--nodes=2", "--accel=habana:5", label=f"{name}-half")

    def phases():
        return {pod["status"]["phase"] for pod in cluster.items("pods", f"{name}-half")}

    wait_until(lambda: phases() == {"Running", "Pending"})
    assert cluster.items("services", f"{name}-half")[0]["spec"]["clusterIP"] == "None"
    half.send_signal(signal.SIGINT)
    result = half.finish()
    assert (result.returncode, result.out) == (130, "")
    wait_until_gone(cluster, f"{name}-half")


def test_torchrun_reduces_over_two_pods(start, workspace):
    """On request: docker/tools.sh install torch. The pods get this machine's files."""
    if not (TOOLS / "torch/.installed").exists():
        pytest.skip("it runs on request: docker/tools.sh install torch")
    train = """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        value = torch.tensor([dist.get_rank() + 1.0])
        dist.all_reduce(value)
        print("sum", value.item())
        dist.destroy_process_group()
    """
    torch = (TOOLS / "torch/bin").resolve().parent
    paths = [path for path in (torch, Path("/lib"), Path("/lib64")) if path.exists()]
    volumes = [{"name": f"v{n}", "hostPath": {"path": str(path)}} for n, path in enumerate(paths)]
    mounts = [{"name": f"v{n}", "mountPath": str(path)} for n, path in enumerate(paths)]
    pod = {"spec": {"volumes": volumes, "containers": [{"name": "job", "volumeMounts": mounts}]}}
    write_files(workspace, {"train.py": train, "pod.yml": json.dumps(pod)})
    options = "--nodes=2", "--workspace=.", "--pod-template=pod.yml", f"-ePATH={torch}/bin:/bin"
    result = start(["torchrun", "train.py"], *options).finish()
    assert sorted(result.out.splitlines()) == ["[0] sum 3.0", "[1] sum 3.0"], result
    assert result.returncode == 0


def test_logins_and_the_documented_role(start, cluster, name, tmp_path):
    token = apply_role(cluster, name)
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


def test_a_session_outlasts_its_connections(start, proxy, cluster, name, workspace):
    proxy.route = lambda request: request.forward(900001 if "/exec?" in request.path else None)
    noise = os.urandom(3 << 20)
    (workspace / "noise").write_bytes(noise)
    script = "cp noise copy; seq 500000; seq 100000 >&2; echo up; read word; echo $word"
    quick = {"JOBEXEC_SILENCE_TIMEOUT": "12s"}
    job = start(script, "-i", "--workspace=.", stdin=subprocess.PIPE, env=quick)
    job.expect("up")
    count, proxy.stalled = proxy.count("/exec?"), True
    proxy.route = lambda request: (setattr(proxy, "stalled", False), request.forward())
    result = job.finish(b"through a dead connection\n")
    assert result.out == numbers(500000) + "up\nthrough a dead connection\n"
    assert complaints(result) == numbers(100000).split()
    assert (workspace / "copy").read_bytes() == noise and 7 < count < proxy.count("/exec?")


def test_a_log_is_neither_lost_nor_doubled_through_faults(start, proxy, cluster, name):
    def route(request):
        kinds = ("/log?", "watch=", "/jobs?", "")
        kind = next(word for word in kinds if word in request.requestline)
        count = proxy.count(kind)
        if kind and count == 1:
            request.answer(429, {"message": "busy"}, Retry_After="0")
        elif kind == "/jobs?" and count == 2:
            request.forward(answer=False)
        elif kind == "watch=" and count == 2:
            request.answer(200, {"type": "ERROR", "object": {"code": 410, "reason": "Expired"}})
        elif kind == "/log?" and count < 7:
            request.forward(limit=count * 30011)
        else:
            request.forward()

    proxy.route = route
    script = "for i in 1 2 3 4; do seq 3000; head -c 40000 /dev/zero | tr '\\0' $i; sleep 1; done"
    result = start(script, "--init=false").finish()
    assert result.returncode == 0
    assert result.out == "".join(numbers(3000) + digit * 40000 for digit in "1234")
    assert (
        proxy.count("/log?", "sinceTime") >= 3
        and proxy.count("GET", "/pods?") - proxy.count("watch=") == 2
    )
    wait_until_gone(cluster, name)
