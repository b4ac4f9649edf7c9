"""The other machine of `jobexec -H ssh://box`: a real sshd, blind to the client's folder."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from support import ROOT

ADDRESS = "ssh://box"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class FarMachine:
    """Put `bin` first in a client's PATH. Logins get `variables`."""

    def __init__(self, folder: Path, hidden: Path, variables: Mapping[str, str]) -> None:
        self.folder = folder
        self.bin = folder / "bin"
        self.home = folder / "home"
        self.port = free_port()
        entries = [f"{name}={value}" for name, value in variables.items()]
        script = ROOT / "docker/sshd.sh"
        self._server = subprocess.Popen([script, folder, str(self.port), hidden, *entries])
        while "Server listening" not in self._log():
            if self._server.poll() is not None:
                raise RuntimeError(f"sshd did not start: {self._log()}")
            time.sleep(0.01)

    def _log(self) -> str:
        log = self.folder / "log"
        return log.read_text() if log.exists() else ""

    def logins(self) -> int:
        return self._log().count("Accepted publickey")

    def copies(self) -> list[Path]:
        return sorted(self.home.glob(".cache/jobexec/workspaces/*/*"))

    def stop(self) -> None:
        self._server.terminate()
        self._server.wait()


class Relay:
    """A network to a port, which counts the bytes that are sent there, and can fail."""

    def __init__(self, port: int, record: Path) -> None:
        self.port = free_port()
        self._record = record
        record.touch()
        listen = f"TCP-LISTEN:{self.port},bind=127.0.0.1,fork,reuseaddr,nodelay"
        words = ["socat", "-t", "60", "-r", str(record), listen, f"TCP:127.0.0.1:{port},nodelay"]
        self._socat = subprocess.Popen(words, start_new_session=True, stderr=subprocess.DEVNULL)
        while f":{self.port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
            time.sleep(0.01)

    def sent(self) -> int:
        return self._record.stat().st_size

    def freeze(self) -> None:
        os.killpg(self._socat.pid, signal.SIGSTOP)

    def cut(self) -> None:
        if self._socat.returncode is None:
            os.killpg(self._socat.pid, signal.SIGKILL)
            self._socat.wait()
