"""Reading a batch: errors and --dry-run. None of this needs an engine."""

import re

import pytest
from cards import Machine
from support import write_files


@pytest.fixture(autouse=True)
def no_engine(env, tmp_path):
    env["DOCKER_HOST"] = f"unix://{tmp_path}/absent.sock"


SWEEP = """
    x-short: &short {timeout: 90s, retries: 1}
    defaults: {image: trainer:1, timeout: 2h}
    jobs:
      summary: {needs: [train], if: always(), command: "python 'sum mary.py'"}
      train:
        <<: *short
        needs: prepare
        matrix:
          lr: [0.1, 0.01]
          seed: [1, 2]
          exclude: [{lr: 0.01, seed: 2}]
          include: [{seed: 2, tag: é}]
        image: trainer:${{ matrix.seed }}
        run: train ${{ matrix.lr }} ${{ matrix.tag }}
      prepare: {command: [get, 3.10, 010]}
"""
PLAN = """\
prepare
    image: trainer:1
    timeout: 2h00m
    command: ["get", "3.10", "010"]
train/1: train (0.1, 1)
    needs: prepare
    image: trainer:1
    timeout: 1m30s
    retries: 1
    run: train 0.1
train/2: train (0.1, 2)
    needs: prepare
    image: trainer:2
    timeout: 1m30s
    retries: 1
    run: train 0.1 é
train/3: train (0.01, 1)
    needs: prepare
    image: trainer:1
    timeout: 1m30s
    retries: 1
    run: train 0.01
summary
    needs: train
    if: always()
    image: trainer:1
    timeout: 2h00m
    command: ["python", "sum mary.py"]

5 jobs
"""


def test_dry_run_prints_the_plan_of_a_file_however_it_was_saved(jobexec, workspace):
    path = write_files(workspace, {"b.yml": SWEEP}) / "b.yml"
    assert jobexec.ok("batch", "b.yml", "--dry-run", "--out", "out").out == PLAN
    assert not (workspace / "out").exists()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert jobexec.ok("batch", "b.yml", "--dry-run").out == PLAN
    chosen = jobexec.ok("batch", "b.yml", "--dry-run", "--job", "train/2").out
    assert re.findall(r"^[a-z][^:\n]*", chosen, re.M) == ["prepare", "train/2"]


def test_dry_run_for_a_cluster_prints_a_list_of_manifests(jobexec, workspace):
    text = """
        defaults: {image: x, no-workspace: true, secret: TOKEN=hunter2hunter2}
        jobs:
          train: {matrix: {n: [1, 2]}, run: "echo ${{ matrix.n }} hunter2hunter2"}
          last: {needs: train, namespace: ci}
    """
    write_files(workspace, {"b.yml": text})
    result = jobexec.ok("batch", "b.yml", "--cluster", "--dry-run")
    listing = result.json()
    assert (listing["apiVersion"], listing["kind"]) == ("v1", "List")
    names = [job["metadata"]["name"] for job in listing["items"]]
    assert [name.rsplit("-", 1)[0] for name in names] == ["train-1", "train-2", "last"]
    assert listing["items"][2]["metadata"]["namespace"] == "ci"
    assert "'echo 2 '" in result.out and "hunter2" not in result.out + result.err
    assert result.err.startswith("train/1: train (1)\n") and result.err.endswith("\n3 jobs\n")


def test_stdin_has_a_job_for_each_command(jobexec):
    lines = b"\xef\xbb\xbfecho ${{ a }}\r\n\r\n# no job\r  echo 'b c'"
    plan = jobexec.ok("batch", "--image", "x", "--dry-run", "-", input=lines).out
    assert re.findall(r"^\d.*", plan, re.M) == ["1: echo ${{ a }}", "2: echo 'b c'", "2 jobs"]


def test_every_fault_is_named_with_its_place(jobexec, workspace):
    text = """
        default: {}
        jobs:
          a: {needs: c, imgae: x, run: "${{ matrix.x }} ${{ needs.b.result }}"}
          b: {needs: [a, perpare]}
          c: {needs: b, matrix: {x: [1], exclude: [{y: 1}]}}
          prepare: {image: x, timeout: soon, volume: {a: b}}
          e: {run: x}
          f: {image: x, if: matrix.x == 1}
          g: {image: x, matrix: {seed: [1]}, run: "${{ matrix.sed }}", command: x}
          h: {image: x, detach: true}
          i: {image: x, matrix: {n: [1, 2]}, name: same}
          j: {image: "x:${{ matrix.tag }}", matrix: {tag: [ok, "no good"]}}
    """
    write_files(workspace, {"b.yml": text})
    result = jobexec("batch", "b.yml", "--out", "out")
    expected = [
        ("1:1", "did you mean 'defaults'"),
        ("3:14", "cycle: a -> c -> b -> a"),
        ("3:17", "unknown key 'imgae'; did you mean 'image'"),
        ("3:37", "no matrix"),
        ("3:53", "'b' is not among this job's needs"),
        ("4:18", "did you mean 'prepare'"),
        ("5:44", "exclude names 'y'"),
        ("6:32", "'soon' is not a duration"),
        ("6:46", "'volume' cannot take"),
        ("7:3", "no image"),
        ("8:21", "'matrix' is not available"),
        ("9:48", "did you mean 'seed'"),
        ("9:64", "'run' or 'command'"),
        ("10:25", "detach has no place in a batch"),
        ("11:3", "'i/1' and 'i/2' cannot both have the name 'same'"),
        ("12:14", "(for j (no good))"),
    ]
    found = re.findall(r"b\.yml:(\d+:\d+): (.*)", result.err)
    assert [place for place, _ in found] == [place for place, _ in expected]
    for (_, message), (_, words) in zip(found, expected):
        assert words in message
    assert (result.returncode, result.out) == (125, "")
    assert not (workspace / "out").exists()


@pytest.mark.parametrize(
    "text, args, words",
    [
        ("", [], "b.yml:1:1: a batch file needs 'jobs'"),
        ("echo a\necho b", [], "- < FILE"),
        ("jobs: {a: {strategy: {matrix: {n: [1]}}}}", [], "put 'matrix' and 'max-parallel'"),
        ("jobs:\n\ta: {}", [], "b.yml:2:1: not valid YAML: a tab"),
        ("jobs:\n  a:\n    run: echo a: b", [], "holds ': ' in quotes"),
        ("on: push\njobs: {a: {}}", [], "jobexec workflow"),
        ("jobs: {a: {matrix: {%s}}}" % ",".join(f"k{n}: [1, 2]" for n in range(40)), [], "limit"),
        ("jobs: {a: {matrix: {n: %s}, run: %s}}" % ([1] * 9000, "x" * 99_000), [], "split the"),
        ("jobs: {a: {}, A: {}}", [], "letter case"),
        ("jobs: {a: {run: %s}}" % ("x" * 200_000), [], "128 KiB"),
        ("jobs: {train: {}}", ["--job", "trian"], "did you mean 'train'"),
        ("jobs: {a: {}}", ["--resume"], "--resume needs --out"),
        ("jobs: {a: {}}", ["-j", "0"], "-j: '0'"),
        ("jobs: {a: {}}", ["--memory", "lots"], "on the command line: --memory"),
        ("jobs: {a: {volume: /a:/b}}", ["--cluster", "--dry-run"], "--workspace-claim"),
        ("jobs: {a: {reuse: true}}", ["--cluster", "--no-workspace"], "reuse has no meaning"),
    ],
    ids=range(16),
)
def test_invalid_input_is_125(jobexec, workspace, text, args, words):
    write_files(workspace, {"b.yml": text})
    result = jobexec("batch", "b.yml", "--image", "x", *args)
    assert result.returncode == 125
    assert words in result.err


def test_cards_that_the_machine_lacks_are_refused_unless_unselected(jobexec, workspace, tmp_path):
    write_files(workspace, {"b.yml": "jobs:\n  a: {accel: 'habana:4'}\n  b: {}"})
    command = ["batch", "b.yml", "--image", "x"]
    assert "b.yml:2:14: warning: " in jobexec.ok(*command, "--dry-run").err
    Machine(tmp_path).habana(2)
    for args in ([], ["--dry-run"]):
        result = jobexec(*command, *args)
        assert result.returncode == 125
        assert re.search(r"b\.yml:2:14: .*2 habana cards", result.err)
    assert jobexec.ok(*command, "--dry-run", "--job", "b").err == ""


def test_ten_thousand_jobs_are_planned(jobexec, workspace):
    values = list(range(100))
    text = "jobs: {a: {image: x, matrix: {i: %s, j: %s}, run: 'echo ${{ matrix.i }}'}}"
    write_files(workspace, {"b.yml": text % (values, values)})
    plan = jobexec.ok("batch", "b.yml", "--dry-run").out
    assert plan.endswith("a/10000: a (99, 99)\n    image: x\n    run: echo 99\n\n10000 jobs\n")


def test_check_needs_no_image_environment_or_other_file(jobexec, workspace):
    text = """
        defaults: {env-file: absent.env, accel: "habana:8"}
        jobs:
          a: {matrix: "${{ fromJSON(env.SWEEP) }}", image: "x:${{ matrix.tag }}"}
          b: {timeout: %s}
    """
    write_files(workspace, {"good.yml": text % "1h", "bad.yml": text % "soon"})
    assert jobexec.ok("check", "good.yml").err == ""
    result = jobexec("check", "bad.yml")
    assert result.returncode == 1 and "bad.yml:4:16: timeout: " in result.err
