"""The small workflows of tests/workflows, and the repository in which they run.

Each file in cases/ says what it expects in lines that start with "#:", which together are YAML:

    saw           what its steps print after the word "saw", in order unless `any-order` is set
    exit          the exit code, if not 0
    results       every job of the report, with its result
    reasons       text that these jobs' reasons hold
    names         these jobs' names
    event, payload, args    how it is started
    needs-github  it uses actions that act would have to fetch
"""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).resolve().parent.parent / "workflows"
WORKFLOW = ".github/workflows/case.yml"
BOXED = "boxed=jobexec-busybox"


@dataclass
class Case:
    path: Path
    expects: dict[str, Any]

    @property
    def name(self) -> str:
        return self.path.stem

    def lay_out(self, folder: Path) -> Path:
        """Makes acme/widgets, with one uncommitted change, and the folder acme/tools beside it."""
        for name in ("widgets", "tools"):
            shutil.copytree(FOLDER / "repository", folder / name)
            shutil.copytree(FOLDER / "called", folder / name / ".github/workflows")
        repository = folder / "widgets"
        shutil.copy(self.path, repository / WORKFLOW)
        (repository / "state").write_text("committed\n")
        script = """
            git init -qb main
            git remote add origin https://github.com/acme/widgets.git
            git add .
            git -c user.name=Test -c user.email=test@example.invalid commit -qm First
        """
        subprocess.run(["sh", "-ec", script], cwd=repository, check=True)
        (repository / "state").write_text("uncommitted\n")
        (folder / "event.json").write_text(json.dumps(self.expects.get("payload")))
        return repository

    def jobexec_arguments(self) -> list[str]:
        words = ["workflow", WORKFLOW, "-P", BOXED, "--repository", "acme/tools=../tools"]
        if "event" in self.expects:
            words += ["--event", self.expects["event"]]
        if "payload" in self.expects:
            words += ["--event-file", "../event.json"]
        return words + self.expects.get("args", [])

    def arrange(self, lines: list[str]) -> list[str]:
        return sorted(lines) if self.expects.get("any-order") else lines

    def seen_in(self, output: str) -> list[str]:
        return self.arrange(re.findall(r"\bsaw (.*?)\r?$", output, re.MULTILINE))


def load_cases() -> list[Case]:
    def expectations(path: Path) -> dict[str, Any]:
        return yaml.safe_load("\n".join(re.findall(r"^#: (.*)", path.read_text(), re.MULTILINE)))

    return [Case(path, expectations(path)) for path in sorted((FOLDER / "cases").glob("*.yml"))]
