"""Secrets reach the job, and nothing else."""

import base64
import json
import shlex
import subprocess
from urllib.parse import quote

import pytest
from jobs import supervised_ways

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
