"""What `jobexec workflow` adds to a workflow: cards by label, left-out jobs, and hints."""

import json
import re

import pytest
from cards import Machine, gpu_uuid
from job_runner import JobRunner
from support import BUSYBOX, write_files

pytest_plugins = ["workflow_support"]


@pytest.fixture
def run(jobexec, workspace, engine):
    return JobRunner(jobexec, workspace)


def uuids(job):
    return ",".join(gpu_uuid(int(name.split(":")[1])) for name in job["devices"])


def test_host_jobs_take_turns_at_the_cards_of_their_label(project, journal, tmp_path):
    Machine(tmp_path).nvidia(4)
    project.workflow("""
        on: push
        jobs:
          train:
            runs-on: [self-hosted, GPU-large]
            strategy: {matrix: {n: [1, 2, 3]}}
            steps:
              - run: note "${{ matrix.n }} $CUDA_VISIBLE_DEVICES"; pass go
          plain:
            runs-on: self-hosted
            steps: [run: 'note "plain $CUDA_VISIBLE_DEVICES"']
    """)
    options = ["-A", "gpu-*=nvidia:2", "-j", "4"]
    assert project.run("--dry-run", *options).out.count("cards: nvidia:2") == 3
    assert "this machine has 4 nvidia cards" in project.refusal("-A", "gpu-*=nvidia:5")
    assert "a label that -A names" in project.run("--dry-run", "-A", "gpu=nvidia:1").err
    assert "-A gpu: " in project.refusal("-A", "gpu=nvidai:1")

    process = project.start(*options)
    process.expect("waiting for 2 nvidia cards", "stderr")
    journal.wait_for("plain ")
    journal.open("go")
    assert process.finish().returncode == 0
    jobs = project.jobs()
    given = {f"{n} {uuids(jobs[f'train/{n}'])}" for n in (1, 2, 3)}
    assert set(journal.lines()) == given | {"plain "}
    assert len({card for job in jobs.values() for card in job["devices"]}) == 4


SHOW = 'echo "@ $NVIDIA_VISIBLE_DEVICES"'


@pytest.mark.parametrize(
    "body",
    [
        f"container: {BUSYBOX}\nsteps: [run: '{SHOW}']",
        f"""
        container: {{image: {BUSYBOX}, options: --runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all}}
        services: {{server: {{image: {BUSYBOX}, command: sleep 600, options: --gpus all}}}}
        steps: [run: '{SHOW}']
        """,
        f"""
        steps:
          - run: |
              docker run --rm --runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all {BUSYBOX} \\
                sh -c '{SHOW}'
        """,
    ],
    ids=["container", "service", "docker-run"],
)
def test_the_containers_of_a_job_share_its_cards(run, tmp_path, body):
    Machine(tmp_path).nvidia(4)
    outcome = run.ok(body, "-A", "self-hosted=nvidia:2")
    assert len(outcome.job["devices"]) == 2
    assert [set(line.split(",")) for line in outcome.said] == [set(uuids(outcome.job).split(","))]


def test_a_gaudi_container_with_no_list_of_cards(run, jobexec, tmp_path):
    Machine(tmp_path).habana()
    body = f"""
        container: {{image: {BUSYBOX}, options: --runtime=habana --env HABANA_VISIBLE_DEVICES}}
        steps: [run: 'echo "@ $HABANA_VISIBLE_MODULES"']
    """
    assert "so the container gets no card" in run.ok(body).shown
    given = run.ok(body, "-A", "self-hosted=habana:2")
    assert given.said == ["0,1"] and "gets no card" not in given.shown
    words = run.arguments(body.replace("DEVICES", "DEVICES=all"))
    assert "with all habana cards" in jobexec.ok(*words, "--dry-run").out


def test_a_skipped_job_counts_as_passed(project, journal):
    project.workflow("""
        on: push
        jobs:
          lint: {runs-on: ubuntu-latest, if: "github.actor == 'nobody'", steps: [run: "false"]}
          remote: {uses: acme/unreachable/.github/workflows/w.yml@v1}
          test:
            needs: [lint, remote]
            runs-on: self-hosted
            strategy: {matrix: {n: [1, 2]}}
            steps: [run: "note ${{ matrix.n }} ${{ needs.lint.result }}"]
          last: {needs: test, runs-on: self-hosted, steps: [run: note last]}
    """)
    assert "did you mean 'lint'?" in project.refusal("--skip", "lnit")
    options = ["--skip", "lint", "--skip", "remote", "--skip", "test/2"]
    assert "continue-on-error" not in project.run(*options).err
    assert not project.jobs()["lint"]["allowed_failure"]
    project.run(*options, "--resume")
    assert journal.lines() == ["1 success", "last"]
    skipped = [key for key, result in project.results().items() if result == "skipped"]
    assert skipped == ["lint", "remote", "test/2"]
    assert "counts as passed" in project.jobs()["lint"]["reason"]


def test_a_skipped_job_does_not_hide_a_failure_before_it(project):
    project.workflow("""
        on: push
        jobs:
          build: {runs-on: self-hosted, steps: [run: "false"]}
          lint: {needs: build, runs-on: ubuntu-latest, steps: [run: "true"]}
          test: {needs: lint, runs-on: self-hosted, steps: [run: "true"]}
    """)
    project.run("--skip", "lint", expect=1)
    assert project.results() == {"build": "failure", "lint": "skipped", "test": "skipped"}


def test_a_step_that_lacks_the_token_says_how_to_give_one(run):
    action = run.stand_in(
        "test/api",
        {
            "action.yml": """
                inputs: {token: {default: "${{ github.token }}"}}
                runs: {using: composite, steps: [{shell: sh, run: "test '${{ inputs.token }}'"}]}
            """
        },
    )
    body = "steps: [{run: 'false', continue-on-error: true}, uses: test/api@v1]"
    log = run(body, action).log
    assert re.findall(r"step (\S+) reads github.token.*--secret GITHUB_TOKEN", log) == ["2.1"]
    assert "reads github.token" not in run.ok(body, action, "--secret=GITHUB_TOKEN=t0ken").log


def test_a_stray_secret_is_not_printed(jobexec):
    for words in (["hunter2"], ["a.yml", "hunter2"]):
        result = jobexec("workflow", "--secret", "TOKEN", *words, env={"TOKEN": "hunter2"})
        assert result.returncode == 125 and "hunter2" not in result.err


def test_resume_sees_a_change_in_any_file_of_a_local_action(project, journal):
    composite = "runs: {using: composite, steps: [%s]}"
    script = "{shell: sh, run: 'sh $GITHUB_ACTION_PATH/run.sh'}"
    project.commit(
        {
            "outer/action.yml": composite % "uses: ./inner",
            "inner/action.yml": composite % script,
            "inner/run.sh": "note one",
        }
    )
    project.workflow("""
        on: push
        jobs:
          job: {runs-on: self-hosted, steps: [uses: actions/checkout@v4, uses: ./outer]}
    """)
    project.run()
    write_files(project.folder, {"elsewhere.txt": "changed"})
    project.run("--resume")
    write_files(project.folder, {"inner/run.sh": "note two"})
    project.run("--resume")
    assert journal.lines() == ["one", "two"]


def test_resume_warns_of_images_that_have_changed(project, engine, build_image):
    image, other = build_image("ENV V=1"), build_image("ENV V=2")
    first = engine.image(image)["Id"].split(":")[-1][:12]
    project.workflow("""
        on: push
        jobs:
          name:
            runs-on: self-hosted
            outputs: {image: "${{ vars.IMAGE }}"}
            steps: [run: ":"]
          container:
            needs: name
            runs-on: self-hosted
            container: ${{ needs.name.outputs.image }}
            steps: [run: ":"]
          service:
            runs-on: self-hosted
            services: {idle: {image: "${{ vars.IMAGE }}", command: sleep 600}}
            steps: [run: ":"]
    """)
    options = ("--resume", f"--var=IMAGE={image}")
    project.run(*options)
    assert "warning" not in project.run(*options).err
    engine.post(f"/images/{image}/tag", repo=f"{image}-old")
    engine.post(f"/images/{other}/tag", repo=image)
    assert "warning: --resume kept 2 jobs that may not pass" in project.run(*options).err
    kept = "it succeeded in an earlier run"
    changed = f"{kept}, in an image that has changed since ({first})"
    reasons = {key: job["reason"] for key, job in project.jobs().items()}
    assert reasons == {"name": kept, "container": changed, "service": changed}


def test_resume_stores_no_secret_from_an_images_name(project, engine):
    project.workflow("""
        on: push
        jobs:
          job: {runs-on: self-hosted, container: "${{ vars.IMAGE }}", steps: [run: ":"]}
    """)
    options = ("--resume", f"--var=IMAGE={BUSYBOX}", f"--secret=IMAGE={BUSYBOX}")
    project.run(*options)
    assert BUSYBOX not in (project.out / "jobexec.journal").read_text()
    assert "may not pass" in project.run(*options).err
    assert "its name holds a secret" in project.jobs()["job"]["reason"]


def test_resume_runs_a_job_again_whose_seccomp_profile_has_changed(project, engine):
    def runs(call, **style):
        rule = {"names": [call], "action": "SCMP_ACT_ERRNO"}
        profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
        write_files(project.folder, {"profile.json": json.dumps(profile, **style)})
        return "answer 42" in project.run("--resume").out

    project.workflow(f"""
        on: push
        jobs:
          job:
            runs-on: self-hosted
            container: {{image: {BUSYBOX}, options: --security-opt seccomp=profile.json}}
            steps: [run: echo answer $((6 * 7))]
    """)
    assert [runs("keyctl"), runs("keyctl", indent=2), runs("swapon")] == [True, False, True]


def test_a_called_workflow_checks_out_its_own_commit(project, git, tmp_path):
    steps = """
        on: workflow_call
        jobs:
          own:
            runs-on: self-hosted
            steps:
              - uses: actions/checkout@v4
                with: {repository: "${{ job.workflow_repository }}", ref: "${{ job.workflow_sha }}"}
              - run: echo saw $(git rev-parse HEAD) ${{ job.workflow_sha }}
    """
    shared = write_files(tmp_path / "shared", {".github/workflows/w.yml": steps})
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "One"], ["tag", "v1"]):
        git.ok(*words, cwd=shared)
    commit = git.ok("rev-parse", "HEAD", cwd=shared).out.strip()
    for ref in ("main", "v1"):
        project.workflow(f"on: push\njobs:\n a:\n  uses: acme/shared/.github/workflows/w.yml@{ref}")
        assert f"saw {commit} {commit}" in project.run(f"--repository=acme/shared={shared}").out


MATCHERS = {
    "problemMatcher": [
        {
            "owner": "cc",
            "pattern": [
                {
                    "regexp": r"^(.+):(\d+):(\d+): (\w+): (.+)$",
                    **{"file": 1, "line": 2, "column": 3, "severity": 4, "message": 5},
                }
            ],
        },
        {
            "owner": "lint",
            "severity": "warning",
            "pattern": [
                {"regexp": r"^in (\S+)$", "file": 1},
                {"regexp": r"^ +(\d) (..) (.+)", "line": 1, "code": 2, "message": 3, "loop": True},
            ],
        },
        {"owner": "slow", "pattern": [{"regexp": r"^(a|aa)+\1$", "message": 1}]},
    ]
}


def test_problem_matchers_make_annotations(run):
    action = run.stand_in(
        "test/matchers",
        {
            "action.yml": "runs: {using: composite, steps: [{shell: sh, run: "
            "'echo ::add-matcher::$GITHUB_ACTION_PATH/all.json'}]}",
            "all.json": json.dumps(MATCHERS),
        },
    )
    outcome = run(
        rf"""
        container: {BUSYBOX}
        steps:
          - uses: test/matchers@v1
          - run: |
              printf '\033[1m%s/a.c:3:7: \033[31merror\033[0m: bad ${{{{ secrets.S }}}}\r\n' $PWD
              echo 'b.c:1:1: remark: of no known severity'
              printf 'in c.py\n  4 E1 one\n  5 E2 two\nbreak\n  6 E3 not of that file\n'
              echo {"a" * 80}b
              echo '::remove-matcher owner=CC::'; printf 'd.c:1:1: error: unseen'
          - run: |
              echo '{{"problemMatcher": [{{"owner": "x", "pattern": [{{"regexp": "a"}}]}}]}}' >m
              echo ::add-matcher::m
        """,
        action,
        "--secret=S=hunter2",
    )
    assert re.findall(r"^(?:Error|Warning): (?!step).*", outcome.log, re.M) == [
        "Error: a.c:3:7: bad ***",
        "Warning: c.py:4: E1: one",
        "Warning: c.py:5: E2: two",
        "Warning: the matcher 'slow' is too slow, and is removed",
    ]
    assert "m: the matcher 'x': none of its patterns sets 'message'" in outcome.job["reason"]


def test_matcher_files_are_read_as_the_runner_reads_them(run):
    pattern = r"^\u001b?[✖⚠] ([\w-.]+) (.)[^]*$"
    action = run.stand_in(
        "test/matchers",
        {
            "action.yml": "runs: {using: composite, steps: [{shell: sh, run: "
            "'for f in $GITHUB_ACTION_PATH/*.json; do echo ::add-matcher::$f; done'}]}",
            "empty.json": "",
            "loose.json": "// It's a comment.\n{problemMatcher: [{'owner': 'a', /* too */ pattern: "
            "[{regexp: %s, file: 1.0, line: '', message: '2',},]}]}" % json.dumps(pattern),
        },
    )
    outcome = run.ok(
        r"""
        steps:
          - uses: test/matchers@v1
          - run: printf '⚠ a-b.c é \377\n✔ d.c e\n'
        """,
        action,
    )
    assert re.findall(r"^Error: .*", outcome.log, re.M) == ["Error: a-b.c: é"]


def test_a_matchers_group_must_be_a_number(run):
    outcome = run(
        """
        steps:
          - run: |
              echo '{problemMatcher: [{owner: "x", pattern: [{regexp: "(a)", message: "n/a"}]}]}' >m
              echo ::add-matcher::m
        """
    )
    assert "'message' must be the number of a group" in outcome.job["reason"]


def test_an_empty_secret_is_not_passed_to_a_called_workflow(project, journal):
    called = """
        on: {workflow_call: {secrets: {A: {}, B: {}}}}
        jobs:
          job:
            runs-on: self-hosted
            steps: [run: "note ${{ toJSON(secrets.A) }} ${{ secrets.B != '' }}"]
    """
    project.commit({".github/workflows/called.yml": called})
    project.workflow("""
        on: push
        jobs:
          call:
            uses: ./.github/workflows/called.yml
            secrets: {A: "${{ secrets.A }}", B: "${{ secrets.B }}"}
    """)
    project.run("--secret=B=hunter2")
    assert journal.lines() == ["null true"]


def test_a_sibling_container_can_mount_the_workspace(run, installed):
    system = " ".join(f"-v {path}:{path}:ro" for path in ("/usr", "/lib", "/lib64"))
    outcome = run.ok(
        """
        container: {image: %(image)s, options: "%(system)s -v %(tool)s:/tool"}
        env: {PASSED: "${{ github.workspace }}/made", ASAN_OPTIONS: detect_leaks=0}
        steps:
          - run: |
              echo "@ text" >${{ github.workspace }}/made
              echo "@ $PWD $GITHUB_WORKSPACE $PASSED"
              cd / && /tool/jobexec run -v ${{ github.workspace }}:/w %(image)s cat /w/made
          - uses: actions/upload-artifact@v4
            with: {path: "${{ github.workspace }}/made", if-no-files-found: error}
          - if: hashFiles(format('{0}/made', github.workspace)) != ''
            run: echo "@ hashed"
        """
        % {"image": BUSYBOX, "system": system, "tool": installed},
        "--docker-socket",
    )
    inside = "/__w/workspace/workspace"
    assert outcome.said == [f"{inside} {inside} {inside}/made", "text", "hashed"]
