"""The surroundings that real machines have: odd accounts, folders, limits and shells."""

import os
import pwd
import sys

import pytest
from support import BUSYBOX, write_files

HOST_JOB = "on: push\njobs:\n  a:\n    runs-on: self-hosted\n    steps:\n    - run: echo ran\n"


def test_a_user_with_no_account_and_no_home_gets_no_warnings(jobexec):
    stranger = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    words = ["run", "--dry-run", "--image", BUSYBOX, "--no-workspace"]
    result = jobexec.ok(*words, wrap=stranger, env={"HOME": None, "DOCKER_CONFIG": None})
    assert (result.json()["Image"], result.err) == (BUSYBOX, "")


def test_the_home_folder_is_not_mounted_when_home_is_empty(jobexec):
    home = pwd.getpwuid(os.getuid()).pw_dir
    result = jobexec.ok("run", "--dry-run", "--image", BUSYBOX, cwd=home, env={"HOME": ""})
    assert "never mounted unasked" in result.err and not result.json()["HostConfig"].get("Mounts")


@pytest.mark.parametrize("folder", ["a:b", os.fsdecode(b"caf\xe9")], ids=["colon", "latin-1"])
def test_a_tmpdir_that_no_variable_could_carry_is_refused(jobexec, workspace, tmp_path, folder):
    write_files(workspace, {"ci.yml": HOST_JOB})
    (tmp_path / folder).mkdir()
    result = jobexec("workflow", "ci.yml", env={"TMPDIR": str(tmp_path / folder)})
    assert result.returncode == 125 and "set TMPDIR" in result.err
    assert not os.listdir(tmp_path / folder)


def test_a_job_container_gets_the_tool_cache_from_any_path(jobexec, engine, workspace, tmp_path):
    container = f"    container: {{image: {BUSYBOX}, options: --network=host}}\n    steps:"
    text = HOST_JOB.replace("    steps:", container).replace("echo ran", "touch /__t/made")
    write_files(workspace, {"ci.yml": text})
    cache = tmp_path / 'a:b, "c"'
    jobexec.ok("workflow", "ci.yml", env={"XDG_CACHE_HOME": str(cache)})
    assert (cache / "jobexec/tools/made").exists()


def test_a_folder_is_not_an_empty_input(jobexec):
    result = jobexec("run", "-i", BUSYBOX, "cat", wrap=["sh", "-c", 'exec "$@" </', "sh"])
    assert result.returncode == 125 and "stdin is a folder" in result.err


def test_too_many_open_files_are_not_blamed_on_the_engine(jobexec, engine, name):
    words = ["batch", "-j20", "--net=none", f"--label=test={name}", "--image", BUSYBOX, "-"]
    result = jobexec(*words, input="true\n" * 20, wrap=["prlimit", "--nofile=16"])
    assert result.returncode == 1 and "ulimit -n" in result.err
    assert "broke" not in result.err


def test_a_background_job_leaves_the_terminal_as_it_is_in_the_foreground(program, engine):
    # As a shell does: its line editor has the echo off until `fg`.
    shell = """if True:
        import os, signal, subprocess, sys, termios
        usual = termios.tcgetattr(0)
        termios.tcsetattr(0, termios.TCSANOW, [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]])
        job = subprocess.Popen(sys.argv[1:], preexec_fn=os.setpgrp)
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        termios.tcsetattr(0, termios.TCSANOW, usual)
        os.tcsetpgrp(0, job.pid)
        job.send_signal(signal.SIGCONT)
        sys.exit(job.wait() or termios.tcgetattr(0) != usual)
    """
    words = ["jobexec", "run", "--net=host", "-it", BUSYBOX, "true"]
    result = program(sys.executable).on_terminal("-c", shell, *words).finish()
    assert result.returncode == 0, result.out


def test_doctor_says_when_pigz_is_missing(program, installed, tmp_path):
    doctor = program(installed / "jobexec", "doctor")
    assert "pigz is not installed" in doctor(env={"PATH": tmp_path}).out
    (tmp_path / "unpigz").symlink_to("/bin/true")
    assert "pigz" not in doctor(env={"PATH": tmp_path}).out
