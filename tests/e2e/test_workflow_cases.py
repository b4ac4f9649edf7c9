"""Each small workflow of tests/workflows gives the results that it states."""

import json

import pytest
from workflow_cases import load_cases

ON_EVERY_ENGINE = {"container-paths", "service-by-port"}


def parameter(case):
    marks = [pytest.mark.core] if case.name in ON_EVERY_ENGINE else []
    return pytest.param(case, id=case.name, marks=marks)


@pytest.mark.parametrize("case", map(parameter, load_cases()))
def test_case(case, jobexec, git, engine, tmp_path):
    repository = case.lay_out(tmp_path)
    result = jobexec(*case.jobexec_arguments(), "--out", tmp_path / "out", cwd=repository)

    expects, shown = case.expects, result.out + result.err
    assert result.returncode == expects.get("exit", 0), shown
    assert case.seen_in(result.out) == case.arrange(expects["saw"]), shown
    report = json.loads((tmp_path / "out/report.json").read_text())
    jobs = {job["id"]: job for job in report["jobs"]}
    if "results" in expects:
        assert {key: job["result"] for key, job in jobs.items()} == expects["results"]
    for key, text in expects.get("reasons", {}).items():
        assert text in jobs[key]["reason"]
    for key, name in expects.get("names", {}).items():
        assert jobs[key]["name"] == name
    assert git.ok("status", "--porcelain", cwd=repository).out == " M state\n"
