"""Pipeline jobs behind `jobexec proxy`, and behind a host job's own socket."""

import json
import os
import random
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import pytest
from cards import Machine
from engine_relay import Relay
from jobs import keepers
from pipelines import JENKINS_INSIDE, SHOW_CARDS, GitLabJob, cards_in
from support import BUSYBOX, GIT_IMAGE, OTHER_USER, ROOT, USER, give_to, wait_until, write_files

pytest_plugins = ["pipelines", "workflow_support"]

RUN = ("run", "--rm", "--network=none")
# In one job of four, its runner or the proxy is killed.
CROWD_JOBS = int(os.environ.get("JOBEXEC_TEST_PROXY_JOBS", "8"))


@pytest.fixture
def machine(machine):
    return machine.nvidia(4)


def hold(jobexec, count, vendor="nvidia"):
    """A job that holds cards until it is finished."""
    job = jobexec.start("lease", f"--accel={vendor}:{count}", "sh", "-c", "echo ready; cat",
                        stdin=subprocess.PIPE)
    job.expect("ready")
    return job


def are_free(jobexec, count=4):
    return jobexec("lease", f"--accel=nvidia:{count}", "--accel-wait=0", "true").returncode == 0


def left_over(engine, name):
    return engine.containers(name=name) + engine.get("/networks", filters={"name": [name]})


def compose_file(name, services):
    service = {"image": BUSYBOX, "gpus": "all", "command": ["sh", "-c", SHOW_CARDS]}
    project = {"name": name, "services": {key: service | more for key, more in services.items()}}
    return {"compose.yml": json.dumps(project).replace("$", "$$")}


# Cards


@pytest.mark.parametrize("vendor, options, script", [
    ("habana", "--runtime=habana -e HABANA_VISIBLE_DEVICES=all", "echo $HABANA_VISIBLE_DEVICES"),
    ("nvidia", "--runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=0,1", "echo $NVIDIA_VISIBLE_DEVICES"),
    ("nvidia", "--gpus=2", "echo $NVIDIA_VISIBLE_DEVICES"),
])
def test_each_gets_cards_of_its_own(proxy, docker, tmp_path, name, vendor, options, script):
    getattr(Machine(tmp_path), vendor)(4)
    env = proxy.start("--accel-all=2").env
    words = (*RUN, "-i", f"-ltest={name}", *options.split(), BUSYBOX, "sh", "-c", f"{script}; cat")
    jobs = [docker.start(*words, env=env, stdin=subprocess.PIPE) for _ in range(2)]
    first, second = (set(job.expect("\n").strip().split(",")) for job in jobs)
    assert len(first) == len(second) == 2 and not first & second
    third = docker.start(*words, env=env)
    proxy.says("waiting for")
    jobs[1].finish()
    assert set(third.finish().out.strip().split(",")) == second


@pytest.mark.parametrize("vendor, options", [
    ("neuron", "--device=/dev/neuron0"),
    ("rocm", "--device=/dev/kfd --device=/dev/dri"),
])
def test_device_nodes_are_replaced(proxy, docker, engine, tmp_path, name, vendor, options):
    """The engine has no such nodes, so these containers cannot start."""
    getattr(Machine(tmp_path), vendor)(2)
    env = proxy.start("--accel-all=1").env
    holder = hold(proxy.jobexec, 1, vendor)
    docker.ok("create", "--name", name, *options.split(), BUSYBOX, env=env)
    nodes = {device["PathOnHost"] for device in engine.inspect(name)["HostConfig"]["Devices"]}
    assert nodes - {"/dev/kfd"} in ({"/dev/neuron1"}, {"/dev/dri/renderD129"})
    holder.finish()


def test_a_container_from_elsewhere_waits_and_keeps_its_cards_over_a_restart(
    proxy, machine, jobexec, docker, name
):
    words = (machine.label(), "--network=none", "--gpus=4", BUSYBOX, "sleep", "600")
    docker.ok("create", "--name", name, *words)
    holder = hold(jobexec, 1)
    start = docker.start("start", name, env=proxy.start("--accel-all=2").env)
    proxy.says("waiting for nvidia:0,1,2,3")
    holder.finish()
    assert start.finish().returncode == 0
    waiter = jobexec.start("lease", "--accel=nvidia:1", "true")
    waiter.expect("waiting for", "stderr")
    docker.ok("restart", "-t0", name, env=proxy.env)
    assert waiter.poll() is None
    docker.ok("kill", name, env=proxy.env)
    assert waiter.finish().returncode == 0


def test_a_container_that_is_never_started_frees_its_cards(proxy, machine, jobexec, docker, name):
    docker.ok("create", "--name", name, "--gpus=all", BUSYBOX, env=proxy.start().env)
    jobexec.ok("lease", "--accel=nvidia:4", "true")


def test_a_client_that_goes_away_leaves_the_queue(proxy, machine, jobexec, docker, engine, name):
    holder = hold(jobexec, 4)
    client = docker.start(*RUN, "--name", name, "--gpus=all", BUSYBOX, env=proxy.start().env)
    proxy.says("waiting for all nvidia cards")
    client.kill()
    wait_until(lambda: (BUSYBOX, "cancelled") in [(j["name"], j["state"]) for j in proxy.jobs()])
    holder.finish()
    assert are_free(jobexec) and not engine.inspect(name)


def test_a_stopped_container_holds_nothing_and_waits_again(proxy, machine, jobexec, docker, name):
    env = proxy.start("--accel-all=2").env
    other = hold(jobexec, 2)
    words = ("run", "--name", name, "--network=none", "--gpus=all", BUSYBOX, "sh", "-c", SHOW_CARDS)
    first = docker.ok(*words, env=env)
    assert are_free(jobexec, 2)
    # With the first two cards free and its own two taken, it must wait.
    on_its_cards = hold(jobexec, 2)
    other.finish()
    again = docker.start("start", "-a", name, env=env)
    proxy.says("waiting for")
    on_its_cards.finish()
    assert cards_in(again.finish().out) == cards_in(first.out)


def test_no_start_on_cards_that_were_taken_since_the_create(proxy, machine, docker, engine, name):
    words = (f"-ltest={name}", "--network=none", "--gpus=all", BUSYBOX, "sleep", "600")
    env = proxy.start().env
    docker.ok("create", "--name", f"{name}-rival", machine.label(), *words)
    docker.ok("create", "--name", name, *words, env=env)
    docker.ok("start", f"{name}-rival")
    start = docker.start("start", name, env=env)
    # On a slow machine the new container has let go of its cards, and waits for them again.
    wait_until(lambda: start.poll() is not None or any(machine.runtime.glob("*-queue.*")))
    assert engine.inspect(name)["State"]["Status"] == "created"
    assert start.poll() is None or f"{name}-rival has taken the cards" in start.finish().err


def test_the_time_out_and_a_cancel(proxy, machine, jobexec, docker, name):
    words = (*RUN, "--init", "--name", name, "--gpus=1", BUSYBOX, "sh", "-c", "echo up; sleep 600")
    assert docker(*words, env=proxy.start("--timeout=500ms").env).returncode == 143
    proxy.says("--timeout of 500ms")
    (job,) = wait_until(lambda: [job for job in proxy.jobs() if job["exit_code"]])
    assert (job["state"], job["exit_code"], len(job["devices"])) == ("failure", 124, 1)

    proxy.kill()
    client = docker.start(*words, env=proxy.start().env)
    client.expect("up")
    (job,) = wait_until(lambda: [job for job in proxy.jobs() if job["state"] == "running"])
    jobexec.ok("cancel", job["id"])
    assert client.finish().returncode == 143


def test_a_job_keeps_its_line_in_jobs_over_a_restart(proxy, machine, jobexec, docker, name):
    words = (*RUN, "-di", "--name", name, "--gpus=1", BUSYBOX, "sh", "-c", "read x; exit 3")
    docker.ok(*words, env=proxy.start().env)
    (job,) = wait_until(lambda: [job for job in proxy.jobs() if job["state"] == "running"])
    waiter = jobexec.start("wait", job["id"])
    proxy.kill()
    assert [each["state"] for each in proxy.jobs()] == ["running"]
    proxy.start()
    live = Path(jobexec.env["XDG_STATE_HOME"], "jobexec/live", job["id"])
    wait_until(lambda: live.exists() and f".{proxy.process.pid}." in live.read_text())
    docker("attach", name, input="\n", env=proxy.env)
    assert waiter.finish().returncode == 3
    (ended,) = proxy.jobs()
    assert all(ended[key] == job[key] for key in ("id", "started", "devices"))


def test_the_time_out_holds_with_no_proxy(proxy, machine, jobexec, docker, engine, name):
    words = (*RUN, "-d", "--init", "--name", name, "--gpus=4", BUSYBOX, "sleep", "600")
    docker.ok(*words, env=proxy.start("--timeout=2s").env)
    proxy.kill()
    jobexec.ok("lease", "--accel=nvidia:4", "--accel-wait=1m", "true")
    wait_until(lambda: not engine.inspect(name))


def test_a_job_that_is_gone_before_its_start_is_answered(
    proxy, machine, docker, engine, tmp_path, name
):
    class LateAnswer(Relay):
        def _copy(self, source, sink):
            if source.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 204":
                wait_until(lambda: not engine.inspect(name))
            super()._copy(source, sink)

    relay = LateAnswer(tmp_path / "relay", engine.socket)
    proxy.start(env={"DOCKER_HOST": f"unix://{tmp_path}/relay"})
    docker.ok(*RUN, "-d", "--name", name, "--gpus=1", BUSYBOX, "true", env=proxy.env)
    (job,) = wait_until(lambda: [job for job in proxy.jobs() if job["seconds"] is not None
                                 and job["state"] != "running"])
    relay.cut()
    assert (job["state"], job["exit_code"]) == ("success", 0)


def test_a_failure_counts_for_more_than_a_stop(proxy, machine, docker, name):
    env = proxy.start().env
    words = ("run", "-di", "--network=none", f"-lcom.docker.compose.project={name}", "--gpus=1")
    for service in ("server", "client"):
        docker.ok(*words, "--name", f"{name}-{service}", BUSYBOX, "sh", "-c", "read x; exit 3",
                  env=env)
    docker.ok("kill", f"{name}-server", env=env)
    docker("attach", f"{name}-client", input="\n", env=env)
    (job,) = wait_until(lambda: [job for job in proxy.jobs() if job["exit_code"]])
    assert (job["state"], job["exit_code"]) == ("failure", 3)


def test_jobexec_itself_behind_the_proxy_takes_one_lease(proxy, machine, jobexec, name):
    env = proxy.start().env
    run = jobexec.ok(*RUN, "--accel=nvidia:4", BUSYBOX, "sh", "-c", SHOW_CARDS, env=env)
    script = f"docker run --name {name} --network=none --gpus=all {BUSYBOX} sh -c '{SHOW_CARDS}'"
    script += f"; docker start -a {name}"
    lease = jobexec.ok("lease", "--accel=nvidia:3", "sh", "-c", script, env=env)
    assert [len(cards) for cards in cards_in(run.out + lease.out)] == [4, 3, 3]


# The CI systems


def test_github_jobs_run_side_by_side(proxy, machine, runner, jobexec, engine, name):
    proxy.start("--accel-all=2")
    runners = [runner(USER), runner(OTHER_USER)]
    step = f"mkdir -p out/deep; touch out/deep/file; {SHOW_CARDS}; cat"
    jobs = [each.job(step, env={"SERVICE": SHOW_CARDS}, stdin=subprocess.PIPE) for each in runners]
    for each in runners:
        wait_until((each.work / "widgets/widgets/out/deep/file").exists)
    titles = {f"acme/widgets run {job.pid} job test" for job in jobs}
    wait_until(lambda: {job["name"] for job in proxy.jobs() if job["state"] == "running"} == titles)
    devices = jobexec.ok("devices").out
    assert all(title in devices for title in titles) and "widgets, Runner.Worker" in devices

    results = [job.finish() for job in jobs]
    # Each ends by removing its workspace, which root's folder would prevent.
    assert [result.returncode for result in results] == [0, 0], results
    (a_service, a_job), (b_service, b_job) = (cards_in(result.out) for result in results)
    assert a_service == a_job and b_service == b_job and len(a_job | b_job) == 4
    assert not left_over(engine, name)


@pytest.mark.parametrize("user", [None, USER], ids=["as-root", "as-a-user"])
def test_files_are_back_before_the_next_step(proxy, runner, tmp_path, user):
    give_to(USER, tmp_path / "workspace")
    proxy.socket = tmp_path / "workspace/proxy.sock"
    proxy.env["DOCKER_HOST"] = f"unix://{proxy.socket}"
    proxy.start(user=user)
    step = runner(USER).start(f"""set -e
        docker run --rm --network=none -v "$PWD/new/out:/out" {BUSYBOX} mkdir -p /out/a/b
        stat -c %U new new/out/a/b; rm -r new""")
    result = step.finish()
    assert (result.returncode, result.out) == (0, f"{USER.pw_name}\n" * 2), result.err


@pytest.mark.core
@pytest.mark.parametrize("fate", ["runs", "is killed", "is restarted"])
def test_a_killed_runner_leaves_nothing(proxy, machine, runner, jobexec, engine, name, fate):
    proxy.start()
    killed = runner(USER)
    # Podman starts no container with --gpus here.
    options = "" if engine.kind == "podman" else "--gpus=all"
    job = killed.job("mkdir -p a/b; echo up; sleep 600", options)
    job.expect("up\n")
    if fate != "runs":
        proxy.kill()
    if fate == "is restarted":
        proxy.start()
    assert engine.kind == "podman" or not are_free(jobexec, 1)
    job.kill_group()
    wait_until(lambda: not left_over(engine, name) and not killed.foreign_files())
    jobexec.ok("lease", "--accel=nvidia:4", "true")


def test_a_job_goes_on_after_the_proxy_and_its_keeper_are_killed(proxy, machine, runner, name, env):
    proxy.start("--accel-all=3")
    job = runner(USER).start(f"""set -e
        docker run -d --name {name} --network=none --gpus=all -v "$PWD:/w" {BUSYBOX} sleep 600
        docker exec {name} mkdir -p /w/a/b
        echo up; read -r
        docker run --rm --network=none --gpus=all {BUSYBOX} sh -c '{SHOW_CARDS}'
        docker rm -f {name}; rm -r a""", stdin=subprocess.PIPE)
    job.expect("up\n")
    for keeper in wait_until(lambda: keepers(env)):
        os.kill(keeper, 9)
    proxy.kill()
    proxy.start("--accel-all=3")
    wait_until(lambda: [job for job in proxy.jobs() if job["state"] == "running"])
    result = job.finish(b"\n")
    assert result.returncode == 0 and len(cards_in(result.out)[0]) == 3, result.err


def test_a_mounted_socket_leads_back(proxy, machine, runner, docker, engine, name):
    proxy.start("--accel-all=3")
    inner = f"docker run -d --name {name}-inner --network=none --gpus=all {BUSYBOX} sleep 600"
    job = runner(USER).start(f"""set -e
        docker run --rm --network=none --gpus=all -v {docker.path}:/bin/docker:ro -v /lib:/lib:ro \
            --mount type=bind,src={engine.socket},dst=/var/run/docker.sock {GIT_IMAGE} {inner}
        echo up; read -r""", stdin=subprocess.PIPE)
    job.expect("up\n")
    assert len(engine.inspect(f"{name}-inner")["HostConfig"]["DeviceRequests"][0]["DeviceIDs"]) == 3
    job.finish()
    wait_until(lambda: not left_over(engine, name))


def test_the_job_hook_gives_steps_and_containers_the_same_cards(proxy, machine, runner, name):
    proxy.start()
    (hook,) = re.findall(r"<<'END'\n(.*)\nEND", (ROOT / "docs/ci.md").read_text())
    job = runner(USER).start(f"""set -e
        echo "$1" >hook.sh; GITHUB_ENV=variables bash -e hook.sh
        docker run -d --name {name} --network=none --gpus=all {BUSYBOX} sleep 600
        docker exec {name} sh -c '{SHOW_CARDS}'
        . ./variables; echo "cards=$CUDA_VISIBLE_DEVICES.\"""", hook)
    inside, outside = cards_in(job.finish().out)
    assert inside == outside and len(inside) == 2
    proxy.jobexec.ok("lease", "--accel=nvidia:4", "true")


def test_gitlab(proxy, machine, jobexec, name):
    job = GitLabJob(proxy.start("--accel-all=2"), name, 7)
    holder = hold(jobexec, 4)
    assert cards_in(job.stage("predefined", SHOW_CARDS)) == [set()]
    with ThreadPoolExecutor() as pool:
        script = pool.submit(job.stage, "build", SHOW_CARDS)
        assert "widgets/-/jobs/7: waiting for 2 nvidia cards" in proxy.says("waiting for")
        holder.finish()
        (cards,) = cards_in(script.result())
    assert len(cards) == 2 and are_free(jobexec)
    assert cards_in(job.stage("build", f"{SHOW_CARDS}; exit 3", 3)) == [cards]
    job.clean_up()
    wait_until(lambda: {(each["state"], each["exit_code"]) for each in proxy.jobs()
                        if "jobs/7" in each["name"]} == {("success", 0), ("failure", 3)})


def test_jenkins(proxy, machine, shell, docker, workspace, name):
    give_to(USER, workspace)
    env = {**proxy.start("--accel-all=2").env, "JOB_NAME": "nightly", "BUILD_NUMBER": "12"}
    arguments = (f"--gpus all --network none -l test={name}", SHOW_CARDS)
    result = shell.ok(JENKINS_INSIDE, "-", *arguments, user=USER, env=env)
    assert len(cards_in(result.out)[0]) == 2
    wait_until(lambda: [(job["name"], job["state"], job["exit_code"]) for job in proxy.jobs()] == [
        ("nightly run 12", "cancelled", 137)])


def test_a_compose_project_shares_its_cards(proxy, machine, docker, plugins, workspace, name):
    server = {"command": ["sh", "-c", f"{SHOW_CARDS}; sleep 600"], "init": True}
    client = {"depends_on": ["server"]}
    server["network_mode"] = client["network_mode"] = "none"
    write_files(workspace, compose_file(name, {"server": server, "client": client}))
    env = proxy.start("--accel-all=3").env
    first, second = cards_in(docker.ok("compose", "up", "--exit-code-from=client", env=env).out)
    assert first == second and len(first) == 3
    docker.ok("compose", "down", env=env)


def test_act(proxy, machine, project, peer, name):
    project.workflow(f"""
        name: {name}
        on: push
        jobs:
          test:
            runs-on: ubuntu-latest
            container:
              image: {BUSYBOX}
              options: --gpus all
            steps:
              - run: {SHOW_CARDS}
                shell: sh
    """)
    options = ["--rm", "--pull=false", "--no-cache-server", "-P", f"ubuntu-latest={BUSYBOX}"]
    env = {**proxy.start("--accel-all=2").env, "ACT_DISABLE_VERSION_CHECK": "1"}
    assert peer("act").ok(*options, env=env).out.count("GPU-") == 2


def test_a_crowd_of_runners_with_kills(proxy, runner, docker, jobexec, engine, name, tmp_path):
    Machine(tmp_path).nvidia(8)
    proxy.keep_socket().start("--accel-all=2")
    log = tmp_path / "events"
    with log.open("w") as file:
        docker.start("events", "--format=json", f"--since={time.time()}", "--filter=event=start",
                     "--filter=event=die", stdout=file)
    runners = [runner(user) for user in (USER, OTHER_USER) * min(4, CROWD_JOBS // 4)]
    victims = dict(zip(random.Random(15).sample(range(CROWD_JOBS), CROWD_JOBS // 4),
                       ["proxy", "runner", "runner", "runner"] * CROWD_JOBS))
    numbers, restarting, passed = iter(range(CROWD_JOBS)), threading.Lock(), []

    def serve(each):
        for number in numbers:
            options = random.Random(number).choice(["--gpus=all", "--gpus=1", "--gpus=3"])
            job = each.job(f"mkdir -p job-{number}/deep; {SHOW_CARDS}; sleep 0.3", options)
            if number in victims:
                # A kill comes after a random one of the job's calls.
                for _ in range(random.Random(number).randint(1, 4)):
                    job.stdout.readline()
            if victims.get(number) == "runner":
                job.kill_group()
            elif victims.get(number) == "proxy":
                with restarting:
                    proxy.kill()
                    proxy.start("--accel-all=2")
            result = job.finish(timeout=600)
            passed.append(result.returncode == 0)
            # A job may fail only by losing its connection.
            assert passed[-1] or "jobexec" not in result.err.replace(BUSYBOX, ""), result.err
            wait_until(lambda: not each.foreign_files(), "the files of a job that has ended")

    with ThreadPoolExecutor(len(runners)) as pool:
        list(pool.map(serve, runners))
    wait_until(lambda: not left_over(engine, name), "the last containers and networks")
    jobexec.ok("lease", "--accel=nvidia:8", "--accel-wait=1m", "true")
    wait_until(lambda: not any(each.foreign_files() for each in runners))
    wait_until(lambda: not list(tmp_path.glob("home/.local/state/jobexec/active/*")), "the records")

    # The log is complete once it tells of this container.
    docker.ok(*RUN, f"-llast={name}", BUSYBOX, "true")
    wait_until(lambda: f'"last":"{name}"' in log.read_text(), "the last event")
    runs = {}
    for event in map(json.loads, log.read_text().split("\n")[:-1]):
        labels = event["Actor"]["Attributes"]
        if name in labels["name"]:
            cards = set(labels["jobexec.cards"].partition("=")[2].split(","))
            runs.setdefault(labels["name"], {"cards": cards})[event["Action"]] = event["timeNano"]
    together = [(a, b) for a, b in combinations(runs.values(), 2)
                if a["start"] < b["die"] and b["start"] < a["die"]]
    print(f"{sum(passed)} of {CROWD_JOBS} passed; {len(runs)} ran, {len(together)} pairs at once")
    assert any(passed) and len(runs) >= sum(passed)
    assert [(a, b) for a, b in together if a["cards"] & b["cards"]] == []


# A host job's own socket


def test_a_lease_keeps_compose_within_its_cards(jobexec, machine, plugins, engine, workspace, name):
    left = {"command": ["sleep", "600"]}
    write_files(workspace, compose_file(name, {"shown": {"network_mode": "none"}, "left": left}))
    script = "docker compose up -d left && docker compose run --rm shown; "
    result = jobexec.ok("lease", "--accel=nvidia:2", "sh", "-c",
                        script + 'echo "cards=$CUDA_VISIBLE_DEVICES."')
    inside, outside = cards_in(result.out)
    assert inside == outside and len(inside) == 2
    assert not left_over(engine, name)


@pytest.mark.parametrize("option", ["--accel-all=2", "-Aself-hosted=nvidia:2"])
def test_a_workflows_host_job_has_one_too(project, machine, docker, engine, name, option):
    project.workflow(f"""
        on: push
        jobs:
          test:
            runs-on: self-hosted
            steps:
              - run: |
                  PATH={docker.path.parent}
                  docker run -d --name {name} --network none --gpus all {BUSYBOX} sleep 600
                  docker exec {name} sh -c '{SHOW_CARDS}'
    """)
    assert len(cards_in(project.run(option).out)[-1]) == 2
    assert not left_over(engine, name)


@pytest.mark.parametrize("killed", [False, True])
def test_a_lease_leaves_nothing(jobexec, docker, engine, workspace, name, tmp_path, killed):
    give_to(USER, workspace)
    script = f"""docker network create {name}
        docker run -d --name {name} --net {name} -v "$PWD:/w" {BUSYBOX} sleep 600
        docker exec {name} mkdir -p /w/a/b; echo up; cat"""
    job = jobexec.start("lease", "sh", "-ec", script, user=USER, stdin=subprocess.PIPE)
    job.expect("up\n")

    def is_clean():
        return (not left_over(engine, name) and (workspace / "a/b").stat().st_uid == USER.pw_uid
                and not list(tmp_path.glob("tmp/*/sockets-*")))

    if killed:
        job.kill_group()
        wait_until(is_clean)
    else:
        assert job.finish().returncode == 0 and is_clean()


def test_a_job_gets_no_socket_without_an_engine_here(jobexec, engine, tmp_path):
    show = ("sh", "-c", "echo $DOCKER_HOST")
    for host in (engine.tcp_host, f"unix://{tmp_path}/none.sock"):
        assert jobexec.ok("lease", *show, env={"DOCKER_HOST": host}).out == f"{host}\n"
    assert jobexec.ok("lease", "-e", "DOCKER_HOST=mine", *show).out == "mine\n"
    deep = tmp_path / ("x" * 100)
    deep.mkdir()
    assert "Server:" in jobexec.ok("lease", "docker", "version", env={"TMPDIR": deep}).out
