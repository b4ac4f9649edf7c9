"""Running one workflow job, and reading what it left in its report."""

import glob
import json
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import write_files


@dataclass
class Outcome:
    code: int
    job: dict
    log: str
    shown: str

    @property
    def said(self):
        """The lines that steps marked with a leading '@ '."""
        return [line[2:] for line in self.log.splitlines() if line.startswith("@ ")]


class JobRunner:
    """Makes a workflow of the body of one job, which has the label self-hosted."""

    def __init__(self, jobexec, workspace):
        self.jobexec = jobexec
        self.workspace = workspace
        self.folder = workspace.parent
        self.out = self.folder / "reports/out"
        self.out.parent.mkdir()
        self.out.parent.chmod(0o777)

    def arguments(self, body, top=""):
        job = textwrap.indent(textwrap.dedent(body), "    ")
        text = f"on: push\n{top}\njobs:\n  job:\n    runs-on: self-hosted\n{job}"
        (self.workspace / "workflow.yml").write_text(text)
        shutil.rmtree(self.out, ignore_errors=True)
        return "workflow", "workflow.yml", "--out", self.out

    def start(self, body, *args, top="", **options):
        return self.jobexec.start(*self.arguments(body, top), *args, **options)

    def finish(self, process):
        result = process.finish()
        assert (self.out / "report.json").exists(), result.err
        job = json.loads((self.out / "report.json").read_text())["jobs"][0]
        log = (self.out / job["log"]).read_text(errors="replace")
        return Outcome(result.returncode, job, log, result.out + result.err)

    def __call__(self, body, *args, **options):
        return self.finish(self.start(body, *args, **options))

    def ok(self, body, *args, **options):
        outcome = self(body, *args, **options)
        assert outcome.code == 0, outcome.shown
        return outcome

    def stand_in(self, repository, files):
        """The option that serves `repository` from a folder of these files."""
        return f"--repository={repository}={write_files(self.folder / repository, files)}"

    def scratch_folders(self):
        return list(Path(self.jobexec.env["TMPDIR"]).glob("jobexec-*/*-job-*"))


def processes_with(word):
    """The ids of the processes whose command line holds `word`."""
    found = []
    # Path.glob() would raise an error for a process that ends during the listing.
    for path in map(Path, glob.glob("/proc/[0-9]*/cmdline")):
        try:
            if word.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            pass  # It has just ended.
    return found


# A JavaScript action on the real @actions/core, with all three stages.
TOOLKIT_ACTION = {
    "action.yml": """
        name: toolkit
        description: uses most of @actions/core
        inputs:
          who name: {description: a name, default: nobody}
          status: {description: the job's status, default: "${{ job.status }}"}
        runs: {using: node20, pre: pre.mjs, main: main.mjs, post: post.mjs}
        """,
    "pre.mjs": """
        import * as core from '@actions/core';
        core.saveState('began', core.getInput('who name'));
        console.log('@ pre', core.getInput('who name'));
        """,
    "main.mjs": """
        import * as core from '@actions/core';
        import {execFileSync} from 'child_process';
        import {lookup} from 'dns/promises';
        core.setSecret('hidden-' + 'word');
        core.setOutput('lines', 'one\\ntwo');
        core.exportVariable('FROM_NODE', core.getState('began'));
        core.addPath('/from/node');
        core.saveState('ran', {n: 1});
        core.warning('50% off', {file: 'a.c', startLine: 3, title: 'a, b'});
        await core.summary.addHeading('Summed').write();
        await lookup('localhost');
        new Headers();
        const child = execFileSync(process.execPath, ['-p', '6 * 7']).toString().trim();
        console.log('@ main hidden-word', process.cwd() === process.env.GITHUB_WORKSPACE, child);
        """,
    "post.mjs": """
        import * as core from '@actions/core';
        const saved = ['began', 'ran'].map(core.getState);
        console.log('@ post', ...saved, core.getInput('status'));
        """,
}


def toolkit_action(runner, node_modules):
    """The option that serves TOOLKIT_ACTION as test/toolkit."""
    option = runner.stand_in("test/toolkit", TOOLKIT_ACTION)
    shutil.copytree(node_modules, runner.folder / "test/toolkit/node_modules")
    return option
