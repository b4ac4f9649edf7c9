"""Simulated accelerator machines: the files that each vendor's driver puts in /sys, /proc and /dev.

    machine = Machine(tmp_path).habana()
    subprocess.run(["jobexec", "devices"], env={**os.environ, **machine.env})

As a program, `cards.py FOLDER VENDOR[:COUNT]...` builds one and prints its variables.
"""

import contextlib
import glob
import os
import stat
import subprocess
import sys
from pathlib import Path

# The driver numbers Gaudi cards in the order that it finds them, not by their place on the board.
GAUDI_MODULES = (5, 4, 7, 6, 1, 0, 3, 2)
RENDER_GROUP = 993
NVIDIA_SHARED_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm")


def gpu_uuid(index: int) -> str:
    return f"GPU-{index:08x}-1111-2222-3333-444455556666"


def lease_holders(folder: Path) -> set[int]:
    """The processes that have a lease in `folder` open."""
    found = set()
    # Path.glob() would raise an error for a process that ends during the listing.
    for link in map(Path, glob.glob("/proc/[0-9]*/fd/*")):
        try:
            if os.readlink(link).startswith(f"{folder}/jobexec."):
                found.add(int(link.parts[2]))
        except OSError:
            pass
    return found


class Machine:
    """A device tree and a runtime folder of its own. The first half of the cards is NUMA node 0."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "sysroot"
        self.runtime = folder / "runtime"
        (self.root / "proc").mkdir(parents=True)
        self.env = {"JOBEXEC_SYSROOT": str(self.root), "JOBEXEC_RUNTIME_DIR": str(self.runtime)}

    def label(self) -> str:
        """The option that keeps a container of `docker run` off the other machines' cards."""
        identity = subprocess.check_output(["stat", "-c", "%i.%.9W", self.root], text=True)
        inode, _, nanoseconds = identity.split(".")
        return f"--label=jobexec.cards.tree={inode}.{int(nanoseconds)}"

    def write(self, path: str, text: object = "") -> Path:
        """Replaces a file in one step, since a reader never sees half of a sysfs file."""
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / "draft"
        draft.write_text(f"{text}\n")
        return draft.replace(file)

    def _link(self, path: str, target: str) -> None:
        link = self.root / path.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(self.root / target.lstrip("/"), link.parent))

    def _pci(self, bus: int, vendor: str, numa: int) -> tuple[str, str]:
        address = f"0000:{bus:02x}:00.0"
        folder = f"/sys/bus/pci/devices/{address}"
        self.write(f"{folder}/vendor", vendor)
        self.write(f"{folder}/numa_node", numa)
        return address, folder

    def habana(self, count: int = 8) -> "Machine":
        """With fewer than eight cards, the first modules of the board are filled."""
        for index, module in enumerate(m for m in GAUDI_MODULES if m < count):
            address, folder = self._pci(0x10 + index, "0x1da3", module // 4)
            self.write(f"{folder}/module_id", module)
            self.write(f"{folder}/pci_addr", address)
            self.write(f"{folder}/device_type", "GAUDI2")
            self.write(f"{folder}/status", "Operational")
            for node in (f"accel{index}", f"accel_controlD{index}"):
                self._link(f"/sys/class/accel/{node}/device", folder)
                self.write(f"/dev/accel/{node}")
        return self

    def nvidia(self, count: int = 8) -> "Machine":
        """Minor numbers run against the order of the bus, so that a mix-up shows."""
        for index in range(count):
            address, _ = self._pci(0x40 + index, "0x10de", 2 * index // count)
            minor = count - 1 - index
            self.write(
                f"/proc/driver/nvidia/gpus/{address}/information",
                f"Model: \t\t NVIDIA H100 80GB HBM3\nIRQ:   \t\t 18\n"
                f"GPU UUID: \t {gpu_uuid(index)}\nBus Location: \t {address}\n"
                f"Device Minor: \t {minor}\nGPU Excluded:\t No",
            )
        for node in (*(f"/dev/nvidia{n}" for n in range(count)), *NVIDIA_SHARED_NODES):
            self.write(node)
            if "JOBEXEC_TEST_ENGINE" in os.environ:  # which has a /dev of its own
                with contextlib.suppress(FileExistsError):
                    os.mknod(node, stat.S_IFCHR | 0o666, os.makedev(1, 3))
        return self

    def neuron(self, count: int = 12) -> "Machine":
        """A ring, as on Inf2; sixteen devices are the torus of trn1.32xlarge."""
        torus = count == 16
        for index in range(count):
            steps = (1, -1, 4, -4) if torus else (1, -1)
            neighbours = sorted({(index + step) % count for step in steps} - {index})
            folder = f"/sys/devices/virtual/neuron_device/neuron{index}"
            self.write(f"{folder}/info/architecture/instance_type", "Trn1" if torus else "Inf2")
            self.write(f"{folder}/connected_devices", ", ".join(map(str, neighbours))).chmod(0o400)
            self.write(f"/dev/neuron{index}")
        return self

    def rocm(self, count: int = 8, minors: tuple[int, ...] = ()) -> "Machine":
        """`minors` are those of the render nodes, in the order of the bus."""
        topology = "/sys/class/kfd/kfd/topology/nodes"
        self.write(f"{topology}/0/properties", "cpu_cores_count 64\ndrm_render_minor 0")
        nodes = [self.write("/dev/kfd")]
        for index in range(count):
            address, folder = self._pci(0x80 + index, "0x1002", 2 * index // count)
            minor = minors[index] if minors else 128 + index
            self.write(f"{folder}/drm/renderD{minor}/dev", f"226:{minor}")
            self._link(f"/sys/module/amdgpu/drivers/pci:amdgpu/{address}", folder)
            self.write(
                f"{topology}/{minor - 127}/properties",
                f"simd_count 1216\nlocation_id {(0x80 + index) << 8}\ndomain 0\n"
                f"drm_render_minor {minor}\nunique_id {0xF000000000000000 + index}",
            )
            self.write(f"{topology}/{minor - 127}/gpu_id", 5000 + index)
            nodes.append(self.write(f"/dev/dri/renderD{minor}"))
        self.write(f"/dev/dri/renderD{128 + count}")  # another vendor's display adapter
        if os.geteuid() == 0:
            for node in nodes:
                os.chown(node, 0, RENDER_GROUP)
        return self

    def set_status(self, index: int, status: str) -> None:
        """Of a Gaudi card: "Operational", "in reset", "needs reset", "disabled"..."""
        self.write(f"/sys/class/accel/accel{index}/device/status", status)

    def open_node(self, node: str, pid: int = 4242, program: str = "python3") -> Path:
        """Has an outside process open a device node. Unlink the result to close it."""
        link = self.write(f"/proc/{pid}/comm", program).parent / "fd"
        link.mkdir(exist_ok=True)
        link /= str(7 + len(list(link.iterdir())))
        link.symlink_to(node)
        return link


if __name__ == "__main__":
    built = Machine(Path(sys.argv[1]).resolve())
    for wanted in sys.argv[2:]:
        vendor, *counts = wanted.split(":")
        getattr(built, vendor)(*map(int, counts))
    print(*(f"{name}={value}" for name, value in built.env.items()), sep="\n")
