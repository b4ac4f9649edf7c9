"""`submit`, `jobs`, `logs`, `wait` and `cancel`."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from cards import Machine
from support import BUSYBOX, OTHER_USER, USER, wait_until

UNTIL_GO = "echo ready; until [ -e go ]; do sleep 0.05; done"
KEYS = ["id", "name", "state", "exit_code", "reason", "devices", "submitted", "started", "seconds"]


class Queue:
    def __init__(self, jobexec):
        self.jobexec = jobexec

    def submit(self, *words, **options):
        out = self.jobexec.ok("submit", *words, **options).out
        assert re.fullmatch(r"[0-9a-f]{8}\n", out)
        return out.strip()

    def shell(self, script, *flags, **options):
        return self.submit("lease", *flags, "sh", "-c", script, **options)

    def list(self, *words, **options):
        return self.jobexec.ok("jobs", "--json", *words, **options).json()["jobs"]

    def job(self, id):
        [job] = self.list(id)
        return job

    def reaches(self, id, state):
        return wait_until(lambda: (job := self.job(id))["state"] == state and job, f"{id}: {state}")

    def log(self, id, *flags):
        return self.jobexec.ok("logs", *flags, id).out

    def wait(self, *ids):
        return self.jobexec("wait", *ids).returncode


@pytest.fixture
def queue(jobexec):
    queue = Queue(jobexec)
    yield queue
    if left := [job["id"] for job in queue.list()]:
        jobexec("cancel", *left)


@pytest.fixture
def machine(tmp_path, env):
    return Machine(tmp_path).habana(1)


@pytest.fixture
def state(env):
    return Path(env["XDG_STATE_HOME"], "jobexec")


def keeper_of(state, id):
    return int((state / "live" / id).read_text().splitlines()[-1].split("\t")[10].split(".")[3])


def test_an_option_before_the_command_is_told_where_to_go(jobexec):
    result = jobexec("submit", "--accel", "habana:1", "lease", "true")
    assert result.returncode == 125 and "options go after run, lease" in result.err


def test_a_job_has_its_callers_folder_and_variables_and_a_result(queue, workspace):
    id = queue.shell('cat; echo "$MINE $PWD"; echo bad >&2; exit 3', env={"MINE": "a"}, input="in")
    assert queue.wait(id) == 3
    assert queue.log(id) == f"a {workspace}\nbad\n"
    assert [queue.log(id, "-n", count) for count in (0, 1, 2, 9)] == [
        "", "bad\n", queue.log(id), queue.log(id)]
    assert queue.list() == []
    [job] = queue.list("-a")
    assert list(job)[:len(KEYS)] == KEYS
    assert (job["id"], job["state"], job["exit_code"]) == (id, "failure", 3)
    assert job["name"].startswith("sh -c 'cat; echo ") and job["submitted"] <= job["started"]
    assert queue.list("--since=1h") == [job] and queue.list("--since=1ms") == []
    assert queue.wait(queue.shell("true"), queue.shell("exit 4"), id) == 4


def test_a_job_outlasts_its_terminal_and_keeps_none_of_its_descriptors(queue, shell, workspace):
    read_end, write_end = os.pipe()
    terminal = shell.on_terminal(f"jobexec submit lease sh -c '{UNTIL_GO}; echo done'; sleep 600",
                                 pass_fds=[write_end])
    os.close(write_end)
    id = terminal.expect("\n").strip()
    terminal.stdout.close()
    terminal.kill_group()
    with open(read_end) as pipe:
        assert pipe.read() == ""
    follower = queue.jobexec.start("logs", "-f", id)
    follower.expect("ready")
    (workspace / "go").touch()
    assert follower.finish().out == "ready\ndone\n"
    assert queue.job(id)["state"] == "success"


@pytest.mark.parametrize("words, message", [
    ([], "submit takes a run, lease, batch or workflow line"),
    (["lease", "--timeout=soon", "true"], "not a duration"),
    (["lease", "-i", "cat"], "a submitted job has no input"),
    (["lease", "--accel=habana:2", "true"], "habana"),
    (["batch", "missing.yml"], "missing.yml"),
    (["batch", "--job=nope", "--image", BUSYBOX, "-"], "nope"),
    (["workflow", "missing.yml"], "missing.yml"),
])
def test_bad_input_is_refused_and_leaves_nothing(queue, machine, state, words, message):
    result = queue.jobexec("submit", *words, input="true\n")
    assert (result.returncode, result.out) == (125, "") and message in result.err
    assert queue.list("-a") == [] and not list(state.glob("jobs/*"))


def test_a_dry_run_submits_nothing(queue):
    assert queue.jobexec.ok("submit", "lease", "--dry-run", "true").json()["Cmd"] == ["true"]
    assert queue.list("-a") == []


def test_jobs_get_cards_in_the_order_of_submission(queue, machine, workspace, name):
    first = queue.shell(UNTIL_GO, "--accel=habana:1")
    card = ["--accel=habana:1", "--image", BUSYBOX, "--label", f"test={name}"]
    ids = [
        queue.shell("echo 0 >>order", card[0]),
        queue.submit("run", *card, "sh", "-c", "echo 1 >>order"),
        queue.submit("batch", *card, "--out=out", "-", input="echo 2 >>order\n"),
        *(queue.shell(f"echo {number} >>order", card[0]) for number in (3, 4, 5)),
    ]
    queue.reaches(first, "running")
    wait_until(lambda: all(job["reason"] for job in queue.list()[1:]))
    running, *waiting = queue.list()
    assert running["devices"] == ["habana:0"] and running["seconds"] > 0
    assert [job["id"] for job in waiting] == ids
    for job in waiting:
        assert (job["state"], job["started"], job["exit_code"]) == ("queued", None, None)
        assert re.match("waiting for .*habana", job["reason"])
    assert re.search(rf"(?m)^{ids[0]} +queued .* waiting for ", queue.jobexec.ok("jobs").out)
    queue.jobexec.ok("cancel", ids.pop(4))
    (workspace / "go").touch()
    assert queue.wait(*ids) == 0
    assert (workspace / "order").read_text().split() == list("01235")


def test_secrets_stay_in_memory_and_the_history_is_private(queue, state, workspace, shell):
    id = queue.shell(f'echo "$A $B" first-hush; {UNTIL_GO}', "--secret=A=first-hush", "--secret=B",
                     "-e", "C=third-hush", env={"B": "second-hush"}, umask=0)
    wait_until(lambda: "ready" in queue.log(id))
    assert queue.log(id) == "*** *** ***\nready\n"
    assert b"hush" not in Path(f"/proc/{keeper_of(state, id)}/cmdline").read_bytes()
    assert shell('grep -r hush "$HOME" "$TMPDIR" "$JOBEXEC_RUNTIME_DIR" -D skip').out == ""
    queue.jobexec.ok("cancel", id)
    assert [path for path in [state, *state.rglob("*")] if path.stat().st_mode & 0o77] == []


def test_another_user_can_neither_see_nor_cancel_a_job(queue, program, tmp_path):
    id = queue.shell("sleep 600", user=USER)
    assert queue.list(user=OTHER_USER) == []
    program("/usr/bin/python3", "-c").ok(
        "import socket; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)"
        f".sendto(b'{id}', b'\\0jobexec-cancel-{id}')", user=OTHER_USER)
    wait_until(lambda: [job["state"] for job in queue.list(user=USER)] == ["running"])
    assert queue.jobexec.ok("cancel", id, user=USER).err == ""


def test_a_killed_keeper_fails_its_job_and_takes_it_along(queue, machine, state):
    id = queue.shell("echo ready; sleep 600", "--accel=habana:1")
    wait_until(lambda: queue.log(id))
    waiter = queue.jobexec.start("wait", id)
    os.kill(keeper_of(state, id), signal.SIGKILL)
    assert waiter.finish().returncode == 125
    job = queue.job(id)
    assert (job["state"], job["reason"]) == ("failure", "its keeper was killed before it ended")
    queue.jobexec.ok("lease", "--accel=habana:1", "true")


def test_after_a_reboot_a_job_has_failed(queue, state):
    id = queue.shell("sleep 600")
    queue.reaches(id, "running")
    fields = (state / "live" / id).read_text().splitlines()[-1].split("\t")
    fields[1] = "0badb007"
    fields[10] = re.sub(r"\.\w+", ".00000000", fields[10], count=1)
    (state / "live/0badb007").write_text("\t".join(fields) + "\n")
    assert [job["id"] for job in queue.list()] == [id]
    job = queue.job("0badb007")
    assert job["state"] == "failure" and "rebooted" in job["reason"]


def test_a_foreground_job_is_listed_and_can_be_cancelled_while_suspended(queue):
    process = queue.jobexec.start("lease", "--retries=5", "sh", "-c", "echo ready; sleep 600")
    process.expect("ready")
    [job] = wait_until(queue.list)
    assert "went to its caller" in queue.jobexec("logs", job["id"]).err
    process.send_signal(signal.SIGSTOP)
    queue.jobexec.ok("cancel", job["id"])
    assert queue.job(job["id"])["state"] == "cancelled"
    result = process.finish()
    assert (result.returncode, result.out) == (143, "ready\n") and "jobexec cancel" in result.err
    assert "had ended already" in queue.jobexec.ok("cancel", job["id"]).err


def test_a_reservation_is_listed_until_it_ends_or_is_cancelled(queue, machine):
    queue.jobexec.ok("lease", "--accel=habana:1", "--for=1h")
    [job] = queue.list()
    assert (job["name"], job["state"], job["devices"]) == ("reservation", "running", ["habana:0"])
    queue.jobexec.ok("cancel", job["id"])
    assert queue.job(job["id"])["state"] == "cancelled"
    queue.jobexec.ok("lease", "--accel=habana:1", "--accel-wait=30s", "--for=300ms")
    assert queue.wait(queue.list("-a")[1]["id"]) == 0


def test_a_job_keeps_the_cards_of_a_reservation_that_ends_at_logout(queue, machine, shell):
    id = shell.ok("export $(jobexec lease --accel=habana:1 --while $$); "
                  "jobexec submit lease --accel=habana:1 sleep 600; true").out.strip()
    queue.reaches(id, "running")
    wait_until(lambda: len(queue.list()) == 1, "the reservation to end")
    assert queue.jobexec("lease", "--accel=habana:1", "--accel-wait=0", "true").returncode == 124
    assert queue.job(id)["state"] == "running"


def test_a_container_job_outlasts_the_reservation_that_it_was_submitted_in(
    queue, machine, shell, name, workspace
):
    id = shell.ok(
        "export $(jobexec lease --accel=habana:1 --while $$); "
        f"id=$(jobexec submit run --label test={name} --accel=habana:1 --image {BUSYBOX} "
        f"sh -c '{UNTIL_GO}'); until jobexec logs $id | grep -q ready; do sleep 0.1; done; echo $id"
    ).out.strip()
    wait_until(lambda: len(queue.list()) <= 1, "the reservation to end")
    (workspace / "go").touch()
    assert queue.wait(id) == 0


SWEEP = f"""
jobs:
  train:
    image: {BUSYBOX}
    retries: 3
    matrix: {{n: [1, 2]}}
    run: echo leg ${{{{ matrix.n }}}}; {UNTIL_GO}
  report:
    image: {BUSYBOX}
    needs: train
    if: always()
    run: touch reported
"""


def test_the_jobs_of_a_batch_have_their_own_state_log_and_cancel(queue, workspace, engine):
    (workspace / "sweep.yml").write_text(SWEEP)
    id = queue.submit("batch", "sweep.yml")
    one, two, report = (f"{id}/{job}" for job in ("train/1", "train/2", "report"))
    follower = queue.jobexec.start("logs", "-f", two)
    follower.expect("ready")
    queue.reaches(one, "running")
    queue.reaches(two, "running")
    assert [job["id"] for job in queue.list(id)] == [one, two, report]
    assert queue.job(report)["reason"] == "waiting for train"
    assert queue.job(one)["image_id"] == engine.get(f"/images/{BUSYBOX}/json")["Id"]
    assert re.findall(r"(?m)^(\S+) +running", queue.jobexec.ok("jobs").out) == [id, one, two]
    assert "name one" in queue.jobexec("logs", f"{id}/train").err

    queue.jobexec.ok("cancel", two, report)
    assert follower.finish().out == "leg 2\nready\n"
    assert [job["state"] for job in queue.list(id)] == ["running", "cancelled", "cancelled"]
    (workspace / "go").touch()
    assert (queue.wait(one), queue.wait(two), queue.wait(id)) == (0, 143, 1)
    assert queue.log(id).count("leg 2") == 1 and not (workspace / "reported").exists()
    assert queue.list("-a")[0]["state"] == "cancelled"


def test_a_workflow_is_cancelled_whole(queue, workspace, git):
    (workspace / "ci.yml").write_text(
        "on: push\njobs:\n  test:\n    runs-on: self-hosted\n"
        "    strategy: {matrix: {n: [1, 2]}}\n    steps: [{run: 'echo ready; sleep 600'}]\n")
    git.ok("init")
    id = queue.submit("workflow", "ci.yml")
    queue.jobexec.start("logs", "-f", f"{id}/test/1").expect("ready\n")
    queue.jobexec.ok("cancel", id)
    assert [job["state"] for job in queue.list(id)] == ["cancelled"] * 2
    [run] = queue.list("-a")
    assert (run["state"], run["exit_code"]) == ("cancelled", 143)
    assert "jobexec cancel" in run["reason"]


def test_an_unknown_id_is_an_error_and_nothing_else_is_done(queue, engine):
    id = queue.shell("sleep 600")
    for unknown in ("0123abcd", "train/5", f"{id}/5", "../history"):
        for words in (["cancel", id], ["wait", id], ["logs"], ["jobs"]):
            result = queue.jobexec(*words, unknown)
            assert result.returncode != 0 and f"there is no job '{unknown}'" in result.err
    for name in ("train/5", id):
        result = queue.jobexec("rm", "-f", name)
        assert result.returncode == 1 and "jobexec cancel" in result.err
    assert len(queue.list()) == 1


def test_a_record_names_the_commit_the_changes_and_the_image(queue, git, workspace, engine, name):
    (workspace / "code").write_text("1")
    git.ok("init")
    git.ok("add", ".")
    git.ok("commit", "-m", "Start")
    (workspace / "result").touch()

    def noted():
        return [(job["commit"], job["dirty"]) for job in queue.list("-a")]

    def run_until_noted(words, expected):
        """A job that ends before a slow git has started gets no commit."""
        process = queue.jobexec.start(*words, "cat", stdin=subprocess.PIPE)
        wait_until(lambda: noted() == expected)
        assert process.finish().returncode == 0 and noted() == expected

    commit = git.ok("rev-parse", "HEAD").out.strip()
    run_until_noted(["run", "-i", "--rm", "--name", name, BUSYBOX], [(commit, False)])
    (workspace / "code").write_text("22")
    run_until_noted(["lease"], [(commit, False), (commit, True)])
    job = queue.list("-a")[0]
    assert (job["name"], job["image_id"]) == (name, engine.get(f"/images/{BUSYBOX}/json")["Id"])


@pytest.mark.parametrize("slow", ["config", "status"])
def test_a_slow_git_keeps_no_job(queue, workspace, tmp_path, env, slow):
    (workspace / ".git").mkdir()
    (tmp_path / "git").write_text(f"""#!/bin/sh
        case "$*" in *" {slow} "*) touch asked; ({UNTIL_GO}) >&2;; *) exit;; esac
        echo '# branch.oid abc123'
    """)
    (tmp_path / "git").chmod(0o755)
    script = "until [ -e asked ]; do sleep 0.05; done"
    queue.jobexec.ok("lease", "sh", "-c", script, env={"PATH": f"{tmp_path}:{env['PATH']}"})
    assert [(job["state"], job["commit"]) for job in queue.list("-a")] == [("success", None)]
    (workspace / "go").touch()
    if slow == "status":
        wait_until(lambda: queue.list("-a")[0]["commit"] == "abc123")


@pytest.mark.parametrize("prepare", [
    "export XDG_STATE_HOME=/dev/null/none",
    "mount -t tmpfs -o ro none $XDG_STATE_HOME",
    "mount -t tmpfs -o size=4k none $XDG_STATE_HOME; head -c 4096 /dev/zero >$XDG_STATE_HOME/full",
])
def test_a_bad_state_folder_refuses_a_submit_but_no_foreground_job(shell, state, prepare):
    state.parent.mkdir(parents=True)
    result = shell(f"{prepare}; jobexec lease echo ran && jobexec submit lease true",
                   wrap=["unshare", "--mount"])
    assert (result.returncode, result.out) == (125, "ran\n") and "jobexec/" in result.err


def test_a_job_whose_log_fills_the_disk_has_failed(shell, state):
    state.parent.mkdir(parents=True)
    result = shell.ok("mount -t tmpfs -o size=64k none $XDG_STATE_HOME; "
                      "jobexec wait $(jobexec submit lease yes); jobexec jobs -a --json",
                      wrap=["unshare", "--mount"])
    [job] = result.json()["jobs"]
    assert (job["state"], job["exit_code"]) == ("failure", 125) and "output" in job["reason"]


@pytest.mark.core
def test_ps_shows_a_jobs_own_command(queue, name):
    process = queue.jobexec.start("run", "-i", "--rm", "--name", name, BUSYBOX, "cat", "-u",
                                  stdin=subprocess.PIPE)
    listing = ["ps", "--filter", f"name={name}", "--format", "{{.Command}}"]
    assert wait_until(lambda: queue.jobexec.ok(*listing).out) == '"cat -u"\n'
    assert process.finish().returncode == 0
