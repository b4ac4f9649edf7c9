"""Installed outside the checkout, from a package or a clone, jobexec serves an ordinary user."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import BUSYBOX, ROOT, USER, give_to

pytestmark = [pytest.mark.package, pytest.mark.timeout(900)]


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def release(installed):
    """A package and a prefix from one build of a clone, which is gone before either is used."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the sources is not a git checkout")
    clone, prefix, config = installed / "clone", installed / "prefix", installed / "gitconfig"
    config.write_text("[safe]\ndirectory = *\n")  # The tests are root; the checkout may not be.
    run("git", "clone", "-q", ROOT.as_uri(), clone, env=os.environ | {"GIT_CONFIG_GLOBAL": config})
    package = shutil.copy(run(clone / "docker/package.sh").strip(), installed)
    run("meson", "configure", clone / "build-package", f"--prefix={prefix}")
    run("meson", "install", "-C", clone / "build-package")
    shutil.rmtree(clone)
    return Path(package), prefix


def check_installation(prefix, program, workspace):
    for pattern in (
        "share/man/man1/jobexec.1*",
        "share/bash-completion/completions/jobexec*",
        "share/zsh/*/_jobexec",
        "include/**/jobexec.h",
        "lib/systemd/system/jobexec-proxy.socket",
        "lib*/**/libjobexec.so",
        "lib*/**/pkgconfig/jobexec.pc",
    ):
        assert list(prefix.glob(pattern)), pattern
    unit = (prefix / "lib/systemd/system/jobexec-proxy.service").read_text()
    assert "/bin/jobexec proxy --listen" in unit

    give_to(USER, workspace)
    job = ("--net=host", "--image", BUSYBOX, "--", "sh", "-c", "echo made | tee file; exit 3")
    result = program(prefix / "bin/jobexec")("run", *job, user=USER)
    assert (result.returncode, result.out) == (3, "made\n"), result.err
    assert (workspace / "file").stat().st_uid == USER.pw_uid


def test_from_the_package(release, engine, program, workspace, tmp_path):
    package, _ = release
    assert "libcurl" in run("dpkg-deb", "--field", package, "Depends")
    assert "Inst jobexec" in run("apt-get", "install", "--simulate", "--reinstall", package)

    # A root of its own leaves the machine's packages alone; apt has checked the dependencies.
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={root}", "--log=/dev/null", "--force-depends", "--install", package)
    check_installation(root / "usr", program, workspace)


def test_from_a_clone(release, engine, program, workspace):
    check_installation(release[1], program, workspace)
