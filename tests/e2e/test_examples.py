"""The files in examples/, run as they stand, with stand-ins for the programs that they call."""

import re
import shutil
from xml.etree import ElementTree

import yaml
from batches import AWAIT, most_at_once, read_jobs, results
from cards import Machine
from support import BUSYBOX, ROOT, write_files

EXAMPLES = ROOT / "examples"
TOKEN = "hf_0123456789abcdef"


def test_the_demo(program, installed, engine):
    shown = program(ROOT / "docker/demo.sh").ok("--in-private-engine", installed / "jobexec").out
    assert "is masked: ***" in shown and "Written by the job" in shown
    assert re.findall(r"^(\w+ (?:runs|ends)|jobexec: waiting)", shown, re.M) == [
        "train runs", "jobexec: waiting", "small runs",
        "small ends", "train ends", "large runs", "large ends",
    ]


def test_github_step(jobexec, engine, git, workspace, tmp_path):
    Machine(tmp_path).habana()
    script = 'echo "card $HABANA_VISIBLE_DEVICES, token $HF_TOKEN"'
    write_files(workspace, {"tests/ci/slow_tests_1x.sh": script})
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git.ok(*words)
    options = ["--var", f"TEST_IMAGE={BUSYBOX}", "--secret", f"HF_TOKEN={TOKEN}"]
    result = jobexec.ok("workflow", EXAMPLES / "github-step.yml", *options)
    assert re.search(r"^\[test\] card \d, token \*\*\*$", result.out, re.M), result.out


def test_gitlab_job_with_dind(shell, engine, workspace):
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["test"]
    write_files(workspace, {f"tests/{n}.sh": f"#!/bin/sh\ntouch made{n}; exit {n}" for n in (0, 1)})
    # The runner expands variables in variables. Our engine keeps its certificates elsewhere.
    variables = {**job["variables"], "TEST_IMAGE": BUSYBOX}
    variables["DOCKER_CERT_PATH"] = variables["DOCKER_CERT_PATH"].replace(
        "$DOCKER_TLS_CERTDIR", str(engine.folder / "certs")
    )
    result = shell("\n".join(job["script"]), env=variables)
    assert result.returncode == 1, result.err
    cases = ElementTree.parse(workspace / job["artifacts"]["reports"]["junit"]).iter("testcase")
    assert {case.get("name"): len(case) for case in cases} == {"tests/0.sh": 0, "tests/1.sh": 1}
    assert (workspace / "made0").exists()


def test_nightly_batch_under_cron(program, engine, build_image, env, tmp_path):
    Machine(tmp_path).habana()
    folder = write_files(
        tmp_path / "home/training",
        {
            "download.sh": "#!/bin/sh\n",
            "train.sh": '#!/bin/sh\necho "$*" >> trained; [ "$2 $4" != "$(cat bad)" ]',
            "summary.sh": '#!/bin/sh\necho "$1" > summary',
            "bad": "0.01 3",
            "nightly.yml": (EXAMPLES / "nightly.yml").read_text().replace("trainer:1.17", BUSYBOX),
        },
    )
    entry = (EXAMPLES / "nightly.cron").read_text().splitlines()[-1]
    line = entry.split(None, 5)[5].replace(r"\%", "%")
    cron = program("sh", "-c")
    assert "train/7 failed" in cron.ok(line, env={"LANG": None}).out
    assert (folder / "summary").read_text() == "failure\n"

    write_files(folder, {"bad": "", "trained": ""})
    # Even at midnight, the second run is of the same night.
    (night,) = (folder / "results").iterdir()
    assert cron.ok(line.replace("$(date +%F)", night.name)).out == ""
    assert (folder / "trained").read_text() == "--lr 0.01 --seed 3\n"
    assert (folder / "summary").read_text() == "success\n"


def test_gaudi_batch_fills_all_eight_cards(jobexec, engine, workspace, tmp_path):
    Machine(tmp_path).habana()
    # No suite ends before all eight cards have been seen in use.
    suite = """#!/bin/sh
        echo "$GAUDI2_CI $*"
        for card in $(echo "$HABANA_VISIBLE_DEVICES" | tr , ' '); do touch /workspace/c$card; done
        for card in 0 1 2 3 4 5 6 7; do /workspace/await /workspace/c$card; done
    """
    names = ["slow_tests_" + name for name in ("diffusers", "trl", "1x", "8x", "deepspeed")]
    files = {f"tests/ci/{name}.sh": suite for name in [*names, "sentence_transformers"]}
    write_files(workspace, {**files, "bin/make": suite, "bin/git": "#!/bin/sh\n", "await": AWAIT})
    shutil.copy(EXAMPLES / "gaudi.yml", workspace)
    stand_ins = ["--image", BUSYBOX, "-e", "PATH=/workspace/bin:/usr/bin:/bin"]
    result = jobexec.ok("batch", "gaudi.yml", "--out", "results", *stand_ins, env={"TOKEN": TOKEN})

    jobs = read_jobs(workspace / "results")
    assert list(results(jobs).values()) == ["success"] * 8
    assert most_at_once(jobs.values()) == 5
    assert most_at_once(jobs.values(), lambda job: len(job["devices"])) == 8
    assert "[fsdp] 1 slow_tests_fsdp TOKEN=***\n" in result.out
