"""Secrets reach the job, and nothing else."""

import base64
import json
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
