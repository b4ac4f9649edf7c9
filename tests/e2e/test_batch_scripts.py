"""What a batch's script is given: its shell, the matrix's values, and secrets."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from batches import results
from job_runner import processes_with
from support import wait_until, write_files

TOKEN = "tok-4711-0815-hunter2"
LIBRARIES = ["/lib:/lib:ro", "/usr/lib:/usr/lib:ro"]
LIBRARIES += ["/lib64:/lib64:ro"] if Path("/lib64").exists() else []


@pytest.fixture
def plan(jobexec, workspace):
    """plan(TEXT, ARGUMENT...) is the result of --dry-run for that file."""

    def run(text, *args, **options):
        write_files(workspace, {"b.yml": text})
        return jobexec("batch", "b.yml", "--image", "x", "--dry-run", *args, **options)

    return run


def programs(**sources):
    """Options that put this machine's programs first on the job's PATH, under the given names."""
    mounts = LIBRARIES + [f"{path}:/usr/local/bin/{name}:ro" for name, path in sources.items()]
    return [f"--volume={mount}" for mount in mounts] + ["--env=PATH=/usr/local/bin:/bin"]


def exit_codes(batch):
    return {key: job["exit_code"] for key, job in batch.jobs().items()}


def lines(result, prefix):
    assert result.returncode == 0, result.err
    found = [line.strip() for line in result.out.splitlines()]
    return [line.removeprefix(prefix) for line in found if line.startswith(prefix)]


# The shell


@pytest.mark.core
def test_a_failure_in_a_pipeline_fails_the_job(batch):
    batch.write("""
        jobs:
          piped: {run: "(exit 3) | tee log; echo unreached"}
          plain: {init: false, run: "echo $0 $# $$; (exit 4) | cat"}
          wrapped: {entrypoint: env, run: (exit 5) | cat}
    """)
    assert batch.run().out == "[plain] sh 0 1\n"
    assert exit_codes(batch) == {"piped": 3, "plain": 4, "wrapped": 5}
    assert batch.jobexec("batch", *batch.options, "-", input="false | tee log\n").returncode == 1


def test_bash_stands_in_for_an_sh_without_pipefail(batch):
    if subprocess.run(["dash", "-c", "set -o pipefail"], capture_output=True).returncode == 0:
        pytest.skip("this machine's dash has pipefail")
    batch.write("""
        jobs:
          piped: {init: false, run: "echo $0 $# $$; (exit 3) | cat"}
          nested: {run: "x=$(false; echo unreached)"}
          no-bash: {env: PATH=/usr/local/bin, run: "false | true; echo $0; (exit 4); echo no"}
    """)
    result = batch.run(*programs(sh="/bin/dash"))
    assert exit_codes(batch) == {"piped": 3, "nested": 1, "no-bash": 4}
    assert (batch.log("piped"), batch.log("no-bash")) == ("bash 0 1\n", "sh\n"), result.err


def test_the_key_shell_chooses_what_runs_the_script(batch):
    batch.write("""
        defaults: {shell: bash}
        jobs:
          default: {run: "a=(x y); echo ${a[1]}; (exit 3) | cat"}
          sh: {shell: sh, run: "false | true; echo $0; (exit 4); echo unreached"}
          python: {shell: python, run: "print(6 * 7); raise SystemExit(5)"}
          argument: {shell: bash -u -c, run: "false; echo on; exit 6"}
          file: {shell: "awk -f {0}", run: "BEGIN { print \\"it's $HOME `a`\\"; exit 7 }"}
          command: {command: [echo, no script]}
    """)
    batch.run(*programs(python="/usr/bin/python3"), "-e", "PYTHONHOME=/usr")
    assert {key: (code, batch.log(key)) for key, code in exit_codes(batch).items()} == {
        "default": (3, "y\n"),
        "sh": (4, "sh\n"),
        "python": (5, "42\n"),
        "argument": (6, "on\n"),
        "file": (7, "it's $HOME `a`\n"),
        "command": (0, "no script\n"),
    }


def test_another_shell_is_another_job(batch):
    text = "jobs: {a: {run: echo a >> ran}, b: {run: echo b >> ran%s}}"
    batch.write(text % "").run()
    assert batch.ran() == ["a", "b"]
    batch.write(text % ", shell: sh").run("--resume")
    assert batch.ran() == ["b"]


def test_dry_run_shows_the_shell(plan):
    result = plan("jobs: {a: {shell: python, run: pass}, b: {shell: sh, run: x}, c: {run: y}}")
    assert lines(result, "command: ") == ['["python", "-c", "pass"]', '["sh", "-ec", "x"]']
    assert lines(result, "run: ") == ["y"]


@pytest.mark.parametrize(
    "job, column, words",
    [
        ("{shell: bsah, run: x}", 19, "did you mean 'bash'"),
        ("{shell: bash -eu, run: x}", 19, "{0}"),
        ("{shell: conda run bash, run: x}", 19, "{0}"),
        ("{shell: '', run: x}", 19, "'shell' is empty"),
        ("{shell: [bash], run: x}", 19, "cannot take a list"),
        ("{shell: bash, command: x}", 19, "has no 'run'"),
        ("{command: train | tee log}", 21, "'|'"),
        ("{command: train&&test}", 21, "use 'run'"),
        ("{command: train; test}", 21, "';'"),
        ("{command: train 2>log}", 21, "'>'"),
        ("{run: ! grep error log}", 17, "quotes"),
        ("{if: ! cancelled(), run: x}", 16, "quotes"),
        ("{if: \"${{ env.A }} == 'b'\", run: x}", 16, "leave out the ${{ }}"),
    ],
)
def test_what_would_not_run_as_written_is_refused(jobexec, plan, job, column, words):
    for result, code in (plan("jobs: {a: %s}" % job), 125), (jobexec("check", "b.yml"), 1):
        assert result.returncode == code
        assert f"b.yml:1:{column}: " in result.err and words in result.err


def test_a_command_may_hold_quoted_operators(plan):
    result = plan(r"""jobs: {a: {command: "x 'a | b' \"c;\\\"&\" \\; torch>=2 # it's | no"}}""")
    assert json.loads(*lines(result, "command: ")) == ["x", "a | b", 'c;"&', ";", "torch>=2"]


def test_a_line_of_stdin_cannot_be_continued(jobexec):
    command = ["batch", "--image", "x", "--dry-run", "-"]
    result = jobexec(*command, input="echo \\\\\ntrain \\\n  --epochs 9\n")
    assert result.returncode == 125
    assert result.err.startswith("jobexec: stdin:2:1: ") and result.err.count("\n") == 1


# Matrices

SPELLINGS = "1e-5 3.10 3.1 1.0 0x10 010 1_000 True FALSE +1 .5 -0 123456789012345678901".split()


def test_values_are_pasted_as_they_were_written(plan):
    result = plan("""
        jobs:
          a:
            matrix: {v: [%s]}
            run: ${{ matrix.v }} ${{ format('{0}', matrix.v) }} ${{ join(matrix.*) }}
    """ % ", ".join(SPELLINGS))
    assert lines(result, "run: ") == [f"{v} {v} {v}" for v in SPELLINGS]
    assert lines(result, "a/") == [f"{n}: a ({v})" for n, v in enumerate(SPELLINGS, 1)]


def test_lists_and_maps_are_pasted_as_json(batch):
    batch.write("""
        jobs:
          a:
            matrix:
              sizes: [[64, 64]]
              include: [{opt: {lr: 1e-5, v: [3.10, 0x10, True, ~, a"b]}}]
            env: {SIZES: "${{ matrix.sizes }}", LR: "${{ matrix.opt.lr }}"}
            run: |
              printf '%s\\n' ${{ matrix.sizes }} $SIZES $LR '${{ matrix.opt }}'
              echo '${{ format('{0}', matrix.sizes) }} ${{ join(matrix.opt.v, ' ') }}'
              echo ${{ toJSON(matrix.opt.lr) }} ${{ matrix.opt.decay || 1e-7 }}
    """)
    assert batch.run().returncode == 0
    assert batch.log("a/1").splitlines() == [
        "[64,64]",
        "[64,64]",
        "1e-5",
        r'{"lr":1e-5,"v":[3.10,16,true,null,"a\"b"]}',
        '[64,64] 3.10 0x10 True  a"b',
        "1e-5 1e-7",
    ]


def test_values_from_json_and_in_a_command_stay_as_written(plan):
    text = """
        jobs:
          a: {matrix: "${{ fromJSON(env.SWEEP) }}", command: [x, "${{ matrix.v }}", 010]}
    """
    result = plan(text, env={"SWEEP": '{"v": [-1e-5, [3.10, [1.0], "2.50"]]}'})
    assert [json.loads(line) for line in lines(result, "command: ")] == [
        ["x", "-1e-5", "010"],
        ["x", "3.10", "[1.0]", "2.50", "010"],
    ]


def test_comparisons_see_numbers_and_booleans(plan):
    result = plan("""
        jobs:
          a:
            matrix: {v: [1e-5, 0.0, 0x10, False, True]}
            run: >-
              ${{ matrix.v < 0.1 }} ${{ matrix.v == 16.0 }} ${{ !matrix.v }}
              ${{ matrix.v == '0.00001' }} ${{ case(matrix.v == true, matrix.v, '-') }}
          b: {matrix: {v: [False, True]}, run: "${{ case(matrix.v, 'on', 'off') }}"}
    """)
    assert lines(result, "run: ") == [
        "true false false true -",
        "true false true false -",
        "false true false false -",
        "true false true false -",
        "false false false false True",
        "off",
        "on",
    ]


@pytest.mark.parametrize(
    "matrix, legs",
    [
        ("v: [3.1, 3.10], exclude: [{v: 3.10}]", ["3.1"]),
        ("v: [3.1, '3.10'], exclude: [{v: 3.1}]", ["3.10"]),
        ("v: [3.1, 3.10], include: [{v: 3.10, x: '!'}]", ["3.1", "3.10!"]),
        ("v: [3.1], include: [{v: 3.10, x: '!'}]", ["3.1", "3.10!"]),
        ("v: [1, 1.0, adam, Adam], exclude: [{v: 1.0}, {v: Adam}]", ["1", "adam"]),
        ("v: [[3.1], [3.10]], exclude: [{v: [3.1]}]", ["[3.10]"]),
        ("v: [0.00001, 2.0, 3], exclude: [{v: 1e-5}], include: [{v: 2, x: '!'}]", ["2.0!", "3"]),
    ],
)
def test_exclude_and_include_tell_spellings_apart(plan, matrix, legs):
    result = plan("jobs: {a: {matrix: {%s}, run: \"${{ join(matrix.*, '') }}\"}}" % matrix)
    assert lines(result, "run: ") == legs


# Secrets


@pytest.mark.parametrize("flags", [[], ["--reuse"]], ids=["fresh", "reuse"])
def test_a_pasted_secret_is_in_no_command_line_and_no_request(batch, flags):
    batch.write("""
        defaults: {env: {URL: "https://me:${{ env.TOK }}@host"}}
        x-script: &script |
          printf '%s\\n' '${{ env.TOK }}' "$URL" > $NAME.got
          echo "$NAME is up"; ./await seen
          (exit 3) | cat
        jobs:
          own: {secret: TOK, env: NAME=own, run: *script}
          other: {env: [NAME=other, TOK], shell: bash, run: *script}
          file: {env: NAME=file, shell: "sh -eo pipefail {0}", run: *script}
          python:
            matrix: {t: ["${{ env.TOK }}"]}
            shell: python
            run: |
              import os
              print('${{ matrix.t }}', os.environ['URL'], sep='\\n', file=open('python.got', 'w'))
              print('python is up', flush=True)
              os.system('./await seen')
              raise SystemExit(3)
    """)
    flags = [*flags, *programs(python="/usr/bin/python3"), "-e", "PYTHONHOME=/usr"]
    run = batch.start(*flags, env={"TOK": TOKEN})
    names = ["own", "other", "file", "python"]
    for name in names:
        run.expect(f"{name} is up")
    wait_until(lambda: processes_with("await\0seen"), "the jobs' command lines")
    assert processes_with(TOKEN) == []
    containers = [batch.engine.inspect(each["Id"]) for each in batch.containers()]
    assert len(containers) == 4 and TOKEN not in json.dumps(containers)
    (batch.workspace / "seen").touch()
    run.finish()
    assert list(exit_codes(batch).values()) == [3] * 4
    for name in names:
        got = (batch.workspace / f"{name}.got").read_text()
        assert got == f"{TOKEN}\nhttps://me:{TOKEN}@host\n"


def test_a_script_with_a_secret_still_gets_the_signal(batch):
    batch.write("""
        jobs:
          a:
            secret: TOK
            run: "trap 'echo bye $0; exit' TERM; echo up ${{ env.TOK }}; sleep 60 & wait"
    """)
    run = batch.start(env={"TOK": TOKEN})
    run.expect("up ***")
    run.send_signal(signal.SIGTERM)
    assert "bye sh" in run.finish().out
    assert results(batch.jobs()) == {"a": "cancelled"}


def test_a_line_of_stdin_that_holds_a_secret_is_in_no_command_line(batch):
    line = f"echo {TOKEN} > got; cat /proc/$$/cmdline > cmdline; true\n"
    options = [*batch.options, "--secret", "TOK"]
    batch.jobexec.ok("batch", *options, "-", input=line, env={"TOK": TOKEN})
    assert (batch.workspace / "got").read_text() == TOKEN + "\n"
    assert TOKEN not in (batch.workspace / "cmdline").read_text()


@pytest.mark.parametrize("value", [TOKEN, "4711"], ids=["long", "short"])
@pytest.mark.parametrize(
    "keys, words",
    [
        ("command: [x, '--token=${{ env.TOK }}']", "'command'"),
        ("label: {a: '${{ env.TOK }}'}", "'label'"),
        ("health-cmd: 'x ${{ toJSON(env) }}'", "'health-cmd'"),
        ("timeout: 'x${{ env.TOK }}'", "'timeout'"),
        ("shell: 'x ${{ env.TOK }} {0}', run: x", "'shell'"),
        ("shell: node -e, run: '${{ env.TOK }}'", "{0}"),
        ("init: false, run: '${{ env.TOK }}'", "--init=false"),
        ("log-driver: local, env: {A: '${{ env.TOK }}'}", "--log-driver"),
    ],
)
def test_a_secret_is_refused_where_it_cannot_be_hidden(jobexec, plan, keys, words, value):
    text = "jobs:\n  a: {%s}\n  b: {secret: TOK}" % keys
    column = len("  a: {") + keys.index("${{") + 1
    for result, code in (plan(text, env={"TOK": value}), 125), (jobexec("check", "b.yml"), 1):
        assert result.returncode == code
        assert f"b.yml:2:{column}: " in result.err and "secret" in result.err
        assert words in result.err and value not in result.err


def test_a_secret_is_followed_through_env_and_matrix(plan):
    text = """
        jobs:
          a: {env: {URL: "x:${{ env.TOK }}"}, workdir: "/${{ env.URL }}"}
          b: {matrix: {t: ["${{ env.TOK }}"]}, hostname: "${{ matrix.t }}"}
          c: {continue-on-error: "${{ env.TOK }}"}
    """
    result = plan(text, "--secret", "TOK", env={"TOK": TOKEN * 9})
    assert [line.split(":")[2] for line in result.err.splitlines()] == ["2", "3", "4"]
    assert "hunter2" not in result.err


def test_a_legs_name_has_no_part_of_a_long_secret(plan):
    text = "jobs: {a: {matrix: {n: [1.0], t: ['${{ env.TOK }}']}, run: '${{ matrix.t }}'}}"
    result = plan(text, "--secret", "TOK", env={"TOK": TOKEN * 30})
    assert lines(result, "a/1: ") == ["a (1.0, ***)"] and "hunter2" not in result.out


def test_text_that_only_looks_like_a_secret_is_left_alone(plan):
    text = """
        defaults: {secret: [TOK, N=1, USER=al, PASSWORD=postgres]}
        jobs:
          a:
            matrix: {n: [1]}
            image: postgres:${{ matrix.n }}
            workdir: ${{ env.FOLDER }}
            command: [x, "${{ env.TOK && '--login' }}"]
    """
    result = plan(text, env={"TOK": TOKEN, "FOLDER": "/home/al"})
    assert lines(result, "command: ") == ['["x", "--login"]']


def test_a_manifest_refers_to_a_pasted_secret(plan):
    text = "jobs: {a: {secret: TOK, env: {URL: 'x:${{ env.TOK }}'}, run: 'x ${{ env.TOK }}'}}"
    result = plan(text, "--cluster", "--no-workspace", env={"TOK": TOKEN})
    container = result.json()["items"][0]["spec"]["template"]["spec"]["containers"][0]
    assert "***" not in result.out
    assert ["valueFrom" in each for each in container["env"] if each["name"] == "URL"] == [True]
