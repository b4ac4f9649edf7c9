"""The guides in docs/, followed from top to bottom as a reader would."""

import csv
import re

import pytest
from cards import Machine
from support import BUSYBOX, ROOT, write_files

SEPARATOR = "-- the next block --"


class Outputs(list):
    """(commands, output) for each block of a guide."""

    def of(self, words):
        """The stdout and stderr of the one block that has these words."""
        [output] = [output for commands, output in self if words in commands]
        return output


@pytest.fixture
def follow(shell):
    """follow(PAGE, {text: replacement}, **options) runs the page's `sh` blocks in one bash.

    Every command must succeed. Replacements are for what the tests lack, such as an image or a
    host. A block of another language, such as `text`, is not run. The options are a Program's.
    """

    def run(page, replacements=None, **options):
        text = (ROOT / "docs" / page).read_text()
        blocks = re.findall(r"^```sh\n(.*?)^```$", text, re.M | re.S)
        script = f"echo '{SEPARATOR}'\n".join(blocks)
        for old, new in (replacements or {}).items():
            assert old in script, f"no command of {page} has {old}"
            script = script.replace(old, new)
        result = shell(f"set -euo pipefail; exec 2>&1\n{script}", **options)
        outputs = Outputs(zip(blocks, result.out.split(f"{SEPARATOR}\n")))
        assert result.returncode == 0, "\n".join(outputs[-1])
        assert len(outputs) == len(blocks), f"{page} exits early"
        return outputs

    return run


def test_a_machine_for_four_runners(follow, docker, engine, env, workspace, tmp_path):
    Machine(tmp_path).nvidia(8)
    socket = tmp_path / "proxy.sock"
    # The guide writes to these folders, which are the test's own in a mount namespace. There sudo
    # has the test's variables, so without the caller's DOCKER_HOST it reaches the private engine.
    write_files(tmp_path, {
        "variables": "".join(f"{key}={value}\n" for key, value in env.items()),
        "sudoers.d/test": f'Defaults env_file={tmp_path}/variables, secure_path="{env["PATH"]}"\n',
        "workspace/svc.sh": "",
    })
    (workspace / "svc.sh").chmod(0o755)
    mounts = f"""mount -t tmpfs tmpfs /etc/default; mount -t tmpfs tmpfs /opt
        mount --bind {tmp_path}/sudoers.d /etc/sudoers.d; exec "$@" """
    unit = (ROOT / "cmd/jobexec/systemd/jobexec-proxy.service.in").read_text()
    settings, command = re.search(r"EnvironmentFile=-(.*)\nExecStart=@bindir@/(.*)", unit).groups()
    outputs = follow("ci.md", {
        "sudo systemctl enable --now jobexec-proxy":
            f"coproc (. {settings}; exec {command} 2>&1); read -r <&$COPROC; trap 'kill $!' EXIT",
        "/run/jobexec-proxy.sock": str(socket),
        "debian:12": f"--network=none {BUSYBOX}",
    }, wrap=["unshare", "--mount", "sh", "-ec", mounts, "-"])

    assert outputs.of("export DOCKER_HOST").count("GPU-") == 2
    assert outputs.of("sudo docker").count("GPU-") == 2
    assert (workspace / ".env").read_text().startswith(f"DOCKER_HOST=unix://{socket}\nACTIONS_")
    checks = outputs.of("jobexec doctor")
    assert '"all cards" means 2' in " ".join(checks.split()) and checks.count("success") == 2


def test_from_one_job_to_an_overnight_sweep(follow, engine, workspace, tmp_path):
    Machine(tmp_path).nvidia(4)
    # However slow the machine is, the first overnight leg lasts until the last is cancelled.
    pause = "while os.path.exists('overnight') and not os.path.exists('go'): time.sleep(0.05)"
    cancel = 'jobexec cancel "$id/train/9"'
    outputs = follow(
        "guide-jobs.md",
        {"debian:12": BUSYBOX, "time.sleep(1)": pause, cancel: f"{cancel}; touch go"},
    )

    def table(folder):
        return list(csv.DictReader((workspace / folder / "results.csv").read_text().splitlines()))

    assert re.fullmatch(r"training on \S+\n0.25\n", outputs.of("jobexec lease"))
    assert "train.py\n" in outputs.of("jobexec run")
    assert outputs.of("cat results").count(",success,") == 6
    assert outputs.of("--resume").count("training on") == 3
    best = min(table("results"), key=lambda row: float(row["loss"]))
    assert (best["lr"], best["layers"], best["loss"]) == ("0.01", "8", "0.125")
    assert re.search(r"/train/9 +queued", outputs.of("jobexec submit"))
    assert "training on" in outputs.of("jobexec logs")
    assert "not every leg succeeded" in outputs.of("jobexec wait")
    assert re.search(r"/train/9 +cancelled", outputs.of("--since"))
    assert [row["result"] for row in table("overnight")] == ["success"] * 8 + ["cancelled"]


def test_from_a_laptop_to_a_machine_with_cards(follow, box, workspace):  # noqa: F811
    data = write_files(box.home / "datasets", {"images": ""})
    outputs = follow("guide-remote.md", {
        "nvidia:": "habana:",
        "/srv/datasets": str(data),
        "--image debian:12": f"--network=none --image {BUSYBOX}",
    })

    assert "habana" in outputs.of("devices")
    assert outputs.of("lease") == "0.34\nweights\n"
    assert {"images", "train.py"} < set(outputs.of("/workspace").split())
    assert outputs.of("cat results").count(",success,") == 3
    assert len(list(workspace.glob("model-*"))) == 4
    assert "sweep" in outputs.of("jobexec jobs")
    assert "results.csv\n" in outputs.of("jobexec wait")
