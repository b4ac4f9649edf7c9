"""Fixtures of the end-to-end tests. tests/run.sh runs them beside a private engine."""

import contextlib
import itertools
import os
import secrets
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from batches import Batch
from cards import Machine
from far_machine import FarMachine
from jobs import Jobs
from one_node import SCRIPT, Cluster
from support import BUILD, BUSYBOX, DATA, TOOLS, Engine, Program, unavailable, write_files
from support.programs import home_variables

ENGINE_FOLDER = os.environ.get("JOBEXEC_TEST_ENGINE")
# The variables of a test that a login on the other machine gets too.
PASSED_ON = ["PATH", "TMPDIR", "ASAN_OPTIONS", "UBSAN_OPTIONS", "G_SLICE", "G_DEBUG"]


def open_folder():
    """A new folder that any user may enter, with a path short enough to hold sockets."""
    folder = Path(tempfile.mkdtemp(prefix="jx", dir="/tmp"))
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def installed():
    """A folder with a copy of the built jobexec, which any user can run."""
    folder = open_folder()
    shutil.copy(BUILD / "cmd/jobexec/jobexec", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def engine():
    """The private engine: a bare API client, its addresses and its recorded specs."""
    if not ENGINE_FOLDER:
        unavailable("no private engine: use tests/run.sh")
    return Engine(ENGINE_FOLDER)


@pytest.fixture(scope="session")
def data():
    """The folder of real workflows and expression cases."""
    if not DATA.is_dir():
        pytest.skip("JOBEXEC_TEST_DATA names no folder")
    return DATA


@pytest.fixture
def tmp_path():
    """As pytest's own, but open to other users."""
    folder = open_folder()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def workspace(tmp_path):
    """The empty folder in which programs start."""
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def env(tmp_path, installed):
    """The whole environment of the test's programs. A sanitizer's report fails the test."""
    for name in ("home", "docker-config", "tmp", "runtime", "sysroot", "sanitizer"):
        (tmp_path / name).mkdir()
    for name in ("tmp", "runtime", "sanitizer"):
        (tmp_path / name).chmod(0o1777)
    log = f"log_path={tmp_path}/sanitizer/report"
    yield {
        **home_variables(tmp_path / "home"),
        "PATH": f"{installed}:{TOOLS}/peers/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "LANG": "C.UTF-8",
        "TMPDIR": str(tmp_path / "tmp"),
        "DOCKER_HOST": f"unix://{ENGINE_FOLDER or tmp_path}/docker.sock",
        "DOCKER_CONFIG": str(tmp_path / "docker-config"),
        "JOBEXEC_RUNTIME_DIR": str(tmp_path / "runtime"),
        "JOBEXEC_SYSROOT": str(tmp_path / "sysroot"),
        # GCC's UBSan ignores log_path, so it aborts, and ASan logs that with its stack.
        "ASAN_OPTIONS": f"{log}:handle_abort=1",
        "UBSAN_OPTIONS": f"{log}:halt_on_error=1:abort_on_error=1",
        "G_SLICE": "always-malloc",
        "G_DEBUG": "fatal-criticals",
    }
    reports = [path.read_text(errors="replace") for path in (tmp_path / "sanitizer").iterdir()]
    # A process that is killed during its leak check leaves a note, which is not a finding.
    findings = [report for report in reports if "ERROR: " in report or "runtime error" in report]
    if findings:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.fixture
def program(env, workspace):
    """program(WORD...) makes a Program of any command."""
    groups = [Path(ENGINE_FOLDER, "docker.sock").stat().st_gid] if ENGINE_FOLDER else []
    made = []

    def make(*command):
        made.append(Program(command, env, workspace, groups))
        return made[-1]

    yield make
    for each in made:
        each.stop_all()


@pytest.fixture
def jobexec(program, installed):
    return program(installed / "jobexec")


@pytest.fixture
def shell(program):
    """shell(SCRIPT) runs bash, with jobexec and docker on its PATH."""
    return program("bash", "-c")


@pytest.fixture
def peer(program):
    """peer(NAME) makes a Program of docker (version 29), act or actionlint."""

    def find(name):
        path = TOOLS / "peers/bin" / name
        if not path.exists():
            unavailable(f"{name} is not installed: see docker/tools.sh")
        return program(path)

    return find


@pytest.fixture
def docker(peer, engine):
    return peer("docker")


@pytest.fixture
def git(program, env):
    for role in ("AUTHOR", "COMMITTER"):
        env.update({f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"})
    return program("git", "-c", "init.defaultBranch=main")


@pytest.fixture(scope="session")
def node_modules():
    """A node_modules folder with the real @actions/core."""
    folder = TOOLS / "actions/node_modules"
    if not (folder / "@actions/core").is_dir():
        unavailable("@actions/core is not installed: see docker/tools.sh")
    if subprocess.run(["node", "-e", "require('@actions/core')"], cwd=folder).returncode != 0:
        unavailable("this machine's node is too old for @actions/core")
    return folder


@pytest.fixture
def name(engine):
    """A unique word. What has it in its name, or as its label `test`, is removed afterwards."""
    word = f"t{secrets.token_hex(5)}"
    yield word
    engine.remove_named(word)


@pytest.fixture
def build_image(engine, name, tmp_path):
    """build_image(DOCKERFILE LINES, {path: content}) returns the name of a new image."""
    numbers = itertools.count(1)

    def build(lines="", files=None, base=BUSYBOX):
        tag = f"{name}-{next(numbers)}"
        context = {**(files or {}), "Dockerfile": f"FROM {base}\n{lines}\n"}
        engine.build(tag, write_files(tmp_path / tag, context))
        return tag

    return build


@pytest.fixture
def way():
    """How `jobs` runs its jobs, unless the test has a mark from jobs.py such as `every_way`."""
    return "socket"


@pytest.fixture
def jobs(jobexec, engine, name, way):
    return Jobs(jobexec, engine, name, way)


@pytest.fixture
def batch(jobexec, engine, name):
    return Batch(jobexec, engine, name)


@pytest.fixture
def lease(program, installed, tmp_path):
    """The command, on a machine with no engine."""
    command = program(installed / "jobexec", "lease")
    command.env = {**command.env, "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    return command


@pytest.fixture
def machine(tmp_path, env):
    """A simulated machine, with no cards yet."""
    return Machine(tmp_path)


@pytest.fixture
def nodes(engine):
    """The simulated cards' nodes, in the engine's private /dev."""
    Path("/dev/dri").mkdir(exist_ok=True)
    renders = [f"dri/renderD{128 + n}" for n in range(9)]
    for node in ["kfd", *renders, *(f"neuron{n}" for n in range(13))]:
        try:
            os.mknod(f"/dev/{node}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        except FileExistsError:
            pass


@pytest.fixture
def start_box(engine, env, workspace, tmp_path):
    """start_box(**variables) starts the other machine, which has eight simulated cards."""
    if not Path("/usr/sbin/sshd").exists():
        unavailable("openssh-server is not installed")
    with contextlib.ExitStack() as stack:

        def start(**own):
            cards = Machine(tmp_path / "cards").habana()
            cards.runtime.mkdir()
            cards.runtime.chmod(0o1777)
            variables = {name: env[name] for name in PASSED_ON} | cards.env | own
            box = FarMachine(tmp_path / "box", workspace, variables)
            stack.callback(box.stop)
            env["PATH"] = f"{box.bin}:{env['PATH']}"
            env["DOCKER_HOST"] = f"unix://{tmp_path}/no-engine-here"
            return box

        yield start


@pytest.fixture
def box(start_box):
    return start_box()


@pytest.fixture(scope="session")
def cluster():
    """A real Kubernetes with one node, for the tests that are marked `cluster`."""
    if not (TOOLS / "kubernetes/.installed").exists() or not shutil.which("/usr/lib/cni/ptp"):
        unavailable("Kubernetes is not installed: see docker/tools.sh")
    folder = tempfile.mkdtemp(prefix="jxk", dir="/var/tmp")
    yield Cluster(folder)
    subprocess.run([SCRIPT, "down", folder], check=True)
