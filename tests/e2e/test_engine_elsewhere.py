"""The workspace travels to an engine that cannot see our folder."""

import os
import re
import time

import pytest
from cards import Machine
from far_machine import Relay
from support import BUSYBOX, wait_until, write_files

RUN = ["run", "--net=host", "--image", BUSYBOX]


@pytest.fixture
def hidden(program, installed, engine, env, workspace, tmp_path):
    """hidden() is jobexec, for which alone `workspace` and TMPDIR are in `seen`."""

    def make(prepare=":", host=engine.tcp_host):
        (tmp_path / "seen").mkdir(exist_ok=True)
        env.update(DOCKER_HOST=host, TMPDIR=f"{tmp_path}/seen/tmp")
        script = f"mount --rbind {tmp_path} {tmp_path}/seen; cd {tmp_path}/seen/workspace; "
        words = ["unshare", "--mount", "--uts", "sh", "-ec", f'{script}{prepare}; exec "$@"', "sh"]
        return program(*words, installed / "jobexec")

    return make


@pytest.mark.core
@pytest.mark.parametrize("flags", [["--user=tester", "--read-only"], ["--init=false"]], ids=str)
def test_files_go_and_results_come_back(hidden, workspace, flags):
    write_files(workspace, {"d/in": "ours\n", "kept": ""})
    script = "cat d/in; echo job >>d/in; echo made >made; rm kept; exit 3"
    result = hidden()(*RUN, *flags, "sh", "-c", script)
    assert (result.returncode, result.out, result.err) == (3, "ours\n", "")
    assert (workspace / "d/in").read_text() == "ours\njob\n"
    assert sorted(os.listdir(workspace)) == ["d", "kept", "made"]


def test_a_bind_of_the_same_folder_stays_a_path_there(hidden, tmp_path):
    result = hidden()(*RUN, f"--mount=type=bind,src={tmp_path}/seen/workspace,dst=/other", "true")
    assert result.returncode == 125 and "the engine does not see the files of" in result.err


def test_another_folder_at_the_same_path_is_not_used(hidden, workspace, tmp_path):
    write_files(tmp_path, {"workspace/file": "ours", "seen/workspace/file": "another's"})
    job = hidden().start(*RUN, "sh", "-c", "touch made; cat file; sleep 300")
    job.expect("ours")
    job.terminate()
    assert job.finish().returncode == 143
    assert (workspace / "made").exists() and os.listdir(tmp_path / "seen/workspace") == ["file"]


def test_a_batch_sends_only_changes_and_hands_results_on(hidden, git, workspace, tmp_path):
    batch = f"""
        defaults: {{image: {BUSYBOX}, network: host, reuse: true}}
        jobs:
          a: {{run: echo 1 >a}}
          b: {{needs: a, run: cp a b, reuse: false}}
          c: {{needs: b, run: cp b c}}
    """
    write_files(workspace, {"b.yml": batch, ".gitignore": "a\nb\n", "large": os.urandom(6_000_000)})
    git.ok("init", "-q")
    relay = Relay(2375, tmp_path / "sent")
    try:
        jobexec = hidden(host=f"tcp://127.0.0.1:{relay.port}")
        jobexec.ok("batch", "b.yml")
        before = relay.sent()
        assert jobexec.ok(*RUN, "cat", "c").out == "1\n"
        assert relay.sent() - before < 6_000_000 < before
    finally:
        relay.cut()


def test_a_workflow_runs_its_container_jobs_there(hidden, git, workspace):
    workflow = f"""
        on: push
        jobs:
          a:
            runs-on: any
            container: {{image: {BUSYBOX}, options: --net=host --user=tester}}
            steps:
              - uses: actions/checkout@v4
              - run: |
                  echo "A=$(cat file)" >>"$GITHUB_ENV"; rm file; mkdir out; echo home >~/note
                  (while :; do echo >>log; sleep 0.01; done) >/dev/null 2>&1 &
              - uses: docker://{BUSYBOX}
                with: {{args: sh -c "test ! -e file && cp /github/home/note out/note"}}
              - uses: ./action
              - run: echo "$A $(cat out/note) ${{{{ hashFiles('file') }}}}." >out/note
              - uses: actions/upload-artifact@v4
                with: {{name: out, path: out}}
          b:
            needs: a
            runs-on: any
            container: {{image: {BUSYBOX}, options: --net=host}}
            steps:
              - uses: actions/download-artifact@v4
                with: {{name: out}}
              - run: echo "saw $(cat note)"
    """
    action = {"action/action.yml": "{name: n, description: d, runs: {using: node20, main: m.js}}"}
    action["action/m.js"] = "console.log('node saw ' + process.env.A)"
    git.ok("init", "-q")
    write_files(workspace, {"w.yml": workflow, "file": "edited", **action})
    result = hidden().ok("workflow", "w.yml")
    assert "node saw edited" in result.out and "saw edited home ." in result.out


@pytest.mark.parametrize("flags", [[], ["--no-workspace"], ["--no-workspace", "--init=false"]])
def test_cards_are_leased_only_on_our_own_machine(hidden, env, tmp_path, flags):
    env.update(Machine(tmp_path / "cards").habana().env)
    line = [*RUN, "--accel=habana:1", *flags, "echo", "ran"]
    assert hidden().ok(*line).out == "ran\n"
    write_files(tmp_path, {"boot": "0a0a0a0a-0000-0000-0000-000000000000\n"})
    # Under our own host name, it would take the other tests' jobs for those of an earlier boot.
    laptop = f"hostname laptop; mount --bind {tmp_path}/boot /proc/sys/kernel/random/boot_id"
    result = hidden(laptop)(*line)
    assert (result.returncode, result.out) == (125, "")
    assert "its cards cannot be leased from here; use `jobexec -H ssh://HOST`" in result.err


def test_a_silent_network_ends_the_job(hidden, engine, name, tmp_path):
    relay = Relay(2375, tmp_path / "sent")
    try:
        jobexec = hidden(host=f"tcp://127.0.0.1:{relay.port}")
        line = [*RUN, f"--label=test={name}", "sh", "-c", "touch made; echo ready; sleep 300"]
        job = jobexec.start(*line, env={"JOBEXEC_SILENCE_TIMEOUT": "3s"})
        job.expect("ready")
        # The client would wait for the calls of its search for left-overs, which ends with the
        # networks unless it fails.
        limit = time.monotonic() + 20
        sent = tmp_path / "sent"
        wait_until(lambda: b"/networks?" in sent.read_bytes() or time.monotonic() > limit)
        before = relay.sent()
        wait_until(lambda: relay.sent() > before, "the next beat")
        relay.freeze()
        wait_until(lambda: not engine.containers(label=f"test={name}"), "the job's end")
        result = job.finish(timeout=50)
    finally:
        relay.cut()
    assert result.returncode == 125 and "was silent for 3s" in result.err
    advice = re.search("`jobexec (run .*) >results.tar`", result.err)
    assert b"./made" in hidden().ok(*advice[1].replace("'", "").split()).stdout
