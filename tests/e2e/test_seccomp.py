"""The base profile beside the engine's default, call by call, inside real containers."""

import ctypes
import errno
import json
import subprocess
from pathlib import Path

import pytest
from cards import Machine
from support import BUSYBOX, unavailable

# What the base allows and Docker 20.10's default does not. docs/seccomp.md gives the reasons.
DENIED_BY_DOCKER_20 = {
    "process_vm_readv",
    "process_vm_writev",
    "pkey_alloc",
    "pkey_free",
    "pkey_mprotect",
    "cachestat",
    "fchmodat2",
    "futex_requeue",
    "futex_wait",
    "futex_wake",
    "map_shadow_stack",
    "set_mempolicy_home_node",
}
# What some engine's default allows and the base does not.
LEFT_OUT = {"io_uring_setup", "io_uring_enter", "io_uring_register", "name_to_handle_at"}
LEFT_OUT |= {"socket 38", "socket 40"}

# The base denies this already, so the option only brings the base into force.
BASE = "--seccomp-deny=kexec_load"


def call_name(number):
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    resolve.restype = ctypes.c_char_p
    return (resolve(0, number) or b"%d" % number).decode()


@pytest.fixture(scope="module")
def probe_program(installed):
    source = Path(__file__).with_name("seccomp_probe.c")
    subprocess.run(["cc", "-static", "-pthread", "-o", installed / "probe", source], check=True)
    return installed / "probe"


@pytest.fixture
def probe(jobexec, engine, probe_program):
    """probe(OPTION...) gives each call its errno, 0 if it passes: {"read": 0, "socket 40": 1}."""

    def run(*options):
        words = ("run", "--net=none", "-v", f"{probe_program}:/probe", *options, BUSYBOX, "/probe")
        lines = [map(int, line.split()) for line in jobexec.ok(*words).out.splitlines()]
        return {call_name(n) + (f" {first}" if first else ""): code for n, first, code in lines}

    return run


def allowed(answers):
    return {call for call, code in answers.items() if code == 0}


def changes(before, after):
    return {call: code for call, code in after.items() if before[call] != code}


@pytest.mark.core
@pytest.mark.parametrize(
    "capabilities",
    [
        "",
        "SYS_NICE SYS_TIME SYS_RAWIO SYSLOG DAC_READ_SEARCH",
        "SYS_PTRACE SYS_MODULE SYS_BOOT SYS_PACCT SYS_TTY_CONFIG PERFMON BPF",
        "SYS_ADMIN",
    ],
)
def test_the_base_allows_nothing_that_the_default_denies(probe, engine, capabilities):
    if engine.kind == "podman":
        pytest.skip("the base follows Docker's default, and Podman has another")
    old = engine.get("/version")["Version"].startswith("20.")
    if old:
        capabilities = capabilities.removesuffix(" PERFMON BPF")  # which it refuses
    options = [f"--cap-add={name}" for name in capabilities.split()]
    options += ["--cap-drop=ALL"] if capabilities else []
    default, base = probe(*options), probe(*options, BASE)
    assert len(allowed(base)) > 300 and base["kexec_load"] == errno.EPERM
    justified = DENIED_BY_DOCKER_20 if old else set()
    assert allowed(base) - allowed(default) - justified == set()
    assert allowed(default) - allowed(base) - LEFT_OUT == set()
    assert base["clone3"] == (0 if capabilities == "SYS_ADMIN" else errno.ENOSYS)


def test_options_change_just_their_calls(probe, tmp_path):
    base = probe(BASE)
    changed = probe("--seccomp-allow=move_pages,io_uring_setup", "--seccomp-deny=mkdir,clone3")
    assert changes(base, changed) == {"move_pages": 0, "io_uring_setup": 0, "mkdir": errno.EPERM}

    # The preset adds SYS_NICE after the profile is made.
    Machine(tmp_path).habana(1)
    numa = set(changes(base, probe(BASE, "--accel=habana"))) - {"set_mempolicy_home_node"}
    assert numa == {"get_mempolicy", "set_mempolicy", "mbind"}

    unconfined = probe("--security-opt=seccomp=unconfined", "--seccomp-deny=chmod")
    assert {call for call, code in unconfined.items() if code == errno.EPERM} == {"chmod"}


def test_a_users_profile_is_changed_and_keeps_its_meaning(probe, jobexec, workspace):
    mask = {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 2**64 - 1, "valueTwo": 10}
    rules = [
        {"names": ["mkdir", "rmdir", "a_call_of_the_future"], "action": "SCMP_ACT_ERRNO"},
        {"name": "socket", "action": "SCMP_ACT_ERRNO", "errnoRet": errno.EACCES, "args": [mask]},
    ]
    text = json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}, indent=2)
    (workspace / "own.json").write_text("\ufeff" + text.replace("\n", "\r\n"))
    options = ("--security-opt", "seccomp=own.json")
    answers = probe(*options, "--seccomp-allow=rmdir", "--seccomp-deny=link")
    denied = {call: code for call, code in answers.items() if code not in (0, errno.ENOSYS)}
    assert denied == {"mkdir": errno.EPERM, "link": errno.EPERM, "socket 10": errno.EACCES}

    (workspace / "own.json").write_text(text.replace("MASKED_EQ", "MASK_EQ"))
    result = jobexec("run", *options, BUSYBOX, "true")
    assert result.returncode == 125
    assert "own.json:19:17: syscalls[1].args[0].op: unknown value 'SCMP_CMP_MASK_EQ'" in result.err


def test_a_job_may_be_denied_what_the_supervisor_needs(jobexec, engine):
    assert jobexec.ok("run", "--seccomp-deny=poll,pipe2", BUSYBOX, "echo", "hi").out == "hi\n"
    assert "Init" not in jobexec.ok("run", "--dry-run", BASE, BUSYBOX).json()["HostConfig"]
    result = jobexec("run", "--seccomp-deny=poll", "--secret=KEY=hidden", BUSYBOX, "true")
    assert result.returncode == 125 and "denies poll" in result.err


def test_podmans_real_profile_loads(probe):
    profile = Path("/usr/share/containers/seccomp.json")
    if not profile.exists():
        unavailable("Podman is not installed")
    answers = probe(f"--security-opt=seccomp={profile}", "--seccomp-allow=move_pages")
    assert (answers["read"], answers["move_pages"], answers["kexec_load"]) == (0, 0, errno.EPERM)
