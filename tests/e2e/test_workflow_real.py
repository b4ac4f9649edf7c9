"""Workflows with the shapes that accelerator projects use. Three of our own are run, with stand-ins
for the programs and actions that they call. Real ones are only planned."""

import base64
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from cards import Machine
from support import ROOT, write_files

pytest_plugins = ["workflow_support"]

HUB_TOKEN = "hf_kX93mQ7vLp2Zr8Tb"
WORKFLOWS = ROOT / "tests/workflows/accelerators"


@pytest.mark.xdist_group("gaudi-image")
def test_gaudi_workflow(project, engine, tmp_path):
    def script(words):
        return f'echo "ran {words} in $PWD, nightly $NIGHTLY"; touch left-behind\n'

    project.commit({"suites/speech.sh": script("speech"), "suites/any.sh": script("$*")})
    kernels = write_files(tmp_path / "kernels", {"downstream.sh": script("$(cat search/README)")})
    search = write_files(tmp_path / "search", {"README": "search"})

    result = project.run(
        *("--secret", "MODEL_TOKEN"),
        *("--repository", f"acme/kernels={kernels}"),
        *("--repository", f"acme/Search={search}"),
        file=WORKFLOWS / "gaudi.yml",
        env={"MODEL_TOKEN": HUB_TOKEN},
        expect=1,
    )

    ran = re.findall(r"ran (.*) in /src, nightly 1", result.out)
    assert ran == ["speech", "language TOKEN=***", "search"]
    assert list(project.results().items()) == [
        ("speech", "success"),
        ("vision", "failure"),
        ("language", "success"),
        ("downstream", "success"),
    ]
    assert "Get the image" in project.jobs()["vision"]["reason"]
    assert re.search(r"gaudi.yml:\d+:\d+: warning: .*:latest:latest", result.err)

    specs = engine.specs(str(tmp_path))
    assert len(specs) == 3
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


def test_nvidia_workflow(project, journal, git, env, tmp_path):
    add_programs(tmp_path, {"pip": 'note pip "$@"', "pytest": 'note pytest "$@" "$(cat suite)"'})
    # The real git clones from a folder, where the workflow names GitHub.
    env.update(
        GIT_CONFIG_COUNT="1",
        GIT_CONFIG_KEY_0=f"url.file://{tmp_path}/hub/.insteadOf",
        GIT_CONFIG_VALUE_0="https://github.com/",
    )
    client = tmp_path / "hub/acme/client.git"
    git.ok("init", "-q", client)
    for branch in ("main", "topic"):
        write_files(client, {"checks/suite": f"of {branch}"})
        for words in (("checkout", "-qB", branch), ("add", "."), ("commit", "-qm", branch)):
            git.ok(*words, cwd=client)
    action = """
        name: Set up
        runs:
          using: composite
          steps:
            - shell: bash
              run: |
                echo WHEELS=/wheels >> $GITHUB_ENV
                echo CHECK_OPTIONS="-x -q" >> $GITHUB_ENV
    """
    project.commit({".github/actions/python/action.yml": action})

    for arguments, branch in (((), "main"), (("--input", "client_ref=topic"), "topic")):
        project.run(*arguments, file=WORKFLOWS / "nvidia.yml")
        assert journal.lines()[-2:] == [
            "pip install --cache-dir /wheels .[serving]",
            f"pytest -x -q -m serving of {branch}",
        ]

    Machine(tmp_path).nvidia(4)
    project.run("-A", "h100=nvidia:2", file=WORKFLOWS / "nvidia.yml")
    assert [len(job["devices"]) for job in project.jobs().values()] == [2]


SIGN_IN_ACTION = """
    const core = require("@actions/core");
    core.exportVariable("CLOUD_SESSION", core.getInput("region"));
    core.info(`signed in with ${core.getInput("key", {required: true})}`);
"""
MACHINES_ACTION = """
    const core = require("@actions/core");
    const note = (text) => require("fs").appendFileSync(process.env.JOURNAL, `${text}\\n`);
    if (core.getInput("mode") === "start") {
      note(`start ${core.getInput("image")} in ${process.env.CLOUD_SESSION}`);
      core.setOutput("label", "trn-7f3a");
      core.setOutput("machine", "i-0abc");
    } else {
      note(`stop ${core.getInput("label")} ${core.getInput("machine")}`);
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
def test_trainium_workflow(project, journal, node_modules, tmp_path, tests, code, result):
    add_programs(tmp_path, {"pytest": f"note tests; {tests}"})
    arguments = ["-P", "ubuntu-latest=host", "-P", "trn-*=host", "--var", "MACHINE_IMAGE=ami-1"]
    arguments += ["--secret", "CLOUD_KEY=s3cr3t"]
    for repository, source in {
        "acme/sign-in": SIGN_IN_ACTION,
        "acme/machines": MACHINES_ACTION,
    }.items():
        manifest = "name: Stand-in\nruns: {using: node20, main: main.js}\n"
        folder = write_files(tmp_path / repository, {"action.yml": manifest, "main.js": source})
        (folder / "node_modules").symlink_to(node_modules)
        arguments += ["--repository", f"{repository}={folder}"]
    project.commit({"setup.py": ""})

    run = project.start(*arguments, file=WORKFLOWS / "trainium.yml")
    if result == "cancelled":
        journal.wait_for("tests")
        run.send_signal(signal.SIGINT)
    ended = run.finish()

    assert ended.returncode == code, ended.out + ended.err
    assert journal.lines() == ["start ami-1 in eu-west-1", "tests", "stop trn-7f3a i-0abc"]
    assert project.results() == {"rent": "success", "tests": result, "give-back": "success"}
    assert "signed in with ***" in ended.out
    assert "RUNNER_TOKEN, MODEL_TOKEN are used but not" in ended.err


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
