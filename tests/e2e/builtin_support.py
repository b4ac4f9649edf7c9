"""What the tests of the built-in actions share. It is both imported and a plugin, hence:

PYTEST_DONT_REWRITE
"""

import json
import textwrap

import pytest
from support import write_files


def sh(script, **more):
    return {"run": "set -x\n" + textwrap.dedent(script), **more}


def use(action, step=None, **inputs):
    """A step of actions/ACTION[@REF]; an underscore in an input's name stands for a hyphen."""
    action += "" if "@" in action else "@v4"
    given = {key.replace("_", "-"): value for key, value in inputs.items()}
    return {"uses": f"actions/{action}", "with": given, **(step or {})}


def expect(expression, value):
    return sh(f"test '${{{{ {expression} }}}}' = '{value}'")


def failing(step, id):
    return [{**step, "id": id, "continue-on-error": True}, expect(f"steps.{id}.outcome", "failure")]


@pytest.fixture
def flow(tmp_path):
    """flow(STEPS or JOB, ...) writes a workflow whose jobs run in turn, outside the checkout."""

    def write(*jobs):
        document = {"on": "push", "jobs": {}}
        for number, job in enumerate(jobs):
            job = job if isinstance(job, dict) else {"steps": job}
            needs = {"needs": f"j{number - 1}"} if number else {}
            document["jobs"][f"j{number}"] = {"runs-on": "self-hosted", **needs, **job}
        (tmp_path / "flow.yml").write_text(json.dumps(document))
        return tmp_path / "flow.yml"

    return write


@pytest.fixture
def run(jobexec, flow):
    def run_jobs(*jobs, options=(), **how):
        result = jobexec.ok("workflow", flow(*jobs), *options, **how)
        return result.out + result.err

    return run_jobs


@pytest.fixture
def commit(git):
    def make(folder, files, tag=None):
        write_files(folder, files)
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "change"]):
            git.ok("-C", folder, *words)
        if tag:
            git.ok("-C", folder, "tag", "-am", tag, tag)
        return git.ok("-C", folder, "rev-parse", "HEAD").out.strip()

    return make


def action(word):
    return {
        "action.yml": f"runs: {{using: composite, steps: [{{shell: sh, run: echo is-{word}}}]}}"
    }
