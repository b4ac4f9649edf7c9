"""No job outlives its caller, and no status lies."""

import os
import random
import resource
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cards import Machine
from engine_relay import Relay
from jobs import STUBBORN, TRAPS, Jobs, every_way, kill_with_keeper, supervised_ways
from support import BUSYBOX, wait_until

# Long lines, since an engine takes many seconds to work off a flood of short ones in its log.
FLOOD = "yes $(printf ready%04000d 0)"


@pytest.mark.core
@every_way
def test_a_killed_client_takes_its_job_along(jobs, workspace):
    script = "trap 'echo saving; echo >/w/saved' TERM; echo ready; while :; do sleep 0.1; done"
    job = jobs.start_ready(script, "--stop-timeout=2", "-v", f"{workspace}:/w")
    jobs.the_container()  # Podman passes output on before it counts the container as running.
    job.kill_group()
    jobs.wait_until_gone()
    assert (workspace / "saved").exists()


@pytest.mark.core
@every_way
def test_another_command_leaves_an_orphan_its_grace_period(jobs, jobexec, workspace):
    """It neither removes the container, nor stops it again and waits for that."""
    save = "trap : TERM; echo >/w/saving; until [ -e /w/go ]; do sleep 0.1; done; echo >/w/saved"
    script = f"trap '{save}; exit' TERM; echo ready; while :; do sleep 0.1; done"
    job = jobs.start_ready(script, "--stop-timeout=60", "-v", f"{workspace}:/w")
    jobs.the_container()
    job.kill_group()
    wait_until((workspace / "saving").exists, "the stop signal")
    jobexec.ok("ps")
    (workspace / "go").touch()
    jobs.wait_until_gone()
    assert (workspace / "saved").exists()


@pytest.mark.core
def test_an_orphan_has_a_grace_period_by_default(jobs, workspace):
    script = "trap 'sleep 0.3; echo >/w/saved; exit' TERM; echo ready; sleep 300 & wait"
    job = jobs.start_ready(script, "--init=false", "-v", f"{workspace}:/w")
    jobs.the_container()
    job.kill_group()
    jobs.wait_until_gone()
    assert (workspace / "saved").exists()


@pytest.mark.core
def test_what_a_job_has_detached_is_killed_at_its_end(jobs, jobexec, name):
    """Podman's forced removal is a stop, and a second one leaves the processes running."""
    words = ("run", "-d", "--net=none", "--stop-timeout=600", f"--label=test={name}", BUSYBOX)
    jobexec.ok("lease", "jobexec", *words, "sleep", "600", timeout=60)
    jobs.wait_until_gone()


def test_a_killed_client_stops_a_kept_container_and_keeps_it(jobs, jobexec, engine, name):
    jobs.start_ready(TRAPS, "--name", name).kill_group()
    wait_until(lambda: engine.inspect(name)["State"]["Status"] == "exited", "the job's end")
    jobs.run("true")
    assert jobexec.ok("logs", name).out == "ready\nTERM\n"


def test_the_next_command_removes_what_the_dead_left_and_nothing_else(
    jobs, jobexec, engine, name, env
):
    doomed = jobs.start_ready(TRAPS, "--init=false")
    labels = jobs.the_container()["Config"]["Labels"]
    engine.post("/commit", container=jobs.the_container()["Id"], repo=name)
    kill_with_keeper(doomed, env)

    def create(suffix, image, own):
        body = {"Image": image, "Cmd": ["true"], "Labels": {**own, "test": name}}
        engine.post("/containers/create", body, name=f"{name}-{suffix}")

    owner = labels["jobexec.owner"]
    elsewhere = "0.0." + owner.split(".", 2)[2]
    create("unstarted", BUSYBOX, {"jobexec.owner": owner})
    create("committed", name, {})
    create("elsewhere", BUSYBOX, {"jobexec.owner": elsewhere, "jobexec.scope": elsewhere})
    create("stranger", BUSYBOX, {})
    jobs.run("sleep 300", "-d", "--name", f"{name}-detached")
    jobs.start_ready(TRAPS, "--rm", "--name", f"{name}-alive")

    jobs.run("true")

    kept = {"committed", "elsewhere", "stranger", "detached", "alive"}
    # Another test's command may be the one that is just removing them.
    wait_until(lambda: {c["Names"][0].split("-")[-1] for c in jobs.containers()} == kept)


def test_a_name_is_taken_over_from_a_dead_clients_job(jobs, name):
    flags = ["--rm", "--name", name, "--stop-timeout=2"]
    first = jobs.start_ready(STUBBORN, *flags)
    first.kill_group()
    first.wait()
    assert jobs.run("echo again", *flags).out == "again\n"


def test_kills_at_random_moments(jobexec, engine, name, env):
    """Each kill falls somewhere between before the create and after the exit."""
    ways = [Jobs(jobexec, engine, name, way) for way in ("socket", "socket", "stream", "plain")]
    workers = 4

    def time_one(jobs):
        began = time.monotonic()
        assert jobs.run("true").returncode == 0
        return time.monotonic() - began

    def kill_one(choice):
        jobs, script, delay = choice
        job = jobs.start(script, "--stop-timeout=1")
        time.sleep(delay)
        job.kill_group()
        return job.finish().returncode

    chance = random.Random(20270102)
    scripts = ["true", "trap exit TERM; sleep 300 & wait"]
    with ThreadPoolExecutor(workers) as pool:
        # One slow moment of the machine must not stretch the whole test.
        span = min(sorted(pool.map(time_one, ways * 2))[workers], 2)
        choices = [
            (chance.choice(ways), chance.choice(scripts), chance.uniform(0, span))
            for _ in range(300)
        ]
        codes = list(pool.map(kill_one, choices))

    assert set(codes) <= {0, -signal.SIGKILL}
    wait_until(lambda: not ways[0].containers(status="running"), "every job to end")
    assert ways[0].run("true").returncode == 0
    # Docker 20.10 may go on listing a container that it has removed.
    wait_until(
        lambda: not any(engine.inspect(listed["Id"]) for listed in ways[0].containers()),
        "the engine to finish its removals",
    )
    assert not os.listdir(f"{env['TMPDIR']}/jobexec-{os.getuid()}")


@pytest.mark.core
@pytest.mark.parametrize(
    "way, number",
    [("socket", signal.SIGINT), ("stream", signal.SIGTERM), ("plain", signal.SIGHUP)],
)
def test_a_signal_is_passed_on_and_is_the_exit_code(jobs, number):
    job = jobs.start_ready(TRAPS)
    job.send_signal(number)
    result = job.finish()
    assert (result.returncode, result.out) == (128 + number, f"ready\n{number.name[3:]}\n")
    assert f"cancelled by {number.name}" in result.err
    assert not jobs.containers()


@every_way
def test_the_grace_period_is_enforced(jobs):
    job = jobs.start_ready(STUBBORN, "--stop-timeout=1")
    began = time.monotonic()
    job.terminate()
    assert job.finish().returncode == 143
    assert time.monotonic() - began >= 1 and not jobs.containers()


def test_a_second_signal_kills_at_once(jobs):
    job = jobs.start_ready(STUBBORN, "--stop-timeout=300")
    job.send_signal(signal.SIGINT)
    job.terminate()
    assert job.finish(timeout=60).returncode == 130


def test_a_child_keeps_its_grace_when_the_shell_above_it_dies(jobs):
    child = "trap 'sleep 0.5; echo saved; exit' TERM; echo ready; sleep 300 & wait"
    job = jobs.start_ready(f'bash -c "{child}"; true')
    job.terminate()
    assert job.finish().out == "ready\nsaved\n"


def test_nohup(jobs):
    job = jobs.start_ready("echo ready; read line; echo $line", "-i", wrap=["nohup"], stdin=-1)
    job.send_signal(signal.SIGHUP)
    result = job.finish(b"alive\n")
    assert (result.returncode, result.out) == (0, "ready\nalive\n")


@every_way
@pytest.mark.parametrize("script", [FLOOD, TRAPS], ids=["loud", "quiet"])
def test_a_reader_that_leaves_ends_the_job(jobs, script):
    job = jobs.start_ready(script, "--stop-timeout=1")
    job.stdout.close()
    assert job.wait(60) == 141 and not jobs.containers()


def test_a_reader_on_a_socket_leaves_a_quiet_job(jobs):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        job = jobs.start(TRAPS, stdout=theirs)
        assert ours.recv(100) == b"ready\n"
    assert job.wait(60) == 141


def test_a_reader_that_leaves_after_the_last_line_changes_nothing(shell, engine):
    line = f"jobexec run --net=host {BUSYBOX} echo found | grep -q found"
    assert shell(f"set -o pipefail; {line}").returncode == 0


@every_way
def test_a_stalled_reader_delays_no_timer(jobs):
    job = jobs.start(FLOOD, "--timeout=4s", "--idle-timeout=3s", "--stop-timeout=1")
    assert job.wait(60) == 124 and not jobs.containers()
    assert "(--timeout)" in job.finish().err


def test_the_idle_timeout_counts_from_the_last_output(jobs):
    result = jobs.run("for i in 1 2 3 4 5 6; do echo $i; sleep 0.5; done; sleep 300",
                      "--idle-timeout=2s")
    assert (result.returncode, result.out.split()[-1]) == (124, "6")
    assert "no output for 2s (--idle-timeout)" in result.err


def test_a_frozen_container_is_still_ended(jobs, engine):
    job = jobs.start_ready(TRAPS, "--stop-timeout=0")
    engine.post(f"/containers/{jobs.the_container()['Id']}/pause")
    job.terminate()
    assert job.finish().returncode == 143 and not jobs.containers()


def test_a_supervisor_that_cannot_wait_ends_the_job(jobs):
    job = jobs.start_ready(STUBBORN)
    supervisor = jobs.the_container()["State"]["Pid"]
    # poll() refuses more descriptors than the limit. The signal makes it poll anew.
    resource.prlimit(supervisor, resource.RLIMIT_NOFILE, (1, 1))
    os.kill(supervisor, signal.SIGWINCH)
    assert job.finish().returncode == 137 and not jobs.containers()


HOG = "tail /dev/zero"


@every_way
def test_out_of_memory_is_named_with_its_limit(jobs, engine, way):
    limit = ["--memory=32m", "--memory-swap=32m"]

    def after_a_childs_death(script):
        job = jobs.start(f"{HOG}; cat; {script}", "-i", *limit, stdin=subprocess.PIPE)
        # The engine drops its own report if the container ends before that is made.
        reports = {"container": [jobs.the_container()["Id"]], "event": ["oom"]}
        wait_until(lambda: engine.get("/events", since=1, until=time.time(), filters=reports))
        return job.finish()

    # Without a supervisor, that report is all that tells of the cause.
    last = f"exec {HOG}"
    whole = after_a_childs_death(last) if way == "plain" else jobs.run(last, *limit)
    assert whole.returncode == 137 and "out of memory" in whole.err and "32 MiB" in whole.err
    child = after_a_childs_death("exit 3")
    assert child.returncode == 3 and "a process of the job was killed" in child.err


def test_a_death_by_signal_is_named(jobs):
    crash = jobs.run("kill -SEGV $$")
    assert crash.returncode == 139 and "killed by SIGSEGV (segmentation fault)" in crash.err
    killed = jobs.run("kill -KILL $$", "--memory=32m")
    assert killed.returncode == 137 and "SIGKILL" in killed.err and "memory" not in killed.err
    assert "/dev/shm holds only 64 MiB" in jobs.run("kill -BUS $$").err
    assert "shm" not in jobs.run("kill -BUS $$", "--ipc=host").err


@pytest.mark.core
@every_way
def test_a_container_killed_from_outside(jobs, engine):
    job = jobs.start_ready(TRAPS)
    engine.end(jobs.the_container()["Id"], "kill")
    result = job.finish()
    assert result.returncode == 137 and "SIGKILL" in result.err


@supervised_ways
def test_the_engines_stop_reaches_the_job(jobs, engine):
    job = jobs.start_ready("trap 'exit 5' TERM; echo ready; sleep 300 & wait")
    engine.end(jobs.the_container()["Id"], "stop")
    assert job.finish().returncode == 5


@pytest.mark.parametrize("way", ["stream"])
def test_a_job_cannot_report_its_own_success(jobs):
    ended = struct.pack("3I48x", 15, 1, 48)
    text = "".join(f"\\x{byte:02x}" for byte in ended)
    result = jobs.run(f"printf '{text}' >/proc/1/fd/5; sleep 300")
    assert result.returncode == 125 and "what its supervisor never would" in result.err
    assert not jobs.containers()


@pytest.mark.parametrize("way", ["socket", "plain"])
def test_a_lost_engine_is_never_a_success(jobs, engine, tmp_path, way):
    relay = Relay(tmp_path / "relay", engine.socket)
    job = jobs.start_ready(TRAPS, env={"DOCKER_HOST": f"unix://{tmp_path}/relay"})
    relay.cut()
    result = job.finish()
    assert result.returncode == 125 and "lost the engine" in result.err
    if way == "plain":
        jobs.run("true")
    jobs.wait_until_gone()


@pytest.mark.core
def test_a_supervisor_that_missed_its_clients_death_is_told(jobs, engine, tmp_path):
    relay = Relay(tmp_path / "relay", engine.socket, passes_ends=False)
    # With no folder for a socket, the supervisor has only the attach stream.
    env = {"DOCKER_HOST": f"unix://{tmp_path}/relay", "TMPDIR": "/dev/null"}
    job = jobs.start_ready(TRAPS, env=env)
    job.kill_group()
    job.wait()
    jobs.run("true")
    jobs.wait_until_gone()
    relay.cut()


def test_a_limit_of_the_system_is_named_as_the_cause(jobexec, engine, tmp_path):
    (tmp_path / "large.env").write_text("".join(f"V{n}={'x' * 100_000}\n" for n in range(70)))
    result = jobexec("run", "--env-file", tmp_path / "large.env", BUSYBOX, "true")
    assert result.returncode == 125 and "variables are together more than" in result.err

    Machine(tmp_path).habana()
    for limit in range(8, 17):
        wrap = ["sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh"]
        result = jobexec("lease", "--accel", "habana:1", "true", wrap=wrap)
        assert result.returncode == 0 or "open files" in result.err, result.err
