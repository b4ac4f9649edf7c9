"""Running a program in a test's own environment: to its end, in the background or on a terminal."""

import contextlib
import fcntl
import json
import os
import pwd
import select
import signal
import struct
import subprocess
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

# Two ordinary accounts that every Debian and Ubuntu machine has.
USER = pwd.getpwnam("www-data")
OTHER_USER = pwd.getpwnam("backup")


def give_to(user, folder):
    """Makes `folder`, and all in it, belong to `user`."""
    subprocess.run(["chown", "-hR", f"{user.pw_uid}:{user.pw_gid}", folder], check=True)


@dataclass
class Result:
    returncode: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return self.stderr.decode(errors="replace")

    def json(self):
        return json.loads(self.stdout)


class Process(subprocess.Popen):
    """A Popen in a session of its own, whose output can be waited for."""

    def __init__(self, *args, **options):
        self.seen = {"stdout": b"", "stderr": b""}
        super().__init__(*args, **options)

    def expect(self, text, stream="stdout", timeout=60):
        """Reads until `text` has appeared in the stream. Returns all of it so far, as text."""
        deadline = time.monotonic() + timeout
        source = getattr(self, stream)
        while text.encode() not in self.seen[stream]:
            ready = select.select([source], [], [], max(0, deadline - time.monotonic()))[0]
            chunk = read_some(source) if ready else b""
            if not chunk:
                self.kill_group()
                pytest.fail(f"{text!r} did not appear in {stream}: {self.finish(timeout=10)}")
            self.seen[stream] += chunk
        return self.seen[stream].decode(errors="replace")

    def finish(self, input=None, timeout=120):
        """Waits for the end. The result has all output, also what expect() has read."""
        try:
            stdout, stderr = self.communicate(input, timeout)
        except subprocess.TimeoutExpired as late:
            self.kill_group()
            pytest.fail(f"{late}\nstdout: {late.stdout!r:.4000}\nstderr: {late.stderr!r:.4000}")
        return Result(
            self.returncode,
            self.seen["stdout"] + (stdout or b""),
            self.seen["stderr"] + (stderr or b""),
        )

    def kill_group(self, number=signal.SIGKILL):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)


def read_some(source):
    try:
        return os.read(source.fileno(), 65536)
    except OSError:  # A terminal's way to say that its other side is closed.
        return b""


class Terminal(Process):
    """A process whose three streams are its controlling terminal. All output counts as stdout."""

    def __init__(self, *args, size, **options):
        master, slave = os.openpty()
        self.master = master
        self.resize(*size)
        options.update(stdin=slave, stdout=slave, stderr=slave)
        super().__init__(*args, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **options)
        os.close(slave)
        self.stdout = open(master, "rb", buffering=0)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def finish(self, timeout=120):
        while select.select([self.stdout], [], [], timeout)[0] and (more := read_some(self.stdout)):
            self.seen["stdout"] += more
        return Result(self.wait(10), self.seen["stdout"], b"")


class Program:
    """A command with a test's environment and folder. Stdin is empty unless it is given.

    Options of every method: env (added to the test's; None removes a variable), cwd, user (USER or
    OTHER_USER, who may use the engine unless extra_groups=[]), wrap (words to put first, such as
    ["nohup"]), and those of Popen.
    """

    def __init__(self, command, env, cwd, groups):
        self.command = [str(word) for word in command]
        self.path = Path(self.command[0])
        self.env = env
        self.cwd = cwd
        self._groups = groups
        self._started = []

    def __call__(self, *args, input=None, timeout=120, **options):
        """Runs it to its end."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
            input = input.encode() if isinstance(input, str) else input
        return self.start(*args, **options).finish(input, timeout)

    def ok(self, *args, **options):
        """Runs it to its end, which must be exit code 0."""
        result = self(*args, **options)
        assert result.returncode == 0, f"{args}: {result.returncode}\n{result.out}\n{result.err}"
        return result

    def start(self, *args, **options):
        """Starts it in the background. It is killed when the test ends."""
        streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        return self._spawn(Process, args, **{**streams, **options})

    def on_terminal(self, *args, size=(24, 80), env=None, **options):
        """Starts it in the background, on a new terminal of (rows, columns)."""
        env = {"TERM": "xterm", **(env or {})}
        return self._spawn(Terminal, args, size=size, env=env, **options)

    def _spawn(self, kind, args, env=None, user=None, wrap=(), **options):
        options.setdefault("cwd", self.cwd)
        variables = {**self.env, "PWD": options["cwd"]}
        if user:
            variables.update(_own_folders(user, self.env))
            options = dict(user=user.pw_uid, group=user.pw_gid, extra_groups=self._groups) | options
        variables.update(env or {})
        process = kind(
            [str(word) for word in (*wrap, *self.command, *args)],
            env={key: str(value) for key, value in variables.items() if value is not None},
            **{"start_new_session": True, **options},
        )
        self._started.append(process)
        return process

    def stop_all(self):
        for process in self._started:
            process.kill_group()
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()


def home_variables(home):
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": f"{home}/.cache",
        "XDG_CONFIG_HOME": f"{home}/.config",
        "XDG_DATA_HOME": f"{home}/.local/share",
        "XDG_STATE_HOME": f"{home}/.local/state",
    }


def _own_folders(user, env):
    home = Path(f"{env['HOME']}-{user.pw_name}")
    home.mkdir(exist_ok=True)
    os.chown(home, user.pw_uid, user.pw_gid)
    return {**home_variables(home), "USER": user.pw_name, "LOGNAME": user.pw_name}
