"""How the image of a Docker action is built."""

import json
import os
import signal

import pytest
from builtin_support import failing, use
from job_runner import processes_with
from support import BUSYBOX, PASSWORD, PRIVATE_REGISTRY, REGISTRY, USERNAME, wait_until, write_files

pytest_plugins = ["builtin_support"]

STEPS = [use("checkout"), {"uses": "./local"}]


@pytest.mark.core
def test_a_dockerfile_may_use_what_only_buildkit_has(run, engine, name, workspace):
    files = {
        "Dockerfile": f"""
            FROM {BUSYBOX}
            COPY --chmod=755 . /copy
            RUN --mount=type=tmpfs,target=/t echo {name} $((6 * 7))
            CMD ["/copy/main"]
            """,
        "main": "#!/bin/sh\necho has $(ls -A /copy).",
        "Dockerfile.dockerignore": "*ignore\njunk",
        "junk": "",
    }
    (write_files(workspace / "local", files) / "main").chmod(0o644)
    log = run(STEPS)
    assert "COPY --chmod=755" in log and f"{name} 42" in log and "has Dockerfile main." in log


@pytest.mark.core
def test_images_that_only_the_builder_can_name_are_pulled_with_the_login(
    run, engine, name, build_image, workspace, tmp_path
):
    if engine.kind == "podman":
        pytest.skip("Podman's builder does not name the images that it lacks")
    for word in ("base", "tool"):
        image = build_image(f"RUN echo {word} >/{word}")
        engine.publish(image, f"{PRIVATE_REGISTRY}/{name}-{word}")
    login = {PRIVATE_REGISTRY: {"username": USERNAME, "password": PASSWORD}}
    (tmp_path / "docker-config/config.json").write_text(json.dumps({"auths": login}))
    dockerfile = f"""
        ARG PLACE={PRIVATE_REGISTRY}
        FROM $PLACE/{name}-base
        COPY --chmod=600 --from={PRIVATE_REGISTRY}/{name}-tool /tool /
        CMD echo has $(cat /base /tool)
        """
    write_files(workspace, {"local/Dockerfile": dockerfile})
    assert "has base tool" in run(STEPS)


def test_the_classic_builder_is_the_second_choice(run, engine, env, name, workspace):
    dockerfile = f"# syntax={REGISTRY}/{name}\nFROM {BUSYBOX}\nCMD echo $((6 * 7))!"
    write_files(workspace, {"local/Dockerfile": dockerfile})
    log = run(STEPS)
    assert "so the classic builder is tried" in log and "42!" in log
    env["DOCKER_BUILDKIT"] = "0"
    log = run(STEPS)
    assert "BuildKit" not in log and "42!" in log
    del env["DOCKER_BUILDKIT"]
    write_files(workspace, {"local/Dockerfile": f"FROM {REGISTRY}/{name}"})
    assert run([STEPS[0], *failing(STEPS[1], "absent")]).count("Pulling") == 1


def test_a_build_ends_with_its_run(jobexec, flow, engine, name, workspace):
    def is_running():
        return processes_with(f"true\0{name}\0")

    dockerfile = f'FROM {BUSYBOX}\nRUN ["sh", "-c", "sleep 600; true", "{name}"]'
    write_files(workspace, {"local/Dockerfile": dockerfile})
    process = jobexec.start("workflow", flow(STEPS))
    wait_until(is_running)
    os.kill(process.pid, signal.SIGKILL)
    process.finish()
    wait_until(lambda: not is_running())
