#!/usr/bin/python3
"""Runs the small workflows of tests/workflows under act and under jobexec, and compares.

It needs the private engine of the tests (docs/act.md has the command). The exit code is 1 if
jobexec departs from what a case expects; where act does, that is only shown.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support import BUILD, TOOLS
from workflow_cases import BOXED, WORKFLOW, Case, load_cases

Outcome = tuple[bool, list[str]]  # whether the run passed, and what its steps saw


def act_command(case: Case, folder: Path) -> list[str]:
    words = [str(TOOLS / "peers/bin/act"), case.expects.get("event", "push"), "-W", WORKFLOW]
    words += ["--json", "--rm", "--pull=false", "--no-cache-server", "--action-offline-mode"]
    words += ["-P", "self-hosted=-self-hosted", "-P", BOXED]
    words += ["--local-repository", f"acme/tools@v1={folder / 'tools'}"]
    if "payload" in case.expects:
        words += ["--eventpath", "../event.json"]
    renamed = {"-j": "--concurrent-jobs"}
    return words + [renamed.get(word, word) for word in case.expects.get("args", [])]


def step_output(log: str) -> str:
    """What the steps printed, out of act's log of JSON lines."""
    entries = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    return "\n".join(entry["msg"] for entry in entries if entry.get("raw_output"))


def run(case: Case, under_act: bool, verbose: bool) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        repository = case.lay_out(folder)
        (folder / "home").mkdir()
        env = {key: value for key, value in os.environ.items() if not key.startswith("XDG_")}
        env.update(HOME=f"{folder}/home", JOBEXEC_RUNTIME_DIR=name, ACT_DISABLE_VERSION_CHECK="1")
        jobexec = [str(BUILD / "cmd/jobexec/jobexec"), *case.jobexec_arguments()]
        result = subprocess.run(
            ["timeout", "90", *(act_command(case, folder) if under_act else jobexec)],
            cwd=repository,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if verbose:
        print(result.stdout, result.stderr)
    output = step_output(result.stdout) if under_act else result.stdout
    return result.returncode == 0, case.seen_in(output)


def compare(case: Case, verbose: bool) -> dict[str, bool]:
    """Prints the case's line. Says for each tool that could run it whether it was as expected."""
    expected = (case.expects.get("exit", 0) == 0, case.arrange(case.expects["saw"]))
    tools = ["jobexec"] if case.expects.get("needs-github") else ["jobexec", "act"]
    outcomes = {tool: run(case, tool == "act", verbose) for tool in tools}
    agrees = {tool: outcome == expected for tool, outcome in outcomes.items()}
    verdicts = (f"{tool} {'as expected' if ok else 'DIFFERS'}" for tool, ok in agrees.items())
    print(f"{case.name:28}{', '.join(verdicts)}", flush=True)
    if not all(agrees.values()):
        for tool, (passed, seen) in {"expected": expected, **outcomes}.items():
            print(f"    {tool:10}{'passed' if passed else 'failed'} {seen}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to run; all by default")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each tool's output")
    options = parser.parse_args()
    if "JOBEXEC_TEST_ENGINE" not in os.environ:
        parser.error("run this beside the private engine of the tests")
    cases = [case for case in load_cases() if case.name in options.names or not options.names]
    verdicts = [compare(case, options.verbose) for case in cases]
    for tool in ("jobexec", "act"):
        own = [verdict[tool] for verdict in verdicts if tool in verdict]
        print(f"{tool}: {sum(own)} of {len(own)} as expected")
    return 0 if all(verdict["jobexec"] for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
