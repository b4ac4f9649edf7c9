"""What happens inside a workflow's job, on this machine. None of these needs an engine."""

import base64
import json
import os
import random
import signal
from pathlib import Path

import pytest
from job_runner import JobRunner, processes_with, toolkit_action
from jobs import kill_with_keeper
from support import wait_until, write_files


@pytest.fixture
def run(jobexec, workspace, env):
    env["DOCKER_HOST"] = f"unix://{workspace}/no-engine.sock"
    return JobRunner(jobexec, workspace)


@pytest.fixture
def long_time():
    """An argument for sleep, by which its process can be found."""
    return f"600.{random.getrandbits(60)}"


def test_variables_come_in_layers(run):
    outcome = run.ok(
        """
        env: {B: job, C: job, D: job, CI: mine, GITHUB_JOB: forged}
        steps:
          - run: |
              printf 'C=file\\nD=file\\nnode_options=x\\nM<<E\\n1\\n2\\nE\\n' >> $GITHUB_ENV
              printf '/one\\n/two\\n/one\\n' >> $GITHUB_PATH
              echo "@ $C $GITHUB_ACTION"
          - env: {D: step, E: "${{ env.D }}", N: 3.10}
            if: env.D == 'step' && env.d == '' && env.GITHUB_SHA == ''
            run: |
              echo "@ $H $G $A $W $B $C $D $E $N" $M "${node_options-unset} ${PATH:0:10}"
              echo "@ $CI $GITHUB_ACTIONS $GITHUB_JOB $GITHUB_ACTION ${GITHUB_ACTION_PATH-unset}"
              echo "@ $RUNNER_OS ${GITHUB_TOKEN-unset} $(ls -A | wc -l) $(wc -c < $GITHUB_ENV)"
              test "$PWD" = "${{ github.workspace }}" -a "$GITHUB_ENV" = "${{ github.env }}"
              test -s "$GITHUB_EVENT_PATH" -a -d "$RUNNER_TOOL_CACHE" -a "${0%/*}" = "$RUNNER_TEMP"
              rm -rf "$RUNNER_TEMP"
          - run: echo "@ $D"
        """,
        "--env=G=given",
        "--env=A=given",
        top="env: {A: workflow, W: workflow, B: workflow}",
        env={"H": "host", "G": "host", "GITHUB_ACTION_PATH": "/outer"},
    )
    assert outcome.said == [
        "job __run",
        "host given given workflow job file step file 3.1 1 2 unset /one:/two:",
        "mine true job __run_2 unset",
        "Linux unset 0 0",
        "file",
    ]
    assert run.scratch_folders() == []


def test_shells_and_folders(run):
    outcome = run.ok(
        """
        defaults: {run: {working-directory: sub}}
        steps:
          - {run: mkdir sub, working-directory: .}
          - run: false | true; echo "@ ${BASH_VERSION:+bash} ${PWD##*/} ${0##*.}"
          - {id: strict, run: false | true, shell: bash, continue-on-error: true}
          - {id: lost, run: "true", working-directory: absent, continue-on-error: true}
          - {id: none, run: "true", shell: "absent {0}", continue-on-error: true}
          - {run: "@ text", shell: "cat {0}"}
          - {run: 'false; echo "@ ${{ join(steps.*.outcome) }}"', shell: "bash {0}"}
        """
    )
    assert outcome.said == ["bash sub sh", "text", "failure,failure,failure"]
    assert "cannot enter the working directory" in outcome.log


def test_conditions_outcomes_and_outputs(run):
    outcome = run(
        """
        outputs:
          kept: ${{ steps.soft.outputs.x }}
          empty: ${{ steps.skipped.outputs.x }}
        steps:
          - {id: soft, run: 'echo x=1 >> $GITHUB_OUTPUT; exit 2', continue-on-error: true}
          - {id: hard, name: "Build ${{ steps.soft.outputs.x }}", run: exit 3}
          - {id: skipped, run: echo @ wrong}
          - {if: failure(), run: "echo @ ${{ job.status }}; exit 4"}
          - {if: cancelled(), run: echo @ wrong}
          - id: broken
            if: "false"
            env: {A: "${{ fromJSON('{') }}"}
            continue-on-error: true
            run: echo @ wrong
          - if: always()
            run: echo @ ${{ join(steps.*.outcome) }} ${{ join(steps.*.conclusion) }}
        """
    )
    assert outcome.said == [
        "failure",
        "failure,failure,skipped,failure success,failure,skipped,failure",
    ]
    assert (outcome.code, outcome.job["exit_code"], outcome.job["outputs"]) == (1, 3, {"kept": "1"})
    assert outcome.job["reason"] == "step 2 (Build 1) failed with exit code 3"


def test_bad_commands_and_files_fail_a_step_that_exits_with_0(run):
    scripts = {
        "printf 'a=1\\njunk\\n' > $GITHUB_OUTPUT": "failure",
        "echo 'a<<E' > $GITHUB_ENV": "failure",
        "ln -sf /etc/passwd $GITHUB_STATE": "failure",
        "rm $GITHUB_ENV; mkfifo $GITHUB_ENV": "failure",
        "echo ::set-env name=A::1": "failure",
        "echo ::add-path::/x >&2": "failure",
        "echo ::stop-commands::error": "failure",
        "echo ::set-output::1": "failure",
        "echo ::error::only a message": "success",
        "yes | head -c 1100000 > $GITHUB_STEP_SUMMARY": "success",
        "rm $GITHUB_ENV": "success",
    }
    steps = "".join(
        f"- id: s{i}\n  continue-on-error: true\n  run: |\n    {script}\n"
        for i, script in enumerate(scripts)
    )
    last = "- run: echo @ ${{ join(steps.*.outcome) }} ${{ steps.s0.outputs.a }}"
    outcome = run.ok(f"steps:\n{steps}{last}")
    assert outcome.said == [",".join(scripts.values()) + " 1"]
    assert "wrote a bad GITHUB_OUTPUT: line 2" in outcome.log
    assert "summary is dropped" in outcome.log


def test_workflow_commands_and_masking(run):
    secret = "given-secret-value"
    outcome = run.ok(
        """
        outputs: {leak: "x${{ steps.a.outputs.secret }}", plain: "${{ steps.a.outputs.old }}"}
        steps:
          - id: a
            name: Use ${{ secrets.S }}
            env: {S: "${{ secrets.S }}", ACTIONS_ALLOW_UNSECURE_COMMANDS: true}
            run: |
              echo "  ::ADD-MASK::made-up%0Asecond-line"; echo "@ made-up second-line" >&2
              echo "::set-output name=secret::$S"
              echo "##[set-output name=old;]a%3Bb"
              echo "::set-env name=OLD::1"
              echo "::stop-commands::tok"; echo "::set-output name=old::no"; echo "::tok::"
              echo "::debug::unseen"; echo "::unknown::seen"
              echo "::warning file=a.c,line=2,title=T::$S"
              echo "sum $S" >> $GITHUB_STEP_SUMMARY
          - env: {S: "${{ secrets.S }}"}
            run: |
              printf '@ %s' "${S:0:5}"; sleep 0.1; echo "${S:5}"
              echo "@ $(printf %s "$S" | base64)"
              echo "::add-mask::literal-word"
          - run: test ${{ steps.a.outputs.secret }} = ${{ secrets.S }} && printf "@ $OLD"
        """,
        f"--secret=S={secret}",
    )
    assert outcome.said == ["*** ***", "***", "***", "1"]
    assert outcome.job["outputs"] == {"plain": "a;b"}
    assert "'leak' is dropped" in outcome.shown
    assert "Warning: a.c:2: T: ***" in outcome.log and "::unknown::seen" in outcome.log
    stored = "".join(path.read_text() for path in run.out.rglob("*") if path.is_file())
    assert "sum ***" in stored
    for word in (secret, base64.b64encode(secret.encode()).decode(), "literal-word", "unseen"):
        assert word not in stored + outcome.shown


def test_an_unfinished_line_hides_no_command_on_the_other_stream(run):
    outcome = run.ok(
        """
        steps:
          - id: s
            run: |
              printf 'asking... ' >&2; echo "::add-mask::made-up-$((6 * 7))"
              printf 'counting... ' >&2; echo "::set-output name=n::7"
              echo "@ made-up-42"
          - run: printf 'asking... '; echo "::add-mask::other-$((6 * 7))" >&2; echo "@ other-42" >&2
          - id: t
            run: printf '@ said '; echo "::set-output name=n::8"
          - run: echo "@ ${{ steps.s.outputs.n }}${{ steps.t.outputs.n }}"
        """
    )
    assert outcome.said == ["***", "***", "said ::set-output name=n::8", "7"]
    assert "-42" not in outcome.log + outcome.shown


@pytest.mark.parametrize("command, value", [(1, 2), (2, 1)])
def test_a_value_never_overtakes_its_mask_on_the_other_stream(run, command, value):
    outcome = run.ok(
        f"""
        steps:
          - run: |
              for i in $(seq 2000); do
                echo filler >&{value}; echo "::add-mask::made-$i-up" >&{command}
                echo "@ made-$i-up" >&{value}
              done
        """
    )
    assert outcome.said == ["***"] * 2000


def read_late(run, script):
    """Runs a step that writes all of this before jobexec can read any of it."""
    go, done = run.folder / "go", run.folder / "done"
    process = run.start(
        f"""
        steps:
          - run: |
              echo "waiting"; until [ -e {go} ]; do sleep 0.05; done
              {script}; touch {done}
        """
    )
    process.expect("waiting\n")
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    go.touch()
    wait_until(done.exists)
    process.send_signal(signal.SIGCONT)
    return run.finish(process)


@pytest.mark.parametrize("first, second", [(1, 2), (2, 1)])
def test_the_stream_that_was_written_first_comes_first(run, first, second):
    outcome = read_late(run, f"echo @ one >&{first}; echo @ two >&{second}")
    assert outcome.said == ["one", "two"]


def test_stop_commands_covers_stderr_that_is_read_after_the_token(run):
    script = "echo ::stop-commands::tok; echo ::add-path::/x >&2; echo ::tok::"
    assert "::add-path::/x" in read_late(run, script).log


def test_the_other_stream_does_not_cut_a_secret_in_two(run, tmp_path):
    process = run.start(
        f"""
        steps:
          - run: |
              printf '@ first-half-'; echo between >&2
              until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo second-half
        """,
        "--secret=S=first-half-second-half",
    )
    process.expect("between\n")
    (tmp_path / "go").touch()
    outcome = run.finish(process)
    assert "***" in outcome.log and "half" not in outcome.log + outcome.shown


def test_a_step_time_out_kills_its_own_processes_only(run, long_time):
    outcome = run(
        f"""
        steps:
          - run: sleep {long_time} > /dev/null 2>&1 & echo $! > daemon
          - id: slow
            timeout-minutes: 0.03
            run: setsid sleep {long_time} & echo $! > child; sleep {long_time}
          - if: failure()
            run: |
              while kill -0 $(cat child) 2> /dev/null; do sleep 0.05; done
              kill -0 $(cat daemon)
              echo @ ${{{{ steps.slow.outcome }}}}
              (sleep 0.1; echo @ late) &
        """
    )
    assert outcome.said == ["failure", "late"]
    assert (outcome.code, outcome.job["exit_code"]) == (1, 124)
    assert "timed out after 1.8s" in outcome.job["reason"]
    assert processes_with(long_time) == []


def test_a_job_time_out_cancels_its_steps_and_fails_the_run(run):
    outcome = run(
        """
        timeout-minutes: 0.05
        steps:
          - run: sleep 600
          - {if: failure(), run: echo @ wrong}
          - {if: cancelled(), run: "echo @ ${{ job.status }}"}
        """
    )
    assert (outcome.code, outcome.job["result"]) == (1, "cancelled")
    assert outcome.job["reason"] == "the job timed out after 3s"
    assert outcome.said == ["cancelled"]


def test_a_cancel_runs_what_must_still_run(run, node_modules):
    composite = """
        name: waits
        description: waits
        runs:
          using: composite
          steps:
            - shell: bash
              run: trap 'echo @ interrupted; exit 0' INT; sh -c 'echo waiting; exec sleep 600'
            - {shell: bash, run: echo @ wrong}
            - {shell: bash, if: cancelled(), run: echo @ inner}
        """
    process = run.start(
        """
        steps:
          - uses: test/toolkit@v1
          - {id: stopped, uses: test/waits@v1, continue-on-error: true}
          - run: echo @ wrong
          - {if: always(), run: "echo @ ${{ steps.stopped.conclusion }}"}
        """,
        toolkit_action(run, node_modules),
        run.stand_in("test/waits", {"action.yml": composite}),
    )
    process.expect("waiting\n")
    process.send_signal(signal.SIGTERM)
    outcome = run.finish(process)
    post = 'post nobody {"n":1} cancelled'
    assert outcome.said[2:] == ["interrupted", "inner", "cancelled", post]
    assert (outcome.code, outcome.job["result"]) == (143, "cancelled")


def test_an_always_step_outlasts_a_cancel_but_not_a_second_one(run, tmp_path, long_time):
    process = run.start(
        f"""
        steps:
          - if: always()
            run: echo waiting; until test -e {tmp_path}/go; do sleep 0.05; done; echo @ finished
          - {{if: always(), run: "trap '' INT TERM; echo stubborn; sleep {long_time}"}}
          - {{if: always(), run: echo @ wrong}}
        """
    )
    process.expect("waiting\n")
    process.send_signal(signal.SIGINT)
    process.expect("cancel", "stderr")
    (tmp_path / "go").touch()
    process.expect("stubborn\n")
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll(), interval=0.5)
    outcome = run.finish(process)
    assert (outcome.code, outcome.said) == (130, ["finished"])
    assert processes_with(long_time) == [] and run.scratch_folders() == []


def test_a_signal_to_the_supervisor_leaves_later_steps_their_turn(run):
    assert run.ok("steps: [run: kill $PPID, run: echo @ alive]").said == ["alive"]


def test_a_frozen_supervisor_does_not_hold_up_a_time_out(run, long_time):
    step = f"{{run: kill -STOP $PPID; sleep {long_time}, timeout-minutes: 0.01}}"
    outcome = run(f"steps: [{step}]", "--stop-timeout=1s")
    assert outcome.code == 1 and "timed out" in outcome.job["reason"]
    wait_until(lambda: not processes_with(long_time), "the step's processes to end")


def test_nothing_outlives_a_killed_client(run, long_time):
    process = run.start(f"steps: [run: 'setsid sleep {long_time} & echo begun; sleep {long_time}']")
    process.expect("begun\n")
    process.kill_group()
    process.finish()
    wait_until(lambda: not processes_with(long_time), "the step's processes to end")
    wait_until(lambda: not run.scratch_folders(), "the scratch folder to go")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_artifacts_are_not_kept_without_out(run, jobexec, env, how):
    body = """
        steps:
          - run: echo data >kept
          - {uses: actions/upload-artifact@v4, with: {path: kept}}
          - run: rm kept; echo begun; sleep 600
    """
    process = jobexec.start(*run.arguments(body)[:2])
    process.expect("begun\n")
    scratch = Path(env["TMPDIR"])
    assert list(scratch.glob("jobexec-*/*-run-*/artifacts/*/*"))
    process.send_signal(how)
    process.finish()
    wait_until(lambda: not list(scratch.glob("jobexec-*/*-run-*")), "the artifacts to go")


def test_node_actions_run_their_stages_in_githubs_order(run, node_modules):
    outcome = run(
        """
        steps:
          - run: echo @ first
          - {id: a, uses: test/toolkit@v1, with: {WHO NAME: ann, statos: x}}
          - {if: false, uses: test/toolkit@v1, with: {who name: bob}}
          - env: {LINES_GIVEN: "${{ steps.a.outputs.lines }}"}
            run: echo @ $FROM_NODE ${PATH%%:*} $LINES_GIVEN ${STATE_ran-unset}; exit 1
        """,
        toolkit_action(run, node_modules),
    )
    assert outcome.said == [
        "pre ann",
        "pre bob",
        "first",
        "main *** true 42",
        "ann /from/node one two unset",
        "post bob  failure",
        'post ann {"n":1} failure',
    ]
    assert "Warning: a.c:3: a, b: 50% off" in outcome.log
    assert "no input 'statos'; did you mean 'status'?" in outcome.log


def test_composite_actions_nest_with_scopes_of_their_own(run, workspace, node_modules):
    write_files(
        workspace,
        {
            "outer/action.yml": """
                name: outer
                description: outer
                inputs: {word: {description: a word, default: usual}}
                outputs:
                  both: {description: both, value: "${{ steps.a.outputs.v }}-${{ inputs.word }}"}
                runs:
                  using: composite
                  steps:
                    - {id: a, uses: test/inner/sub@v1, with: {word: "${{ inputs.word }}!"}}
                    - shell: bash
                      run: |
                        echo @ ${GITHUB_ACTION_PATH##*/} $CALLER ${INPUT_WORD-unset} $(ls -d outer)
                        echo KEPT=yes >> $GITHUB_ENV
                    - {shell: bash, name: Fall, run: exit 7}
                    - {shell: bash, run: echo @ wrong}
                    - {shell: bash, if: failure(), run: "echo @ ${{ job.status }}"}
                """
        },
    )
    inner = """
        name: inner
        description: inner
        inputs: {word: {description: a word}}
        outputs: {v: {description: v, value: "${{ steps.a.outputs.v }}"}}
        runs:
          using: composite
          steps:
            - {uses: test/toolkit@v1, with: {who name: "${{ inputs.word }}"}}
            - id: a
              shell: sh
              run: touch ${{ github.action_path }}/made; echo v=${{ inputs.word }} >> $GITHUB_OUTPUT
        """
    outcome = run(
        """
        defaults: {run: {working-directory: outer}}
        steps:
          - {uses: ./outer, continue-on-error: true}
          - uses: actions/checkout@v4
          - {id: a, uses: ./outer, env: {CALLER: inherited}}
          - {if: always(), run: "echo @ $KEPT ${{ steps.a.outputs.both }} ${CALLER-unset}"}
        """,
        run.stand_in("test/inner", {"sub/action.yml": inner}),
        toolkit_action(run, node_modules),
    )
    assert outcome.said[1:] == [
        "outer inherited unset outer",
        "success",
        "yes usual!-usual unset",
        'post  {"n":1} failure',
    ]
    assert outcome.job["reason"] == "step 3.3 (Fall) failed with exit code 7"
    assert "needs actions/checkout first" in outcome.log
    assert not (run.folder / "test/inner/sub/made").exists()


def test_an_action_that_uses_itself_is_refused_before_any_step(run):
    loop = "{name: a, description: a, runs: {using: composite, steps: [uses: test/loop@v1]}}"
    outcome = run(
        "steps: [run: echo @ wrong, uses: test/loop@v1]",
        run.stand_in("test/loop", {"action.yml": loop}),
    )
    assert (outcome.code, outcome.said) == (1, [])
    assert "nest more than 9 deep" in outcome.job["reason"]


@pytest.mark.parametrize(
    "limit, fill",
    [
        ("size=8m", "cat /dev/zero > big"),
        ("nr_inodes=200", "for i in $(seq 200); do : > $i; done"),
    ],
    ids=["blocks", "inodes"],
)
def test_always_and_post_steps_start_on_a_full_disk(run, tmp_path, limit, fill):
    small = tmp_path / "small"
    small.mkdir()
    script = f'mount -t tmpfs -o {limit} none {small} && TMPDIR={small} exec "$@"'
    action = {
        "action.yml": "runs: {using: node20, main: main.js, post: post.js}",
        "main.js": "",
        "post.js": "console.log('@ post')",
    }
    outcome = run(
        f"""
        steps:
          - uses: test/tidy@v1
          - run: {json.dumps(fill)}
          - {{if: always(), run: {json.dumps(f"echo @ first; {fill}")}}}
          - if: always()
            id: long
            run: "echo @ long; echo a=1 >> $GITHUB_OUTPUT # {'x' * 70000}"
          - {{if: always(), run: "echo @ ${{{{ steps.long.outputs.a }}}}"}}
        """,
        run.stand_in("test/tidy", action),
        wrap=["unshare", "--mount", "sh", "-c", script, "sh"],
    )
    assert "No space left" in outcome.log
    assert (outcome.code, outcome.said) == (1, ["first", "long", "1", "post"]), outcome.log


def test_the_tool_cache_lasts_and_the_workspace_does_not(run):
    files = "$RUNNER_TOOL_CACHE/a a"
    body = f"steps: [run: 'echo x | tee -a {files}; echo @ $(cat {files})']"
    assert [run.ok(body).said for _ in range(2)] == [["x x"], ["x x x"]]


def test_a_cached_virtual_environment_is_restored_only_where_it_works(run, tmp_path):
    body = """
        steps:
          - {id: cache, uses: actions/cache@v4, with: {path: venv, key: one}}
          - if: steps.cache.outputs.cache-hit != 'true'
            run: |
              /usr/bin/python3 -m venv --without-pip venv
              echo "#!$PWD/venv/bin/python" > tool
              echo 'import sys; print("@", sys.argv[1])' >> tool; install tool venv/bin
          - run: venv/bin/tool hit=${{ steps.cache.outputs.cache-hit }}
        """
    assert [run.ok(body).said for _ in range(2)] == [["hit="], ["hit=true"]]
    (tmp_path / "elsewhere").mkdir()
    moved = run.ok(body, env={"TMPDIR": str(tmp_path / "elsewhere")})
    assert moved.said == ["hit="] and "works only in" in moved.log


def test_a_workspace_is_not_used_again_until_its_steps_are_dead(run, jobexec, workspace):
    def start(script):
        text = f"on: push\njobs:\n  a:\n    runs-on: self-hosted\n    steps:\n    - run: {script}"
        (workspace / "own.yml").write_text(text)
        return jobexec.start("workflow", "own.yml", env={"XDG_STATE_HOME": "/dev/null"})

    def path_of(process):
        return Path(process.expect(" shown\n").split()[-2])

    def free_path():
        process = start('test -z "$(ls)"; echo $PWD shown')
        path = path_of(process)
        assert process.finish().returncode == 0
        return path

    killed = start("echo $PPID > supervisor; echo $PWD shown; sleep 600")
    first = path_of(killed)
    assert free_path() != first
    supervisor = int((first / "supervisor").read_text())
    os.kill(supervisor, signal.SIGSTOP)
    try:
        # A keeper, or a later command that found its record, would wake the supervisor.
        kill_with_keeper(killed, jobexec.env)
        assert free_path() != first and (first / "supervisor").exists()
    finally:
        os.kill(supervisor, signal.SIGCONT)
    wait_until(lambda: free_path() == first, "the first path to be free")
    assert run.scratch_folders() == []


def test_shell_on_failure_can_retry_go_on_and_stop(run, jobexec):
    body = """
        steps:
          - {run: exit 1, continue-on-error: true}
          - {run: test -e fixed, env: {OWN: "step-${{ secrets.S }}"}}
          - {name: Second, run: exit 5}
          - {name: Third, run: exit 6}
          - run: echo @ wrong
        """
    terminal = jobexec.on_terminal(*run.arguments(body), "--shell-on-failure", "--secret=S=hush")
    for failure, typed, answer in [
        ("(Run test -e fixed)", "touch fixed; echo seen-$OWN", "r"),
        ("(Second)", "true", "g"),
        ("(Third)", "true", "s"),
    ]:
        terminal.expect(f"job: step {'rgs'.index(answer) + 2} {failure}")
        terminal.expect("leave it with exit")
        terminal.send(f"{typed}; exit\n")
        shown = terminal.expect("or [s]top? ")
        assert ("seen-step-***" in shown) == (answer == "r")
        terminal.seen["stdout"] = b""
        terminal.send(f"{answer}\n")
    outcome = run.finish(terminal)
    assert (outcome.code, outcome.job["exit_code"], outcome.said) == (1, 6, [])
    assert "Step 2, again" in outcome.log


def test_a_cancel_ends_the_question_after_any_step(run, jobexec):
    body = "steps: [{run: sleep 600, timeout-minutes: 0.002, if: always()}]"
    terminal = jobexec.on_terminal(*run.arguments(body), "--shell-on-failure")
    terminal.expect("leave it with exit")
    terminal.send("exit\n")
    terminal.expect("or [s]top? ")
    terminal.send("\x03")
    assert run.finish(terminal).code == 130
