"""What each vendor's driver and runtime really do, on simulated device trees."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from cards import GAUDI_MODULES, gpu_uuid
from scripted_engine import scripted_fixture  # noqa: F401
from support import BUSYBOX, USER, write_files

UVM = "/dev/nvidia-uvm"


@pytest.fixture(scope="module")
def stand_in(installed):
    (installed / "nvml").mkdir(exist_ok=True)
    source, library = Path(__file__).with_name("nvml_stand_in.c"), "nvml/libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", installed / library, source], check=True)
    return installed / "nvml"


@pytest.fixture
def nvml(stand_in, env, tmp_path):
    """nvml(INDEX, FILE=TEXT...) sets what the stand-in for NVML says about a card."""
    env.update(LD_LIBRARY_PATH=str(stand_in), NVML_CARDS=str(tmp_path / "nvml"))
    return lambda index, **files: write_files(tmp_path / f"nvml/0000:{0x40 + index:x}:00.0", files)


@pytest.fixture
def cards(jobexec, scripted):
    """cards(KEY) lists that key of each card, as a user who is not root sees it."""
    Path(scripted.server_address).chmod(0o666)
    return lambda key: [
        card[key] for card in jobexec.ok("devices", "--json", user=USER).json()["cards"]
    ]


@pytest.fixture
def held_by(cards, scripted):
    """held_by(VARIABLE..., SETTING=...) gives the indices that such a container holds. The engine
    is scripted, since a real one cannot start these without the vendor's runtime."""

    def indices(*variables, **settings):
        inspection = {"Config": {"Env": variables}, "HostConfig": settings}
        scripted.routes["/containers/json"] = lambda h, _: h.reply(200, [{"Id": "c"}])
        scripted.routes["/containers/c/json"] = lambda h, _: h.reply(200, inspection)
        return [index for index, holders in zip(cards("index"), cards("holders")) if holders]

    return indices


@pytest.fixture
def sent(jobexec, scripted):
    """sent(OPTION...) gives the create request of a job whose image sets NVIDIA's variable."""
    image = {"Id": "i", "Config": {"Env": ["NVIDIA_VISIBLE_DEVICES=all"], "Cmd": ["true"]}}
    scripted.routes["/images/cuda/json"] = lambda handler, _: handler.reply(200, image)
    scripted.routes["/containers/create"] = lambda h, _: h.reply(400, {"message": "far enough"})

    def request(*options):
        assert "far enough" in jobexec("run", "--init=false", *options, "cuda").err
        return json.loads(scripted.seen("/containers/create")[-1].body)

    return request


def plan(jobexec, value, option="--accel"):
    return jobexec.ok("run", "--dry-run", option, value, BUSYBOX).json()


def nodes_of(request):
    return [device["PathOnHost"] for device in request["HostConfig"].get("Devices") or []]


def forget_uuids(machine):
    for file in machine.root.glob("proc/driver/nvidia/gpus/*/information"):
        file.write_text(re.sub("GPU UUID.*\n", "", file.read_text()))


def test_gaudi_containers_choose_by_module_or_address(machine, held_by):
    machine.habana()
    assert held_by("HABANA_VISIBLE_MODULES=5,4,7,6", Runtime="habana") == [0, 1, 2, 3]
    assert held_by("HABANA_VISIBLE_PCI_BUS_IDS=0000:16:00.0", Runtime="habana") == [6]
    assert held_by("HABANA_VISIBLE_DEVICES=7", "HABANA_VISIBLE_MODULES=5", Runtime="habana") == [7]


def test_a_gaudi_card_that_failed_to_boot_spoils_no_other(jobexec, machine, cards):
    machine.habana().set_status(3, "Disabled")
    machine.write("/sys/class/accel/accel3/device/module_id", 0)
    assert cards("module") == [None if module == 6 else module for module in GAUDI_MODULES]
    variables = set(plan(jobexec, "habana:4")["Env"])
    assert {"HABANA_VISIBLE_DEVICES=4,5,6,7", "HABANA_VISIBLE_MODULES=0,1,2,3"} < variables


def test_neurons_torus_is_known_to_every_user(jobexec, machine, cards):
    machine.neuron(16)
    assert set(cards("model")) == {"Trn1"}
    result = jobexec("run", "--dry-run", "--accel=neuron:2", BUSYBOX, user=USER)
    assert result.returncode == 125 and "aligned sets of 1, 4, 8 or 16" in result.err


def test_amd_cards_are_counted_by_bus_and_serve_gpus(jobexec, machine, cards, held_by):
    machine.rocm(4, minors=(130, 131, 129, 128))
    assert cards("node") == [f"/dev/dri/renderD{minor}" for minor in (130, 131, 129, 128)]
    assert held_by(DeviceRequests=[{"Count": -1}]) == [0, 1, 2, 3]
    assert held_by(DeviceRequests=[{"Count": 1}]) == [0]
    assert held_by("AMD_VISIBLE_DEVICES=1-2", Runtime="amd") == [1, 2]
    assert held_by("AMD_VISIBLE_DEVICES=0xF000000000000003", Runtime="amd") == [3]
    request = plan(jobexec, "1", "--gpus")  # The engine would give every such job card 0.
    assert nodes_of(request) == ["/dev/kfd", "/dev/dri/renderD130"]
    assert not request["HostConfig"].get("DeviceRequests")


def test_amd_partitions_follow_their_board_and_are_drained_alone(jobexec, machine, cards):
    machine.rocm(2)
    properties = f"location_id {0x8001}\ndomain 0\ndrm_render_minor 140\nunique_id 7"
    machine.write("/sys/class/kfd/kfd/topology/nodes/9/properties", properties)
    assert cards("address") == ["0000:80:00.0", "0000:80:00.0", "0000:81:00.0"]
    jobexec.ok("devices", "drain", "rocm:1")
    assert cards("state") == ["free", "drained", "free"]


def test_integrated_graphics_count_only_where_there_is_nothing_else(machine, cards):
    machine.rocm(2)
    machine.write("/sys/bus/pci/devices/0000:80:00.0/hwmon/hwmon3/in1_label", "vddnb")
    assert cards("name") == ["rocm:1"]
    (machine.root / "sys/class/kfd/kfd/topology/nodes/2/properties").unlink()
    assert cards("name") == ["rocm:0"]


def test_a_rocm_program_holds_only_the_cards_that_it_computes_on(machine, cards):
    machine.rocm(3)
    for node in ("/dev/kfd", *(f"/dev/dri/renderD{128 + n}" for n in range(3))):
        machine.open_node(node)
    assert cards("state") == 3 * ["busy"]
    files = {"vram_5000": "0", "vram_5001": "4096", "vram_5002": "0", "queues/0/gpuid": "5002"}
    write_files(machine.root / "sys/class/kfd/kfd/proc/4242", files)
    assert cards("state") == ["free", "busy", "busy"]


def test_nvidias_spellings_and_a_name_of_no_card(machine, held_by):
    machine.nvidia(3)
    for name, indices in {
        "1:0": [1],
        "00000000:42:00.0": [2],
        "nvidia.com/gpu=0": [0],
        gpu_uuid(1).upper(): [1],
        "something-new": [0, 1, 2],
    }.items():
        assert held_by(DeviceRequests=[{"DeviceIDs": [name]}]) == indices, name
    assert held_by("NVIDIA_VISIBLE_DEVICES=nvidia.com/gpu=all", Runtime="nvidia") == [0, 1, 2]
    assert held_by("NVIDIA_VISIBLE_DEVICES=void", Runtime="nvidia") == []


def test_nvidias_nodes_are_passed_too(jobexec, machine, engine):
    machine.nvidia(4)
    seen = jobexec.ok("run", "--accel=nvidia:1", BUSYBOX, "sh", "-c", "ls /dev/nvidia*").out
    assert sorted(seen.split()) == [UVM, "/dev/nvidia3", "/dev/nvidiactl"]
    (machine.root / UVM[1:]).unlink()  # The toolkit makes it at the first start after a boot.
    assert nodes_of(plan(jobexec, "nvidia:1")) == ["/dev/nvidia3", "/dev/nvidiactl"]
    assert nodes_of(plan(jobexec, "device=1", "--gpus")) == ["/dev/nvidia2", "/dev/nvidiactl"]
    assert len(nodes_of(plan(jobexec, "all", "--gpus"))) == 5
    assert nodes_of(plan(jobexec, "device=something-new", "--gpus")) == []


@pytest.mark.parametrize("variable", ["CUDA", "HIP", "ROCR"])
def test_the_hosts_numbers_would_hide_a_containers_cards(jobexec, machine, variable):
    machine.nvidia().rocm()
    accel, name = "nvidia:2" if variable == "CUDA" else "rocm:2", f"{variable}_VISIBLE_DEVICES"
    result = jobexec("run", "--dry-run", "--accel", accel, "-e", name, BUSYBOX, env={name: "4,5"})
    assert result.returncode == 125 and f"{name}=4,5 would hide" in result.err


def test_cards_that_nobody_has_opened_yet(jobexec, machine, nvml, cards):
    forget_uuids(machine.nvidia(2))
    assert cards("state") == ["free", "free"]
    assert plan(jobexec, "nvidia")["HostConfig"]["DeviceRequests"][0]["Count"] == -1
    assert plan(jobexec, "nvidia:1")["HostConfig"]["DeviceRequests"][0]["DeviceIDs"] == ["0"]
    nvml(0, uuid=gpu_uuid(7))
    assert cards("uuid") == [gpu_uuid(7), None]


def test_a_card_in_mig_mode_is_not_leased(jobexec, machine, nvml, cards):
    machine.nvidia(3).write("/proc/driver/nvidia/capabilities/gpu2/mig/gi1/access")
    nvml(1, mig="1")
    nvml(2, mig="0")
    assert cards("state") == ["mig", "mig", "free"]
    assert f"NVIDIA_VISIBLE_DEVICES={gpu_uuid(2)}" in plan(jobexec, "nvidia")["Env"]
    assert "nvidia:1 is in MIG mode" in jobexec("lease", "--accel=nvidia:2", "true").err


def test_without_nvml_a_process_that_only_lists_the_cards_holds_none(machine, cards):
    machine.nvidia(2)
    for node in ("/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia1"):
        machine.open_node(node, pid=7, program="nomad")
    assert cards("state") == ["free", "free"]
    for node in ("/dev/nvidia0", UVM):
        machine.open_node(node, program="nv-ingest")
    assert cards("state") == ["free", "busy"]


def test_nvml_names_the_computing_processes_of_every_user(jobexec, machine, nvml, cards):
    machine.nvidia(5)
    for node in (UVM, *(f"/dev/nvidia{n}" for n in range(5))):
        descriptor = machine.open_node(node)
    machine.write("/proc/9/comm", "nvidia-cuda-mps")
    nvml(0, pids="")
    nvml(1, pids="4242\n")
    nvml(2, pids=999 * "4242\n")
    nvml(3, pids="9\n")  # MPS computes for its clients, which only /proc shows.
    assert cards("state") == ["free", "busy", "busy", "busy", "busy"]
    descriptor.parent.chmod(0o700)
    assert cards("state") == ["free", "busy", "busy", "free", "free"]

    nvml(2, pids="")
    job = jobexec.start("lease", "--accel=nvidia", "true", user=USER)
    job.expect("nvidia:1 held by process 4242 (python3)", "stderr")
    nvml(1, pids="")
    assert job.finish().returncode == 0


def test_wsl_has_one_card_for_all(jobexec, machine, cards):
    machine.write("/dev/dxg")
    assert cards("name") == []
    machine.write("/usr/lib/wsl/lib/libcuda.so.1")
    settings = plan(jobexec, "nvidia:1")["HostConfig"]
    assert settings["DeviceRequests"][0]["Count"] == -1 and not settings.get("Devices")


@pytest.mark.parametrize("runtime", ["nvidia", "runc"])
def test_a_default_runtime_gives_no_card_without_a_lease(machine, scripted, sent, runtime):
    machine.nvidia(2)
    info = {"DefaultRuntime": runtime, "Runtimes": {"nvidia": {}, "runc": {}}}
    scripted.routes["/info"] = lambda handler, _: handler.reply(200, info)
    is_default = runtime == "nvidia"
    assert sent()["Labels"].get("jobexec.cards", "none").startswith("nvidia") == is_default
    request = sent("--accel=none")
    assert ("NVIDIA_VISIBLE_DEVICES=void" in (request.get("Env") or [])) == is_default
    assert request["Labels"].get("jobexec.cards", "none") == "none"


def test_podman_gets_cdi_names(jobexec, machine, scripted, sent):
    machine.nvidia(2)
    scripted.ping_headers["Libpod-Api-Version"] = "5.4.0"
    requests = sent("--accel=nvidia:1")["HostConfig"]["DeviceRequests"]
    assert requests == [{"Driver": "cdi", "DeviceIDs": [f"nvidia.com/gpu={gpu_uuid(0)}"]}]
    requests = sent("--gpus=all")["HostConfig"]["DeviceRequests"]
    assert requests == [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=all"]}]
    scripted.ping_headers["Libpod-Api-Version"] = "5.3.2"
    assert "upgrade to Podman 5.4" in jobexec("run", "--accel=nvidia:1", "cuda").err
