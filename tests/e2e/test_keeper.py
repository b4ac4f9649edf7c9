"""A job's record is undone, whoever is left to do it."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from job_runner import JobRunner
from jobs import TRAPS, keepers, kill_with_keeper, the_keeper
from support import BUILD, BUSYBOX, REDIS_IMAGE, USER, give_to, wait_until, write_files

OWN_NAMESPACE = ["unshare", "--pid", "--mount-proc", "--kill-child"]


def records(env):
    return list(Path(env["XDG_STATE_HOME"]).glob("jobexec/active/*"))


def running(engine, name):
    return engine.containers(label=f"test={name}", status="running")


def test_the_keeper_holds_nothing_of_the_callers(jobs, env, tmp_path):
    variables = {"TOKEN": "hidden-value", "RUNNER_TRACKING_ID": "github_1"}
    with open(tmp_path / "callers", "w") as callers:
        job = jobs.start_ready(TRAPS, "--secret=TOKEN", env=variables, pass_fds=[callers.fileno()])
    keeper = the_keeper(env)
    wait_until(lambda: keepers(env) == {keeper})
    environment = Path(f"/proc/{keeper}/environ").read_bytes()
    assert b"hidden-value" not in environment and b"RUNNER_TRACKING_ID" not in environment
    held = []
    for link in Path(f"/proc/{keeper}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was open only for a moment.
            held.append(os.readlink(link))
    assert held and not [each for each in held if "callers" in each or each.startswith("pipe:")]
    assert os.readlink(f"/proc/{keeper}/cwd") == "/"

    (record,) = wait_until(lambda: records(env))
    wait_until(lambda: re.search('"processes".*\n', record.read_text()))
    assert "hidden-value" not in record.read_text() and record.stat().st_mode & 0o77 == 0
    last = json.loads(record.read_text().splitlines()[-1])
    assert last["version"] == 1 and "processes" in [each["kind"] for each in last["resources"]]
    job.terminate()
    job.finish()
    assert records(env) == []
    wait_until(lambda: not keepers(env), "the keeper's end")


@pytest.mark.parametrize(
    "prepare",
    [
        "export XDG_STATE_HOME=/dev/null/none",
        "mount -t tmpfs -o ro none $XDG_STATE_HOME",
        "mount -t tmpfs -o size=4k none $XDG_STATE_HOME; yes >$XDG_STATE_HOME/full 2>&- || :",
    ],
    ids=["missing", "read-only", "full"],
)
@pytest.mark.parametrize("way", ["plain"])
def test_a_bad_state_folder_stops_no_job(jobs, env, prepare):
    Path(env["XDG_STATE_HOME"]).mkdir(parents=True)
    wrap = ["unshare", "--mount", "sh", "-ec", f'{prepare}; exec "$@"', "sh"]
    result = jobs.run("echo fine", wrap=wrap)
    assert (result.returncode, result.out, result.err) == (0, "fine\n", "")
    jobs.start_ready(TRAPS, wrap=wrap).kill_group()
    jobs.wait_until_gone()


def test_a_later_command_gives_the_files_back(jobs, env, workspace):
    give_to(USER, workspace)
    job = jobs.start_ready(f"touch /w/made; {TRAPS}", "-v", f"{workspace}:/w", user=USER)
    wait_until(
        lambda: any(
            "armed" in record.read_text()
            for record in workspace.parent.glob("home-*/.local/state/jobexec/active/*")
        )
    )
    kill_with_keeper(job, env)
    jobs.wait_until_gone()
    assert (workspace / "made").stat().st_uid == 0
    assert jobs.run("true", user=USER).returncode == 0
    assert (workspace / "made").stat().st_uid == USER.pw_uid


@pytest.fixture
def kill_namespace(engine, env, name):
    """Ends the pid namespace of `unshare` once its client's container runs."""
    with contextlib.ExitStack() as stack:

        def kill(process):
            wait_until(lambda: any('"processes"' in record.read_text() for record in records(env)))
            wait_until(lambda: running(engine, name))
            # While this is open, no other test's namespace gets its number and purges the job.
            stack.enter_context(open(f"/proc/{process.pid}/ns/pid_for_children"))
            # The keeper could otherwise act in the moment between its owner's end and its own.
            for pid in keepers(env):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            process.kill()
            process.wait()
            wait_until(lambda: not keepers(env))

        yield kill


@pytest.mark.parametrize(
    "flags", [["--name={}"], ["--rm", "--name={}", "--log-opt=max-size=1m"]], ids=str
)
def test_a_job_ends_after_its_clients_pid_namespace(jobs, engine, env, name, flags, kill_namespace):
    flags = [flag.format(name) for flag in flags]
    kill_namespace(jobs.start_ready(TRAPS, *flags, wrap=OWN_NAMESPACE))
    assert running(engine, name)
    is_kept = "--rm" not in flags
    assert jobs.run("true", *([] if is_kept else flags)).returncode == 0
    assert not running(engine, name) and bool(engine.inspect(name)) == is_kept
    assert records(env) == []


def services(name):
    return f"""
        services: {{db: {{image: {REDIS_IMAGE}, options: --label test={name}}}}}
        steps: [run: echo ready; sleep 300]
        """


def test_a_service_ends_after_its_clients_pid_namespace(
    jobexec, engine, workspace, name, kill_namespace
):
    runner = JobRunner(jobexec, workspace)
    process = runner.start(services(name), wrap=OWN_NAMESPACE)
    process.expect("ready\n")
    (network,) = running(engine, name)[0]["NetworkSettings"]["Networks"]
    kill_namespace(process)
    jobexec.ok("run", "--net=none", BUSYBOX, "true")
    assert not engine.containers(label=f"test={name}") and not runner.scratch_folders()
    assert not engine.get("/networks", filters={"name": [network]})


@pytest.mark.parametrize(
    "line",
    [
        "run --name {name} --label test={name} --net=none {image} sh -c 'echo ready; sleep 300'",
        "run --log-opt max-size=1m -l test={name} --net=none {image} sh -c 'echo ready; sleep 300'",
        "workflow /w/workflow.yml",
    ],
    ids=["name", "log-opt", "service"],
)
def test_a_job_ends_after_its_clients_container(
    docker, jobexec, engine, installed, workspace, name, line
):
    JobRunner(jobexec, workspace).arguments(services(name))
    system = [f"-v{path}:{path}:ro" for path in ("/usr", "/lib", "/lib64", "/etc/ld.so.cache")]
    outer = ["run", "--rm", f"--name={name}-client", "--net=host", *system, f"-v{installed}:/tool"]
    outer += [f"-v{workspace}:/w", f"-v{engine.socket}:/socket", "-eDOCKER_HOST=unix:///socket"]
    line = line.format(name=name, image=BUSYBOX).replace("run ", "run --stop-timeout=1 ", 1)
    client = docker.start(*outer, "-w/w", BUSYBOX, "sh", "-c", f"/tool/jobexec {line}")
    client.expect("ready\n")
    wait_until(lambda: running(engine, name))
    jobexec.ok("run", "--net=none", BUSYBOX, "true")
    assert running(engine, name)
    engine.end(f"{name}-client", "kill")
    client.finish()
    jobexec.ok("run", "--net=none", BUSYBOX, "true")
    wait_until(lambda: not running(engine, name), "the job's end")


def test_a_kept_container_that_the_user_started_again_is_left_alone(jobs, engine, name):
    job = jobs.start_ready(TRAPS, "--name", name)
    job.terminate()
    job.finish()
    engine.post(f"/containers/{name}/start")
    jobs.run("true")
    assert engine.inspect(name)["State"]["Running"]


@pytest.mark.parametrize(
    "line",
    [
        "jobexec run -d {options} {image} sleep 300",
        "{library} -d {options} {image} sleep 300",
        "echo sleep 300 | jobexec batch --init=false {options} --image {image} - >/dev/null 2>&1 &",
        "jobexec workflow {workspace}/inner.yml >/dev/null 2>&1 &",
    ],
    ids=["detached", "library", "batch", "workflow"],
)
def test_what_a_host_step_started_ends_with_its_job(jobexec, engine, workspace, name, line):
    inner = JobRunner(jobexec, workspace)
    inner.arguments(services(name))
    (workspace / "workflow.yml").rename(workspace / "inner.yml")
    line = line.format(
        options=f"--stop-timeout=1 --net=none --label test={name}",
        image=BUSYBOX,
        library=BUILD / "src/api/run_job",
        workspace=workspace,
    )
    inner.ok(f"""
        steps:
          - run: |
              {line}
              until docker ps -q --filter label=test={name} | grep .; do sleep 0.1; done
        """)
    assert not engine.containers(label=f"test={name}")


@pytest.mark.parametrize("place", ["", f"container: {BUSYBOX}"], ids=["host", "container"])
def test_a_killed_workflows_scripts_are_removed_at_once(jobexec, engine, workspace, place):
    runner = JobRunner(jobexec, workspace)
    process = runner.start(f"{place}\nsteps: [run: echo ready; sleep 300]")
    process.expect("ready\n")
    assert runner.scratch_folders()
    process.kill_group()
    wait_until(lambda: not runner.scratch_folders(), "the scratch folder's removal")


def test_a_services_secrets_stay_out_of_the_engine(jobexec, engine, workspace, name):
    runner = JobRunner(jobexec, workspace)
    process = runner.start(
        f"""
        container: {REDIS_IMAGE}
        services:
          db:
            image: {REDIS_IMAGE}
            env: {{REDISCLI_AUTH: "${{{{ secrets.PASSWORD }}}}"}}
            command: sh -c "exec redis-server --protected-mode no --requirepass $REDISCLI_AUTH"
            options: --label test={name} --health-cmd "redis-cli ping | grep PONG"
        steps:
          - run: echo "@ $(redis-cli -h db -a ${{{{ secrets.PASSWORD }}}} ping 2>&-)"; sleep 300
        """,
        "--secret=PASSWORD=hidden-value",
    )
    process.expect("@ PONG")
    (service,) = running(engine, name)
    assert "hidden-value" not in json.dumps(engine.inspect(service["Id"]))
    process.terminate()
    process.finish()
    assert not engine.containers(label=f"test={name}")


def test_a_service_with_secrets_can_be_unhealthy(jobexec, engine, workspace):
    # The check fails only when the service has written its log.
    check = "until redis-cli ping >/dev/null 2>&1; do sleep 0.05; done; echo no $TOKEN; false"
    outcome = JobRunner(jobexec, workspace)(
        f"""
        services:
          db:
            image: {REDIS_IMAGE}
            env: {{TOKEN: "${{{{ secrets.TOKEN }}}}"}}
            options: --health-cmd "{check}" --health-interval 1s --health-retries 1
        steps: [run: "true"]
        """,
        "--secret=TOKEN=hidden-value",
    )
    assert outcome.code == 1 and "service db is unhealthy: no ***" in outcome.job["reason"]
    assert "Ready to accept connections" in outcome.log


class OwnEngine:
    """A dockerd that the test may restart, in namespaces that outlast it."""

    def __init__(self, engine, docker, program, folder, live_restore):
        shared = json.loads((engine.folder / "daemon.json").read_text())
        settings = {key: shared[key] for key in ("cgroup-parent", "exec-opts")}
        settings["live-restore"] = live_restore
        self.folder = write_files(folder, {"daemon.json": json.dumps(settings)})
        self.env = {"DOCKER_HOST": f"unix://{folder}/socket"}
        self.docker = lambda *words, **options: docker(*words, env=self.env, **options)
        dockerd = (
            "dockerd -H unix://$PWD/socket --data-root $PWD/data --bridge none --iptables=false"
        )
        # Each line of input starts the engine, or stops it.
        script = f"""mount -t tmpfs none /run
            while read; do {dockerd} --config-file $PWD/daemon.json >>log 2>&1 &
                read; kill $!; wait $!; echo stopped $((++count)); done"""
        unshare = program("unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child")
        self.shell = unshare.start(
            "bash", "-c", script, cwd=folder, stdin=subprocess.PIPE, bufsize=0
        )
        self.start()
        assert self.docker("load", input=docker.ok("save", BUSYBOX).stdout).returncode == 0

    def start(self):
        self.shell.stdin.write(b"\n")
        wait_until(lambda: self.docker("version").returncode == 0, "the engine", interval=0.2)

    def stop(self):
        self.shell.stdin.write(b"\n")
        self.shell.expect("stopped 1")


@pytest.fixture
def own_engine(engine, docker, program, tmp_path):
    return lambda live_restore=False: OwnEngine(
        engine, docker, program, tmp_path / "engine", live_restore
    )


def test_an_engine_restart_fails_only_the_jobs_that_were_running(own_engine, jobexec, workspace):
    own = own_engine()
    saving = "trap 'exit 0' TERM; echo ready; sleep 300 & wait"
    write_files(
        workspace,
        {
            "batch.yml": f"""
        jobs:
          supervised: {{run: "{saving}"}}
          plain: {{run: "{saving}", init: false}}
          queued:
            run: "true"
            matrix: {{n: {list(range(10))}, init: [true, false]}}
            init: ${{{{ matrix.init }}}}
        """
        },
    )
    words = ["batch", "batch.yml", "-j2", "--net=none", "--image", BUSYBOX, "--out=out"]
    batch = jobexec.start(*words, env=own.env)
    batch.expect("[supervised] ready")
    batch.expect("[plain] ready")
    own.stop()
    batch.expect("waiting up to two minutes", "stderr")
    own.start()
    result = batch.finish()
    assert result.returncode == 1
    jobs = json.loads((workspace / "out/report.json").read_text())["jobs"]
    assert [job["id"] for job in jobs if job["result"] != "success"] == ["supervised", "plain"], (
        result.err
    )
    wait_until(lambda: own.docker("ps", "-aq").out == "", "the containers' removal")


@pytest.mark.parametrize("keeper", ["lives", "is killed"])
def test_a_named_job_ends_after_a_restart_with_live_restore(own_engine, jobexec, env, keeper):
    own = own_engine(live_restore=True)
    job = jobexec.start(
        "run", "--name=kept", "--net=none", BUSYBOX, "bash", "-c", TRAPS, env=own.env
    )
    job.expect("ready")
    wait_until(lambda: own.docker("ps", "-q").out, "the start's end")
    own.stop()
    assert job.finish().returncode == 125
    for pid in keepers(env) if keeper == "is killed" else []:
        os.kill(pid, signal.SIGKILL)
    own.start()
    if keeper == "is killed":
        jobexec.ok("run", "--net=none", BUSYBOX, "true", env=own.env)
    wait_until(lambda: own.docker("inspect", "-f{{.State.Status}}", "kept").out == "exited\n")
