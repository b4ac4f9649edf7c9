"""What the tests of `jobexec workflow` share. It is both imported and a plugin, hence:

PYTEST_DONT_REWRITE
"""

import json

import pytest
from support import wait_until, write_files

WORKFLOW = ".github/workflows/ci.yml"


class Project:
    """A git repository, acme/widgets, in which workflows are run with --out."""

    def __init__(self, folder, out, jobexec, git):
        self.folder, self.out, self.jobexec, self.git = folder, out, jobexec, git
        git.ok("init", "-q")
        git.ok("remote", "add", "origin", "git@github.com:acme/widgets.git")

    def commit(self, files, message="A change"):
        write_files(self.folder, files)
        self.git.ok("add", ".")
        self.git.ok("commit", "-qm", message)

    def workflow(self, text):
        self.commit({WORKFLOW: text})

    def run(self, *args, file=WORKFLOW, expect=0, **options):
        result = self.jobexec("workflow", file, "--out", self.out, *args, **options)
        assert result.returncode == expect, result.out + result.err
        return result

    def start(self, *args, file=WORKFLOW, out=None, **options):
        return self.jobexec.start("workflow", file, "--out", out or self.out, *args, **options)

    def refusal(self, *args, **options):
        """What it says when it runs nothing."""
        result = self.run(*args, expect=125, **options)
        assert result.out == "" and not (self.out / "report.json").exists(), result.out
        return result.err

    def jobs(self, out=None):
        report = json.loads(((out or self.out) / "report.json").read_text())
        return {job["id"]: job for job in report["jobs"]}

    def results(self, out=None):
        return {key: job["result"] for key, job in self.jobs(out).items()}


class Journal:
    """A file, $JOURNAL, to which host steps add lines; and gates at which they can wait."""

    def __init__(self, folder):
        self.path = folder / "journal"
        self.path.touch()

    def lines(self):
        return self.path.read_text().splitlines()

    def wait_for(self, line):
        wait_until(lambda: line in self.lines())

    def open(self, gate):
        """Lets a step past `pass GATE`."""
        self.path.with_suffix(f".{gate}").touch()


@pytest.fixture
def project(workspace, tmp_path, jobexec, git):
    return Project(workspace, tmp_path / "out", jobexec, git)


@pytest.fixture
def journal(tmp_path, env):
    """Host steps get the programs `note WORD...` and `pass GATE`."""
    programs = {
        "note": '#!/bin/sh\necho "$*" >>"$JOURNAL"\n',
        "pass": '#!/bin/sh\nuntil [ -e "$JOURNAL.$1" ]; do sleep 0.05; done\n',
    }
    made = Journal(tmp_path)
    env["JOURNAL"] = str(made.path)
    env["PATH"] = f"{write_files(tmp_path / 'bin', programs)}:{env['PATH']}"
    return made
