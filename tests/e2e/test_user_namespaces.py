"""The workspace's return on real engines whose containers do not share the machine's user ids."""

import json
import os
import shutil
import subprocess

import pytest
from job_runner import JobRunner
from support import BUSYBOX, OTHER_USER, USER, give_to, unavailable, wait_until, write_files

AS_USER = (
    f"setpriv --reuid {USER.pw_uid} --regid {USER.pw_gid} --clear-groups "
    f"env -i PATH=$PATH HOME=$PWD USER={USER.pw_name} XDG_RUNTIME_DIR=$PWD TMPDIR=$PWD"
)
PODMAN = "podman --runtime runc --cgroup-manager cgroupfs system service -t 0 unix://$PWD/socket"
ENGINES = {
    "rootless": f"{AS_USER} {PODMAN}",
    # A second namespace inside the first, in which the caller keeps their id.
    "keep-id": f"{AS_USER} CONTAINERS_CONF=$PWD/keep-id.conf {PODMAN}",
    "userns-remap": (
        f"dockerd --userns-remap {USER.pw_name} --group {USER.pw_gid} -H unix://$PWD/socket "
        "--data-root $PWD/data --bridge none --iptables=false --config-file $PWD/daemon.json"
    ),
}


@pytest.fixture(params=ENGINES)
def own_engine(request, engine, docker, program, tmp_path):
    """Starts an engine with BUSYBOX, and gives the variables that lead to it."""
    script = ENGINES[request.param]
    if PODMAN in script and not (shutil.which("podman") and shutil.which("newuidmap")):
        unavailable("rootless Podman needs the packages podman and uidmap")
    # Its control groups lie in the test engine's, and so are removed with them.
    shared = json.loads((engine.folder / "daemon.json").read_text())
    settings = {
        "daemon.json": json.dumps({key: shared[key] for key in ("cgroup-parent", "exec-opts")}),
        "ids": f"{USER.pw_name}:200000:65536\n",
        "keep-id.conf": '[containers]\nuserns = "keep-id"\n',
    }
    folder = write_files(tmp_path / "engine", settings)
    give_to(USER, folder)
    prepare = (
        "mount --bind ids /etc/subuid; mount --bind ids /etc/subgid; mount -t tmpfs none /run; "
        "mount -t tmpfs none /dev/shm"
    )
    unshare = program("unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child")
    server = unshare.start("sh", "-ec", f"{prepare}; {script} >log 2>&1; exit", cwd=folder)
    wait_until(lambda: (folder / "socket").exists() or server.poll() is not None, "the engine")
    assert server.poll() is None, (folder / "log").read_text()
    variables = {"DOCKER_HOST": f"unix://{folder}/socket"}
    docker.ok("load", input=docker.ok("save", BUSYBOX).stdout, env=variables)
    yield variables
    server.kill_group()
    server.wait()


def test_the_jobs_files_and_no_others_become_the_callers(own_engine, jobexec, workspace):
    give_to(USER, workspace)
    workspace.chmod(0o777)
    script = "mkdir a; touch a/root unpacked; chown 1234 unpacked; echo ready; read"
    words = ["run", "--net=none", "--user=0", "-i", "--image", BUSYBOX, "bash", "-c", script]
    job = jobexec.start(*words, user=USER, env=own_engine, stdin=subprocess.PIPE)
    job.expect("ready")
    for user in (USER, OTHER_USER):
        subprocess.run(["touch", workspace / user.pw_name], user=user.pw_uid, check=True)
    result = job.finish(b"\n")

    assert (result.returncode, result.err) == (0, "")
    for path in ("a", "a/root", "unpacked", USER.pw_name):
        assert os.stat(workspace / path).st_uid == USER.pw_uid, path
    assert os.stat(workspace / OTHER_USER.pw_name).st_uid == OTHER_USER.pw_uid
    words = ["run", "--net=none", "--user=0", f"-v{workspace}/new:/new", BUSYBOX, "touch", "/new/f"]
    jobexec.ok(*words, user=USER, env=own_engine)


def test_a_workflows_container_may_run_as_any_user(own_engine, jobexec, workspace):
    run = JobRunner(jobexec, workspace)
    write_files(workspace, {"file": "checked out"})
    outcome = run.ok(
        f"""
        container: {{image: {BUSYBOX}, options: --user 4242 --net none}}
        steps:
          - uses: actions/checkout@v4
          - run: umask 077; mkdir -p a/b $RUNNER_TOOL_CACHE/tool/1; mv file a/b
          - {{uses: actions/upload-artifact@v4, with: {{path: a}}}}
          - {{uses: actions/download-artifact@v5, with: {{path: back}}}}
          - run: touch a/b/file back/b/new; echo @ $(id -u) $(cat back/b/file)
        """,
        user=USER,
        env=own_engine,
    )
    assert outcome.said == ["4242 checked out"]
    (tool,) = run.folder.glob("home-*/.cache/jobexec/tools/tool/1")
    assert tool.stat().st_uid == USER.pw_uid
    assert run.scratch_folders() == []
