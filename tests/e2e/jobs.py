"""What the tests of a job's life share."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from support import BUSYBOX, wait_until

# The three ways in which a job runs: a supervisor on a socket, one on the attach stream, and none.
WAYS = ("socket", "stream", "plain")
SUPERVISED = WAYS[:2]
every_way = pytest.mark.parametrize("way", WAYS)
supervised_ways = pytest.mark.parametrize("way", SUPERVISED)

# Says "ready", and then which signal it got; it leaves with 0, which must never become our code.
TRAPS = 'for s in INT TERM HUP USR1; do trap "echo $s; exit" $s; done; echo ready; sleep 300 & wait'
STUBBORN = "trap '' INT TERM HUP; echo ready; while :; do sleep 1; done"


class Jobs:
    """Runs shell scripts as jobs in one way, labelled so that their containers can be found."""

    def __init__(self, jobexec, engine, name, way="socket"):
        self.jobexec, self.engine, self.name, self.way = jobexec, engine, name, way

    def _call(self, method, script, flags, options):
        words = ["run", "--net=host", "--label", f"test={self.name}", *flags]
        if self.way == "plain":
            words.append("--init=false")
        if self.way == "stream":
            options["env"] = {"DOCKER_HOST": self.engine.tcp_host, **options.get("env", {})}
        return method(*words, options.pop("image", BUSYBOX), "bash", "-c", script, **options)

    def run(self, script, *flags, **options):
        return self._call(self.jobexec, script, flags, options)

    def start(self, script, *flags, **options):
        return self._call(self.jobexec.start, script, flags, options)

    def start_ready(self, script, *flags, **options):
        process = self.start(script, *flags, **options)
        process.expect("ready")
        return process

    def on_terminal(self, script, *flags, **options):
        return self._call(self.jobexec.on_terminal, script, flags, options)

    def containers(self, **filters):
        return self.engine.containers(label=f"test={self.name}", **filters)

    def the_container(self):
        (container,) = wait_until(lambda: self.containers(status="running"), "the container")
        return self.engine.inspect(container["Id"])

    def wait_until_gone(self):
        wait_until(lambda: not self.containers(), "the container's removal")


def keepers(env):
    """The keepers of a test's programs, which are known by its runtime folder."""
    wanted = f"JOBEXEC_RUNTIME_DIR={env['JOBEXEC_RUNTIME_DIR']}".encode()
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            is_keeper = Path(f"/proc/{pid}/cmdline").read_bytes() == b"jobexec-keeper\0"
            if is_keeper and wanted in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.add(int(pid))
    return found


def the_keeper(env):
    """The keeper of a test's only client. It takes its name after another process has forked it,
    and the keeper of an earlier client may not have ended yet."""

    def find():
        found = keepers(env)
        with contextlib.suppress(OSError):  # The process has ended meanwhile.
            if [Path(f"/proc/{pid}/comm").read_text() for pid in found] == ["jobexec-keeper\n"]:
                return found.pop()
        return None

    return wait_until(find, "the keeper")


def kill_with_keeper(process, env):
    """Kills the test's only client as the end of its cgroup would: together with its keeper."""
    process.kill_group(signal.SIGSTOP)
    os.kill(the_keeper(env), signal.SIGKILL)
    process.kill_group()
    process.wait()
