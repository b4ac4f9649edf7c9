"""A workflow job's containers: its own, its services, and those of Docker actions."""

import json
import random
import signal

import pytest
from cards import Machine
from job_runner import JobRunner, toolkit_action
from support import (
    BUSYBOX,
    PASSWORD,
    PRIVATE_REGISTRY,
    REDIS_IMAGE,
    SCRATCH,
    USER,
    USERNAME,
    wait_until,
    write_files,
)

# The usual three retries would give a service less than a second to start.
PATIENT = "--health-interval 200ms --health-retries 100"
HEALTH = f'--health-cmd "redis-cli ping" {PATIENT}'


@pytest.fixture
def run(jobexec, workspace, engine):
    return JobRunner(jobexec, workspace)


def owners_of_tools(run):
    tools = run.folder.glob("home*/.cache/jobexec/tools/*")
    return {path.name: path.stat().st_uid for path in tools}


def networks(engine):
    return [network["Name"] for network in engine.get("/networks")]


@pytest.mark.core
def test_a_job_container_is_laid_out_as_on_github(run, engine, name, tmp_path):
    write_files(tmp_path / "data", {"note": "mounted"})
    process = run.start(
        f"""
        container:
          image: {BUSYBOX}
          env: {{A: container, B: container, TOKEN: "x${{{{ secrets.S }}}}"}}
          volumes: ["{tmp_path}/data:/data"]
          options: --label test={name} --shm-size 16gb --hostname "the-box" -it
        env: {{B: job, W: "-${{{{ github.workspace }}}}"}}
        steps:
          - run: |
              echo "@ $HOME ${{PWD%/*/*}} $RUNNER_TEMP $RUNNER_TOOL_CACHE $GITHUB_EVENT_PATH"
              echo "@ $A $B ${{#TOKEN}} $CI $(hostname) $(cat /data/note) ${{BASH_VERSION-sh}}"
              test "$W" = "-$PWD" -a -s "$GITHUB_EVENT_PATH" -a ! -e /var/run/docker.sock
              echo /first >> $GITHUB_PATH
              echo "id ${{{{ job.container.id }}}} printed"
              until test -e /data/go; do sleep 0.05; done
          - {{run: "sleep 601 & sleep 602", timeout-minutes: 0.01, continue-on-error: true}}
          - run: while pidof sleep; do usleep 10000; done; echo @ ${{PATH%%:*}} ${{PATH##*:}}
        """,
        "--secret=S=not-for-inspect",
    )
    container = engine.inspect(process.expect(" printed").split()[-2])
    (tmp_path / "data/go").touch()
    outcome = run.finish(process)
    assert outcome.said == [
        "/github/home /__w /__w/_temp /__t /github/workflow/event.json",
        "container job 16 true the-box mounted sh",
        "/first /bin",
    ]
    assert container["HostConfig"]["ShmSize"] == 16 << 30
    assert "not-for-inspect" not in json.dumps(container)
    assert outcome.code == 0 and engine.containers(label=f"test={name}") == []


def test_an_ordinary_user_is_left_with_nothing_of_roots(run, workspace):
    write_files(workspace, {"file": "checked out"})
    outcome = run.ok(
        f"""
        container: {BUSYBOX}
        steps:
          - run: umask 077; mkdir made ~/made; echo private > made/file; touch ~/made/file
          - run: mkdir -p $RUNNER_TOOL_CACHE/tool/1
            if: hashFiles('made/file') != ''
          - {{uses: actions/upload-artifact@v4, with: {{path: made}}}}
          - {{uses: actions/download-artifact@v4, with: {{name: artifact, path: made/back}}}}
          - {{uses: "docker://{BUSYBOX}", with: {{args: mkdir -p by/action /github/home/a/b}}}}
          - run: echo @ $(cat made/back/file) $(ls by); mkdir -p last/one /__t/tool/1
        """,
        user=USER,
    )
    assert outcome.said == ["private action"]
    (tool,) = run.folder.glob("home-*/.cache/jobexec/tools/tool/1")
    assert tool.stat().st_uid == USER.pw_uid
    assert run.scratch_folders() == []
    assert owners_of_tools(run) == {"tool": USER.pw_uid}


@pytest.mark.parametrize(
    "caller, options, uid", [(USER, "--user 4242", 4242), (None, "--user tester", 1000)]
)
def test_a_container_may_run_as_any_user(run, workspace, caller, options, uid):
    write_files(workspace, {"build": "echo @ $A $(id -u)"})
    outcome = run.ok(
        f"""
        container: {{image: {BUSYBOX}, options: {options}}}
        steps:
          - uses: actions/checkout@v4
          - run: |
              umask 077; chmod +x build; echo A=1 >> $GITHUB_ENV
              mkdir -p a/b ~/c $RUNNER_TEMP/d $RUNNER_TOOL_CACHE/tool/1; cp build a/b
          - uses: actions/upload-artifact@v4
            with: {{path: a, name: "${{{{ hashFiles('a') }}}}"}}
          - {{uses: actions/download-artifact@v5, with: {{path: ~/c/new/place}}}}
          - run: touch ~/c/new/file a/file; chmod +x ~/c/new/place/b/build; sh ~/c/new/place/b/build
        """,
        user=caller,
        umask=0o077,
    )
    assert outcome.said == [f"1 {uid}"]
    assert run.scratch_folders() == []
    assert owners_of_tools(run) == {"tool": USER.pw_uid if caller else uid}


def test_credentials_the_socket_and_refused_options(run, engine, name, build_image):
    image = engine.publish(build_image(f"ENV WORD={name}"), f"{PRIVATE_REGISTRY}/{name}")
    steps = "steps: [run: 'test -S /var/run/docker.sock; echo @ $WORD']"
    login = f"{{username: {USERNAME}, password: '${{{{ secrets.P }}}}'}}"
    body = f"container: {{image: '{image}', credentials: {login}}}\n{steps}"
    denied = run(body, "--secret=P=wrong-one")
    assert (denied.code, denied.job["exit_code"]) == (1, 125)
    assert run.ok(body, f"--secret=P={PASSWORD}", "--docker-socket").said == [name]
    refused = run(f"container: {{image: {BUSYBOX}, options: --retries 2}}\n{steps}")
    assert "--retries cannot be used in a workflow" in refused.shown
    logged = run.ok(f"container: {{image: {BUSYBOX}, options: --log-opt a=b}}\nsteps: [run: ':']")
    assert "--log-opt have no effect" in logged.shown


def test_a_containers_links_do_not_lead_out_of_the_scratch_folder(run, tmp_path):
    manifest = "{name: a, description: a, runs: {using: composite, steps: [{run: a, shell: sh}]}}"
    outside = write_files(tmp_path / "outside", {"action.yml": manifest})
    outcome = run(
        f"""
        container: {BUSYBOX}
        steps:
          - run: ln -s {outside} action; mv /__w/_github_workflow /__w/moved
          - run: ln -s {outside} /__w/_github_workflow
          - {{uses: ./action, continue-on-error: true}}
          - {{uses: "docker://{BUSYBOX}", with: {{args: touch /github/workflow/made}}}}
        """
    )
    assert "action/action.yml leads out of the job's folder" in outcome.log
    assert "_github_workflow: Not a directory" in outcome.job["reason"]
    assert [path.name for path in outside.iterdir()] == ["action.yml"]


def test_card_requests_take_leases(run, tmp_path):
    Machine(tmp_path).nvidia(4)
    process = run.start(
        f"""
        strategy: {{matrix: {{n: [1, 2, 3]}}}}
        container: {{image: {BUSYBOX}, volumes: ["{tmp_path}:/t"], options: --gpus 2 --net none}}
        steps: [run: "touch /t/in-${{{{ matrix.n }}}}; until test -e /t/go; do sleep 0.05; done"]
        """
    )
    process.expect("waiting", "stderr")
    wait_until(lambda: len(list(tmp_path.glob("in-*"))) == 2, "two jobs to run")
    running = [int(path.name[-1]) - 1 for path in tmp_path.glob("in-*")]
    (tmp_path / "go").touch()
    assert run.finish(process).code == 0
    jobs = json.loads((run.out / "report.json").read_text())["jobs"]
    assert [len(job["devices"]) for job in jobs] == [2, 2, 2]
    assert len({card for index in running for card in jobs[index]["devices"]}) == 4

    service = f"{{image: {BUSYBOX}, command: sleep 600, options: --gpus all}}"
    shared = run.ok(
        f"""
        container: {{image: {BUSYBOX}, options: --gpus all}}
        services: {{server: {service}}}
        steps: [run: "true"]
        """
    )
    assert shared.job["devices"] == [f"nvidia:{index}" for index in range(4)]


def test_node_actions_need_nothing_from_the_image(run, node_modules):
    body = "steps: [{uses: test/toolkit@v1, with: {who name: ann}}]"
    outcome = run.ok(f"container: {BUSYBOX}\n{body}", toolkit_action(run, node_modules))
    assert outcome.said == ["pre ann", "main *** true 42", 'post ann {"n":1} success']
    bare = {
        "action.yml": "{name: a, description: a, runs: {using: node20, main: a.js}}",
        "a.js": "console.log('@', require('fs').existsSync('/bin'))",
    }
    body = f"container: {SCRATCH}\nsteps: [uses: test/bare@v1]"
    assert run.ok(body, run.stand_in("test/bare", bare)).said == ["false"]


@pytest.mark.core
def test_docker_actions_are_built_and_run(run, workspace):
    write_files(
        workspace / "action",
        {
            "action.yml": """
                name: built
                description: built
                inputs: {word: {description: a word, default: two words}}
                runs:
                  using: docker
                  image: Dockerfile
                  args: ["${{ inputs.word }}", ""]
                  env: {FILLED: manifest, KEPT: manifest}
                  post-entrypoint: /copy/post.sh
                """,
            "Dockerfile": f'FROM {BUSYBOX}\nCOPY . /copy\nENTRYPOINT ["/copy/main.sh"]\n',
            ".dockerignore": "*.yml\nkeys\n!keys/public\n",
            "keys/private": "",
            "keys/public": "",
            "main.sh": """
                #!/bin/sh
                echo "@ $# $1 $INPUT_WORD $FILLED $KEPT $PWD $HOME ${GITHUB_OUTPUT%/*} $MOVED"
                echo @ $(ls /copy /copy/keys)
                echo out=1 >> $GITHUB_OUTPUT; echo s=2 >> $GITHUB_STATE; echo made > file
                """,
            "post.sh": "#!/bin/sh\necho @ post $STATE_s\n",
        },
    )
    write_files(workspace, {"broken/Dockerfile": f"FROM {BUSYBOX}\nCOPY absent /\n"})
    outcome = run(
        f"""
        steps:
          - uses: actions/checkout@v4
          - id: a
            uses: ./action
            with: {{args: ignored}}
            env: {{KEPT: step, MOVED: "${{{{ runner.temp }}}}/x"}}
          - run: echo @ ${{{{ steps.a.outputs.out }}}} $(cat file)
          - {{uses: ./broken, continue-on-error: true}}
          - uses: docker://{BUSYBOX}
            with: {{entrypoint: sh, args: '-c "echo @ $0; exit 9" "a b"'}}
        """
    )
    assert outcome.said == [
        "2 two words two words manifest step /github/workspace /github/home "
        "/github/file_commands /github/runner_temp/x",
        "/copy: Dockerfile keys main.sh post.sh /copy/keys: public",
        "1 made",
        "a b",
        "post 2",
    ]
    assert outcome.job["exit_code"] == 9 and "cannot build the action's image" in outcome.log


def test_a_docker_action_may_have_a_private_base(run, engine, name, build_image, tmp_path):
    image = engine.publish(build_image('CMD ["echo", "@ based"]'), f"{PRIVATE_REGISTRY}/{name}")
    login = {PRIVATE_REGISTRY: {"username": USERNAME, "password": PASSWORD}}
    (tmp_path / "docker-config/config.json").write_text(json.dumps({"auths": login}))
    action = run.stand_in("test/based", {"Dockerfile": f"from {image} as one\nFROM one\n"})
    assert run.ok("steps: [uses: test/based@v1]", action).said == ["based"]


@pytest.mark.core
def test_services_are_reached_by_name_from_a_container(run, engine, name):
    outcome = run.ok(
        f"""
        container: {REDIS_IMAGE}
        services:
          store:
            image: {REDIS_IMAGE}
            command: sh -c "sleep 0.5; exec redis-server --protected-mode no"
            options: '{HEALTH} --label test={name}'
          absent: {{image: "${{{{ vars.NONE }}}}"}}
        steps:
          - run: echo @ $(redis-cli -h store set a 7) ${{{{ job.services.store.network }}}}
          - uses: docker://{REDIS_IMAGE}
            with: {{args: 'sh -c "echo @ $(redis-cli -h store get a)"'}}
        """
    )
    answer, network = outcome.said[0].split()
    assert (answer, outcome.said[1]) == ("OK", "7")
    assert network not in networks(engine) and engine.containers(label=f"test={name}") == []
    assert "The log of service" not in outcome.log


def test_jobs_take_turns_at_a_fixed_port(run):
    port = random.randrange(20000, 30000)
    outcome = run.ok(
        f"""
        strategy: {{matrix: {{n: [1, 2]}}}}
        services:
          store:
            image: {REDIS_IMAGE}
            command: redis-server --protected-mode no
            ports: ["{port}:6379"]
            options: '{HEALTH}'
        steps:
          - run: |
              test ${{{{ job.services.store.ports[6379] }}}} = {port}
              first=$(redis-cli -p {port} incr a)
              echo @ ${{BASH_VERSION:+bash}} $first $(redis-cli -h store incr a)
        """,
        f"-Pself-hosted={REDIS_IMAGE}",
        "-j2",
    )
    assert outcome.shown.count("@ bash 1 2") == 2
    assert f"waiting for port {port}" in outcome.shown


@pytest.mark.core
def test_an_unhealthy_service_fails_the_job_and_shows_its_log(run, engine, name):
    check = "until test -e /said; do sleep 0.05; done; echo no answer; false"
    outcome = run(
        f"""
        services:
          sick:
            image: {BUSYBOX}
            command: sh -c "echo cannot open the store >&2; touch /said; sleep 600"
            options: --health-cmd "{check}" --health-interval .2s -l test={name}
        steps: [run: echo @ wrong]
        """
    )
    assert (outcome.code, outcome.said) == (1, [])
    assert outcome.job["reason"] == "service sick is unhealthy: no answer"
    assert "cannot open the store" in outcome.log
    assert engine.containers(label=f"test={name}") == []


def test_one_slow_health_check_is_one_failure(run):
    """A service with a secret is checked by jobexec, not by the engine."""
    check = "test -e /tried || (touch /tried; sleep 0.5; false)"
    outcome = run(
        f"""
        services:
          slow:
            image: {BUSYBOX}
            command: sleep 600
            env: {{PASSWORD: "${{{{ secrets.S }}}}"}}
            options: --health-cmd "{check}" --health-interval .01s --health-retries 30
        steps: [run: echo @ ready]
        """,
        "--secret=S=not-for-inspect",
    )
    assert (outcome.code, outcome.said) == (0, ["ready"])


@pytest.mark.parametrize("place", ["", f"container: {BUSYBOX}"], ids=["host", "container"])
def test_clean_up_steps_run_after_a_service_has_failed(run, engine, place):
    outcome = run(
        f"""
        {place}
        services:
          sick:
            image: {BUSYBOX}
            command: sleep 600
            options: --health-cmd false --health-interval .2s --health-retries 1
          slow:
            image: {BUSYBOX}
            command: sleep 600
            options: --health-cmd true --health-interval 10m
        steps:
          - run: echo @ wrong
          - {{if: always(), run: "echo @ ${{{{ job.status }}}}; false"}}
          - {{if: failure(), run: echo @ after}}
        """
    )
    assert (outcome.code, outcome.said) == (1, ["failure", "after"])
    assert outcome.job["reason"] == "service sick is unhealthy"


def test_a_services_secret_is_not_in_its_settings(run, engine, name):
    process = run.start(
        f"""
        services:
          store:
            image: {BUSYBOX}
            env: {{PASSWORD: "${{{{ secrets.S }}}}"}}
            command: sh -c "test ${{#PASSWORD}} = 15 && touch /ok; sleep 600"
            options: --health-cmd "test -e /ok" {PATIENT} -l test={name}
        steps: [run: echo begun; sleep 600]
        """,
        "--secret=S=not-for-inspect",
    )
    process.expect("begun\n")
    (service,) = engine.containers(label=f"test={name}")
    assert "not-for-inspect" not in json.dumps(engine.inspect(service["Id"]))
    process.send_signal(signal.SIGINT)
    assert run.finish(process).code == 130


def test_a_cancel_during_the_health_wait_leaves_nothing(run, engine, name):
    options = f"--health-cmd true --health-interval 1h --label test={name}"
    service = f"{{image: {BUSYBOX}, command: sleep 600, options: {options}}}"
    process = run.start(f"services: {{slow: {service}}}\nsteps: [run: echo @ wrong]")
    (container,) = wait_until(lambda: engine.containers(label=f"test={name}"), "the service")
    process.send_signal(signal.SIGINT)
    outcome = run.finish(process)
    assert (outcome.code, outcome.said) == (130, [])
    assert engine.containers(label=f"test={name}") == []
    assert container["HostConfig"]["NetworkMode"] not in networks(engine)


@pytest.mark.parametrize("killed", [False, True])
def test_what_a_host_job_starts_goes_with_it(run, engine, name, killed):
    service = f"{{image: {BUSYBOX}, command: sleep 600, options: --label test={name}}}"
    process = run.start(
        f"""
        services: {{idle: {service if killed else "''"}}}
        steps:
          - run: |
              docker run -d --net=none --label test={name} -v $RUNNER_TEMP:/t {BUSYBOX} \\
                sh -c 'mkdir -p /t/of/root; exec sleep 600'
              until test -d $RUNNER_TEMP/of/root; do sleep 0.05; done
          - run: echo begun ${{{{ job.services.idle.network }}}} now; sleep {600 if killed else 0}
        """,
        user=USER,
    )
    network = process.expect(" now\n").split("begun")[-1].split()[0]
    if killed:
        assert len(engine.containers(label=f"test={name}")) == 2 and network in networks(engine)
        process.kill_group()
        wait_until(lambda: network not in networks(engine), "the network to go")
        wait_until(lambda: not run.scratch_folders(), "root's files to go")
    assert process.finish().returncode == (-signal.SIGKILL if killed else 0)
    assert engine.containers(label=f"test={name}") == []
    assert run.scratch_folders() == []
