"""What `meson install` gives, and libjobexec through programs that are built against it."""

import json
import os
import signal
import subprocess

import pytest
from support import BUILD, BUSYBOX, ROOT, wait_until


def output_of(*words, **options):
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """The installed files, by their names."""
    root = tmp_path_factory.mktemp("install")
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    return {path.name: path for path in root.rglob("*") if not path.is_dir()} | {"/": root}


@pytest.fixture
def compiled(staged, program, tmp_path):
    """compiled(SOURCE) builds a C program as a user of the library would."""
    paths = {"PKG_CONFIG_PATH": staged["jobexec.pc"].parent, "PKG_CONFIG_SYSROOT_DIR": staged["/"]}
    flags = output_of("pkg-config", "--cflags", "--libs", "jobexec", env=os.environ | paths).split()
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    (sanitizers,) = [option["value"] for option in options if option["name"] == "b_sanitize"]
    if sanitizers not in ("none", []):
        flags.append("-fsanitize=address,undefined")
    flags += ["-Wall", "-Werror", "-pthread", f"-Wl,-rpath,{staged['libjobexec.so'].parent}"]

    def build(source):
        output_of("cc", ROOT / source, *flags, "-o", tmp_path / "program")
        return program(tmp_path / "program")

    return build


def test_installs_the_program_its_pages_and_a_library_with_only_its_own_symbols(staged):
    assert {"jobexec", "jobexec.1", "jobexec.bash", "_jobexec", "jobexec.h"} <= set(staged)
    symbols = output_of("nm", "-D", "--defined-only", "-j", staged["libjobexec.so"]).split()
    assert "jobexec_run" in [symbol.split("@")[0] for symbol in symbols]
    assert [symbol for symbol in symbols if not symbol.lower().startswith("jobexec_")] == []
    assert "libjobexec" not in output_of("readelf", "-d", staged["jobexec"])


def test_the_example(compiled, engine, name, workspace):
    example = compiled("examples/library/run_job.c")
    job = ("--net=none", "-l", f"test={name}", "--image", BUSYBOX)
    (workspace / "file").write_text("content\n")

    result = example("--secret=A=hunter2", *job, "sh", "-c", "cat file; echo $A >&2; exit 3")
    assert (result.returncode, result.out) == (3, "content\n")
    assert result.err == "***\nrun_job: the job failed (attempts: 1, bytes: 12)\n"

    result = example("--timeout=100ms", *job, "sleep", "600")
    assert result.returncode == 124
    assert "the job timed out" in result.err

    result = example("--memory=lots", *job)
    assert result.returncode == 125
    assert "is invalid" in result.err and "'lots' is not a size" in result.err

    result = example(*job, env={"DOCKER_HOST": f"unix://{workspace}/absent.sock"})
    assert result.returncode == 125
    assert "absent.sock" in result.err

    running = example.start(*job, "sh", "-c", "echo started; sleep 600")
    running.expect("started")
    running.send_signal(signal.SIGINT)
    result = running.finish()
    assert result.returncode == 130
    assert "was cancelled" in result.err

    running = example.start(*job, "yes")
    running.expect("y")
    running.stdout.close()
    assert running.wait(60) == 141
    wait_until(lambda: not engine.containers(label=f"test={name}"))


def test_threads_run_and_cancel_jobs_and_signals_stay_the_callers(compiled, engine, name):
    result = compiled("tests/e2e/library_threads.c").ok(BUSYBOX, f"test={name}")
    assert (result.out, result.err) == ("", "")
    wait_until(lambda: not engine.containers(label=f"test={name}"))
