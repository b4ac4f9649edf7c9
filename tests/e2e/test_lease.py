"""`jobexec lease`: a job on the host, and a reservation. Most of it needs no engine."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cards import Machine
from jobs import keepers, the_keeper
from support import BUSYBOX, wait_until

HOLD = ("sh", "-c", "echo ready; cat")


@pytest.fixture
def machine(tmp_path, env):
    return Machine(tmp_path).habana(2)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def are_free(lease, count=2):
    return lease(f"--accel=habana:{count}", "--accel-wait=0", "true").returncode == 0


def test_streams_variables_folder_and_exit_code(lease, workspace):
    (workspace / "sub").mkdir()
    script = 'cat; echo "$MINE $GIVEN $(basename "$PWD")"; echo bad >&2; exit 3'
    result = lease("-e", "GIVEN=b", "-w", "sub", "--", "sh", "-c", script,
                   input="in\n", env={"MINE": "a"})
    assert (result.returncode, result.out, result.err) == (3, "in\na b sub\n", "bad\n")
    assert lease("no-such-program").returncode == 127
    assert lease("-w", "missing", "true").returncode != 0


def test_input_that_the_job_does_not_read_is_left(shell):
    result = shell.ok("printf 'a\\nb\\n' | while read -r x; do jobexec lease echo $x; done")
    assert result.out == "a\nb\n"


def test_a_terminal(lease):
    job = lease.on_terminal("-it", "sh", "-c", "test -t 0 && test -t 1 && read x && echo got $x")
    job.send("word\n")
    job.expect("got word")
    assert job.finish().returncode == 0


def test_secrets_are_masked(lease):
    result = lease.ok("--secret", "TOKEN=hidden-value", "sh", "-c", 'echo "is $TOKEN"')
    assert result.out == "is ***\n"


def test_time_outs_and_retries(lease, workspace):
    assert lease("--timeout=200ms", "sleep", "60").returncode == 124
    assert lease("--idle-timeout=200ms", "sleep", "60").returncode == 124
    result = lease.ok("--retries=2", "sh", "-c", "echo >>tries; test $(wc -l <tries) = 3")
    assert "attempt 2 of 3 failed" in result.err


def test_what_the_job_started_ends_with_it(lease):
    result = lease.ok("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!")
    assert not is_alive(int(result.out))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_job_ends_with_its_caller_and_only_then_frees_its_cards(
    lease, machine, workspace, number
):
    script = "trap 'sleep 1; touch saved; exit' TERM; echo ready; while :; do sleep 0.1; done"
    job = lease.start("--accel=habana:2", "sh", "-c", script)
    job.expect("ready")
    job.kill_group(number)
    lease.ok("--accel=habana:2", "test", "-e", "saved")


@pytest.mark.parametrize("with_caller", [False, True])
def test_the_job_does_not_outlive_a_killed_supervisor(lease, machine, with_caller):
    job = lease.start("--accel=habana:2", "sh", "-c", "setsid sleep 600 & echo $PPID $$ $!.; wait")
    supervisor, *processes = map(int, job.expect(".").strip(".\n").split())
    if with_caller:
        job.send_signal(signal.SIGSTOP)
    os.kill(supervisor, signal.SIGKILL)
    if with_caller:
        job.kill()
    else:
        assert job.finish().returncode == 125
    wait_until(lambda: not any(map(is_alive, processes)), "the job's end")
    lease.ok("--accel=habana:2", "--accel-wait=30s", "true")


def test_a_second_job_waits_for_the_cards(lease, machine):
    first = lease.start("--accel=habana:2", *HOLD, stdin=subprocess.PIPE)
    first.expect("ready")
    assert lease("--accel=habana:1", "--accel-wait=100ms", "true").returncode == 124
    second = lease.start("--accel=habana:1", "echo", "mine")
    second.expect("waiting for ", "stderr")
    assert first.finish().returncode == 0
    assert second.finish().out == "mine\n"


def test_the_job_is_told_its_cards(lease, tmp_path):
    Machine(tmp_path).nvidia(2)
    show = ("sh", "-c", "echo cards=$CUDA_VISIBLE_DEVICES; cat")
    first = lease.start("--accel=nvidia:1", *show, stdin=subprocess.PIPE)
    first.expect("cards=")
    second = lease.ok("--accel=nvidia:1", *show, input="").out
    cards = {first.finish().out, second}
    assert len(cards) == 2 and all(re.fullmatch(r"cards=[^,\s]+\n", line) for line in cards)


def test_a_suspended_caller_keeps_no_cards(lease, machine):
    job = lease.start("--accel=habana:2", "--timeout=3s", "sh", "-c", "echo ready; sleep 600")
    job.expect("ready")
    job.send_signal(signal.SIGSTOP)
    lease.ok("--accel=habana:2", "--accel-wait=30s", "true")
    job.send_signal(signal.SIGCONT)
    assert job.finish().returncode == 124


def test_a_reservation_for_a_time(lease, machine, env):
    began = time.monotonic()
    lines = lease.ok("--accel=habana:2", "--for=2s").out.splitlines()
    modules = dict(line.split("=") for line in lines)["HABANA_VISIBLE_MODULES"]
    assert sorted(modules.split(",")) == ["0", "1"]
    lease.ok("--accel=habana:2", "--accel-wait=30s", "true")
    assert time.monotonic() - began >= 2
    wait_until(lambda: not keepers(env), "the keeper's end")

    # This one lasts however slowly the next command starts.
    lease.ok("--accel=habana:2", "--for=1h")
    keeper = the_keeper(env)
    refused = lease("--accel=habana:1", "--accel-wait=0", "true")
    os.kill(keeper, signal.SIGKILL)
    assert refused.returncode == 124 and "held by reservation (user root) " in refused.err


def test_a_reservation_while_a_process_lives(lease, machine, program):
    process = program("cat").start(stdin=subprocess.PIPE)
    lease.ok("--accel=habana:1", f"--while={process.pid}")
    assert are_free(lease, 1) and not are_free(lease, 2)
    process.finish()
    lease.ok("--accel=habana:2", "--accel-wait=30s", "true")


def test_a_reservation_leaves_the_queue_when_its_process_ends(lease, machine, program):
    lease.start("--accel=habana:2", *HOLD, stdin=subprocess.PIPE).expect("ready")
    process = program("cat").start(stdin=subprocess.PIPE)
    reservation = lease.start("--accel=habana:1", f"--while={process.pid}")
    reservation.expect("waiting for ", "stderr")
    process.finish()
    result = reservation.finish()
    assert (result.returncode, result.out) == (125, "") and "the process has ended" in result.err


def test_a_full_folder_refuses_new_jobs_and_serves_those_that_wait(lease, machine, program):
    program("mount").ok("-t", "tmpfs", "-o", "nr_blocks=16", "tmpfs", machine.runtime)
    try:
        first = lease.start("--accel=habana:2", *HOLD, stdin=subprocess.PIPE)
        first.expect("ready")
        jobs = []
        while not jobs or "waiting for " in jobs[-1].expect("\n", "stderr"):
            jobs.append(lease.start("--accel=habana:1", "true"))
        refused = jobs.pop().finish()
        assert refused.returncode == 125 and "the queue is full" in refused.err
        assert len(jobs) > 2 and {job.finish().returncode for job in [first, *jobs]} == {0}
    finally:
        program("umount").ok("--lazy", machine.runtime)


@pytest.mark.parametrize("words, says", [
    ([], "give either a command, --for DURATION or --while PID"),
    (["--for=1h", "true"], "give only one of a command"),
    (["--for=1h", "--while=1"], "--for cannot be used with --while"),
    (["--for=soon"], "--for: "),
    (["--for=0"], "longer than 0s"),
    (["--while=4194305"], "not the id of a running process"),
    (["--for=1h"], "give --accel"),
    (["--for=1h", "--accel=habana:1", "--timeout=1s"], "--timeout needs a command"),
    (["--image", BUSYBOX, "true"], "--image needs a container"),
    (["-v", "/a:/b", "true"], "--volume needs a container"),
    (["--accel=habana:3", "true"], "habana"),
])
def test_refusals(lease, machine, words, says):
    result = lease(*words)
    assert result.returncode == 125 and says in result.err, result


def test_help_lists_only_what_it_takes(lease):
    text = lease.ok("--help").out
    assert "--while" in text and "--idle-timeout" in text and "--volume" not in text


def test_a_dry_run_runs_nothing(lease, machine, workspace):
    shown = lease.ok("--dry-run", "--accel=habana:1", "touch", "made").json()
    assert shown["Cmd"] == ["touch", "made"] and os.listdir(workspace) == []
    assert shown["Env"] == ["HABANA_VISIBLE_MODULES=0"]


def test_its_containers_end_with_it(jobexec, engine, name):
    jobexec.ok("lease", "jobexec", "run", "-d", f"--label=test={name}", "--stop-timeout=0",
               BUSYBOX, "sleep", "600")
    assert engine.containers(label=f"test={name}") == []
