"""Presets, leases, `devices` and `doctor`, on simulated device trees and a real engine."""

import contextlib
import json
import os
import re
import signal
import stat
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from cards import RENDER_GROUP, gpu_uuid, lease_holders
from engine_relay import SlowStarts
from jobs import the_keeper
from scripted_engine import scripted_fixture  # noqa: F401
from support import BUSYBOX, OTHER_USER, REGISTRY, USER, wait_until, write_files

# Ends when its input does.
HOLD = ("sh", "-c", "echo has=$HABANA_VISIBLE_DEVICES.; cat")


@pytest.fixture
def hold(jobexec, name):
    """hold(OPTION...) starts a job that keeps its cards until finish() is called on it."""

    def start(*options, image=BUSYBOX, **more):
        words = ("run", "-i", "--label", f"test={name}", *options, image, *HOLD)
        return jobexec.start(*words, stdin=subprocess.PIPE, **more)

    return start


def cards_of(job):
    return job.expect(".\n").strip().removeprefix("has=").rstrip(".")


def waits(job):
    job.expect("waiting for ", "stderr")
    while not job.seen["stderr"].endswith(b"\n"):
        job.seen["stderr"] += os.read(job.stderr.fileno(), 4096) or b"\n"
    return job.seen["stderr"].decode()


def plan(jobexec, *options):
    shown = jobexec.ok("run", "--dry-run", *options, BUSYBOX).json()
    return shown, shown["HostConfig"]


def refusal(jobexec, *options):
    result = jobexec("run", *options, BUSYBOX, "true")
    assert result.returncode == 125, result
    return result.err


def test_habana_preset_is_the_gaudi_workflows_line(jobexec, machine):
    machine.habana()
    request, host = plan(jobexec, "--accel", "habana")
    assert sorted(request["Env"]) == [
        "HABANA_VISIBLE_DEVICES=all",
        "HABANA_VISIBLE_MODULES=0,1,2,3,4,5,6,7",
        "OMPI_MCA_btl_vader_single_copy_mechanism=none",
    ]
    settings = [host[key] for key in ("Runtime", "CapAdd", "NetworkMode", "IpcMode")]
    assert settings == ["habana", ["SYS_NICE"], "host", "host"]

    request, _ = plan(jobexec, "--accel", "habana:2")
    assert {"HABANA_VISIBLE_DEVICES=4,5", "HABANA_VISIBLE_MODULES=0,1"} < set(request["Env"])


def test_a_request_for_every_card_is_shown_where_there_is_none(jobexec, machine):
    result = jobexec.ok("run", "--dry-run", "--accel=habana", BUSYBOX)
    assert "no habana card" in result.err and "lacks HABANA_VISIBLE_MODULES" in result.err
    assert "HABANA_VISIBLE_DEVICES=all" in result.json()["Env"]
    assert plan(jobexec, "--accel=nvidia")[1]["DeviceRequests"][0]["Count"] == -1
    assert plan(jobexec, "--accel=rocm")[1]["Devices"][0]["PathOnHost"] == "/dev/kfd"
    assert "no neuron card" in refusal(jobexec, "--dry-run", "--accel=neuron:2")


def test_cards_are_found_where_drivers_tell_little(jobexec, env, tmp_path):
    jobexec.env["DOCKER_HOST"] = f"unix://{tmp_path}/none.sock"
    gaudi = "sys/class/accel/accel{}/device/{}".format
    files = {
        gaudi(0, "module_id"): "3",
        gaudi(0, "status"): "OPERATIONAL",
        gaudi(1, "vendor"): "0x1DA3",
        gaudi(1, "status"): "Disabled",
        gaudi(2, "module_id"): "2",
        gaudi(2, "status"): "",
        gaudi(2, "numa_node"): "1",
        gaudi(3, "pci_addr"): "0000:00:0b.0",
        gaudi(3, "vendor"): "0x8086",
        "proc/driver/nvidia/gpus/0000:01:00.0/information": "GPU UUID: GPU-1",
        "sys/class/kfd/kfd/topology/nodes/1/properties": "drm_render_minor 129",
        **{f"sys/devices/virtual/neuron_device/neuron{n}/core_count": "2" for n in range(4)},
        "sys/devices/virtual/neuron_device/neuron0/connected_devices": "12 3 4 1",
    }
    write_files(Path(env["JOBEXEC_SYSROOT"]), files)
    cards = jobexec.ok("devices", "--json").json()["cards"]
    seen = [(card["node"], card["state"], card["numa_node"]) for card in cards]
    assert seen[:4] + seen[8:] == [
        ("/dev/accel/accel0", "free", None),
        ("/dev/accel/accel1", "broken", None),
        ("/dev/accel/accel2", "free", 1),
        ("/dev/nvidia0", "free", None),
        ("/dev/dri/renderD129", "free", None),
    ]
    request, _ = plan(jobexec, "--accel=habana:2")
    assert {"HABANA_VISIBLE_DEVICES=0,2", "HABANA_VISIBLE_MODULES=2,3"} < set(request["Env"])
    assert "aligned sets" in refusal(jobexec, "--dry-run", "--accel=neuron:2")


def test_own_flags_win_unless_they_defeat_the_lease(jobexec, machine):
    machine.habana().nvidia().neuron().rocm()
    own = ["--net=none", "--ipc=private", "--cap-drop=sys_nice"]
    variable = "OMPI_MCA_btl_vader_single_copy_mechanism=cma"
    request, host = plan(jobexec, "--accel=habana:1", *own, "-e", variable)
    assert (host["NetworkMode"], host["IpcMode"], host.get("CapAdd")) == ("none", "private", None)
    assert host["ShmSize"] == 8 << 30
    assert [v for v in request["Env"] if v.startswith("OMPI")] == [variable]
    _, host = plan(jobexec, "--accel=habana:1", "-p", "80", "--shm-size=1g")
    assert "host" not in (host.get("NetworkMode"), host.get("IpcMode"))
    sysctls = ("--sysctl=net.core.somaxconn=9", "--sysctl=kernel.shmmax=9")
    _, host = plan(jobexec, "--accel=habana:1", *sysctls)
    assert "host" not in (host.get("NetworkMode"), host.get("IpcMode"))

    for accel, flag in [
        ("habana:4", "--privileged"),
        ("habana:1", "--env=HABANA_VISIBLE_DEVICES=all"),
        ("nvidia:1", "--gpus=all"),
        ("neuron:2", "--device=/dev/neuron7"),
        ("rocm:1", "--device=/dev/dri/"),
    ]:
        message = refusal(jobexec, "--accel", accel, flag)
        assert flag.split("=")[0] in message and "outside its lease" in message
    request, _ = plan(jobexec, "--accel=habana:8", "--privileged", "-eHABANA_VISIBLE_DEVICES=2")
    assert {"HABANA_VISIBLE_DEVICES=2", "HABANA_VISIBLE_MODULES=7"} < set(request["Env"])


def test_each_vendors_cards_reach_the_container(jobexec, machine, engine, nodes, name):
    machine.nvidia().neuron().rocm()
    script = "ls /dev/neuron* /dev/kfd /dev/dri/*; id -G; df -k /dev/shm"
    script += "; echo $NVIDIA_VISIBLE_DEVICES"

    def words(accel):
        options = ("--accel", accel, "--name", name + accel[:-2], "-u", "1000")
        return jobexec.ok("run", *options, BUSYBOX, "sh", "-c", script).out.split()

    def passed(seen):
        return [word for word in seen if word.startswith("/dev/") and word != "/dev/shm"]

    seen = words("neuron:3")
    assert passed(seen) == ["/dev/neuron0", "/dev/neuron1", "/dev/neuron2"]
    assert str(24 << 20) in seen
    seen = words("rocm:2")
    assert passed(seen) == ["/dev/dri/renderD128", "/dev/dri/renderD129", "/dev/kfd"]
    assert str(RENDER_GROUP) in seen
    uuids = [gpu_uuid(0), gpu_uuid(1)]
    assert words("nvidia:2")[-1] == ",".join(uuids)
    (request,) = engine.inspect(name + "nvidia")["HostConfig"]["DeviceRequests"]
    assert (request["Count"], request["DeviceIDs"]) == (0, uuids)


def test_impossible_requests_say_what_the_machine_has(jobexec, machine, engine):
    machine.habana().neuron(16)
    assert "asks for 9 habana cards, but this machine has 8" in refusal(jobexec, "--accel=habana:9")
    assert "aligned sets of 1, 2, 4 or 8" in refusal(jobexec, "--accel=habana:3")
    assert "aligned sets of 1, 4, 8 or 16" in refusal(jobexec, "--accel=neuron:2")
    message = refusal(jobexec, "--accel=nvidia")
    assert "no nvidia card" in message and "it has 8 habana cards" in message
    machine.set_status(3, "disabled")
    assert "habana:3 is broken: disabled" in refusal(jobexec, "--accel=habana:8")
    result = jobexec.ok("run", "--accel=habana", BUSYBOX, *HOLD)
    assert result.out == "has=0,1,2,4,5,6,7.\n"
    assert "gets 7 of the 8 habana cards" in result.err


def test_the_queue_is_shown(jobexec, machine, hold, engine, name):
    machine.habana(4)
    first = hold("--accel=habana:1", "--name", name, user=USER)
    held = cards_of(first)
    wait_until(lambda: engine.containers(name=name, status="running"))
    large = hold("--accel=habana:4", user=OTHER_USER)
    assert f"4 habana cards: habana:{held} held by {name} (user {USER.pw_name}" in waits(large)
    small = hold("--accel=habana:4")
    assert f"pid {large.pid}), which waits for 4 habana cards" in waits(small)

    shown = jobexec.ok("devices", "--json").json()
    (busy,) = [card for card in shown["cards"] if card["state"] != "free"]
    (holder,) = busy["holders"]
    assert (busy["name"], busy["state"], holder["pid"]) == (f"habana:{held}", "held", first.pid)
    assert holder["container"] and holder["since"].endswith("Z")
    queue = [(job["wants"], job["user"]) for job in shown["queue"]]
    assert queue == [("habana:4", OTHER_USER.pw_name), ("habana:4", "root")]
    table = jobexec.ok("devices").out
    assert table.count("free") == 3 and name in table and "4 habana cards" in table

    late = jobexec("run", "--accel=habana:4", "--accel-wait=100ms", BUSYBOX, "true")
    assert late.returncode == 124 and f"held by {name}" in late.err
    assert first.finish().returncode == 0
    assert cards_of(large) == "all"
    assert len(jobexec.ok("devices", "--json").json()["queue"]) == 1
    assert large.finish().returncode == 0
    assert small.finish().returncode == 0


def test_a_waiting_job_pulls_and_a_cancelled_one_leaves(machine, hold, engine, name):
    machine.habana(2)
    holder = hold("--accel=habana:1")
    cards_of(holder)
    image = engine.publish(BUSYBOX, f"{REGISTRY}/{name}:1")
    large = hold("--accel=habana:2", image=image)
    waits(large)
    wait_until(lambda: engine.image(image))
    later = hold("--accel=habana:2")
    waits(later)
    large.send_signal(signal.SIGTERM)
    assert large.finish().returncode == 143
    holder.finish()
    assert cards_of(later) == "all"
    engine.delete(f"/images/{image}")


def test_a_suspended_waiter_is_passed_over_and_keeps_its_place(jobexec, machine, hold):
    machine.habana(2)
    first = hold("--accel=habana:1")
    cards_of(first)
    large = hold("--accel=habana:2")
    waits(large)
    large.send_signal(signal.SIGSTOP)
    first.finish()
    cards_of(hold("--accel=habana:1"))

    def suspended():
        return [job["suspended"] for job in jobexec.ok("devices", "--json").json()["queue"]]

    assert suspended() == [True]
    large.send_signal(signal.SIGCONT)
    wait_until(lambda: suspended() == [False])
    assert f"pid {large.pid}), which waits" in waits(hold("--accel=habana:2"))


def test_what_a_killed_job_leaves_is_dealt_with_first(
    jobexec, docker, machine, engine, name, tmp_path
):
    machine.habana(1)
    # The other tests' jobs take this for another machine, and so do not remove what it leaves.
    (tmp_path / "boot").write_text(f"{uuid.uuid4()}\n")
    script = f"hostname {name}; mount --bind {tmp_path}/boot /proc/sys/kernel/random/boot_id"
    apart = ["unshare", "--mount", "--uts", "sh", "-ec", f'{script}; exec "$@"', "sh"]
    words = ("--name", name, "--accel=habana:1", "--runtime=runc", BUSYBOX, "true")
    jobexec.ok("run", *words, wrap=apart)
    labels = [f"-l={key}={text}" for key, text in engine.inspect(name)["Config"]["Labels"].items()]

    # An image inherits the labels, but its containers do not inherit the cards.
    image = docker.ok("commit", name).out.strip()
    docker.ok("run", "-d", "--net=none", "--name", f"{name}-heir", image, "sleep", "300")
    # For all that anybody can see, the start of this one is on its way.
    straggler = docker.ok("create", "--name", f"{name}-late", *labels, BUSYBOX).out.strip()
    words = ("--name", f"{name}-next", "--accel=habana:1", "--accel-wait=20s", BUSYBOX, "true")
    jobexec.ok("run", *words, wrap=apart)
    window = ("--since=10m", f"--until={time.time():.6f}", "--format={{.Action}} {{.Actor.ID}}")
    follower = engine.inspect(f"{name}-next")["Id"]
    filters = [f"--filter=container={container}" for container in (straggler, follower)]
    events = docker.ok("events", *window, *filters).out.splitlines()
    assert events.index(f"destroy {straggler}") < events.index(f"create {follower}")
    docker.ok("rm", "-f", f"{name}-heir")
    docker.ok("rmi", image)


def test_resetting_and_opened_cards_are_waited_for(jobexec, machine, hold):
    machine.habana(2).nvidia(1)
    machine.set_status(0, "In reset after device release")
    descriptor = machine.open_node("/dev/accel/accel1")
    machine.open_node("/dev/nvidia0", pid=77, program="nvidia-persiste")
    states = [card["state"] for card in jobexec.ok("devices", "--json").json()["cards"]]
    assert states == ["resetting", "busy", "free"]

    first = hold("--accel=habana:1")
    assert "habana:1 held by process 4242 (python3); habana:0 resetting" in waits(first)
    descriptor.unlink()
    assert cards_of(first) == "1"
    second = hold("--accel=habana:1")
    waits(second)
    machine.set_status(0, "operational")
    assert cards_of(second) == "0"

    machine.set_status(0, "in reset")
    third = hold("--accel=habana:2")
    waits(third)
    machine.set_status(0, "needs reset")
    third.wait(60)
    result = third.finish()
    assert result.returncode == 125 and "habana:0 is broken: needs reset" in result.err


class BlockedFile:
    """Replaces a file of the simulated tree by a pipe, whose reader blocks until unblock()."""

    def __init__(self, path):
        self.path, self.text, self.writer = path, path.read_text(), None
        path.unlink()
        os.mkfifo(path)

    def is_being_read(self):
        with contextlib.suppress(OSError):
            self.writer = open(os.open(self.path, os.O_WRONLY | os.O_NONBLOCK), "w")
        return self.writer is not None

    def unblock(self):
        self.path.unlink()
        self.path.write_text(self.text)
        with self.writer:
            self.writer.write(self.text)


@pytest.mark.parametrize("path", ["sys/class/accel/accel0/device/status", "proc/4242/comm"])
def test_a_read_that_blocks_delays_no_signal_and_no_bound(jobexec, machine, hold, path):
    machine.habana(1)
    descriptor = machine.open_node("/dev/accel/accel0")
    file = BlockedFile(machine.root / path)
    signalled = hold("--accel=habana:1")
    wait_until(file.is_being_read)
    signalled.send_signal(signal.SIGTERM)
    assert signalled.finish(timeout=20).returncode == 143

    late = hold("--accel=habana:1", "--accel-wait=1s").finish(timeout=20)
    assert late.returncode == 124 and "a read of /sys or /proc does not return" in late.err

    patient = hold("--accel=habana:1")
    assert "does not return" in waits(patient)
    descriptor.unlink()
    file.unblock()
    assert cards_of(patient) == "all"


def test_a_read_that_blocks_delays_no_other_jobs_time_out(jobexec, machine, workspace):
    machine.habana(1).open_node("/dev/accel/accel0")
    file = BlockedFile(machine.root / "proc/4242/comm")
    (workspace / "jobs.yml").write_text(f"""
defaults: {{image: {BUSYBOX}}}
jobs:
  cards: {{accel: habana, run: "true"}}
  slow: {{timeout: 1s, stop-timeout: 0, run: sleep 300}}
""")
    batch = jobexec.start("batch", "-j", "2", "jobs.yml", stderr=subprocess.STDOUT)
    wait_until(file.is_being_read)
    batch.expect("timed out", timeout=30)


def test_cards_that_we_cannot_see_are_held_but_not_waited_for(jobexec, machine, hold, tmp_path):
    machine.habana(2)
    (tmp_path / "empty").mkdir()
    leased = hold("--accel=habana:1")
    held = cards_of(leased)
    blind = {"JOBEXEC_SYSROOT": tmp_path / "empty"}
    own = hold("--runtime=habana", "-e", "HABANA_VISIBLE_DEVICES=all", env=blind)
    assert cards_of(own) == "all"
    waiter = hold("--accel=habana:1")
    assert f"pid {own.pid}" in waits(waiter)
    assert own.finish().stderr == b""
    assert cards_of(waiter) != held


def test_a_lease_lasts_as_long_as_the_container(jobexec, machine, hold, engine, env, name):
    machine.habana(1)
    jobexec.ok("run", "-d", "--name", name, "--accel=habana:1", BUSYBOX, "sleep", "300")
    keeper = the_keeper(env)
    waiter = hold("--accel=habana:1")
    assert f"held by {name} (user root" in waits(waiter)
    waiter.kill()

    # With the keeper gone as well, only the container's label is left.
    wait_until(lambda: lease_holders(machine.runtime) == {keeper})
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not lease_holders(machine.runtime))
    waiter = hold("--accel=habana:1")
    assert f"held by container {name}" in waits(waiter)
    assert f"jobexec rm -f {name}" in jobexec("doctor").out
    engine.post(f"/containers/{name}/kill")
    assert cards_of(waiter) == "all"


def test_the_next_job_waits_silently_for_the_last_ones_container(
    jobexec, machine, hold, engine, name
):
    machine.habana(2)
    last = hold("--accel=habana:1")
    card = cards_of(last)
    (container,) = wait_until(lambda: engine.containers(label=f"test={name}", status="running"))
    last.finish()
    # This one stands for that job's container, which the engine is slow to stop.
    labels = container["Labels"] | {"jobexec.owner": "", "jobexec.scope": ""}
    slow = {"Image": BUSYBOX, "Cmd": ["sleep", "300"], "HostConfig": {"NetworkMode": "none"}}
    engine.post("/containers/create", {**slow, "Labels": labels}, name=name)
    engine.post(f"/containers/{name}/start")
    job = hold("--accel=habana:1", "--accel-wait=0")
    wait_until(lambda: any(machine.runtime.glob("*-held.*")))
    assert len(engine.containers(label=f"test={name}")) == 1
    engine.post(f"/containers/{name}/kill")
    assert cards_of(job) == card and job.finish().stderr == b""


def test_a_client_that_sees_fewer_cards_shares_none(jobexec, machine, hold, nodes, env):
    machine.rocm(2)
    cards_of(hold("--accel=rocm:1"))
    # The driver hides a card from a process whose cgroup may not open it.
    for properties in Path(env["JOBEXEC_SYSROOT"]).glob("sys/class/kfd/kfd/*/nodes/*/properties"):
        if "drm_render_minor 128" in properties.read_text():
            properties.unlink()
    (card,) = jobexec.ok("devices", "--json").json()["cards"]
    assert (card["node"], card["state"]) == ("/dev/dri/renderD129", "free")


def test_containers_of_docker_run_count(jobexec, docker, machine, hold, nodes, name):
    machine.rocm(9)
    words = ("run", "-d", "--net=none", "--device=/dev/kfd", "--device=/dev/dri/renderD136")
    words += (machine.label(),)
    docker.ok(*words, "--name", name, BUSYBOX, "sleep", "300")
    docker.ok(*words, "--name", f"{name}-2", "-l", "jobexec.cards=none", BUSYBOX, "sleep", "300")
    jobexec.ok(*words, "--name", f"{name}-3", "-l", "jobexec.cards=none", BUSYBOX, "sleep", "300")
    card = jobexec.ok("devices", "--json").json()["cards"][8]
    assert [(h["kind"], h["name"]) for h in card["holders"]] == [("container", name)]
    assert f"rocm:8 held by container {name}" in waits(hold("--accel=rocm"))


def test_only_known_images_are_monitors(jobexec, docker, machine, engine, nodes, name):
    machine.rocm(9)
    words = ("run", "-d", "--net=none", "--device=/dev/kfd", "--device=/dev/dri/renderD136")
    words += (machine.label(),)
    images = {"onnx": f"{name}/onnx-exporter:1", "dcgm": f"{name}/k8s/dcgm-exporter:3"}
    for kind, image in images.items():
        docker.ok("tag", BUSYBOX, image)
        docker.ok(*words, "--name", f"{name}-{kind}", image, "sleep", "300")
    holders = jobexec.ok("devices", "--json").json()["cards"][8]["holders"]
    assert [h["name"] for h in holders] == [f"{name}-onnx"]
    docker.ok("rm", "-f", f"{name}-onnx", f"{name}-dcgm")
    docker.ok("rmi", *images.values())


def test_a_container_that_cannot_be_inspected_may_have_any_card(jobexec, machine, scripted):
    machine.habana(1)
    answers = [(500, {"message": "busy"})]
    listed = [{"Id": "c1", "Names": ["/riddle"], "Image": "any"}]
    scripted.routes["/containers/json"] = lambda handler, request: handler.reply(
        200, [] if "filters" in request.query else listed
    )
    scripted.routes["/containers/c1/json"] = lambda handler, _: handler.reply(*answers[-1])
    job = jobexec.start("lease", "--accel=habana", "true")
    assert "held by container riddle (the engine cannot say which cards it has)" in waits(job)
    answers.append((200, {"Config": {}, "HostConfig": {}}))
    assert job.finish().returncode == 0


@pytest.mark.parametrize("detach", [["-d"], []])
def test_a_restarted_container_keeps_its_cards(jobexec, machine, engine, name, detach):
    machine.nvidia(1)
    words = ("--name", name, "--stop-timeout=0", "--accel=nvidia", BUSYBOX, "sleep", "300")
    jobexec.start("run", *detach, *words)
    wait_until(lambda: engine.containers(name=name, status="running"))
    waiter = jobexec.start("lease", "--accel=nvidia", "date", "+%s.%N")
    waits(waiter)
    engine.post(f"/containers/{name}/restart", t=0)
    assert jobexec("lease", "--accel=nvidia", "--accel-wait=0", "true").returncode == 124
    removed = time.time()
    engine.delete(f"/containers/{name}", force=1)
    assert float(waiter.finish().out) > removed


@pytest.mark.core
def test_a_container_holds_its_cards_during_its_grace_period(
    jobexec, docker, machine, nodes, name, workspace, env
):
    """Podman leaves such a container out of its list of running ones."""
    machine.neuron(1)
    script = "trap 'echo >/w/saving' TERM; echo >/w/ready; until [ -e /w/go ]; do sleep 0.1; done"
    words = ("--init=false", "--net=none", "--name", name, "-v", f"{workspace}:/w")
    jobexec.ok("run", "-d", *words, "--accel=neuron", BUSYBOX, "bash", "-c", script)
    os.kill(the_keeper(env), signal.SIGKILL)  # The lease ends with it.
    wait_until((workspace / "ready").exists, "the start")
    docker.start("stop", "-t", "60", name)
    wait_until((workspace / "saving").exists, "the stop signal")
    (card,) = jobexec.ok("devices", "--json").json()["cards"]
    assert [holder["name"] for holder in card["holders"]] == [name]
    waiter = jobexec.start("lease", "--accel=neuron", "test", "-e", "go")
    assert f"held by container {name}" in waits(waiter)
    (workspace / "go").touch()
    assert waiter.finish().returncode == 0


@pytest.mark.core
def test_clients_with_separate_runtime_folders_share_no_card(jobexec, machine, nodes, tmp_path):
    machine.neuron(2)
    words = ("run", "-i", "--accel=neuron:1", BUSYBOX, "sh", "-c", "echo $(ls /dev/neuron*).; cat")
    folders = [{"JOBEXEC_RUNTIME_DIR": tmp_path / f"runtime-{n}"} for n in range(2)]
    for _ in range(2):
        jobs = [jobexec.start(*words, env=folder, stdin=subprocess.PIPE) for folder in folders]
        assert sorted(map(cards_of, jobs)) == ["/dev/neuron0", "/dev/neuron1"]
        assert [job.finish().returncode for job in jobs] == [0, 0]


@pytest.mark.core
def test_a_container_that_is_about_to_start_has_its_card(jobexec, machine, nodes, engine, tmp_path):
    """Podman has another state for a container that has been attached to."""
    machine.neuron(2)
    relay = SlowStarts(tmp_path / "relay", engine.socket)
    words = ("run", "-i", "--init=false", "--net=none", "--accel=neuron:1", BUSYBOX)
    words += ("sh", "-c", "echo $(ls /dev/neuron*).; cat")
    apart = {"DOCKER_HOST": f"unix://{tmp_path}/relay", "JOBEXEC_RUNTIME_DIR": tmp_path / "other"}
    first = jobexec.start(*words, env=apart, stdin=subprocess.PIPE)
    assert relay.held.wait(60)
    second = jobexec.start(*words, stdin=subprocess.PIPE)
    assert cards_of(second) == "/dev/neuron1"
    relay.go.set()
    assert cards_of(first) == "/dev/neuron0"
    assert [job.finish().returncode for job in (first, second)] == [0, 0]
    relay.cut()


def test_the_job_and_doctor_hear_of_intruders(jobexec, docker, machine, nodes, name):
    machine.neuron(13)
    node = machine.root / "dev/neuron12"
    words = ("lease", "--accel=neuron", "sh", "-c", "echo $$; cat")
    job = jobexec.start(*words, stdin=subprocess.PIPE)
    machine.open_node(str(node), pid=int(job.expect("\n")), program="own")
    assert jobexec("doctor").returncode == 0
    machine.open_node(str(node), pid=4194304, program="stranger")
    job.expect("process 4194304 (stranger) uses this job's neuron:12 without a lease", "stderr")
    words = ("--rm", "--net=none", "--name", name, "--device=/dev/neuron12", machine.label())
    docker.ok("run", "-d", *words, BUSYBOX, "sleep", "300")
    job.expect(f"container {name} uses this job's neuron:12", "stderr")
    result = jobexec("doctor")
    docker.ok("rm", "-f", name)
    assert result.returncode == 1 and result.out.count("neuron:12, which is leased to sh") == 2
    assert "(own)" not in job.finish().err


def test_other_users_files_in_the_runtime_folder_do_no_harm(jobexec, machine, hold, tmp_path):
    machine.habana(1)
    holder = hold("--accel=habana:1", user=USER)
    cards_of(holder)
    (lease,) = machine.runtime.glob("*-held.*")
    assert (lease.owner(), stat.S_IMODE(lease.stat().st_mode)) == (USER.pw_name, 0o644)
    late = jobexec("run", "--accel=habana:1", "--accel-wait=0", BUSYBOX, "true", user=OTHER_USER)
    assert late.returncode == 124
    record = lease.read_text()
    holder.finish()

    private = tmp_path / "private"
    private.write_text(record)
    entry = "jobexec.cards-habana-held.000000000000000001-00000000000"
    (machine.runtime / f"{entry}a").symlink_to(private)
    os.mkfifo(machine.runtime / f"{entry}b")
    (machine.runtime / f"{entry}c").write_text(record)
    jobexec.ok("run", "--accel=habana:1", BUSYBOX, "true", user=OTHER_USER)
    assert private.read_text() == record


def test_entries_and_labels_keep_the_form_that_other_releases_read(machine, hold, engine, name):
    machine.habana(1)
    holder = hold("--accel=habana:1", "--name", name)
    cards_of(holder)
    waiter = hold("--accel=habana")
    waits(waiter)
    (held,) = machine.runtime.glob("jobexec.cards-habana-held.*")
    (queued,) = machine.runtime.glob("jobexec.cards-habana-queue.*")
    record = json.loads(held.read_text())
    assert re.fullmatch(r"\d{18}-[0-9a-f]{12}", record.pop("ticket"))
    known = {"cards": "habana=/dev/accel/accel0", "title": name, "pid": holder.pid}
    assert record.items() > known.items()
    record = json.loads(queued.read_text())
    assert record.items() > {"cards": "habana:all", "title": BUSYBOX, "pid": waiter.pid}.items()
    labels = engine.inspect(name)["Config"]["Labels"]
    assert labels["jobexec.cards"] == "habana=/dev/accel/accel0"
    assert labels["jobexec.cards.seat"] == held.suffix[1:]


def test_container_jobs_of_a_workflow_lease_dockers_words(jobexec, machine, workspace, engine):
    machine.nvidia(4).habana(2)
    # Each job stays until its partner has started, or finds that it is alone with its card.
    (workspace / "cards.yml").write_text(f"""
on: push
jobs:
  any:
    runs-on: ubuntu-latest
    strategy: {{matrix: {{leg: [a, b]}}}}
    container: {{image: {BUSYBOX}, options: --gpus 2 -v {workspace}:/shared}}
    steps:
      - run: |
          echo $NVIDIA_VISIBLE_DEVICES > /shared/${{{{ matrix.leg }}}}
          until [ -s /shared/a -a -s /shared/b ]; do sleep 0.05; done
  named:
    runs-on: ubuntu-latest
    strategy: {{matrix: {{leg: [a, b]}}}}
    container:
      image: {BUSYBOX}
      options: --runtime=habana -e HABANA_VISIBLE_DEVICES=1 -v {workspace}:/shared
    steps:
      - run: mkdir /shared/alone && sleep 0.5 && rmdir /shared/alone
""")
    jobexec.ok("workflow", "-j", "4", "cards.yml")
    given = sorted((workspace / leg).read_text().strip() for leg in "ab")
    assert given == [f"{gpu_uuid(0)},{gpu_uuid(1)}", f"{gpu_uuid(2)},{gpu_uuid(3)}"]


def test_doctor_gives_each_problem_its_remedy(jobexec, machine, engine, tmp_path):
    machine.habana(2)
    machine.set_status(1, "disabled")
    result = jobexec.ok("doctor")
    topics = {line.split()[1] for line in result.out.splitlines() if not line.startswith(" ")}
    topics.discard("pulls")  # only where pigz is missing
    assert topics == {*"socket engine runtimes cards leases disk stored left-overs".split()}
    assert "habana:1 is broken, and no job gets it: disabled\n" + 21 * " " + "remedy:" in result.out

    result = jobexec("doctor", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert result.returncode == 1 and "point DOCKER_HOST" in result.out
    (tmp_path / "closed").mkdir(0o755)
    closed = {"JOBEXEC_RUNTIME_DIR": tmp_path / "closed"}
    result = jobexec("doctor", env=closed, user=USER, extra_groups=[])
    assert result.returncode == 1
    assert "you may not use" in result.out and "a folder with mode 1777" in result.out


@pytest.mark.parametrize("mode, folder", [("1777", "/run/lock"), ("0755", "/var/tmp")])
def test_leases_are_kept_where_every_user_may_write(jobexec, machine, tmp_path, mode, folder):
    # The program is opened first, since the mounts could hide it.
    script = (
        f'exec 3<"$1"; shift; mount -t tmpfs -o mode={mode} tmpfs /run/lock; '
        'mount -t tmpfs tmpfs /var/tmp; exec /proc/self/fd/3 "$@"'
    )
    variables = {"JOBEXEC_RUNTIME_DIR": None, "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    result = jobexec("doctor", env=variables, wrap=["unshare", "-m", "sh", "-ec", script, "-"])
    assert f"leases      kept in {folder}\n" in result.out
