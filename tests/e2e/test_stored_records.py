"""A later command undoes the records that a dead jobexec of an earlier version has left."""

import hashlib
import json
import signal
import socket
from pathlib import Path
from string import Template

import pytest
from one_node import Proxy, kubeconfig
from support import BUSYBOX, ROOT, USER, give_to, wait_until, write_files

STORED = ROOT / "tests/stored-records/version-1/jobexec/active"
SCOPED = "9d600cd63ecb"


@pytest.fixture
def this_boot():
    """The start of an owner's name. The stored owners are of another pid namespace, so that no
    purge by labels takes their containers."""
    machine_id = Path("/etc/machine-id")
    machine = socket.gethostname() + (machine_id.read_text() if machine_id.exists() else "")
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return ".".join(hashlib.sha256(text.encode()).hexdigest()[:8] for text in (machine, boot))


def test_records_of_version_1_are_undone(
    jobexec, program, engine, env, tmp_path, name, this_boot
):
    """One record's last line is cut short, and another's lacks only its end."""

    def start(**labels):
        request = {"Image": BUSYBOX, "Cmd": ["sleep", "300"], "StopTimeout": 0}
        request |= {"Labels": {"test": name, **labels}, "HostConfig": {"NetworkMode": "none"}}
        container = engine.post("/containers/create", request)["Id"]
        engine.post(f"/containers/{container}/start")
        return container

    image, owner = engine.image(BUSYBOX)["Id"], f"{this_boot}.1.2764.1246571"
    labels = {"jobexec.owner": owner, "jobexec.image": image, "jobexec.scope": f"{owner}-{SCOPED}"}
    removed, kept, scoped = start(), start(), start(**labels)
    orphan = program("sleep").start("300", env={"JOBEXEC_SUPERVISOR": name}, user=USER)
    deletions = []

    def api(request):
        deletions.append((request.command, request.path.split("?")[0], json.loads(request.body)))
        request.answer(200, {})

    with Proxy(None, api) as cluster:
        values = {"THIS_BOOT": this_boot, "FOLDER": tmp_path / "own", "IMAGE": image, "TAG": name}
        values |= {"ENGINE": env["DOCKER_HOST"], "SERVER": cluster.address["server"]}
        values |= {"REMOVED": removed, "KEPT": kept}
        files = {"kubeconfig": json.dumps(kubeconfig(cluster.address)), "mark": ""}
        files |= {f"{each}/file": "" for each in ("scratch \udcff", "spared", "workspace")}
        for record in STORED.iterdir():
            text = Template(record.read_text()).substitute(values)
            files[f"jobexec/active/{record.name}"] = text.encode()
        own = write_files(tmp_path / "own", files)
        give_to(USER, own)
        made = write_files(own / "workspace", {"made": ""}) / "made"
        result = jobexec.ok("lease", "true", env={"XDG_STATE_HOME": own}, user=USER)
        cluster.shutdown()

    assert result.err == "" and not list(own.glob("jobexec/active/*"))
    assert orphan.finish().returncode == -signal.SIGKILL
    wait_until(lambda: not engine.inspect(removed) and not engine.inspect(scoped))
    assert engine.inspect(kept)["State"]["Status"] == "exited"
    assert made.stat().st_uid == USER.pw_uid
    assert {path.name for path in own.iterdir()} == {"jobexec", "kubeconfig", "spared", "workspace"}
    ((method, path, body),) = deletions
    assert (method, path) == ("DELETE", "/apis/batch/v1/namespaces/ml/jobs/train-0b1c2d3e4f50")
    assert body["preconditions"] == {"uid": "6f1d0c52-3b0e-4d0a-9a55-0c1f4e7a2b9d"}


def test_a_record_of_a_later_version_is_left_alone(jobexec, env, tmp_path, this_boot):
    active = Path(env["XDG_STATE_HOME"], "jobexec/active")
    texts = {}
    for version in (1, 2):
        record = json.loads((STORED / SCOPED).read_text().splitlines()[0])
        folder = record["resources"][0]
        folder["details"]["path"] = str(write_files(tmp_path / f"scratch-{version}", {"file": ""}))
        record.update(version=version, id=f"{version:012}", resources=[folder])
        texts[record["id"]] = json.dumps(record).replace("$THIS_BOOT", this_boot) + "\n"
    write_files(active, texts)
    assert jobexec.ok("lease", "true").err == ""
    assert [path.name for path in tmp_path.glob("scratch-*")] == ["scratch-2"]
    assert [path.read_text() for path in active.iterdir()] == [texts["000000000002"]]
