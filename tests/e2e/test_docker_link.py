"""jobexec, called through a link named `docker`."""

import shutil

import pytest
from support import BUSYBOX, wait_until, write_files

pytest_plugins = ["workflow_support"]

LACKING = ["run", "--domainname", "here.test", BUSYBOX, "true"]


@pytest.fixture
def link(program, installed, tmp_path):
    (tmp_path / "link").mkdir()
    (tmp_path / "link/docker").symlink_to(installed / "jobexec")
    return program(tmp_path / "link/docker")


def test_other_calls_go_to_the_client_further_along(link, installed, tmp_path):
    client = '#!/bin/sh\nprintf "[%s]" "$@"; exit 7\n'
    write_files(tmp_path, {"real/docker": client, "wrapper/docker": "#!/bin/sh\nexit 99\n"})
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/docker").symlink_to(shutil.copy(installed / "jobexec", tmp_path / "copy"))
    path = ":".join(str(tmp_path / folder) for folder in ("wrapper", "link", "copy", "real"))

    for words in (["build", "-t", "a b", "."], ["--debug", "ps"], ["image", "ls"], LACKING):
        result = link(*words, env={"PATH": path})
        assert (result.returncode, result.out) == (7, "".join(f"[{word}]" for word in words))


def test_it_serves_alone(link, engine, name, tmp_path):
    alone = {"env": {"PATH": tmp_path / "link"}}
    link.ok("container", "run", "-d", "--name", name, BUSYBOX, "sleep", "600", **alone)
    assert link.ok("exec", name, "echo", "inside", **alone).out == "inside\n"
    assert name in link.ok("container", "ls", **alone).out
    link.ok("rm", "-f", name, **alone)
    assert engine.inspect(name) is None

    refused = link("build", ".", **alone)
    assert refused.returncode == 125 and "`docker build` needs Docker's own client" in refused.err
    assert "'--domainname' is not supported" in link(*LACKING, **alone).err
    assert "--tlsverify" in link("--tlsverify", "run", BUSYBOX, **alone).err


def test_run_has_the_guarantees(link, engine, name, tmp_path):
    run = link.start(
        *("-H", engine.host, "run", "--label", f"test={name}", BUSYBOX),
        *("sh", "-c", "echo up; sleep 600"),
        env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"},
    )
    run.expect("up")
    run.kill()
    wait_until(lambda: not engine.containers(label=f"test={name}"))


@pytest.mark.parametrize("host", ["host", "tcp_host"])
def test_a_host_job_leaves_nothing(project, docker, engine, name, host):
    project.workflow(f"""
        on: push
        jobs:
          untidy:
            runs-on: self-hosted
            steps:
              - run: |
                  docker network create {name}
                  docker create --name {name}-created {BUSYBOX}
                  docker run -dit --name {name} --network {name} {BUSYBOX}
                  docker run -dit --name {name}-lacking --domainname here.test {BUSYBOX}
              - run: docker exec {name} echo "still" there; docker version
    """)
    result = project.run(env={"DOCKER_HOST": getattr(engine, host)})
    assert "still there" in result.out and "API version" in result.out
    assert engine.containers(name=name) == []
    assert engine.get("/networks", filters={"name": [name]}) == []
