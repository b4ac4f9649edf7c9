"""`jobexec run`: its two forms, streams, exit codes and removal."""

import os
import re
import select
import signal
import subprocess

import pytest
from jobs import every_way, supervised_ways
from support import BUSYBOX, GAUDI_IMAGE, ROOT, REGISTRY, SCRATCH, wait_until, write_files


@pytest.mark.xdist_group("gaudi-image")
def test_the_readmes_gaudi_step_runs_with_docker_replaced(shell, engine, workspace):
    (step,) = re.findall(r"```sh\n(docker run .*?)```", (ROOT / "README.md").read_text(), re.S)
    script = """
        echo $PWD $HABANA_VISIBLE_DEVICES $OMPI_MCA_btl_vader_single_copy_mechanism $GAUDI2_CI
        readlink /proc/self/ns/net; readlink /proc/self/ns/ipc
        renice -n -5 $$ && echo nice
        grep -o '[0-9a-f]\\{64\\}/hostname' /proc/self/mountinfo >id
        echo complaint >&2; exit 3
    """
    write_files(workspace, {"tests/ci/slow_tests_1x.sh": script})
    if engine.image(GAUDI_IMAGE):
        engine.delete(f"/images/{GAUDI_IMAGE}", force=1)

    result = shell(step.replace("docker", "jobexec", 1), env={"IMAGE": GAUDI_IMAGE})

    assert result.out.splitlines() == [
        "/root/workspace all none 1",
        os.readlink("/proc/self/ns/net"),
        os.readlink("/proc/self/ns/ipc"),
        "nice",
    ]
    assert (result.returncode, result.err.splitlines()[-1]) == (3, "complaint")
    assert engine.image(GAUDI_IMAGE)
    container = (workspace / "id").read_text().split("/")[0]
    assert "HABANA_VISIBLE_DEVICES=all" in engine.spec(container)["process"]["env"]
    wait_until(lambda: not engine.inspect(container), "the container's removal")


@pytest.mark.core
@every_way
def test_streams_are_the_callers_byte_for_byte(jobs):
    content = bytes(range(256)) * 9000
    result = jobs.run("cat; echo -n aside >/dev/stderr; exit 42", "-i", input=content)
    assert (result.returncode, result.stderr) == (42, b"aside")
    assert result.stdout == content
    assert not jobs.containers()


@pytest.mark.core
def test_the_job_form_mounts_the_current_directory(jobexec, engine, workspace):
    (workspace / "in").write_text("text")
    command = ["--net=host", "--image", BUSYBOX, "--", "sh", "-c", "pwd; ls"]
    assert jobexec.ok("run", *command).out == "/workspace\nin\n"
    assert jobexec.ok("run", "--workspace", ".:/src", *command).out == "/src\nin\n"
    assert "workspace" not in jobexec.ok("run", "--no-workspace", *command).out


@pytest.mark.core
@pytest.mark.parametrize("init", ["--init=true", "--init=false"])
@pytest.mark.parametrize("command, code", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(jobexec, engine, init, command, code):
    result = jobexec("run", "--net=host", init, BUSYBOX, command)
    assert (result.returncode, result.out) == (code, "")
    assert command in result.err


@pytest.mark.parametrize("word, hint", [("--timeout", "before the image"), ("make all", "sh -c")])
def test_the_usual_mistakes_in_a_command_get_a_hint(jobexec, engine, word, hint):
    result = jobexec("run", "--net=host", BUSYBOX, word)
    assert result.returncode == 127 and hint in result.err


def test_windows_line_ends_in_a_script_are_named(jobexec, engine, workspace):
    write_files(workspace, {"job.sh": b"#!/bin/sh\r\necho hi\r\n"})
    result = jobexec("run", "--net=host", "--image", BUSYBOX, "./job.sh")
    assert result.returncode == 127 and "line ends" in result.err


@pytest.mark.core
def test_a_named_container_is_kept_with_its_log(jobs, jobexec, engine, name, workspace):
    assert jobs.run("echo kept; exit 4", "--name", name, "--cidfile", "id").returncode == 4
    assert engine.inspect(name)["Id"] == (workspace / "id").read_text()
    assert jobexec.ok("logs", name).out == "kept\n"

    taken = jobs.run("true", "--name", name, "--cidfile", "unused")
    assert taken.returncode == 125 and "already in use" in taken.err
    assert engine.inspect(name) and not (workspace / "unused").exists()
    assert "File exists" in jobs.run("true", "--cidfile", "id").err


def test_a_name_is_free_as_soon_as_its_job_returns(jobexec, name):
    for _ in range(3):
        jobexec.ok("run", "--rm", "--net=host", "--name", name, BUSYBOX, "true")


@pytest.mark.core
def test_detach_then_exec_then_remove(jobs, jobexec, engine):
    container = jobs.run("sleep 300", "-d").out.strip()
    assert jobexec.ok("exec", container, "echo", "in").out == "in\n"
    jobexec.ok("rm", "-f", container)
    assert not engine.inspect(container)


def test_pull_policies(jobexec, engine, name, build_image):
    image = engine.publish(build_image(f"LABEL of={name}\nCMD echo first"), f"{REGISTRY}/{name}")
    refused = jobexec("run", "--pull=never", image)
    assert refused.returncode == 125 and "--pull=never" in refused.err
    folded = jobexec.ok("run", "--net=host", image, env={"GITHUB_ACTIONS": "true"})
    assert folded.out == "first\n" and "::group::" in folded.err and "::endgroup::" in folded.err

    old = engine.image(image)["Id"]
    engine.publish(build_image("CMD echo second"), image)
    engine.post(f"/images/{old}/tag", repo=image)
    assert jobexec.ok("run", "--net=host", image).out == "first\n"
    fresh = jobexec.ok("run", "--net=host", "--pull=always", "-q", image)
    assert (fresh.out, fresh.err) == ("second\n", "")
    current = jobexec.ok("run", "--net=host", "--pull=always", image)
    assert current.out == "second\n" and "up to date" in current.err

    unpublished = f"{REGISTRY}/{name}-local"
    engine.post(f"/images/{old}/tag", repo=unpublished)
    failed = jobexec("run", "--net=host", "--pull=always", unpublished)
    assert (failed.returncode, failed.out) == (125, "") and unpublished in failed.err
    wait_until(lambda: not engine.containers(ancestor=old), "the containers' removal")


def test_dry_run_needs_no_engine_and_masks_secrets(jobexec, tmp_path, workspace):
    words = ["run", "--dry-run", "--secret", "T=hunter2x", "--image", "a", "make", "T=hunter2x"]
    request = jobexec.ok(*words, env={"DOCKER_HOST": f"unix://{tmp_path}/none"}).json()
    assert (request["Image"], request["Cmd"]) == ("a", ["make", "T=***"])
    assert request["HostConfig"]["Mounts"][0]["Source"] == str(workspace)


def test_a_missing_source_is_announced(jobs, tmp_path):
    result = jobs.run("true", "-v", f"{tmp_path}/typo:/data")
    assert result.returncode == 0 and f"{tmp_path}/typo does not exist" in result.err


def test_failures_are_annotated_under_github_actions(jobs):
    result = jobs.run("echo -n half >&2; exit 2", env={"GITHUB_ACTIONS": "true"})
    assert result.err == "half\n::error title=jobexec::the job failed with exit code 2\n"
    assert jobs.run("exit 2").err == ""
    refused = jobs.run("true", image="a:latest:latest", env={"GITHUB_ACTIONS": "true"})
    assert refused.err.splitlines()[1].startswith("::error title=jobexec::")


def test_one_stream_for_both_keeps_their_order(jobs):
    script = "for i in $(seq 200); do echo $i; echo $i >&2; done"
    result = jobs.run(script, stderr=subprocess.STDOUT)
    assert result.out.split() == [str(i // 2) for i in range(2, 402)]


@every_way
def test_a_terminal_is_raw_and_follows_resizes(jobs):
    script = """
        until [ "$(stty size 2>&-)" = "30 100" ]; do sleep 0.05; done; echo $TERM ready
        until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done
        trap 'echo interrupted; exit 5' INT; echo resized; while :; do sleep 0.05; done
    """
    terminal = jobs.on_terminal(script, "-it", size=(30, 100))
    terminal.expect("xterm ready")
    terminal.resize(40, 120)
    terminal.expect("resized")
    terminal.send("\x03")
    result = terminal.finish()
    assert result.returncode == 5 and "interrupted" in result.out


def test_a_terminal_is_the_console_too(jobs):
    assert jobs.run("echo seen >/dev/console", "-t").stdout == b"seen\r\n"


def test_an_interactive_terminal_needs_one(jobs):
    result = jobs.run("true", "-it")
    assert result.returncode == 125 and "not a TTY" in result.err
    assert jobs.run("test -t 1 && echo yes", "-t").out == "yes\r\n"


@every_way
def test_closed_descriptors_are_harmless(jobs):
    closed = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    assert jobs.run("cat; echo lost; exit 6", "-i", wrap=closed).returncode == 6
    assert not jobs.containers()


def test_a_full_disk_is_not_a_success(jobs):
    with open("/dev/full", "wb") as full:
        result = jobs.run("echo result", stdout=full)
    assert result.returncode == 125 and "No space left" in result.err


@pytest.mark.core
@supervised_ways
def test_the_supervisor_needs_nothing_from_the_image(jobexec, engine, way):
    flags = ["--user=4321:4321", "--read-only", "--cap-drop=ALL", "--net=none", "--entrypoint="]
    host = {"DOCKER_HOST": engine.tcp_host} if way == "stream" else {}
    script = "echo $PPID >/dev/stdout; echo via-init >/proc/1/fd/1; /busybox ls /proc/$$/fd; :"
    result = jobexec.ok("run", *flags, SCRATCH, "/busybox", "sh", "-c", script, env=host)
    assert result.out.split() == ["1", "via-init", "0", "1", "2"]


def test_an_engine_behind_tls(jobs, engine):
    assert jobs.run("cat; exit 3", "-i", input="sealed", env=engine.tls_env).out == "sealed"


def test_an_images_entrypoint_and_stop_signal(jobexec, build_image):
    script = "#!/bin/bash\ntrap 'echo USR1; exit' USR1; echo \"$@\"; sleep 300 & wait\n"
    lines = 'COPY entry /\nENTRYPOINT ["/entry", "a b"]\nCMD ["c"]\nSTOPSIGNAL SIGUSR1'
    image = build_image(lines, {"entry": script})
    result = jobexec("run", "--net=host", "--idle-timeout=2s", image)
    assert (result.returncode, result.out) == (124, "a b c\nUSR1\n")
    assert jobexec.ok("run", "--net=host", "--entrypoint=echo", image).out == "\n"
    assert "no command" in jobexec("run", "--net=host", "--entrypoint=", image).err


def test_with_the_hosts_pids_only_the_jobs_processes_die(jobs, program):
    bystander = program("sleep").start("300")
    result = jobs.run("(setsid sleep 300 >&- 2>&- & echo $!)", "--pid=host")
    assert result.returncode == 0 and not os.path.exists(f"/proc/{int(result.out)}")
    assert bystander.poll() is None


def test_other_signals_are_passed_on_and_end_nothing(jobs):
    job = jobs.start_ready("trap 'echo USR1; exit 9' USR1; echo ready; sleep 300 & wait")
    job.send_signal(signal.SIGUSR1)
    result = job.finish()
    assert (result.returncode, result.out, result.err) == (9, "ready\nUSR1\n", "")


@pytest.mark.parametrize("flags", [[], ["--name"]], ids=["removed", "kept"])
def test_retries(jobs, name, workspace, flags):
    script = "echo try >>/w/tries; [ $(wc -l </w/tries) = 3 ]"
    flags = [*flags, *([name] if flags else []), "-v", f"{workspace}:/w"]
    result = jobs.run(script, "--retries=4", *flags)
    assert result.returncode == 0 and "attempt 2 of 5 failed (exit code 1)" in result.err
    assert (workspace / "tries").read_text() == "try\n" * 3


def test_retries_give_the_last_code(jobs):
    result = jobs.run("echo try; exit 7", "--retries=1")
    assert (result.returncode, result.out) == (7, "try\ntry\n")


@every_way
def test_a_stalled_reader_holds_up_the_input_and_loses_nothing(jobs):
    job = jobs.start("echo ready >&2; cat", "-i", stdin=subprocess.PIPE)
    job.expect("ready", "stderr")
    block = os.urandom(1 << 20)
    os.set_blocking(job.stdin.fileno(), False)
    written = 0
    while select.select([], [job.stdin], [], 0.5)[1]:
        written += os.write(job.stdin.fileno(), block[written % len(block):])
        assert written < 32 << 20
    os.set_blocking(job.stdin.fileno(), True)
    assert job.finish().stdout == (block * 32)[:written]
