"""Running contenders in turn, checking their work and taking medians."""

import os
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from support import BUSYBOX, TOOLS, USER, Engine, EngineError

# Does the work once, checks it, and returns the figure.
Contender = Callable[[], float]
Check = Callable[[str], bool]
Words = Sequence[str | Path]


class Unavailable(Exception):
    """A case cannot run on this machine."""


class WrongResult(Exception):
    """A contender did not do the work, so its time means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise WrongResult(problem)


def says(text: str) -> Check:
    return lambda output: text in output


def mark(number: int) -> str:
    """A shell command whose output differs from its text, so that an echo of it does not count."""
    return f"echo did-$(({number}))-it"


def marks(count: int) -> Check:
    """The output has the marks from 0 up to `count`."""
    wanted = {str(number) for number in range(count)}
    return lambda output: set(re.findall(r"did-(\d+)-it", output)) == wanted


def pipeline(*commands: Words) -> Words:
    script = " | ".join(shlex.join(map(str, command)) for command in commands)
    return ["bash", "-o", "pipefail", "-c", script]


class Bench:
    """What one case works with: a folder, an environment, the programs and the engine."""

    def __init__(self, jobexec: Path, engine: Engine, folder: Path, quick: bool) -> None:
        self.jobexec = jobexec
        self.engine = engine
        self.quick = quick
        self.folder = folder
        self.workspace = folder / "workspace"
        for name in ("workspace", "home", "runtime", "tmp"):
            (folder / name).mkdir()
        for name in ("runtime", "tmp"):
            (folder / name).chmod(0o1777)
        self.env = {
            "PATH": f"{TOOLS}/peers/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "JOBEXEC_RUNTIME_DIR": str(folder / "runtime"),
            "JOBEXEC_SYSROOT": str(folder / "sysroot"),
            "DOCKER_HOST": engine.host,
            "ACT_DISABLE_VERSION_CHECK": "1",
        }
        self._kept: set[str] = set()

    def peer(self, name: str, tool: str = "peers") -> Path:
        path = TOOLS / tool / "bin" / name
        if not path.exists():
            raise Unavailable(f"{name} is not installed")
        return path

    def size(self, full: int) -> int:
        return max(1, full // 10) if self.quick else full

    def sizes(self, usual: int) -> list[int]:
        return [1, self.size(usual), self.size(usual) * 10]

    def as_user(self, words: Words) -> Words:
        identity = [f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}"]
        return ["setpriv", *identity, f"--groups={self.engine.socket.stat().st_gid}", *words]

    def start(self, words: Words) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            words,
            cwd=self.workspace,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, words: Words, check: Check | None = None, status: int = 0) -> str:
        process = self.start(words)
        try:
            output = process.communicate()[0]
        finally:
            process.kill()
        good = process.returncode == status and (check is None or check(output))
        require(good, f"{words!s:.500} ended with {process.returncode}:\n{output[-2000:]}")
        return output

    def timed(self, words: Words, check: Check, status: int = 0) -> Contender:
        """Seconds until the command has ended and its output is closed."""

        def contender() -> float:
            begin = time.perf_counter()
            output = self.run(words, status=status)
            seconds = time.perf_counter() - begin
            require(check(output), f"{words!s:.500} did not do the work:\n{output[-2000:]}")
            return seconds

        return contender

    def peak(
        self, words: Words, check: Check, around: Callable[[Words], Words] = list
    ) -> Contender:
        """The megabytes that the command had resident at most. `around` puts it in a pipeline."""
        record = self.folder / "peak"

        def contender() -> float:
            self.run(around(["/usr/bin/time", "-f", "%M", "-o", record, *words]), check)
            return int(record.read_text()) * 1024 / 1e6

        return contender

    def medians(self, rounds: int, *contenders: Contender) -> list[float]:
        """Runs the contenders in turn, each round starting with the next, on an engine at rest."""
        samples: list[list[float]] = [[] for _ in contenders]
        for turn in range(1 if self.quick else rounds):
            for offset in range(len(contenders)):
                index = (turn + offset) % len(contenders)
                samples[index].append(contenders[index]())
                self.settle()
        return [statistics.median(values) for values in samples]

    def _containers(self) -> set[str]:
        return {container["Id"] for container in self.engine.containers()}

    def keep_containers(self) -> None:
        """Makes the containers that exist now part of the scene."""
        self._kept = self._containers()

    def empty_engine(self) -> None:
        self._kept = set()
        self.settle()

    def settle(self) -> None:
        """Removes what a contender left, or waits for that, so that the next one does not pay."""
        while left := self._containers() - self._kept:
            for container in left:
                try:
                    self.engine.delete(f"/containers/{container}", force=1, v=1)
                except EngineError:
                    time.sleep(0.005)  # The engine is removing it already.

    def bare_job(self, remove: bool, script: str = ":", **host_config: object) -> float:
        """The fewest calls that run a container and learn its status: create, start and wait."""
        command = ["sh", "-c", f"{script}; exit 7"]
        body = {"Image": BUSYBOX, "Cmd": command, "HostConfig": host_config}
        begin = time.perf_counter()
        path = f"/containers/{self.engine.post('/containers/create', body)['Id']}"
        self.engine.post(f"{path}/start")
        require(self.engine.post(f"{path}/wait")["StatusCode"] == 7, "a bare job did not run")
        if remove:
            self.engine.delete(path)
        return time.perf_counter() - begin

    def commit_workspace(self) -> None:
        """Workflows run in a git repository."""
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
        self.run(["git", "init", "-q", "-b", "main"])
        self.run(["git", "add", "."])
        self.run(["git", *identity, "-c", "gc.auto=0", "commit", "-qm", "Start", "--allow-empty"])
        os.sync()
