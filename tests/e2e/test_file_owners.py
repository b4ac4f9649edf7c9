"""Whose a job's files become, beside other jobs and other users."""

import os
import subprocess

import pytest
from batches import Batch
from cards import Machine
from jobs import every_way
from support import OTHER_USER, USER, give_to, write_files

UNDECIDED = 60578


def can(user, script, folder):
    command = ["sh", "-ec", script]
    done = subprocess.run(command, cwd=folder, user=user.pw_uid, group=user.pw_gid, extra_groups=[])
    return done.returncode == 0


def ids(path):
    return path.stat().st_uid, path.stat().st_gid


@pytest.fixture
def shared(workspace):
    give_to(USER, workspace)
    workspace.chmod(0o777)
    return ["-v", f"{workspace}:/w", "-w/w"]


def start(jobs, user, before, after, *flags):
    """A job that runs `before`, and `after` once it is given a line."""
    script = f"set -e; {before}; echo ready; read; {after}"
    return jobs.start_ready(script, "-i", *flags, user=user, stdin=-1)


@pytest.mark.core
def test_the_jobs_user_can_still_write_in_a_later_run(jobs, workspace, shared):
    assert jobs.run("umask 077; mkdir b; echo 1 >b/c", "-u1000", *shared, user=USER).returncode == 0
    assert ids(workspace / "b/c") == (USER.pw_uid, USER.pw_gid)
    assert not can(OTHER_USER, "cat b/c", workspace)
    assert jobs.run("echo 2 >>b/c; touch b/d", "-u1000", *shared, user=USER).returncode == 0
    assert can(USER, "grep 2 b/c; rm -r b", workspace)


def test_a_batch_job_that_ends_leaves_the_others_their_files(
    jobexec, engine, name, workspace, shared
):
    batch = Batch(jobexec, engine, name).write("""
        jobs:
          short: {run: ./await b}
          signal: {needs: short, run: touch over}
          long: {run: mkdir b; ./await over; touch b/c; chmod 700 b}
          retried: {run: 'if mkdir r; then exit 1; fi; touch r/second', retries: 1}
        """)
    result = batch.run("-u1000", user=USER)
    assert result.returncode == 0, result.err
    assert {ids(workspace / path)[0] for path in ("b", "b/c", "r", "r/second")} == {USER.pw_uid}


@pytest.mark.parametrize("user", ["0", "1000"])
def test_a_jobs_files_can_be_used_while_another_job_runs(jobs, workspace, shared, user):
    other = start(jobs, USER, "true", "true", "-u", user, *shared)
    made = jobs.run("umask 077; mkdir a b; touch a/f b/f", "-u", user, *shared, user=USER)
    assert made.returncode == 0 and can(USER, "cat a/f; rm -r a", workspace)
    assert not can(OTHER_USER, "cat b/f", workspace)
    assert other.finish(b"\n").returncode == 0
    assert ids(workspace / "b/f") == (USER.pw_uid, USER.pw_gid)


@every_way
@pytest.mark.parametrize("first_to_end", [0, 1])
def test_each_of_two_users_gets_their_own_files(jobs, workspace, shared, first_to_end):
    users = [USER, OTHER_USER]
    make = "umask 077; mkdir {0}; touch {0}/checkpoint"
    script = f"echo ready; read; {make}; echo made; read"
    running = [
        jobs.start_ready(script.format(user.pw_name), "-i", *shared, user=user, stdin=-1, bufsize=0)
        for user in users
    ]
    for job in running:
        job.stdin.write(b"\n")
        job.expect("made")
    for index in (first_to_end, 1 - first_to_end):
        result = running[index].finish(b"\n")
        assert (result.returncode, result.err) == (0, "")
        user = users[index]
        assert ids(workspace / user.pw_name / "checkpoint") == (user.pw_uid, user.pw_gid)
    assert ids(workspace / USER.pw_name)[0] == USER.pw_uid
    assert ids(workspace / OTHER_USER.pw_name)[0] == OTHER_USER.pw_uid


def test_a_file_that_could_be_either_users_goes_to_neither(jobs, workspace, shared):
    workspace.chmod(0o2777)
    first = start(jobs, USER, "touch before", "true", *shared)
    second = start(
        jobs, OTHER_USER, "touch public; umask 077; touch private", "touch after", *shared
    )
    assert "2 new files may be this job's or those of another user's" in first.finish(b"\n").err
    assert second.finish(b"\n").returncode == 0
    owners = [ids(workspace / file)[0] for file in ("before", "public", "private", "after")]
    assert owners == [USER.pw_uid, UNDECIDED, UNDECIDED, OTHER_USER.pw_uid]
    assert can(USER, "echo >>public", workspace) and not can(USER, "cat private", workspace)


@every_way
@pytest.mark.parametrize("cards", [[], ["--accel=habana"]], ids=str)
def test_every_bind_of_the_callers_is_given_back(jobs, tmp_path, way, cards):
    Machine(tmp_path).habana(1)
    cache, foreign = tmp_path / "cache", tmp_path / "foreign"
    write_files(tmp_path, {"cache/old": "", "foreign/old": ""})
    os.chown(cache, USER.pw_uid, USER.pw_gid)
    binds = ["-v", f"{cache}:/root/.cache", f"--mount=type=bind,src={foreign},dst=/foreign"]
    script = "mkdir /root/.cache/hub; touch /root/.cache/hub/model /foreign/new"
    assert jobs.run(script, *binds, *cards, user=USER).returncode == 0
    # The paths of an engine that is reached over the network may be another machine's.
    assert ids(cache / "hub/model")[0] == (0 if way == "stream" else USER.pw_uid)
    assert ids(cache / "old") == ids(foreign / "new") == (0, 0)


@pytest.mark.core
def test_a_cache_that_does_not_exist_yet_becomes_the_callers(jobs, tmp_path):
    home = write_files(tmp_path / "user", {"profile": ""})
    give_to(USER, home)
    binds = ["-v", f"{home}/.cache/hub:/hub", "-v", f"{tmp_path}/foreign/data:/data"]
    assert jobs.run("touch /hub/model", *binds, user=USER).returncode == 0
    for path in (".cache", ".cache/hub", ".cache/hub/model"):
        assert ids(home / path) == (USER.pw_uid, USER.pw_gid), path
    assert ids(tmp_path / "foreign") == (0, 0)
    # Root with no capabilities can write only in a folder of its own.
    binds = ["-v", f"{home}/out:/out", "--cap-drop=ALL"]
    assert jobs.run("touch /out/file", *binds, user=USER).returncode == 0


def a_copy_for_the_client(folder, finish=":"):
    """Runs a command where `folder` is another one, with the same names and times in it."""
    script = (
        f"cp -a {folder} {folder}-copy; mount --bind {folder}-copy {folder}; cd {folder}; {finish}"
    )
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


@pytest.mark.core
@every_way
@pytest.mark.parametrize(
    "finish",
    [":", "touch -d tomorrow code; mount -o remount,bind,ro $PWD; cd $PWD"],
    ids=["writable", "read-only"],
)
def test_another_folder_at_the_same_path_is_refused(jobs, workspace, finish):
    write_files(workspace, {"code": "old"})
    result = jobs.run(
        "cat /w/code", "-v", f"{workspace}:/w", wrap=a_copy_for_the_client(workspace, finish)
    )
    assert (result.returncode, result.out) == (125, "")
    assert f"does not see the files of {workspace}" in result.err
    assert os.listdir(f"{workspace}-copy") == ["code"] and not jobs.containers()
