"""The private engine is what the other tests take it to be."""

import pytest
from support import BUSYBOX, GIT_IMAGE, PRIVATE_REGISTRY, REGISTRY, SCRATCH, USER


def test_only_the_private_engine_is_in_reach(engine, shell):
    assert shell.ok("ip route show default").out == ""
    assert shell("test -e /var/run/docker.sock").returncode == 1


def test_every_address_serves(engine, docker, name):
    for env in ({}, {"DOCKER_HOST": engine.tcp_host}, engine.tls_env):
        command = ("run", "--rm", "-i", "--net=none", SCRATCH, "/busybox", "cat")
        assert docker.ok(*command, input=name, env=env, user=USER).out == name
    assert "permission denied" in docker("ps", user=USER, extra_groups=[]).err


def test_the_vendor_runtime_records_its_spec(engine, docker, name):
    # The label keeps this container from counting as a holder of other tests' cards.
    cards = ("--runtime=habana", "--gpus=all", "--label=jobexec.cards=none")
    terminal = docker.on_terminal("run", "--rm", "-it", *cards, f"--env=MARK={name}", GIT_IMAGE)
    terminal.expect("# ")
    terminal.send("git --version; exit 3\n")
    result = terminal.finish()
    assert result.returncode == 3 and "git version" in result.out
    (spec,) = engine.specs(name)
    assert "NVIDIA_VISIBLE_DEVICES=all" in spec["process"]["env"]


@pytest.mark.core
def test_only_the_private_registry_wants_a_login(engine, docker, name, build_image):
    image = build_image("COPY note /", {"note": name})
    public = engine.publish(image, f"{REGISTRY}/{name}")
    assert engine.image(public) is None
    docker.ok("pull", public)
    assert docker.ok("run", "--rm", "--net=host", public, "cat", "/note").out == name
    assert docker("pull", engine.publish(BUSYBOX, f"{PRIVATE_REGISTRY}/{name}")).returncode == 1


@pytest.mark.core
def test_containers_have_a_network(docker):
    assert "eth0" in docker.ok("run", "--rm", BUSYBOX, "ip", "address").out
