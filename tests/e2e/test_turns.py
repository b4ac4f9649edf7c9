"""Who gets which cards, and when: pipeline jobs, nesting, shares, the queue's rule, priorities.

Most jobs run on the host, which needs no engine.
"""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from cards import gpu_uuid
from support import BUSYBOX, wait_until

SHOW = "echo has=$CUDA_VISIBLE_DEVICES$NVIDIA_VISIBLE_DEVICES."


@pytest.fixture
def hold(lease):
    """hold(COUNT, OPTION...) starts a host job that keeps its cards until finish() is called."""

    def start(count, *options, **more):
        words = (f"--accel=nvidia:{count}", *options, "sh", "-c", f"{SHOW}; cat")
        return lease.start(*words, stdin=subprocess.PIPE, **more)

    return start


def indices(text):
    uuids = text.strip().removeprefix("has=").rstrip(".").split(",")
    return [int(uuid[4:12], 16) for uuid in uuids]


def cards_of(job):
    return indices(job.expect(".\n"))


def running(job):
    cards_of(job)
    return job


def waiting(job):
    job.expect("waiting for ", "stderr")
    return job


def variables(request):
    return dict(entry.split("=", 1) for entry in request["Env"])


def test_dockers_words_take_turns_in_run_and_through_the_link(
    jobexec, machine, program, installed, tmp_path
):
    machine.nvidia(2)
    (tmp_path / "docker").symlink_to(installed / "jobexec")
    words = ("run", "-i", "--rm", "--gpus=1", BUSYBOX, "sh", "-c", f"{SHOW}; cat")
    first = jobexec.start(*words, stdin=subprocess.PIPE)
    second = program(tmp_path / "docker").start(*words, stdin=subprocess.PIPE)
    held = cards_of(first)
    assert sorted(held + cards_of(second)) == [0, 1]
    third = waiting(program(tmp_path / "docker").start(*words, stdin=subprocess.PIPE))
    first.finish()
    assert cards_of(third) == held


def test_an_engine_on_the_network_gets_dockers_words_as_they_are(jobexec, machine):
    machine.nvidia(2)
    elsewhere = {"DOCKER_HOST": "tcp://docker:2376"}
    for options, count in [((), 1), (("--accel-wait=1h",), 0)]:
        shown = jobexec.ok("run", "--dry-run", "--gpus=1", *options, BUSYBOX, env=elsewhere).json()
        assert shown["HostConfig"]["DeviceRequests"][0]["Count"] == count


def test_the_containers_of_one_ci_job_share_cards(machine, program, hold, tmp_path, name):
    machine.nvidia(4)
    other = cards_of(hold(2))
    worker = program(shutil.copy("/bin/bash", tmp_path / "Runner.Worker"))
    job = worker.start("-ec", f"""
        jobexec run -d --rm --name {name} --stop-timeout=0 --gpus=1 {BUSYBOX} sleep 300 >/dev/null
        jobexec exec {name} sh -c '{SHOW}'; read
        jobexec run --gpus=1 {BUSYBOX} sh -c '{SHOW}'
        jobexec run --gpus=2 {BUSYBOX} sh -c '{SHOW}'
        jobexec rm -f {name}; true
    """, stdin=subprocess.PIPE)
    server = cards_of(job)
    # The job is running, so its next container does not stand behind a job that waits for it.
    waiting(hold(4, "--priority=9"))
    lines = job.finish(input=b"\n").out.split()
    assert indices(lines[-3]) == server and not set(server) & set(other)
    assert sorted(indices(lines[-2]) + other) == [0, 1, 2, 3]


def test_two_ci_jobs_that_need_each_others_cards_do_not_both_wait(machine, program, tmp_path, name):
    machine.nvidia(2)
    worker = program(shutil.copy("/bin/bash", tmp_path / "Runner.Worker"))
    script = f"""
        jobexec run -d --rm --name $0 --stop-timeout=0 --gpus=1 {BUSYBOX} sleep 300 >/dev/null
        echo up; read; jobexec run --gpus=all {BUSYBOX} true; echo code=$?; jobexec rm -f $0; true
    """
    jobs = [worker.start("-c", script, f"{name}-{n}", stdin=subprocess.PIPE) for n in range(2)]
    for job in jobs:
        job.expect("up")
    os.write(jobs[0].stdin.fileno(), b"\n")
    waiting(jobs[0])
    late = jobs[1].finish(input=b"\n")
    assert "code=125" in late.out and "waits for the cards of this one" in late.err
    assert "code=0" in jobs[0].finish().out


def test_accel_all_narrows_all_and_renumbers(jobexec, machine, hold):
    machine.nvidia(4).habana().neuron(4)

    def plan(*options, **more):
        return jobexec.ok("run", "--dry-run", *options, BUSYBOX, **more).json()

    gaudi = ("--runtime=habana", "-e", "HABANA_VISIBLE_DEVICES=all")
    assert variables(plan(*gaudi)) == {"HABANA_VISIBLE_DEVICES": "all"}
    pair = {"HABANA_VISIBLE_DEVICES": "4,5", "HABANA_VISIBLE_MODULES": "0,1"}
    assert variables(plan(*gaudi, env={"JOBEXEC_ACCEL_ALL": "2"})) == pair
    assert variables(plan("--accel-all=2", "--accel=habana")).items() > pair.items()
    assert variables(plan("--accel-all=9", *gaudi)) == {"HABANA_VISIBLE_DEVICES": "all"}
    second = variables(plan("--accel-all=2", "--runtime=habana", "-eHABANA_VISIBLE_MODULES=1"))
    assert second == {"HABANA_VISIBLE_DEVICES": "4", "HABANA_VISIBLE_MODULES": "1"}
    devices = plan("--accel-all=1", "--device=/dev/neuron0", "--device=/dev/null")["HostConfig"]
    assert [device["PathOnHost"] for device in devices["Devices"]] == ["/dev/null", "/dev/neuron0"]
    late = jobexec("run", "--accel-all=2", "--gpus=device=2", BUSYBOX, "true")
    assert late.returncode == 125 and "gives it 2 cards, numbered from 0" in late.err
    whole = jobexec.ok("run", "--dry-run", "--accel-all=2", "--gpus=all", "--privileged", BUSYBOX)
    assert "takes them all" in whole.err

    assert cards_of(hold(2)) == [0, 1]
    for gpus, given in [("all", [2, 3]), ("device=1", [3])]:
        result = jobexec.ok("run", "--accel-all=2", f"--gpus={gpus}", BUSYBOX, "sh", "-c", SHOW)
        assert indices(result.out) == given


def test_a_nested_job_is_served_from_its_parent(jobexec, machine, hold):
    machine.nvidia(4)
    assert cards_of(hold(2)) == [0, 1]
    parent = jobexec.start("lease", "--accel=nvidia:2", "bash", "-c", f"""
        echo ready; read
        jobexec lease --accel=nvidia sh -c '{SHOW}'
        jobexec run --gpus=all {BUSYBOX} sh -c '{SHOW}'
        env -u JOBEXEC_LEASE -u JOBEXEC_SCOPE jobexec run --gpus=device=1 {BUSYBOX} sh -c '{SHOW}'
        jobexec lease --accel=nvidia:1 jobexec lease --accel=nvidia sh -c '{SHOW}'
        jobexec lease --accel=nvidia:3 true; echo $?
        jobexec lease --accel=nvidia:1 --while=$$ >/dev/null
        jobexec lease --accel=nvidia:2 true; echo $?
    """, stdin=subprocess.PIPE)
    parent.expect("ready\n")
    waiting(hold(4))
    result = parent.finish(input=b"\n")
    *given, large, later = result.out.split()[-6:]
    assert [indices(line) for line in given] == [[2, 3], [2, 3], [3], [2]]
    assert (large, later) == ("125", "125") and "inside a lease of only nvidia:2,3" in result.err


def test_children_of_one_lease_take_turns(lease, machine):
    machine.nvidia(4)
    child = f"mkdir $CUDA_VISIBLE_DEVICES && {SHOW} && sleep 0.1 && rmdir $CUDA_VISIBLE_DEVICES"
    script = f"seq 6 | xargs -P6 -I% jobexec lease --accel=nvidia:1 sh -c '{child}'"
    lines = lease.ok("--accel=nvidia:2", "sh", "-c", script).out.split()
    assert len(lines) == 6 and {index for line in lines for index in indices(line)} <= {0, 1}


def test_an_outside_variable_limits_the_choice(lease, machine, hold):
    machine.nvidia(4)
    slurm = {"CUDA_VISIBLE_DEVICES": "1,3"}
    assert indices(lease.ok("--accel=nvidia", "sh", "-c", SHOW, env=slurm).out) == [1, 3]
    assert sorted(cards_of(hold(1, env=slurm)) + cards_of(hold(1, env=slurm))) == [1, 3]
    waiting(hold(1, env=slurm))
    assert cards_of(hold(2)) == [0, 2]
    for count, value, says in [(3, "1,3", "only nvidia:1,3"), (1, "", "no card")]:
        result = lease(f"--accel=nvidia:{count}", "true", env={"CUDA_VISIBLE_DEVICES": value})
        assert result.returncode == 125 and f"CUDA_VISIBLE_DEVICES leaves it {says}" in result.err


def test_a_variable_that_would_hide_the_cards_is_refused(jobexec, machine):
    machine.nvidia(4)
    for words in (
        ("run", "--accel=nvidia:2", "-eCUDA_VISIBLE_DEVICES=2,3", BUSYBOX),
        ("run", "--gpus=2", "-eCUDA_VISIBLE_DEVICES=2", BUSYBOX),
        ("lease", "--accel=nvidia:2", "-eCUDA_VISIBLE_DEVICES=0"),
    ):
        result = jobexec(*words, "true")
        assert result.returncode == 125 and "would hide the job's 2 leased cards" in result.err
    jobexec.ok("run", "--dry-run", "--accel=nvidia:2", "-eCUDA_VISIBLE_DEVICES=1", BUSYBOX)
    inner = ("jobexec", "run", "--dry-run", "--gpus=all", "-eCUDA_VISIBLE_DEVICES", BUSYBOX)
    given = variables(jobexec.ok("lease", "--accel=nvidia:2", *inner).json())
    assert given["CUDA_VISIBLE_DEVICES"] == given["NVIDIA_VISIBLE_DEVICES"]
    shown = jobexec.ok("lease", "--dry-run", "--accel=nvidia:1", "true").json()
    assert variables(shown)["CUDA_VISIBLE_DEVICES"] == gpu_uuid(0)


def test_jobs_that_agree_share_a_card(lease, machine, hold):
    machine.nvidia(1).habana(1)
    first = running(hold(1, "--accel-share=3"))
    machine.open_node("/dev/nvidia0")
    second = running(hold(1, "--accel-share=2"))
    third = waiting(hold(1, "--accel-share=3"))
    assert lease("--accel=nvidia", "--accel-wait=0", "true").returncode == 124
    second.finish()
    running(third)
    assert first.poll() is None
    result = lease("--accel=habana", "--accel-share=2", "true")
    assert result.returncode == 125 and "leave out --accel-share" in result.err


def test_idle_cards_serve_later_jobs_while_the_first_is_blocked_by_earlier_ones(machine, hold):
    machine.nvidia(4)
    early = running(hold(1))
    large = waiting(hold(4))
    passer = running(hold(1))
    early.finish()
    late = waiting(hold(1))
    assert f"pid {large.pid}), which waits for 4" in late.expect("\n", "stderr")
    passer.finish()
    running(large).finish()
    running(late)


def has_overdue_waiter(machine):
    entries = machine.runtime.glob("jobexec.cards-nvidia-queue.*")
    return any(json.loads(entry.read_text()).get("overdue") for entry in entries)


def test_priority_orders_the_waiters_and_starves_nobody(machine, hold):
    machine.nvidia(1)
    holder = running(hold(1))
    jobs = [waiting(hold(1, f"--priority={priority}")) for priority in [0, 0, 1, *[5] * 9]]
    for number in [*range(3, 11), 0, 11, 2, 1]:
        if number == 0:
            wait_until(lambda: has_overdue_waiter(machine), "the oldest to hear of eight others")
        assert holder.finish().returncode == 0
        holder = running(jobs[number])
    assert holder.finish().returncode == 0


def wakings(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])


def asleep(machine):
    entries = machine.runtime.glob("jobexec.*-queue.*")
    return sum(entry.stat().st_mtime == 2**31 - 1 for entry in entries)


def test_far_waiters_sleep_and_wake_when_those_before_them_die(machine, hold):
    machine.nvidia(1)
    first = running(hold(1))
    jobs = [waiting(hold(1)) for _ in range(12)]
    wait_until(lambda: asleep(machine) == 9)
    before = wakings(jobs[-1])
    first.finish()
    for job in jobs[:2]:
        running(job).finish()
    running(jobs[2])
    assert wakings(jobs[-1]) - before <= 2
    for job in reversed(jobs[2:-1]):
        job.kill()
    running(jobs[-1])


def test_a_sleeper_goes_on_when_all_watchers_are_suspended(machine, hold):
    machine.nvidia(1)
    first = running(hold(1))
    jobs = [waiting(hold(1)) for _ in range(4)]
    wait_until(lambda: asleep(machine) == 1)
    for job in jobs[:3]:
        job.send_signal(signal.SIGSTOP)
    first.finish()
    running(jobs[3])


def test_the_queue_outlasts_a_clean_up_of_its_folder(machine, hold):
    machine.nvidia(1)
    first = running(hold(1))
    jobs = [waiting(hold(1)) for _ in range(5)]
    wait_until(lambda: asleep(machine) == 2)
    names = {entry.name for entry in machine.runtime.glob("jobexec.cards-*")}
    shutil.rmtree(machine.runtime.rename(machine.runtime.with_name("removed")))
    wait_until(lambda: {entry.name for entry in machine.runtime.glob("jobexec.cards-*")} == names)
    for job in [first, *jobs]:
        assert job is first or running(job)
        job.finish()
