"""A workflow under way: jobs side by side, concurrency groups, cancelling and resuming."""

import signal

import pytest
from support import BUSYBOX, OTHER_USER, USER, give_to, wait_until, write_files
from workflow_support import WORKFLOW

pytest_plugins = ["workflow_support"]


def test_host_jobs_take_turns_unless_told(project, journal):
    project.workflow("""
        on: push
        jobs:
          test:
            runs-on: self-hosted
            strategy:
              matrix: {n: [1, 2]}
            steps:
              - run: note start ${{ matrix.n }}; $WAIT; note end ${{ matrix.n }}
    """)
    project.run("--env", "WAIT=sleep 0.2")
    assert journal.lines() == ["start 1", "end 1", "start 2", "end 2"]

    run = project.start("-j", "2", "--env", "WAIT=pass both")
    wait_until(lambda: len(journal.lines()) == 6)
    journal.open("both")
    assert run.finish().returncode == 0


def test_container_jobs_run_side_by_side(project, engine, tmp_path):
    (tmp_path / "meeting").mkdir()
    project.workflow(f"""
        on: push
        jobs:
          meet:
            runs-on: any
            timeout-minutes: 1
            container: {{image: {BUSYBOX}, volumes: ["{tmp_path}/meeting:/meeting"]}}
            strategy:
              matrix: {{n: [1, 2, 3]}}
            steps:
              - run: |
                  touch /meeting/${{{{ matrix.n }}}}
                  until [ $(ls /meeting | wc -l) = 3 ]; do sleep 0.05; done
    """)
    project.run()


def test_only_steps_keep_a_low_limit_on_open_files(project, journal):
    project.workflow("""
        on: push
        jobs:
          many:
            runs-on: self-hosted
            timeout-minutes: 1
            strategy:
              matrix: {a: [1, 2, 3, 4, 5, 6], b: [1, 2, 3, 4, 5]}
            steps:
              - run: note $(ulimit -Sn) $(ulimit -Hn); pass all
    """)
    run = project.start("-j30", wrap=["prlimit", "--nofile=48:1000"])
    wait_until(lambda: len(journal.lines()) == 30)
    journal.open("all")
    assert run.finish().returncode == 0
    assert set(journal.lines()) == {"48 1000"}


GROUPED = """
    name: Nightly
    on:
      workflow_dispatch:
        inputs: {who: {}, cancel: {type: boolean}}
    %s
    jobs:
      work:
        runs-on: self-hosted
        %s
        steps:
          - run: note start ${{ inputs.who }}; pass ${{ inputs.who }}
          - if: always()
            run: note end ${{ inputs.who }} ${{ job.status }}
"""
GROUP = 'concurrency: {group: cards, cancel-in-progress: "${{ inputs.cancel }}"}'
LEVELS = pytest.mark.parametrize("keys", [(GROUP, ""), ("", GROUP)], ids=["run", "job"])
WAITING = "waiting for the concurrency group 'cards'"


@pytest.fixture
def contend(project, tmp_path):
    def start(who, *arguments, **options):
        return project.start("--input", f"who={who}", *arguments, out=tmp_path / who, **options)

    return start


@LEVELS
def test_a_newcomer_replaces_the_waiting_run(project, journal, contend, tmp_path, keys):
    project.workflow(GROUPED % keys)
    first = contend("a")
    journal.wait_for("start a")
    second = contend("b")
    assert f"(process {first.pid})" in second.expect(")", "stderr")
    third = contend("c")

    assert second.finish().returncode == 1
    job = project.jobs(tmp_path / "b")["work"]
    assert job["result"] != "success" and f"(process {third.pid}) came later" in job["reason"]
    journal.open("a")
    journal.open("c")
    assert (first.finish().returncode, third.finish().returncode) == (0, 0)
    assert journal.lines() == ["start a", "end a success", "start c", "end c success"]


@LEVELS
def test_cancel_in_progress_waits_for_the_clean_up(project, journal, contend, tmp_path, keys):
    project.workflow(GROUPED % keys)
    first = contend("a")
    journal.wait_for("start a")
    journal.open("b")
    assert contend("b", "--input", "cancel=true").finish().returncode == 0

    assert first.finish().returncode == 1
    assert journal.lines() == ["start a", "end a cancelled", "start b", "end b success"]
    job = project.jobs(tmp_path / "a")["work"]
    assert job["result"] == "cancelled" and "concurrency group 'cards'" in job["reason"]


def test_a_queue_survives_killed_members(project, journal, contend):
    project.workflow(GROUPED % ("concurrency: {group: cards, queue: max}", ""))
    runs = {"a": contend("a")}
    journal.wait_for("start a")
    for who in "bcd":
        runs[who] = contend(who)
        runs[who].expect(WAITING, "stderr")
        journal.open(who)
    runs["c"].send_signal(signal.SIGTERM)
    assert runs["c"].finish().returncode == 128 + signal.SIGTERM
    runs["a"].kill()

    assert (runs["b"].finish().returncode, runs["d"].finish().returncode) == (0, 0)
    assert journal.lines() == ["start a", "start b", "end b success", "start d", "end d success"]


def test_groups_span_users_but_not_repositories(jobexec, git, journal, tmp_path):
    def start(who, user, repository):
        folder = write_files(tmp_path / who, {WORKFLOW: GROUPED % (GROUP, "")})
        git.ok("init", "-q", cwd=folder)
        git.ok("remote", "add", "origin", f"https://github.com/{repository}", cwd=folder)
        give_to(user, folder)
        return jobexec.start("workflow", WORKFLOW, "--input", f"who={who}", cwd=folder, user=user)

    journal.path.chmod(0o666)
    first = start("a", USER, "acme/widgets")
    journal.wait_for("start a")
    same = start("b", OTHER_USER, "ACME/widgets")
    same.expect(WAITING, "stderr")
    other = start("c", OTHER_USER, "acme/tools")
    journal.wait_for("start c")
    assert "start b" not in journal.lines()
    for who, run in zip("abc", (first, same, other)):
        journal.open(who)
        assert run.finish().returncode == 0


CALLED = """
    on:
      workflow_call:
        inputs: {who: {type: string}}
    %s
    jobs:
      one: {runs-on: self-hosted, steps: [run: "note one ${{ inputs.who }}"]}
      two: {needs: one, runs-on: self-hosted, steps: [run: "note two ${{ inputs.who }}"]}
"""
CALLER = """
    on: push
    %s
    jobs:
      call:
        strategy:
          fail-fast: false
          matrix: {who: [a, b]}
        uses: ./.github/workflows/called.yml
        with: {who: "${{ matrix.who }}"}
        %s
"""


def test_a_call_holds_its_group_for_all_its_jobs(project, journal):
    def commit(run="", call="", called=""):
        write_files(project.folder, {".github/workflows/called.yml": CALLED % called})
        project.workflow(CALLER % (run, call))

    for place in ("call", "called"):
        commit(**{place: "concurrency: cards"})
        project.run("-j", "4")
    assert journal.lines() == ["one a", "two a", "one b", "two b"] * 2

    commit(run="concurrency: cards", called="concurrency: Cards")
    project.run(expect=1)
    assert "deadlock" in project.jobs()["call/1/one"]["reason"]


def test_cancel_spares_the_jobs_whose_condition_holds(project, journal):
    project.workflow("""
        on: push
        jobs:
          plain: {runs-on: self-hosted, steps: [run: note plain; pass never]}
          stubborn:
            if: always()
            runs-on: self-hosted
            steps: [run: note stubborn; pass on; note stubborn ends]
          next: {needs: plain, runs-on: self-hosted, steps: [run: note next]}
          on-cancel:
            needs: plain
            if: cancelled()
            runs-on: self-hosted
            steps:
              - run: note saw ${{ needs.plain.result }}
          endless:
            needs: stubborn
            if: always()
            runs-on: self-hosted
            steps: [run: note endless; pass never]
    """)
    run = project.start("-j", "3")
    journal.wait_for("plain")
    journal.wait_for("stubborn")
    run.send_signal(signal.SIGTERM)
    journal.wait_for("saw cancelled")
    run.expect("on-cancel succeeded", "stderr")
    journal.open("on")
    journal.wait_for("endless")
    run.send_signal(signal.SIGTERM)

    assert run.finish().returncode == 128 + signal.SIGTERM
    results = project.results()
    assert results.pop("next") in ("skipped", "cancelled") and "next" not in journal.lines()
    assert results == {
        "plain": "cancelled",
        "stubborn": "success",
        "on-cancel": "success",
        "endless": "cancelled",
    }


def test_resume_keeps_outputs_and_artifacts(project, journal):
    text = """
        on: push
        jobs:
          build:
            runs-on: self-hosted
            outputs: {run: "${{ github.run_id }}"}
            steps:
              - run: note build; echo wheel > file; true ${{ vars.new }}
              - uses: actions/upload-artifact@v4
                with: {name: wheel, path: file}
          test:
            needs: build
            if: needs.build.outputs.run
            runs-on: self-hosted
            steps:
              - uses: actions/checkout@v4
              - uses: actions/download-artifact@v4
                with: {name: wheel}
              - uses: actions/upload-artifact@v4
                with: {name: log, path: file}
              - env: {SAME_RUN: "${{ needs.build.outputs.run == github.run_id }}"}
                run: note test $(cat file) $GITHUB_RUN_ATTEMPT $SAME_RUN
              - run: sh check.sh ${{ secrets.LATE }}
    """

    def ran(*arguments, **options):
        count = len(journal.lines())
        project.run(*arguments, **options)
        return journal.lines()[count:]

    project.commit({WORKFLOW: text, "check.sh": "exit 1"})
    assert ran(expect=1) == ["build", "test wheel 1 true"]
    assert "2 jobs, 1 to run" in project.run("--resume", "--dry-run").out
    old = project.git.ok("rev-parse", "HEAD").out[:12]
    project.commit({"check.sh": "exit 0"})
    assert ran("--resume") == ["test wheel 2 true"]
    assert "--resume kept 1 job that may not pass" in project.run("--resume").err
    reasons = {key: job["reason"] for key, job in project.jobs().items()}
    assert reasons == {
        "build": f"it succeeded in an earlier run, on files that have changed since (commit {old})",
        "test": "it succeeded in an earlier run",
    }
    write_files(project.folder, {"uncommitted": ""})
    assert "have changed since" in project.run("--resume", "--dry-run").out.split("test\n")[1]
    assert len(journal.lines()) == 3
    assert ran("--resume", "--var", "UNUSED=1", "--secret", "LATE=xyz") == ["test wheel 4 true"]
    assert ran("--resume", "--var", "NEW=1") == ["build", "test wheel 5 true"]
    project.workflow(text.replace("echo wheel", "echo egg"))
    assert ran("--resume", "--var", "NEW=1") == ["build", "test egg 6 true"]
    assert ran() == ["build", "test egg 1 true"]
    assert len(list((project.out / "artifacts").iterdir())) == 1
