"""The stored history, its limits, `prune`, and the sizes in `doctor`."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import ROOT, wait_until, write_files

DAY = 24 * 3600


@pytest.fixture
def state(env):
    folder = Path(env["XDG_STATE_HOME"], "jobexec")
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def cache(env):
    return Path(env["XDG_CACHE_HOME"], "jobexec")


def summary(id, days_ago=0, state="success"):
    at = str(int((time.time() - days_ago * DAY) * 1000))
    fields = ["1", id, state, "0", at, at, at, "0", "lease", "submitted", "", "true", *[""] * 5]
    return "\t".join(fields) + "\n"


def ids(jobexec):
    return [job["id"] for job in jobexec.ok("jobs", "-a", "--json").json()["jobs"]]


def make_old(folder, days):
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (time.time() - days * DAY,) * 2, follow_symlinks=False)


def test_a_history_of_version_1_is_read(jobexec, state):
    shutil.copytree(ROOT / "tests/stored-history/version-1/jobexec", state, dirs_exist_ok=True)
    run, batch, killed = jobexec.ok("jobs", "-a", "--json").json()["jobs"]
    commit = "9ba8b33f" * 5
    assert run == {
        "id": "b27e40d1", "name": 'trainer:1.17 echo "größe\\"', "state": "success",
        "exit_code": 0, "reason": None, "devices": ["nvidia:0", "nvidia:1"],
        "submitted": "2025-01-31T14:00:00.250Z", "started": "2025-01-31T14:00:00.750Z",
        "seconds": 1.5, "command": "run", "commit": commit, "dirty": True,
        "image_id": "sha256:" + "ab" * 32,
    }
    assert (killed["state"], killed["commit"], killed["dirty"]) == ("failure", commit, False)
    assert not list(state.glob("live/*"))
    jobs = jobexec.ok("jobs", "--json", batch["id"]).json()["jobs"]
    assert [(job["id"][9:], job["state"], job["commit"]) for job in jobs] == [
        ("train/1", "success", commit), ("train/2", "failure", commit),
        ("report", "skipped", commit)]
    assert jobexec.ok("logs", "b27e40d1").out == "größe\\\n"
    assert jobexec.ok("logs", "3f9a1c07/train/1").out == "loss 0.5\n"
    assert jobexec("wait", "b27e40d1", "3f9a1c07/train/2", "3f9a1c07").returncode == 7


def test_damaged_lines_are_passed_over(jobexec, state):
    good = summary("00000001")
    damaged = [good[:30] + summary("00000002"), "2" + summary("00000003")[1:], "\0\0\0\n",
               summary("00000004", state="odd"), summary("../../xy"),
               summary("00000005").replace("true", "\x1b[2J")]
    (state / "history").write_text("".join([*damaged, good, summary("00000006")[:-1]]))
    assert ids(jobexec) == ["00000001"]
    (state / "history").write_text(good[:30])
    jobexec.ok("lease", "true")
    assert len(ids(jobexec)) == 1


def test_a_name_stays_text(jobexec):
    jobexec.ok("lease", "true", '"\\\t\n\x1b[2Jß', "x" * 5000)
    [job] = jobexec.ok("jobs", "-a", "--json").json()["jobs"]
    assert job["name"].startswith('true \'"\\   [2Jß\' xx') and len(job["name"]) == 1000
    assert len(jobexec.ok("jobs", "-a").out.splitlines()) == 2


def test_a_job_prunes_what_is_over_the_limits(jobexec, state):
    recent = [f"{number:08x}" for number in range(10003)]
    ages = {recent[-4]: 3, recent[-3]: 2, recent[-2]: 2}
    (state / "history").write_text("".join(summary(id, ages.get(id, 0)) for id in recent))
    for id, megabytes in [(recent[0], 0), *zip(recent[-5:], (1, 1, 600, 600, 1))]:
        os.truncate(write_files(state / "jobs" / id, {"log": ""}) / "log", megabytes << 20)
    (state / "history.lock").touch()
    make_old(state / "history.lock", 1)
    jobexec.ok("lease", "true")
    kept = {recent[-5], recent[-2], recent[-1]}
    wait_until(lambda: {path.name for path in state.glob("jobs/*")} == kept)
    assert set(recent) - set(ids(jobexec)) in (set(recent[:3]), set(recent[:4]))
    assert "has been removed" in jobexec("logs", recent[-3]).err


def test_prune_removes_only_what_is_old_and_unused(jobexec, state, cache, workspace):
    live = jobexec.ok("submit", "lease", "sleep", "600").out.strip()
    (state / "history").write_text(summary("0000000a", 31) + summary("0000000b", 29))
    old = [state / "jobs/0000000a", state / "jobs/0000000c", cache / "repositories-v1/abc",
           cache / "tools/Python/3.9.1", cache / "node/1-2", cache / "replaced/0000000a-x"]
    new = [state / "jobs/0000000b", cache / "repositories-v1/def", cache / "tools/Python/3.13.0"]
    never = [state / "jobs" / live, cache / "caches-v1/entry", workspace / "out/logs"]
    for folder in old + new + never:
        write_files(folder, {"file": "x" * 1024})
        make_old(folder, 1 if folder in new else 40)
    (cache / "tools/link").symlink_to(workspace / "out")

    shown = jobexec.ok("prune", "--dry-run").out
    assert "records: would remove 1 " in shown and "logs: would remove 2 (2 KiB)" in shown
    assert all(folder.exists() for folder in old) and str(old[3]) in shown
    assert jobexec.ok("prune").out == shown.replace("would remove", "removed")
    assert [folder for folder in old + new + never if folder.exists()] == new + never
    assert ids(jobexec) == ["0000000b", live]

    jobexec.ok("prune", "--older-than=0")
    assert [folder for folder in new + never if folder.exists()] == never
    jobexec.ok("cancel", live)


def test_prune_leaves_tools_to_a_live_workflow(jobexec, cache, workspace, git):
    tool = write_files(cache / "tools/Python/3.9.1", {"file": ""})
    (workspace / "ci.yml").write_text(
        "on: push\njobs: {test: {runs-on: self-hosted, steps: [{run: sleep 600}]}}\n")
    git.ok("init")
    id = jobexec.ok("submit", "workflow", "ci.yml").out.strip()
    shown = jobexec("prune", "--older-than=0").out
    jobexec.ok("cancel", id)
    assert id in shown and tool.exists()


def test_doctor_shows_the_sizes(jobexec, state, cache):
    write_files(state, {"history": "x" * 1024, "jobs/0000000a/log": "x" * 2048})
    write_files(cache, {"repositories-v1/a/b": "x" * 3072, "tools/a/b/c": "x" * 4096})
    sizes = dict(re.findall(r"stored +(.+?): (\d+) KiB", jobexec("doctor").out))
    assert sizes == {"history": "1", "logs": "2", "fetched actions": "3", "tool caches": "4"}


def test_asking_for_the_commit_runs_no_program_that_a_job_has_named(jobexec, git, workspace):
    (workspace / "code").write_text("a")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git.ok(*words)
    for setting in ("filter.own.clean", "core.fsmonitor"):
        git.ok("config", setting, "touch ran")
    git.ok("config", "filter.own.required", "true")
    (workspace / ".gitattributes").write_text("* filter=own")
    (workspace / "code").write_text("b")

    def answers():
        return [job["dirty"] for job in jobexec.ok("jobs", "-a", "--json").json()["jobs"]]

    # A job does not wait for a slow git, so this one lasts until git has answered.
    job = jobexec.start("lease", "cat", stdin=subprocess.PIPE)
    wait_until(lambda: answers() == [True])
    assert job.finish().returncode == 0 and answers() == [True]
    assert not (workspace / "ran").exists()
