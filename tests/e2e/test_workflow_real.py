"""Real workflows: three run unchanged, with stand-ins for the programs and actions that they call,
and the rest are planned."""

import base64
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from support import write_files

pytest_plugins = ["workflow_support"]

HUB_TOKEN = "hf_kX93mQ7vLp2Zr8Tb"
GAUDI_JOBS = [
    "stable-diffusion",
    "deepspeed",
    "fsdp",
    "multi-card",
    "single-card",
    "text-generation",
    "trl",
    "sentence-transformers",
]


@pytest.mark.xdist_group("gaudi-image")
def test_gaudi_workflow(project, data, engine, tmp_path):
    def script(words):
        return f'echo "ran {words} in $PWD, CI=$GAUDI2_CI, host $(hostname)"; touch left-behind\n'

    suites = ("diffusers", "deepspeed", "8x", "1x", "trl")
    files = {f"tests/ci/slow_tests_{suite}.sh": script(suite) for suite in suites}
    project.commit({**files, "make.sh": script("$*")})
    upstream = write_files(
        tmp_path / "upstream",
        {"tests/ci/sentence_transformers.sh": script("$(cat sentence-transformers/README)")},
    )
    other = write_files(tmp_path / "other", {"README": "embeddings"})

    result = project.run(
        *("--secret", "TEXT_GENERATION_CI_HUB_TOKEN"),
        *("--repository", f"huggingface/optimum-habana={upstream}"),
        *("--repository", f"UKPLab/sentence-transformers={other}"),
        file=data / "seeds/gaudi2-nonregression.yml",
        env={"TEXT_GENERATION_CI_HUB_TOKEN": HUB_TOKEN},
        expect=1,
    )

    assert re.findall(r"ran (.*) in /root/workspace, CI=1", result.out) == [
        "diffusers",
        "deepspeed",
        "slow_tests_fsdp TOKEN=***",
        "8x",
        "slow_tests_text_generation_example TOKEN=***",
        "trl",
        "embeddings",
    ]
    jobs = project.jobs()
    assert list(jobs) == GAUDI_JOBS
    assert [key for key, job in jobs.items() if job["result"] != "success"] == ["single-card"]
    assert jobs["single-card"]["result"] == "failure"
    assert "Pull image" in jobs["single-card"]["reason"]
    assert re.search(r"gaudi2-nonregression.yml:\d+:\d+: warning: .*:latest:latest", result.err)

    specs = engine.specs(str(tmp_path))
    assert len(specs) == 7
    for spec in specs:
        assert "HABANA_VISIBLE_DEVICES=all" in spec["process"]["env"]
        assert "CAP_SYS_NICE" in spec["process"]["capabilities"]["effective"]
        own = {space["type"] for space in spec["linux"]["namespaces"] if not space.get("path")}
        assert not own & {"ipc", "network"}
    assert not [c for c in engine.containers() if str(tmp_path) in str(c["Mounts"])]

    kept = [path.read_text() for path in project.out.rglob("*") if path.is_file()]
    for text in (result.out, result.err, *kept):
        assert HUB_TOKEN not in text and base64.b64encode(HUB_TOKEN.encode()).decode() not in text
    assert project.git.ok("status", "--porcelain").out == ""


def add_programs(tmp_path, programs):
    """Stand-ins, which come first in the PATH that the `journal` fixture has set."""
    write_files(tmp_path / "bin", {key: f"#!/bin/sh\n{body}\n" for key, body in programs.items()})


def test_mii_workflow(project, journal, data, git, env, tmp_path):
    add_programs(tmp_path, {key: f'note {key} "$@"' for key in ("pip", "pip3", "ds_report")})
    add_programs(tmp_path, {"python": ":", "pytest": 'note pytest "$@" "$(cat suite)"'})
    # The real git clones from folders, where the workflow names GitHub.
    env.update(
        GIT_CONFIG_COUNT="1",
        GIT_CONFIG_KEY_0=f"url.file://{tmp_path}/hub/.insteadOf",
        GIT_CONFIG_VALUE_0="https://github.com/",
    )
    for path in ("huggingface/transformers", "microsoft/DeepSpeed-MII.git"):
        folder = tmp_path / "hub" / path
        git.ok("init", "-q", folder)
        for branch in ("main", "topic"):
            write_files(folder, {"tests/legacy/suite": f"of {branch}"})
            for words in (("checkout", "-qB", branch), ("add", "."), ("commit", "-qm", branch)):
                git.ok(*words, cwd=folder)
        git.ok("tag", "v4.42.4", cwd=folder)
    action = """
        name: Set up
        runs:
          using: composite
          steps:
            - shell: bash
              run: |
                echo TORCH_CACHE=/torch-cache >> $GITHUB_ENV
                echo PYTEST_OPTS="--maxfail=100 -rF" >> $GITHUB_ENV
    """
    project.commit({".github/workflows/setup-venv/action.yml": action})

    for arguments, branch in (((), "main"), (("--input", "mii_branch=topic"), "topic")):
        result = project.run(*arguments, file=data / "seeds/nv-mii.yml")
        assert f"Cloning DeepSpeed-MII branch: {branch}" in result.out
        last = journal.lines()[-1]
        assert last == f"pytest --maxfail=100 -rF --forked -m deepspeed ./ of {branch}"
    assert journal.lines()[0].startswith("pip3 install -U --cache-dir /torch-cache torch")


CREDENTIALS_ACTION = """
    const core = require("@actions/core");
    core.exportVariable("AWS_SESSION", `${core.getInput("aws-region")}`);
    core.info(`signed in with ${core.getInput("aws-secret-access-key", {required: true})}`);
"""
RUNNER_ACTION = """
    const core = require("@actions/core");
    const note = (text) => require("fs").appendFileSync(process.env.JOURNAL, `${text}\\n`);
    if (core.getInput("mode") === "start") {
      note(`start ${core.getInput("ec2-image-id")} in ${process.env.AWS_SESSION}`);
      core.setOutput("label", "trn-7f3a");
      core.setOutput("ec2-instance-id", "i-0abc");
    } else {
      note(`stop ${core.getInput("label")} ${core.getInput("ec2-instance-id")}`);
    }
"""


@pytest.mark.parametrize(
    "tests, code, result",
    [
        ("exit 0", 0, "success"),
        ("exit 1", 1, "failure"),
        ("pass never", 128 + signal.SIGINT, "cancelled"),
    ],
)
def test_neuron_workflow(project, journal, data, node_modules, tmp_path, tests, code, result):
    add_programs(tmp_path, {"pip": ":", "pytest": f"note tests; {tests}"})
    arguments = ["-P", "ubuntu-latest=host", "-P", "trn-*=host", "--var", "TRAINIUM_AMI_ID=ami-1"]
    arguments += ["--secret", "AWS_ACCESS_KEY_ID=k3y", "--secret", "AWS_SECRET_ACCESS_KEY=s3cr3t"]
    for repository, source in (
        ("aws-actions/configure-aws-credentials", CREDENTIALS_ACTION),
        ("philschmid/philschmid-ec2-github-runner", RUNNER_ACTION),
    ):
        manifest = "name: Stand-in\nruns: {using: node20, main: main.js}\n"
        folder = write_files(tmp_path / repository, {"action.yml": manifest, "main.js": source})
        (folder / "node_modules").symlink_to(node_modules)
        arguments += ["--repository", f"{repository}={folder}"]
    project.commit({"setup.py": ""})

    run = project.start(*arguments, file=data / "seeds/neuron-distributed.yml")
    if result == "cancelled":
        journal.wait_for("tests")
        run.send_signal(signal.SIGINT)
    ended = run.finish()

    assert ended.returncode == code, ended.out + ended.err
    assert journal.lines() == ["start ami-1 in us-east-1", "tests", "stop trn-7f3a i-0abc"]
    assert project.results() == {
        "start-runner": "success",
        "optimum-neuron-tests": result,
        "stop-runner": "success",
    }
    assert "signed in with ***" in ended.out
    assert "GH_PERSONAL_ACCESS_TOKEN, HF_TOKEN_OPTIMUM_NEURON_CI are used but not" in ended.err


def needed_inputs(workflow):
    """--input for each input that the default event requires."""
    events = workflow["on"]
    if not isinstance(events, dict):
        return []
    event = events["workflow_dispatch" if "workflow_dispatch" in events else next(iter(events))]
    words = []
    for key, declared in (event.get("inputs") or {} if isinstance(event, dict) else {}).items():
        if declared.get("required") == "true" and "default" not in declared:
            value = {"boolean": "true", "choice": declared.get("options", [0])[0]}
            words += ["--input", f"{key}={value.get(declared.get('type'), 1)}"]
    return words


def test_every_valid_workflow_is_planned(jobexec, data):
    """With --dry-run alone: these workflows must never be executed."""

    def plan(path):
        workflow = yaml.load(path.read_text(), yaml.CBaseLoader)
        valid = bool(workflow) and "on" in workflow
        inputs = needed_inputs(workflow) if valid else []
        result = jobexec("workflow", "--dry-run", path, "-P", "*=host", *inputs)
        assert result.returncode == (0 if valid else 125), f"{path}\n{result.err}"
        for job in workflow["jobs"] if valid else []:
            assert re.search(rf"(?<![\w-]){re.escape(job)}(?![\w-])", result.out), path
        return valid

    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(plan, sorted(data.glob("workflows/*/.github/workflows/*.y*ml"))))
    assert (verdicts.count(True), verdicts.count(False)) == (148, 7)
