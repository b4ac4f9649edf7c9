"""Batch jobs with no container: `--host` and `host: true`."""

import os
import resource

import pytest
from batches import AWAIT, most_at_once, read_jobs, results
from cards import Machine
from support import BUSYBOX, wait_until, write_files


@pytest.fixture
def run(jobexec, workspace):
    """Runs a file with --host into `out`, with no engine to reach."""

    def run(text, *args, env=None, **options):
        write_files(workspace, {"batch.yml": text, "await": AWAIT})
        env = {"DOCKER_HOST": f"unix://{workspace}/none.sock", **(env or {})}
        return jobexec("batch", "batch.yml", "--host", "--out", "out", *args, env=env, **options)

    return run


def test_lines_run_here_with_our_variables_and_limits(jobexec, workspace):
    lines = 'echo "$JOBEXEC_JOB_ID $MINE $PYTHONUNBUFFERED $PWD $(ulimit -n)"\nfalse | cat\n'
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    result = jobexec(
        "batch", "--host", "-", input=lines, env={"MINE": "yours"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (500, hard)),
    )  # fmt: skip
    assert result.out == f"[1] 1 yours 1 {workspace} 500\n"
    assert result.returncode == 1 and "1 succeeded, 1 failed" in result.err


def test_a_plain_line_does_what_the_shell_would_do(jobexec, shell, workspace):
    write_files(workspace, {"bin/tool": "#!/bin/sh\necho program $A $@\n", "script": "echo in $0"})
    for program in ("bin/tool", "script"):
        (workspace / program).chmod(0o755)
    lines = ["tool a=1  --b", "A=set tool", "./script", "umask", "exit 3", "missing", "tool ~ *n"]
    env = {"PATH": f"{workspace}/bin:{os.environ['PATH']}"}
    jobexec("batch", "--host", "--out", "out", "-", input="\n".join(lines), env=env)
    for line, job in zip(lines, read_jobs(workspace / "out").values(), strict=True):
        expected = shell(line, env=env)
        assert job["exit_code"] == expected.returncode
        assert job["exit_code"] or (workspace / "out" / job["log"]).read_text() == expected.out


def test_time_outs_retries_secrets_and_leftovers_are_as_in_a_container(run, workspace):
    (workspace / "sub").mkdir()
    result = run("""
        jobs:
          late: {timeout: 100ms, run: sleep 60}
          flaky: {retries: 1, run: "test -e tried || { touch tried; false; }"}
          told: {secret: TOKEN, run: 'echo "${{ env.TOKEN }}"'}
          daemon: {run: "setsid sleep 60 & echo $! > pid"}
          elsewhere: {workdir: %s/sub, command: [pwd]}
    """ % workspace, env={"TOKEN": "hunter2-swordfish"})  # fmt: skip
    jobs = read_jobs(workspace / "out")
    assert results(jobs) == {**dict.fromkeys(jobs, "success"), "late": "failure"}
    assert (jobs["late"]["exit_code"], jobs["flaky"]["attempts"]) == (124, 2)
    assert sorted(result.out.splitlines()) == [f"[elsewhere] {workspace}/sub", "[told] ***"]
    assert not os.path.exists(f"/proc/{(workspace / 'pid').read_text().strip()}")


def test_jobs_end_with_a_batch_that_is_killed(jobexec, workspace):
    write_files(workspace, {"batch.yml": "jobs: {a: {run: echo $$ up; sleep 60}}"})
    run = jobexec.start("batch", "batch.yml", "--host")
    pid = run.expect(" up").split()[1]
    run.kill_group()
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"), "the job to end", timeout=30)


def test_defaults_for_containers_pass_over_the_jobs_on_the_host(jobexec, engine, workspace):
    text = """
        defaults: {image: %s, network: none, memory: %s, reuse: true, env: {A: default}}
        jobs:
          where:
            matrix: {host: [true, false]}
            host: ${{ matrix.host }}
            run: echo $A $B $PWD
    """

    def run(memory, *args):
        write_files(workspace, {"batch.yml": text % (BUSYBOX, memory)})
        words = ["batch", "batch.yml", "--env-file", "/dev/stdin", "--out", "out", *args]
        return sorted(jobexec.ok(*words, input="B=piped").out.splitlines())

    in_container = "[where/2] default piped /workspace"
    assert run("1Gi") == [f"[where/1] default piped {workspace}", in_container]
    assert run("2Gi", "--resume") == [in_container]


@pytest.mark.parametrize("text, args, words", [
    ("jobs: {a: {run: x, memory: 1g}}", [], "batch.yml:1:20: 'memory' needs a container"),
    ("jobs: {a: {run: x, reuse: true}}", [], "batch.yml:1:20: 'reuse' needs a container"),
    ("{defaults: {image: i}, jobs: {a: {run: x}}}", [], "1:13: 'image' needs a container, and eve"),
    ("jobs: {a: {run: x}}", ["--cluster"], "--cluster needs a container, and every job"),
    ("jobs: {a: {run: x}}", ["--reuse"], "--reuse needs a container, and every job"),
    ("jobs: {a: {env: {A: b}}}", [], "batch.yml:1:8: a job on the host needs 'run' or 'command'"),
    ("jobs: {a: {run: x, host: false}}", [], "no image is named"),
    ("jobs: {a: {run: x, max-parallel: 2}}", [], "1:34: 'max-parallel' limits the legs of a"),
    ("jobs: {a: {run: x, matrix: {n: [1]}, max-parallel: 0}}", [], "must be a number of legs"),
])  # fmt: skip
def test_what_cannot_be_done_is_refused_by_name(run, text, args, words):
    result = run(text, *args)
    assert result.returncode == 125 and words in result.err


def test_max_parallel_and_priority_decide_what_starts(run, workspace):
    result = run("""
        jobs:
          m:
            matrix: {n: [1, 2, 3, 4, 5]}
            max-parallel: 2
            run: touch ${{ matrix.n }}; ./await 2
    """)
    assert result.returncode == 0 and most_at_once(read_jobs(workspace / "out").values()) <= 2
    result = run("""
        defaults: {run: echo}
        jobs: {low: {priority: -1}, first: {}, second: {}, high: {priority: 5}}
    """, "-j", "1")
    assert result.out.split() == ["[high]", "[first]", "[second]", "[low]"]


def test_legs_take_turns_on_cards_and_tell_only_of_waits_for_others(jobexec, workspace, tmp_path):
    Machine(tmp_path).nvidia(2)
    write_files(workspace, {"await": AWAIT, "batch.yml": """
        jobs:
          m:
            matrix: {n: [1, 2]}
            accel: nvidia:all
            accel-all: 1
            run: until grep -qs 'waiting for cards' out/report.html || [ -e 1 ]; do sleep .05; done
              && touch 1
          both: {accel: "nvidia:2", run: "true"}
    """})  # fmt: skip
    other = jobexec.start("lease", "--accel", "nvidia:1", "--", "sh", "-c", "echo up; ./await free")
    other.expect("up")
    run = jobexec.start("batch", "batch.yml", "--host", "--out", "out")
    shown = run.expect("[both] jobexec: waiting for 2 nvidia cards", "stderr")
    (workspace / "free").touch()
    assert run.finish().returncode == 0 and shown.count("waiting") == 1
    jobs = read_jobs(workspace / "out")
    assert jobs["m/1"]["devices"] == jobs["m/2"]["devices"]
    assert most_at_once(jobs.values()) == 1


def test_legs_that_agree_share_a_card(run, workspace, tmp_path):
    Machine(tmp_path).nvidia(1)
    result = run("""
        jobs:
          m:
            matrix: {n: [1, 2, 3, 4]}
            accel: nvidia:1
            accel-share: 3
            run: touch ${{ matrix.n }}; ./await 1; ./await 2; ./await 3
    """)
    jobs = read_jobs(workspace / "out").values()
    assert result.returncode == 0 and most_at_once(jobs) <= 3
    assert [job["devices"] for job in jobs] == [["nvidia:0"]] * 4


def test_a_dry_run_shows_the_cards_of_each_job(jobexec, workspace, tmp_path):
    write_files(workspace, {"batch.yml": """
        defaults: {image: trainer, run: x}
        jobs:
          all: {gpus: all}
          narrowed: {gpus: all, accel-all: 2}
          named: {gpus: "device=1,3"}
          shared: {host: true, accel: "nvidia:1", accel-share: 3, priority: 7}
          none: {}
    """})  # fmt: skip
    plan = jobexec.ok("batch", "batch.yml", "--dry-run", env=Machine(tmp_path).nvidia(4).env).out
    assert [line.strip() for line in plan.splitlines() if "cards: " in line] == [
        "cards: 4 nvidia cards", "cards: 2 nvidia cards", "cards: nvidia:1,3",
        "cards: 1 nvidia card, shared among up to 3 jobs",
    ]  # fmt: skip
    assert "shared\n    host: true\n" in plan and "priority: 7" in plan
