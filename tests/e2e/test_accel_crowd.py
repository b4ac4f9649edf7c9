"""Many jobs on every vendor's simulated cards, some of them killed, never share a card."""

import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from cards import GAUDI_MODULES, lease_holders
from support import BUSYBOX, wait_until

SIZES = {"habana": (1, 1, 1, 2, 4, 8), "nvidia": (1, 1, 2, 3, 8), "neuron": (1, 2, 3, 5, 12)}
SIZES["rocm"] = SIZES["nvidia"]
TIMES = ("StartedAt", "FinishedAt")


def cards_in_spec(spec):
    """What the runtime was told to give, whatever jobexec says of itself."""
    variables = dict(entry.split("=", 1) for entry in spec["process"]["env"])
    paths = [device["path"] for device in spec["linux"].get("devices") or []]
    gaudi = variables.get("HABANA_VISIBLE_DEVICES", "").replace("all", "0,1,2,3,4,5,6,7")
    if gaudi:
        modules = sorted(GAUDI_MODULES[int(index)] for index in gaudi.split(","))
        assert variables["HABANA_VISIBLE_MODULES"] == ",".join(map(str, modules))
        assert modules[0] % len(modules) == 0 and modules[-1] - modules[0] == len(modules) - 1
    chips = sorted(int(path[len("/dev/neuron"):]) for path in paths if "neuron" in path)
    assert not chips or chips[-1] - chips[0] == len(chips) - 1
    ids = f"{gaudi},{variables.get('NVIDIA_VISIBLE_DEVICES', '')}".split(",")
    return {*filter(None, ids), *(path for path in paths if "neuron" in path or "render" in path)}


def test_jobs_from_32_processes_never_share_a_card(jobexec, machine, engine, nodes, name):
    machine.habana().nvidia().neuron().rocm()
    chance = random.Random(4)
    jobs = []
    for number in range(max(int(os.environ.get("JOBEXEC_CHAOS_JOBS", 0)), 80)):
        vendor = chance.choice(list(SIZES))
        fate = chance.choice(["ends"] * 8 + ["killed early", "killed running"])
        jobs.append((f"{name}-{number}", vendor, chance.choice(SIZES[vendor]), fate))

    def run(job):
        title, vendor, size, fate = job
        options = ("--accel", f"{vendor}:{size}", "--runtime=habana", "--net=host", "--name", title)
        script = f"echo started; sleep {0.05 if fate == 'ends' else 300}"
        process = jobexec.start("run", *options, "--stop-timeout=0", BUSYBOX, "sh", "-c", script)
        if fate == "killed running":
            process.expect("started", timeout=600)
        elif fate == "killed early":
            time.sleep(size / 20)  # in the queue, or on its way to the start
        if fate != "ends":
            process.kill()
        result = process.finish(timeout=600)
        assert result.returncode == (0 if fate == "ends" else -signal.SIGKILL), result

    with ThreadPoolExecutor(32) as processes:
        list(processes.map(run, jobs))
    wait_until(lambda: not lease_holders(machine.runtime))
    assert not engine.containers(name=name, status="running")

    # The containers were kept, so the engine can say when each one ran.
    uses = {}
    for title, _, size, fate in jobs:
        container = engine.inspect(title)
        if not container or container["State"]["Status"] == "created":
            assert fate != "ends"
            continue
        cards = cards_in_spec(engine.spec(container["Id"]))
        assert len(cards) == size
        times = [container["State"][key].rstrip("Z").ljust(29, "0") for key in TIMES]
        for card in cards:
            uses.setdefault(card, []).append((*times, title))
    assert len(uses) == 8 + 8 + 12 + 8
    for card, spans in uses.items():
        spans.sort()
        for before, after in zip(spans, spans[1:]):
            assert before[1] <= after[0], f"{card}: {json.dumps([before, after])}"
