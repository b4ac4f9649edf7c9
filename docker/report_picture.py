#!/usr/bin/env python3
"""Makes docs/report.png: runs a small sweep on simulated cards, and shows its report in Chromium.

    docker/report_picture.py [JOBEXEC]     the default is build/cmd/jobexec/jobexec

It needs chromium and git, and no engine.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SIZE = "1000,830"

SWEEP = """\
jobs:
  train:
    host: true
    accel: nvidia:1
    matrix:
      lr: [0.1, 0.01, 0.001]
      layers: [2, 4]
    run: |
      loss=$(python3 train.py ${{ matrix.lr }} ${{ matrix.layers }})
      echo "loss=$loss" >> "$JOBEXEC_OUTPUT"
"""

TRAIN = """\
import sys, time

lr, layers = float(sys.argv[1]), int(sys.argv[2])
time.sleep(layers / 2)
if lr * layers > 0.3:
    sys.exit("step 120: the loss is nan")
time.sleep(layers / 2)
print(round(abs(lr - 0.01) + 1 / layers, 3))
"""


def run_sweep(jobexec: Path, folder: Path) -> Path:
    """Returns the report's page. The run touches neither real cards nor the user's history."""
    cards = subprocess.check_output(
        [sys.executable, "-B", ROOT / "tests/e2e/cards.py", folder, "nvidia:3"], text=True
    )
    env = dict(line.split("=", 1) for line in cards.splitlines())
    env.update(PATH=os.environ["PATH"], HOME=str(folder))
    project = folder / "project"
    project.mkdir()
    (project / "sweep.yml").write_text(SWEEP)
    (project / "train.py").write_text(TRAIN)
    git = ["git", "-c", "user.name=jobexec", "-c", "user.email=jobexec@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a sweep"]):
        subprocess.run(git + words, cwd=project, env=env, check=True)
    run = subprocess.run([jobexec, "batch", "sweep.yml", "--out", "results"], cwd=project, env=env)
    if run.returncode != 1:
        sys.exit(f"one leg should have failed, but jobexec exited with {run.returncode}")
    return project / "results/report.html"


def take_picture(page: Path, picture: Path, profile: Path) -> None:
    command = [
        "chromium",
        "--headless",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--hide-scrollbars",
        "--log-level=3",
        f"--user-data-dir={profile}",
        f"--window-size={SIZE}",
        f"--screenshot={picture}",
    ]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium's sandbox refuses root
    subprocess.run([*command, page.as_uri()], check=True)


def main() -> None:
    jobexec = Path(sys.argv[1] if sys.argv[1:] else ROOT / "build/cmd/jobexec/jobexec").resolve()
    with tempfile.TemporaryDirectory() as name:
        page = run_sweep(jobexec, Path(name))
        take_picture(page, ROOT / "docs/report.png", Path(name, "chromium"))


if __name__ == "__main__":
    main()
