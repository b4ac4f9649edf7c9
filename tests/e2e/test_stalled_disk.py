"""A disk that stops answering delays no signal and no time-out, and loses no output."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from batches import results
from support import BUSYBOX, wait_until, write_files

# It prints until it is stopped, and leaves a file to say that SIGINT or SIGTERM came.
TALKER = "trap 'touch stopped; exit 1' INT TERM; touch up; while :; do echo hi; sleep 0.1; done"


@pytest.fixture(scope="module")
def shim(installed):
    source = Path(__file__).with_name("stalled_disk.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", installed / "stall.so", source], check=True)
    return installed / "stall.so"


class Disk:
    def __init__(self, folder, env, shim):
        self.flag, self.env = folder / "stall", env
        env.update(LD_PRELOAD=str(shim), STALL=str(self.flag))
        env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"

    def holds(self, path):
        self.env["STALL_PATH"] = str(path)

    def stall(self):
        self.flag.touch()

    def wait_for_a_write(self):
        wait_until(self.flag.with_suffix(".hit").exists, "a write to block")

    def recover(self):
        self.flag.unlink()


@pytest.fixture
def disk(tmp_path, env, shim):
    return Disk(tmp_path, env, shim)


@pytest.mark.parametrize("cause, code", [("time-out", 1), ("signal", 130)])
def test_a_job_is_stopped_while_its_log_stalls(batch, disk, cause, code):
    disk.holds(batch.out / "logs")
    disk.stall()
    batch.write("jobs: {a: {run: %s}}" % json.dumps(TALKER))
    run = batch.start(*(["--timeout", "3s"] if cause == "time-out" else []))
    disk.wait_for_a_write()
    if cause == "signal":
        run.send_signal(signal.SIGINT)
    wait_until((batch.workspace / "stopped").exists, "the job to be stopped", timeout=20)
    wait_until(lambda: not batch.containers(), "the container to go", timeout=20)
    disk.recover()
    result = run.finish()
    assert result.returncode == code
    assert batch.log("a").count("hi\n") == result.out.count("[a] hi\n") > 0


@pytest.mark.parametrize("file", ["jobexec.journal", ".jobexec-draft"])
def test_a_job_is_stopped_while_the_journal_or_a_report_stalls(batch, disk, file):
    disk.holds(batch.out / file)
    batch.write("jobs: {a: {run: %s}, b: {run: ./await go}}" % json.dumps(TALKER))
    run = batch.start()
    run.expect("[a] hi")
    disk.stall()
    (batch.workspace / "go").touch()
    disk.wait_for_a_write()
    run.send_signal(signal.SIGINT)
    wait_until((batch.workspace / "stopped").exists, "the job to be stopped", timeout=20)
    disk.recover()
    assert run.finish().returncode == 130 and batch.jobs()["a"]["result"] == "cancelled"


def test_a_success_is_not_shown_before_it_is_in_the_journal(batch, disk):
    disk.holds(batch.out / "jobexec.journal")
    batch.write("""
        jobs:
          a: {run: echo up; ./await go}
          b: {run: echo up; ./await later; echo still >&2}
    """)
    run = batch.start()
    run.expect("[a] up")
    run.expect("[b] up")
    disk.stall()
    (batch.workspace / "go").touch()
    wait_until(lambda: len(batch.containers()) == 1, "the first job to end")
    disk.wait_for_a_write()
    (batch.workspace / "later").touch()
    assert "succeeded" not in run.expect("[b] still", "stderr", timeout=20)
    disk.recover()
    assert run.finish().returncode == 0
    assert results(batch.jobs()) == {"a": "success", "b": "success"}


def test_a_cancelled_run_does_not_wait_for_ever(batch, disk):
    disk.holds(batch.out / "logs")
    disk.stall()
    run = batch.write("jobs: {a: {run: %s}}" % json.dumps(TALKER)).start()
    disk.wait_for_a_write()
    run.send_signal(signal.SIGTERM)
    result = run.finish(timeout=40)
    assert result.returncode == 143 and "out does not answer" in result.err
    assert not batch.containers()


def test_a_stalled_log_slows_its_job_and_fills_no_memory(batch, disk):
    size = 200 << 20
    disk.holds(batch.out / "logs")
    disk.stall()
    batch.write("""
        jobs:
          a: {run: "./await ticking; (yes %s || true) | head -c %d; touch written"}
          clock: {run: touch ticking; sleep 60, timeout: 4s}
    """ % ("x" * 999, size))
    run = batch.start(stdout=subprocess.DEVNULL)
    disk.wait_for_a_write()
    run.expect("clock failed", "stderr", timeout=30)
    read = re.search(r"rchar: (\d+)", Path(f"/proc/{run.pid}/io").read_text())
    assert int(read[1]) < size / 10 and not (batch.workspace / "written").exists()
    disk.recover()
    run.finish()
    assert (batch.out / batch.jobs()["a"]["log"]).stat().st_size == size


@pytest.mark.parametrize("cause, code", [("time-out", 124), ("signal", 130)])
def test_a_job_ends_while_stdout_stalls(jobexec, disk, workspace, tmp_path, name, cause, code):
    disk.holds(tmp_path / "stdout")
    disk.stall()
    options = ["--label", f"test={name}", *(["--timeout", "3s"] if cause == "time-out" else [])]
    with open(tmp_path / "stdout", "wb") as file:
        run = jobexec.start("run", *options, "--image", BUSYBOX, "sh", "-c", TALKER, stdout=file)
    disk.wait_for_a_write()
    if cause == "signal":
        run.send_signal(signal.SIGINT)
    assert run.finish(timeout=30).returncode == code and (workspace / "stopped").exists()


def test_stdout_is_whole_after_a_stall(jobexec, disk, workspace, tmp_path, engine):
    disk.holds(tmp_path / "stdout")
    disk.stall()
    with open(tmp_path / "stdout", "wb") as file:
        run = jobexec.start("run", "--image", BUSYBOX, "seq", "1000000", stdout=file)
    disk.wait_for_a_write()
    disk.recover()
    assert run.finish().returncode == 0
    assert (tmp_path / "stdout").read_text().split() == [str(n + 1) for n in range(1000000)]


def test_a_stalled_state_folder_keeps_no_foreground_job(jobexec, disk, env):
    disk.holds(write_files(Path(env["XDG_STATE_HOME"]), {"jobexec/active/abandoned": ""}))
    disk.stall()
    assert jobexec.ok("lease", "echo", "ran").out == "ran\n"
    disk.wait_for_a_write()
    disk.recover()


def test_a_state_folder_that_was_slow_gets_the_result(jobexec, disk, env):
    disk.holds(Path(env["XDG_STATE_HOME"]))
    disk.stall()
    assert jobexec("lease", "sh", "-c", f"sleep 1; rm {disk.flag}; exit 3").returncode == 3
    (job,) = jobexec.ok("jobs", "-a", "--json").json()["jobs"]
    assert job["exit_code"] == 3
