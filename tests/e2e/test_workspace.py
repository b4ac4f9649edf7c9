"""The workspace is really mounted, and its files are the caller's afterwards."""

import os
import subprocess

import pytest
from jobs import every_way
from support import BUSYBOX, GIT_IMAGE, OTHER_USER, USER, give_to, wait_until, write_files

MAKE = "mkdir -p a/b; echo >a/b/file; ln -s /etc/passwd link; echo >old/new; chmod 700 a"
MADE = ["a", "a/b", "a/b/file", "link", "old/new"]


@pytest.fixture
def mount(workspace):
    (workspace / "old").mkdir()
    give_to(USER, workspace)
    return ["-v", f"{workspace}:/w", "-w", "/w"]


def owners(folder, names):
    return {(status.st_uid, status.st_gid) for status in (os.lstat(folder / n) for n in names)}


CALLER = {(USER.pw_uid, USER.pw_gid)}


@pytest.mark.core
@every_way
def test_files_are_the_callers_after_a_failure(jobs, workspace, mount):
    result = jobs.run(f"{MAKE}; chown 1234 a/b/file; exit 1", *mount, user=USER)
    assert (result.returncode, result.err) == (1, "")
    assert owners(workspace, MADE) == CALLER


@pytest.mark.parametrize(
    "flags", [[], ["--init=false"], ["--user=1234"], ["--cap-drop=ALL"]], ids=str
)
def test_files_are_the_callers_after_a_cancel_and_after_a_kill(jobs, workspace, mount, flags):
    for folder in (workspace, workspace / "old"):
        folder.chmod(0o777)
    script = "mkdir -p $D/d; chmod 700 $D; trap exit TERM; echo ready; sleep 300 & wait"
    job = jobs.start_ready(script, "-eD=one", *mount, *flags, user=USER)
    job.terminate()
    assert job.finish().returncode == 143
    assert owners(workspace, ["one", "one/d"]) == CALLER

    jobs.start_ready(script, "-eD=two", *mount, *flags, user=USER).kill_group()
    wait_until(lambda: owners(workspace, ["two", "two/d"]) == CALLER, "the files' return")


def test_a_detached_jobs_files_are_back_when_rm_returns(jobs, jobexec, workspace, mount, name):
    jobs.run("sleep 300", "-d", "--name", name, *mount, user=USER)
    jobexec.ok("exec", name, "sh", "-c", MAKE, user=USER)
    jobexec.ok("rm", "-f", name, user=USER)
    assert owners(workspace, MADE) == CALLER


def test_only_what_the_job_made_is_touched(jobs, workspace, mount, tmp_path):
    write_files(workspace, {"roots": "", "renamed": "", "mounted/hidden": ""})
    outside = write_files(tmp_path / "outside", {"file": ""})
    shared = workspace / "shared"
    shared.mkdir()
    os.chown(shared, 0, OTHER_USER.pw_gid)
    shared.chmod(0o2777)
    script = """
        ln -s /outside escape; echo >escape/through-link; echo >mounted/in-mount
        ln roots hard; mv renamed moved; echo >shared/jobs; echo ready; read
    """
    volumes = ["-v", f"{outside}:/outside", "-v", f"{outside}:/w/mounted"]
    job = jobs.start_ready(script, "-i", *mount, *volumes, user=USER, stdin=-1)
    subprocess.run(["touch", shared / "theirs"], user=OTHER_USER.pw_uid, check=True)
    assert job.finish(b"\n").returncode == 0

    assert owners(workspace, ["escape"]) == CALLER
    assert owners(workspace, ["shared/jobs"]) == {(USER.pw_uid, OTHER_USER.pw_gid)}
    assert owners(workspace, ["shared"]) == {(0, OTHER_USER.pw_gid)}
    assert owners(workspace, ["roots", "moved", "mounted/hidden"]) == {(0, 0)}
    assert owners(outside, [".", "file", "through-link", "in-mount"]) == {(0, 0)}
    assert (shared / "theirs").stat().st_uid == OTHER_USER.pw_uid


def test_git_accepts_the_workspace(jobexec, engine, git, workspace):
    git.ok("init", "-q")
    give_to(USER, workspace)
    script = "git config own.key; git status -sb; env -i git rev-parse --show-toplevel"
    settings = ["-eGIT_CONFIG_COUNT=1", "-eGIT_CONFIG_KEY_0=own.key", "-eGIT_CONFIG_VALUE_0=v"]
    command = ["--net=host", *settings, "--image", GIT_IMAGE, "sh", "-c", script]
    lines = jobexec.ok("run", *command, user=USER).out.splitlines()
    assert lines == ["v", "## No commits yet on main", "/workspace"]
    assert jobexec("run", "--read-only", *command, user=USER).out.splitlines() == lines[:2]


def hidden_from_the_engine(folder):
    """Runs a command where `folder` has content that only it can see."""
    script = f'mount -t tmpfs none {folder} && cd {folder} && touch file && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


@every_way
def test_a_job_never_starts_with_an_empty_workspace(jobs, workspace):
    wrap = hidden_from_the_engine(workspace)
    result = jobs.run("echo started", "-v", f"{workspace}:/w", wrap=wrap)
    assert (result.returncode, result.out) == (125, "")
    assert f"does not see the files of {workspace}" in result.err
    assert not jobs.containers()


def test_an_engine_that_lacks_our_temporary_folder(jobs, env):
    result = jobs.run("tr '\\0' ' ' </proc/1/cmdline", wrap=hidden_from_the_engine(env["TMPDIR"]))
    assert (result.returncode, result.err) == (0, "") and " stdio " in result.out


def test_a_workflow_on_an_engine_that_lacks_our_temporary_folder(jobexec, engine, workspace, env):
    steps = "[run: echo WORD=kept >>$GITHUB_ENV, run: echo it was $WORD]"
    job = f"{{runs-on: x, container: {BUSYBOX}, steps: {steps}}}"
    write_files(workspace, {"w.yml": f"on: push\njobs: {{a: {job}}}"})
    wrap = hidden_from_the_engine(env["TMPDIR"])
    assert "it was kept" in jobexec.ok("workflow", workspace / "w.yml", wrap=wrap).out


def test_a_client_in_a_container_translates_its_paths(docker, engine, installed, workspace, name):
    write_files(workspace, {"sub/file": "seen\n"})
    system = [f"-v{path}:{path}:ro" for path in ("/usr", "/lib", "/lib64", "/etc/ld.so.cache")]
    outer = ["run", "--rm", "--net=host", "--label", f"test={name}", *system]
    outer += [f"-v{installed}:/tool", f"-v{workspace}:/builds", f"-v{engine.socket}:/socket"]
    outer += ["-eDOCKER_HOST=unix:///socket", "-eASAN_OPTIONS=detect_leaks=0", BUSYBOX, "sh", "-c"]
    inner = f"/tool/jobexec run --net=host --image {BUSYBOX}"

    script = f"cd /builds/sub && {inner} -v /builds:/all cat file /all/sub/file"
    assert docker.ok(*outer, script).out == "seen\nseen\n"
    script = f"mkdir /private && cd /private && echo sent >file && {inner} cp file made; cat made"
    assert docker.ok(*outer, script).out == "sent\n"
    lost = docker(*outer, f"mkdir /private && cd /builds && {inner} -v /private:/p true")
    assert lost.returncode == 125 and "cannot mount /private" in lost.err
