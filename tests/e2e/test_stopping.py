"""How a job is stopped: who gets the signal, what the status says, and when time-outs hold."""

import signal
from pathlib import Path

import pytest
from batches import Batch, results
from cards import Machine
from job_runner import JobRunner, processes_with
from jobs import STUBBORN, TRAPS, every_way, supervised_ways
from support import BUSYBOX, wait_until, write_files

# Stands for a program that is no shell, and that needs its worker in order to save.
TRAINER = """
sleep 300 & worker=$!
save() { sleep 0.3; kill -0 $worker && echo saved || echo lost; exit; }
trap save TERM INT
echo ready
wait
"""
START = "(exec -a python bash /w/train)"


def container_of(engine, name):
    (container,) = wait_until(lambda: engine.containers(label=f"test={name}", status="running"))
    return container["Id"]


def stop(engine, container):
    try:
        engine.post(f"/containers/{container}/stop", t=30)
    except Exception as error:
        # Podman complains if the container is removed before its own wait begins.
        assert engine.kind == "podman" and "no such container" in str(error)


@pytest.mark.core
@every_way
def test_a_job_that_something_else_stopped_is_no_success(jobs, engine, name, request):
    if engine.kind == "podman" and "plain" in request.node.name:
        pytest.skip("Podman does not always report a stop, and this job has no supervisor")
    job = jobs.start_ready(TRAPS)
    stop(engine, container_of(engine, name))
    result = job.finish()
    assert (result.returncode, result.out) == (143, "ready\nTERM\n")
    assert "stopped from outside with SIGTERM" in result.err


@every_way
def test_another_signal_from_outside_is_no_stop(jobs, engine, name):
    job = jobs.start_ready(TRAPS)
    engine.post(f"/containers/{container_of(engine, name)}/kill", signal="USR1")
    assert job.finish().returncode == 0


@pytest.mark.parametrize("flags", [[], ["--reuse"]], ids=str)
def test_a_stopped_batch_job_is_resumed_and_its_dependants_wait(jobexec, engine, name, flags):
    batch = Batch(jobexec, engine, name).write("""
        jobs:
          train: {run: 'trap exit TERM; echo ready; ./await done & wait; echo train >>ran'}
          report: {needs: train, run: echo report >>ran}
        """)
    running = batch.start(*flags)
    running.expect("ready")
    stop(engine, container_of(engine, name))
    assert running.finish().returncode == 1
    assert results(batch.jobs()) == {"train": "failure", "report": "skipped"}
    write_files(batch.workspace, {"done": ""})
    assert batch.run("--resume", *flags).returncode == 0
    assert batch.ran() == ["report", "train"]


def test_a_stopped_job_container_fails_its_workflow(jobexec, engine, workspace, name):
    runner = JobRunner(jobexec, workspace)
    process = runner.start(f"""
        container: {{image: {BUSYBOX}, options: --label test={name}}}
        steps:
          - run: trap 'exit 0' TERM; echo ready; sleep 300 & wait
            continue-on-error: true
        """)
    process.expect("ready\n")
    stop(engine, container_of(engine, name))
    outcome = runner.finish(process)
    assert (outcome.code, outcome.job["result"]) == (1, "failure")
    assert "stopped from outside" in outcome.job["reason"]


@supervised_ways
@pytest.mark.parametrize(
    "script",
    [
        "exec -a python bash /w/train",
        f"{START}; echo next",
        f"bash -c '{START}; :' & wait",
        f"{START} | cat",
        f"timeout 300 bash -c '{START}; :'; :",
    ],
)
def test_a_trainer_is_told_before_its_workers(jobs, workspace, script):
    write_files(workspace, {"train": TRAINER})
    job = jobs.start_ready(script, "-v", f"{workspace}:/w", "--stop-timeout=300")
    job.terminate()
    result = job.finish(timeout=60)
    assert (result.returncode, result.out) == (143, "ready\nsaved\n")
    assert "was killed" not in result.err


@pytest.mark.parametrize("place", ["", f"container: {BUSYBOX}"], ids=["host", "container"])
@pytest.mark.parametrize(
    "line", ["(exec -a python bash train)", "(exec -a python bash train) & wait"]
)
def test_a_steps_trainer_is_told_before_its_workers(jobexec, engine, workspace, place, line):
    write_files(workspace, {"train": TRAINER})
    runner = JobRunner(jobexec, workspace)
    process = runner.start(
        f"""
        {place}
        steps:
          - uses: actions/checkout@v4
          - {{shell: bash, run: "{line}; :"}}
        """,
        "--stop-timeout=100",
    )
    process.expect("ready\n")
    process.terminate()
    assert "ready\nsaved\n" in runner.finish(process).log


@every_way
def test_a_grace_period_that_ran_out_is_told(jobs):
    # A process ignores this signal from its start, so the job need not be quick to set a trap.
    result = jobs.run("sleep 300", "--timeout=500ms", "--stop-timeout=1", "--stop-signal=SIGURG")
    assert result.returncode == 124
    assert "was killed, since it had not ended 1s after" in result.err
    assert "--stop-timeout" in result.err


def test_a_steps_grace_period_can_be_chosen(jobexec, workspace):
    steps = f'steps: [{{run: "{STUBBORN}", timeout-minutes: 0.05}}]'
    outcome = JobRunner(jobexec, workspace)(steps, "--stop-timeout=1")
    assert outcome.job["exit_code"] == 124
    assert "had not ended 1s after its stop signal; --stop-timeout" in outcome.shown


def has_ended(engine, name):
    # A container that has printed may still be listed as created.
    states = {container["State"] for container in engine.containers(label=f"test={name}")}
    return not states & {"created", "running"}


@every_way
def test_a_timeout_holds_while_the_client_is_suspended(jobs, engine, name):
    job = jobs.start_ready(TRAPS, "--timeout=2s")
    job.kill_group(signal.SIGSTOP)
    wait_until(lambda: has_ended(engine, name), "the job's end")
    job.kill_group(signal.SIGCONT)
    result = job.finish()
    assert (result.returncode, result.out) == (124, "ready\nTERM\n")


@every_way
def test_a_job_that_ended_in_time_keeps_its_result_and_frees_its_card(jobs, tmp_path, workspace):
    Machine(tmp_path).habana(1)
    script = "echo ready; until [ -e /w/go ]; do sleep 0.05; done; exit 7"
    job = jobs.start_ready(script, "--accel=habana", "--timeout=4s", "-v", f"{workspace}:/w")
    job.kill_group(signal.SIGSTOP)
    write_files(workspace, {"go": ""})
    # This one outlasts the first one's time-out.
    assert jobs.run("sleep 4", "--accel=habana", "--accel-wait=60s").returncode == 0
    job.kill_group(signal.SIGCONT)
    assert job.finish().returncode == 7


@pytest.mark.parametrize(
    "job_key, step_key", [("", "timeout-minutes: 0.04"), ("timeout-minutes: 0.04", "")]
)
def test_a_workflows_timeouts_hold_while_it_is_suspended(
    jobexec, workspace, name, job_key, step_key
):
    runner = JobRunner(jobexec, workspace)
    process = runner.start(f"""
        {job_key}
        steps:
          - run: trap 'exit 0' INT; echo ready; bash -c 'sleep 300; :' {name}
            {step_key}
          - run: echo @ next
        """)
    process.expect("ready\n")
    wait_until(lambda: processes_with(name))
    process.kill_group(signal.SIGSTOP)
    wait_until(lambda: not processes_with(name), "the step's end")
    process.kill_group(signal.SIGCONT)
    outcome = runner.finish(process)
    assert (outcome.code, outcome.job["exit_code"], outcome.said) == (1, 124, [])


@pytest.mark.parametrize("ending", ["time-out", "two signals"])
def test_a_paused_container_cannot_hang_a_workflow(
    jobexec, engine, workspace, tmp_path, name, ending
):
    Machine(tmp_path).habana(1)
    runner = JobRunner(jobexec, workspace)
    process = runner.start(
        f"""
        container:
          image: {BUSYBOX}
          options: --accel habana --label test={name} -v {workspace}:/w
        steps:
          - run: until [ -e /w/go ]; do sleep 0.05; done
          - run: echo ready; sleep 300
            timeout-minutes: {0.05 if ending == "time-out" else 5}
        """,
        "--stop-timeout=1" if ending == "time-out" else "--stop-timeout=300",
    )
    # The time-out begins to count only when the engine is ready to pause the container.
    container = container_of(engine, name)
    write_files(workspace, {"go": ""})
    process.expect("ready\n")
    engine.post(f"/containers/{container}/pause")
    if ending == "two signals":
        process.send_signal(signal.SIGINT)
        process.terminate()
    outcome = runner.finish(process)
    assert outcome.code == (1 if ending == "time-out" else 130)
    assert not engine.containers(label=f"test={name}")
    jobexec.ok("run", "--accel=habana", "--accel-wait=0", BUSYBOX, "true")


@pytest.mark.parametrize("ending", ["time-out", "two signals"])
def test_a_stopped_supervisor_cannot_hang_a_workflow(jobexec, workspace, name, ending):
    runner = JobRunner(jobexec, workspace)
    process = runner.start(
        f"""
        timeout-minutes: {0.05 if ending == "time-out" else 5}
        steps:
          - run: kill -STOP $PPID; echo ready; exec -a {name} sleep 300
        """,
        "--stop-timeout=1" if ending == "time-out" else "--stop-timeout=300",
    )
    process.expect("ready\n")
    if ending == "two signals":
        process.send_signal(signal.SIGINT)
        process.terminate()
    assert runner.finish(process).code == (1 if ending == "time-out" else 130)
    assert not processes_with(name) and not runner.scratch_folders()


def test_an_image_with_tini_gives_no_warning(jobs, build_image):
    tini = {"tini": Path("/usr/bin/tini-static").read_bytes()}
    image = build_image('COPY tini /bin/tini\nENTRYPOINT ["tini", "--"]', tini)
    result = jobs.run("echo fine", image=image)
    assert (result.returncode, result.out, result.err) == (0, "fine\n", "")


@pytest.mark.parametrize("flags", [[], ["-t"]], ids=str)
def test_a_job_may_make_its_own_process_group(jobs, flags):
    # setpgid() refuses only the leader of a session.
    pid, _, _, _, group, session, terminal, foreground = jobs.run(
        "cat /proc/$$/stat; :", *flags
    ).out.split()[:8]
    assert pid == group != session
    assert (terminal != "0", foreground == pid) == (bool(flags), bool(flags))


def test_a_kept_container_that_had_a_secret_says_why_it_cannot_start(jobs, docker, name):
    assert jobs.run("true", "--name", name, "--secret", "TOKEN=hidden", "-u1000").returncode == 0
    again = docker("start", "-a", name, timeout=30)
    assert again.returncode == 125 and "its job had secrets" in again.err


def test_python_is_unbuffered_where_that_is_ours_to_say(jobexec, engine, name, build_image):
    show = ["sh", "-c", "echo ${PYTHONUNBUFFERED-unset}"]
    own = build_image("ENV PYTHONUNBUFFERED=image")
    for words, expected in [
        (["--image", BUSYBOX], "1"),
        (["--idle-timeout=60", BUSYBOX], "1"),
        (["--idle-timeout=60", "--init=false", BUSYBOX], "1"),
        ([BUSYBOX], "unset"),
        (["-ePYTHONUNBUFFERED=", "--image", BUSYBOX], ""),
        (["--image", own], "image"),
    ]:
        assert jobexec.ok("run", "--net=none", *words, *show).out == f"{expected}\n", words
    for image, expected in [(BUSYBOX, "1"), (own, "image")]:
        lines = jobexec.ok("batch", "--reuse", "--image", image, "-", input=show[2]).out
        assert lines.split()[-1] == expected


def test_supervisors_on_the_host_are_reaped(jobexec, workspace):
    text = (
        "on: push\njobs:\n  j:\n    runs-on: self-hosted\n    strategy: {matrix: {n: [1, 2, 3]}}\n"
    )
    step = "ps -o stat= --ppid $(ps -o ppid= -p $PPID) | grep -c Z || :"
    write_files(workspace, {"w.yml": f"{text}    steps: [run: '{step}']\n"})
    counts = [line.split()[-1] for line in jobexec.ok("workflow", "w.yml").out.splitlines()]
    # The one that stays is the process that started the keeper.
    assert max(int(count) for count in counts if count.isdigit()) <= 1
