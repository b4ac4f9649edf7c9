"""Batches and workflows on a real one-node Kubernetes."""

import base64
import json
import subprocess

import pytest
from job_runner import JobRunner
from one_node import wait_until_gone
from support import wait_until, write_files

pytestmark = pytest.mark.cluster


@pytest.fixture(autouse=True)
def log_in(cluster, env):
    env["KUBECONFIG"] = cluster.kubeconfig


def write_batch(workspace, cluster, name, jobs):
    """A job has the claim's folder, which this gives, unless it names a workspace."""
    defaults = {"image": cluster.image, "label": [f"test={name}"]}
    for job in jobs.values():
        if "workspace" not in job:
            job["workspace-claim"] = f"workspace:{name}"
    (workspace / "batch.yml").write_text(json.dumps({"defaults": defaults, "jobs": jobs}))
    (cluster.workspace / name).mkdir()
    return cluster.workspace / name


def report(workspace):
    return json.loads((workspace / "out/report.json").read_text())["jobs"]


def test_forty_jobs_on_eight_cards_outlast_a_restart_of_the_api(jobexec, cluster, name, workspace):
    script = """
        mkdir running-$N; ls -d running-* | wc -l >>seen; echo $N >>started
        echo first $N; sleep 1; echo last $N; rmdir running-$N
    """
    job = {"matrix": {"n": list(range(40))}, "accel": "habana:1", "env": {"N": "${{ matrix.n }}"}}
    folder = write_batch(workspace, cluster, name, {"train": {**job, "run": script}})
    # This one waits for an autoscaler, while the others go on waiting for their cards.
    options = ["--no-workspace", "--accel=habana:9", f"--label=test={name}-misfit"]
    misfit = jobexec.start("run", "--cluster", *options, "--image", cluster.image, "true")
    misfit.expect("pending: 0/1 nodes are available: 1 Insufficient habana.ai/gaudi\n", "stderr")
    batch = jobexec.start("batch", "--cluster", "-j40", "--out=out", "batch.yml")
    started = folder / "started"
    wait_until(lambda: started.exists() and len(started.read_text().split()) >= 16, timeout=200)
    assert misfit.poll() is None
    (pod,) = cluster.items("pods", f"{name}-misfit")
    refusal = {"metadata": {"name": name}, "reason": "NotTriggerScaleUp", "message": "no group"}
    refusal["involvedObject"] = {"namespace": "default", "uid": pod["metadata"]["uid"]}
    cluster.request("POST", "/api/v1/namespaces/default/events", refusal)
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


def test_a_batch_runs_on_for_resume(jobexec, cluster, name, workspace):
    """The client is killed while three jobs run, and a fourth waits for the cards of the first."""
    gate = "echo started >>starts; echo before; until [ -e go ]; do sleep 0.1; done; seq 3"
    own_gate = "echo before; sleep 8; until [ -e /tmp/go ]; do sleep 0.1; done"
    jobs = {
        "long": {"run": gate, "accel": "habana:8"},
        "travels": {"run": f"{own_gate}; echo result >>made", "workspace": "."},
        "queued": {"run": "echo $A >>queued; sleep 2", "accel": "habana:1", "needs": "short"},
        "short": {"command": ["sh", "-c", "until [ -e starts ]; do sleep 0.1; done"]},
    }
    for key in ("long", "travels", "queued"):
        jobs[key]["run"] += f"; echo 'é={key}' >>$JOBEXEC_OUTPUT"
    jobs["queued"]["run"] += "; echo token=$A >>$JOBEXEC_OUTPUT"
    jobs["long"]["run"] += "; printf n=%02790d 1 >>$JOBEXEC_OUTPUT"  # 2,800 bytes in all
    jobs["short"]["command"][2] += "; echo é=short >>$JOBEXEC_OUTPUT"
    jobs["large"] = {"run": gate.replace(">>starts", "") + "; printf n=%04000d 1 >$JOBEXEC_OUTPUT"}
    jobs["large"]["continue-on-error"] = True
    jobs["queued"].update(timeout="30s", secret="A=hunter22")
    folder = write_batch(workspace, cluster, name, jobs)
    (workspace / ".gitignore").write_text("out\n")
    quick = {"JOBEXEC_SILENCE_TIMEOUT": "6s"}
    first = jobexec.start("batch", "--cluster", "--out=out", "batch.yml", env=quick)

    def named(kind, job):
        return [x for x in cluster.items(kind, name) if x["metadata"]["name"].startswith(job)]

    wait_until(lambda: named("pods", "queued"))
    wait_until(lambda: len([x for x in cluster.items("secrets", name) if "A" in x["data"]]))
    out = workspace / "out"
    wait_until(lambda: sum("before" in log.read_text() for log in out.rglob("*.log")) == 3)
    first.kill_group()
    first.wait()
    assert named("jobs", "queued")[0]["spec"]["activeDeadlineSeconds"] > 86400
    (folder / "go").touch()
    (pod,) = named("pods", "travels")
    cluster.kubectl("exec", pod["metadata"]["name"], "-c", "job", "--", "touch", "/tmp/go")
    wait_until(lambda: named("jobs", "queued")[0]["status"].get("succeeded"), timeout=80)
    (state,) = named("pods", "queued")[0]["status"]["containerStatuses"]
    summary, outputs = state["state"]["terminated"]["message"].split("\n", 1)
    assert "hunter22" not in summary + outputs and b"hunter22" not in base64.b64decode(outputs)

    result = jobexec("batch", "--cluster", "--out=out", "--resume", "batch.yml")
    assert result.returncode == 0, result
    assert (folder / "starts").read_text() == "started\n"
    assert (folder / "queued").read_text() == "hunter22\n"
    assert (workspace / "made").read_text() == "result\n"
    long, travels, queued, short, large = report(workspace)
    assert queued["outputs"].pop("token") == "***" and long["outputs"].pop("n") == f"{1:02790}"
    assert [job["outputs"] for job in (long, travels, queued, short)] == [
        {"é": key} for key in ("long", "travels", "queued", "short")
    ]
    assert large["exit_code"] == 125 and "outputs are lost" in large["reason"]
    assert (workspace / "out" / long["log"]).read_text().endswith("before\n1\n2\n3\n")
    assert "attached to the Job" in (workspace / "out" / travels["log"]).read_text()
    assert travels["seconds"] >= 8 and queued["seconds"] >= 2
    wait_until_gone(cluster, name)


def test_a_workflow_runs_in_a_pod(jobexec, cluster, name, workspace):
    runner = JobRunner(jobexec, workspace)
    action = """
        const fs = require('fs');
        fs.appendFileSync(process.env.GITHUB_OUTPUT, `read=${fs.readFileSync('dist/made')}`);
    """
    manifest = "runs: {using: node20, main: main.js}"
    write_files(workspace, {"lock": "1\n", "act/action.yml": manifest, "act/main.js": action})
    identity = ["-c", "user.name=t", "-c", "user.email=t@test"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "first"]):
        subprocess.run(["git", "-C", workspace, *words], check=True)
    body = f"""
        container: {{image: "{cluster.image}", options: --user 1000 --label test={name}}}
        services:
          web:
            image: {cluster.image}
            command: sh -c "sleep 1; echo $WORD >/tmp/index.html; httpd -f -p 8080 -h /tmp"
            env: {{WORD: "${{{{ secrets.WORD }}}}"}}
            ports: ["8080"]
            options: --health-cmd "wget -qO- localhost:8080"
        steps:
          - uses: actions/checkout@v4
          - uses: actions/cache@v4
            with: {{path: "~/deps", key: "k-${{{{ hashFiles('lock') }}}}"}}
          - run: |
              echo "@ cached $(cat ~/deps/file)"; mkdir -p ~/deps dist; echo yes >~/deps/file
              echo "@ $(wget -qO- web:${{{{ job.services.web.ports[8080] }}}})"
              echo built >dist/made; echo LATER=set >>$GITHUB_ENV; rm lock
          - {{uses: ./act, id: act}}
          - uses: actions/upload-artifact@v4
            with: {{name: dist, path: dist}}
          - uses: actions/download-artifact@v4
            with: {{name: dist, path: again}}
          - run: echo "@ $LATER ${{{{ steps.act.outputs.read }}}} $(cat again/made) $(ls lock)"
    """
    options = "--cluster", "--secret=WORD=hunter22", "-A", "self-hosted=habana:1"
    assert runner.ok(body, *options).said == ["cached ", "***", "set built built "]
    assert runner.ok(body, *options).said[0] == "cached yes"
    assert not (workspace / "dist").exists()

    container = f'container: "{cluster.image}"\n'
    outcome = runner(container + "steps: [{uses: 'docker://x'}]", "--cluster")
    assert outcome.code and "Docker action" in outcome.shown
    service = f'services: {{db: {{image: "{cluster.image}", options: --health-cmd false}}}}\n'
    outcome = runner(container + service + "steps: [{run: echo @ ran}]", "--cluster")
    assert outcome.code and not outcome.said and "service db" in outcome.shown
    wait_until_gone(cluster, name)
