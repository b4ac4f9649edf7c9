"""Secrets reach the job, and nothing else."""

import base64
import json
import shlex
import subprocess
from urllib.parse import quote

import pytest
from far_machine import ADDRESS
from jobs import supervised_ways
from support import BUSYBOX

SECRET = 'p@ss "w0rd"/+4711'


@supervised_ways
@pytest.mark.parametrize("kept", [False, True], ids=["removed", "kept"])
def test_a_secret_is_in_the_job_alone(jobs, kept):
    script = f"""
        [ "$TOKEN" = '{SECRET}' ] && echo ready; read; echo "[$TOKEN]" >&2
        printf %s "${{TOKEN:0:5}}"; sleep 0.2; echo "${{TOKEN:5}}"; printf 'p@'
    """
    flags = ["-i", "--secret", "TOKEN", *(["--keep"] if kept else [])]
    job = jobs.start_ready(script, *flags, env={"TOKEN": SECRET}, stdin=-1)
    container = jobs.the_container()
    assert "w0rd" not in json.dumps(container)
    assert container["HostConfig"]["LogConfig"]["Type"] == "none"
    result = job.finish(b"\n")
    assert (result.out, result.err) == ("ready\n***\np@", "[***]\n")
    assert len(jobs.containers()) == kept


def test_encodings_are_masked(jobs, workspace):
    (workspace / "secrets").write_text(f"TOKEN={SECRET}\n")
    forms = [json.dumps(SECRET), quote(SECRET, safe="")]
    forms += [base64.b64encode(f"{'u' * n}{SECRET}!".encode()).decode() for n in range(3)]
    result = jobs.run("cat", "-i", "--secret-file", "secrets", input="\n".join(forms))
    assert ["***" in line for line in result.out.splitlines()] == [True] * len(forms)


def test_a_secret_is_masked_as_python_and_bash_quote_it(jobs):
    values = [
        "Qx\\Qx'Qx\"Qx",
        "Qx\\Qx'Qx",
        "#Qx !$&()*,;<>?[]^`{|}=~Qx:~Qx~%+@Qx",
        "Qx\tQx\x1bQx\x07\x7f'\"\\Qx",
        "Qx\xe4 \xa0\u200b'Qx",
    ]
    forms = []
    for value in values:
        forms += [repr(value), repr(value + '"'), repr(value.encode()), shlex.quote(value)]
        for locale in ("C", "C.UTF-8"):
            script = ["bash", "-c", 'printf "%q\\n" "$V" "x$V"; declare -p V']
            printed = subprocess.check_output(script, env={"V": value, "LC_ALL": locale})
            forms += printed.decode().splitlines()
    flags = [f"--secret=S{i}={value}" for i, value in enumerate(values)]
    lines = jobs.run("cat", "-i", *flags, input="\n".join(forms)).out.splitlines()
    assert len(lines) == len(forms) and [line for line in lines if "Qx" in line] == []


def test_colours_and_json_fields_are_masked_on_stdout_and_in_logs(jobexec, workspace, tmp_path):
    (workspace / "ci.yml").write_text(
        """
        on: push
        jobs:
          a:
            runs-on: self-hosted
            env: {T: "${{ secrets.T }}", J: "${{ secrets.J }}"}
            steps:
              - run: echo "a $T b" | grep --color=always hf_
              - run: echo "{$(echo "$J" | grep key | cut -d'"' -f4)}"
        """
    )
    secrets = {"T": "hf_made-up-token", "J": '{\n  "key": "made-up-field"\n}'}
    out = tmp_path / "out"
    result = jobexec("workflow", "ci.yml", "--secret=T", "--secret=J", "--out", out, env=secrets)
    (log,) = out.glob("logs/*.log")
    for text in (result.out, log.read_text()):
        assert "***\x1b[m b\n" in text and "{***}\n" in text and "made-up" not in text


# The value of $TOK, and the words that a slip makes of it.
SLIPS = [
    ("hunter2", "--secret $TOK"),
    ("HUNTER2", "--secret=$TOK"),
    ("hunter2 hunter3", '--secret "$TOK"'),
    ("hunter2 hunter3", "--secret $TOK"),
    ("hunter2 --hunter3", "--secret $TOK"),
    ("hunter2 Hunter3", "--secret TOK=$TOK"),
    ("-----BEGIN KEY-----\nhunter2\n-----hunter3-----", "--secret $TOK"),
    ("hunter2=", "--secret $TOK"),
    ("hunter2==", "--secret $TOK"),
    ("db://u:hunter2@host?ssl=1", "--secret $TOK"),
    ("Hunter2", "--secret TOK $TOK"),
    ("hunter2", '"--secret $TOK"'),
    ("hunter2", "--secret$TOK"),
    ("hunter2", "--secret-file $TOK"),
    ("hunter2", "--secret A=1 --$TOK"),
    ("hunter2", "--secret TOK =$TOK"),
    ("hunter2", "--secret TOK = $TOK"),
    ("hunter2", "--secret =$TOK"),
]


@pytest.mark.parametrize("command", ["run", "batch", "workflow"])
def test_a_slip_is_refused_and_its_value_is_not_shown(jobexec, workspace, command):
    (workspace / "batch").write_text(f"jobs: {{a: {{image: {BUSYBOX}, run: 'true'}}}}")
    job = "{runs-on: self-hosted, steps: [run: 'true']}"
    (workspace / "workflow").write_text(f"on: push\njobs: {{a: {job}}}")
    operand = BUSYBOX if command == "run" else command
    jobexec.ok(command, "--dry-run", "--secret", "TOK", operand, env={"TOK": "hunter2"})
    for value, slip in SLIPS:
        split = ["sh", "-c", f"printf '%s\\0' {slip}"]
        words = subprocess.check_output(split, env={"TOK": value}, text=True).split("\0")[:-1]
        result = jobexec(command, "--dry-run", *words, operand, env={"TOK": value})
        shown = result.out + result.err
        assert result.returncode == 125, (slip, value, shown)
        assert "hunter" not in shown.lower(), (slip, shown)


# A variable that is not exported has been split, so nothing shows where its value ends.
@pytest.mark.parametrize(
    "line",
    [
        "run --secret T=a Hunter2 {image}",
        "run --secret T= registry.test/hunter2:hunter3 hunter4 {image}",
        "run --secret T=a -i -mhunter2 {image}",
        "run --net=none --image {image} --retries=1 --secret T=a hunter2 hunter3 -- true",
        "lease --secret T=e hunter2 hunter3 -- true",
        "batch --secret T=a hunter2",
        "workflow --secret T=a hunter2",
        "-H {address} lease --no-workspace --secret T=a hunter2",
    ],
)
def test_a_word_that_may_continue_a_secret_is_in_no_message(request, jobexec, engine, line):
    if "{address}" in line:
        request.getfixturevalue("box")
    result = jobexec(*line.format(image=BUSYBOX, address=ADDRESS).split())
    assert result.returncode in (125, 127) and "may be a part of a secret" in result.err
    assert "hunt" not in (result.out + result.err + jobexec("jobs", "-a", "--json").out).lower()


def test_a_word_that_is_no_part_of_a_secret_is_shown(jobexec, workspace):
    (workspace / "ci.yml").write_text("jobs: 1")
    assert "ci.yml:1:" in jobexec("batch", "--secret", "T=a", "ci.yml").err
    for words in (["T=a", "--"], ["T=a", "--quiet"], ["SET"]):
        assert "'Typo'" in jobexec("run", "--secret", *words, "Typo", env={"SET": "a"}).err
    assert jobexec.ok("lease", "--secret", "T=a", "echo", "echo").out == "echo\n"
    assert jobexec.ok("jobs", "-a", "--json").json()["jobs"][-1]["name"] == "echo echo"


def test_a_containers_options_do_not_show_a_split_secret(jobexec, workspace):
    container = f"{{image: {BUSYBOX}, options: --secret T=Bearer hunter2}}"
    job = f"{{runs-on: any, container: {container}, steps: [run: 'true']}}"
    (workspace / "ci.yml").write_text(f"on: push\njobs: {{a: {job}}}")
    result = jobexec("workflow", "ci.yml")
    shown = result.out + result.err
    assert result.returncode and "is neither an option" in shown and "hunter" not in shown


@pytest.mark.parametrize("command", ["run", "batch", "workflow"])
def test_an_error_says_which_secret_is_meant(jobexec, workspace, command):
    (workspace / "file").write_text(f"jobs: {{a: {{image: {BUSYBOX}, run: 'true'}}}}")
    words = [command, "--secret", "A=1", "--secret"]
    assert "number 2: no variable of this name is set" in jobexec(*words, "UNSET", "file").err
    assert "the value of TOK" in jobexec(*words, "hunter2", "file", env={"TOK": "hunter2"}).err
    assert "did you mean '--dry-run'?" in jobexec(*words, "B=2", "--dry-rum", "file").err


@pytest.mark.parametrize(
    "key",
    [
        "secret: hunter2",
        "secret: [A=1, hunter2 x]",
        "secret: {hunter2: }",
        "secret: ${{ env.TOK }}",
        "secret: ['${{ env.TOK }}==']",
        "secret: {A: [hunter2]}",
        "secret-file: ${{ env.TOK }}",
    ],
)
def test_a_batchs_error_gives_the_place_of_a_secret_and_not_its_text(jobexec, workspace, key):
    (workspace / "b.yml").write_text(f"jobs:\n  a:\n    image: {BUSYBOX}\n    run: id\n    {key}")
    result = jobexec("batch", "--dry-run", "b.yml", env={"TOK": "hunter2"})
    assert result.returncode == 125 and "b.yml:5:" in result.err, result.out
    assert "hunter2" not in result.out + result.err
