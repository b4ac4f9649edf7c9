"""A sweep's table in results.csv and report.html, and the code that the reports name."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest
from cards import Machine
from support import BUSYBOX, wait_until, write_files

pytest_plugins = ["workflow_support"]


@pytest.fixture
def sweep(batch):
    batch.options = ["--host", "--out", "out"]
    return batch


def table(batch, name="results.csv"):
    with open(batch.out / name, newline="") as file:
        return list(csv.DictReader(file, strict=True))


def test_each_leg_has_a_row_with_its_values_result_and_outputs(sweep):
    sweep.write("""
        jobs:
          train:
            matrix: {lr: [1e-5, 0.10], id: [[64, 3.10]]}
            run: |
              printf 'loss=-${{ matrix.lr }}\\nlr=x\\n' > $JOBEXEC_OUTPUT
              test ${{ matrix.lr }} = 1e-5
          after: {needs: train, run: "true"}
    """)
    for options in ([], ["--resume"]):
        assert sweep.run(*options).returncode == 1
        rows = table(sweep)
        assert ",".join(rows[0]) == (
            "id,name,lr,matrix.id,result,exit_code,seconds,"
            "loss,outputs.lr,commit,dirty,image_id,log"
        )
        keys = ("id", "lr", "matrix.id", "result", "exit_code", "loss", "log")
        assert [[row[key] for key in keys] for row in rows] == [
            ["train/1", "1e-5", "[64,3.10]", "success", "0", "-1e-5", "logs/train.1.log"],
            ["train/2", "0.10", "[64,3.10]", "failure", "1", "-0.10", "logs/train.2.log"],
            ["after", "", "", "skipped", "", "", ""],
        ]
        jobs = sweep.jobs()
        assert float(rows[0]["seconds"]) == jobs["train/1"]["seconds"] and not rows[2]["seconds"]
        assert [job["matrix"] for job in jobs.values()] == [
            {"lr": 1e-5, "id": [64, 3.1]}, {"lr": 0.1, "id": [64, 3.1]}, {},
        ]  # fmt: skip


def test_text_stays_text_for_a_spreadsheet_and_secrets_stay_masked(sweep):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", '=A1,"x"']
    plain = ["-0.5", "+1e3", 'a,"b";=c', "two\nlines", "模型", "<b>"]
    values = json.dumps([*formulas, *plain, "${{ env.TOKEN }}"])
    sweep.write("""
        jobs:
          "=job":
            matrix: {"=v": %s}
            secret: TOKEN
            env: {V: "${{ matrix['=v'] }}"}
            run: printf '@o<<END\\n%%s\\nEND\\n' "$V" > $JOBEXEC_OUTPUT
    """ % values)
    assert sweep.run(env={"TOKEN": "hunter2-swordfish"}).returncode == 0
    rows = table(sweep)
    expected = [f"'{text}" for text in formulas] + plain + ["***"]
    assert [row["'=v"] for row in rows] == [row["'@o"] for row in rows] == expected
    assert rows[0]["id"] == "'=job/1"
    assert all(b"hunter2" not in path.read_bytes() for path in sweep.out.glob("*.*"))
    assert "<b><" not in (sweep.out / "report.html").read_text()


def test_outputs_beyond_a_hundred_share_a_column(sweep):
    assert sweep.write("jobs: {a: {run: seq -f o%g=1 102 > $JOBEXEC_OUTPUT}}").run().returncode == 0
    row = table(sweep)[0]
    assert row["o100"] == "1"
    assert json.loads(row["more"]) == {"outputs.o101": "1", "outputs.o102": "1"}


def test_a_results_csv_of_the_users_own_is_never_replaced(sweep):
    sweep.write("jobs: {a: {run: 'true'}}")
    for options in ([], [], ["--resume"]):
        assert sweep.run(*options).returncode == 0
        assert [path.name for path in sweep.out.glob("*.csv")] == ["results.csv"]
    edited = (sweep.out / "results.csv").read_bytes().replace(b"success", b"SUCCESS")
    (sweep.out / "results.csv").write_bytes(edited)
    for options in ([], [], ["--resume"]):
        assert "the table is out/results~2.csv" in sweep.run(*options).err
        assert (sweep.out / "results.csv").read_bytes() == edited
        assert table(sweep, "results~2.csv")[0]["result"] == "success"


def test_a_run_under_way_tells_running_from_queued(sweep):
    sweep.write("""
        jobs:
          m: {matrix: {n: [1, 2]}, max-parallel: 1, run: echo up; ./await go}
          last: {needs: m, run: "true"}
    """)
    run = sweep.start()
    wait_until(lambda: sweep.report().get("running") == ["m/1"], "the report")
    assert [(row["n"], row["result"]) for row in table(sweep)] == [
        ("1", "running"), ("2", "queued"), ("", "queued"),
    ]  # fmt: skip
    rows = re.findall(r"<tr id=.*", (sweep.out / "report.html").read_text())
    assert ">running<" in rows[0] and 'href="logs/m.1.log"' in rows[0]
    assert ">queued<" in rows[2] and "needs m" in rows[2] and "href" not in rows[2]
    (sweep.workspace / "go").touch()
    assert run.finish().returncode == 0


def test_a_job_that_only_waited_for_cards_has_no_time(sweep, jobexec, tmp_path):
    Machine(tmp_path).habana(1)
    sweep.write("jobs: {a: {accel: habana, run: 'true'}}")
    jobexec.start("lease", "--accel", "habana", "sh", "-c", "echo up; ./await go").expect("up")
    run = sweep.start()
    run.expect("waiting for", "stderr")
    run.terminate()
    assert "a was cancelled: " in run.finish().err
    assert (table(sweep)[0]["seconds"], sweep.jobs()["a"]["started"]) == ("", None)


def commit_all(git):
    git.ok("init", "-q")
    git.ok("add", "-A")
    git.ok("commit", "-qm", "Start")
    return git.ok("rev-parse", "HEAD").out.strip()


def test_a_batch_and_its_first_job_share_one_answer_from_git(sweep, git, jobexec, tmp_path):
    sweep.write("jobs: {a: {run: 'true'}}")
    commit = commit_all(git)
    trace = tmp_path / "trace"
    sweep.run(env={"GIT_TRACE": trace})
    job = jobexec.ok("jobs", "-a", "--json").json()["jobs"][-1]
    assert (job["commit"], job["dirty"]) == (commit, False)
    # --resume needs another answer, in which untracked files count too.
    assert len(re.findall("git status .* -uno ", trace.read_text())) == 1


def test_reports_name_the_commit_and_the_image(batch, engine, git):
    batch.write("jobs: {a: {run: touch made}, b: {needs: a, host: true, run: 'true'}}")
    commit, image = commit_all(git), engine.image(BUSYBOX)["Id"]
    assert "different code" not in batch.run().err
    report = batch.report()
    assert (report["commit"], report["dirty"], report["mixed_code"]) == (commit, False, False)
    assert [(job["commit"], job["image_id"]) for job in report["jobs"]] == [
        (commit, image), (commit, None),
    ]  # fmt: skip
    assert [table(batch)[0][key] for key in ("commit", "dirty", "image_id")] == [
        commit, "false", image,
    ]  # fmt: skip
    properties = ElementTree.parse(batch.out / "junit.xml").iter("property")
    assert [item.get("value") for item in properties] == [commit, "false", image]
    assert f"commit {commit[:12]} · image {BUSYBOX} {image[7:19]}" in (
        batch.out / "report.html"
    ).read_text()


def test_a_run_whose_jobs_saw_different_code_says_so(sweep, git):
    write_files(sweep.workspace, {"train.py": ""})
    sweep.write("jobs: {a: {run: echo edit >> train.py}, b: {needs: a, run: test -e fixed}}")
    short = commit_all(git)[:12]
    words = f"a had commit {short}, and b had commit {short} with uncommitted changes"
    for options in ([], ["--resume"]):
        assert f"warning: the jobs saw different code: {words}" in sweep.run(*options).err
        assert sweep.report()["mixed_code"] and words in (sweep.out / "report.html").read_text()
        assert [job["dirty"] for job in sweep.jobs().values()] == [False, True]
    git.ok("checkout", "train.py")
    assert "different code" not in sweep.run("--resume").err


def test_with_no_reports_the_warning_and_the_history_tell_of_different_code(sweep, git, jobexec):
    write_files(sweep.workspace, {"train.py": ""})
    # Job b is asked about if git's first answer took under a twentieth of the run so far.
    sweep.write("jobs: {a: {run: echo edit >> train.py; sleep $PAUSE}, b: {needs: a, run: 'true'}}")
    sweep.options = ["--host"]
    commit = commit_all(git)
    for pause in (0, 3, 30):
        git.ok("checkout", "train.py")
        if "warning: the jobs saw different code: a had" in sweep.run(env={"PAUSE": pause}).err:
            break
    else:
        pytest.fail("no warning")
    id = jobexec.ok("jobs", "-a", "--json").json()["jobs"][-1]["id"]
    jobs = jobexec.ok("jobs", "--json", id).json()["jobs"]
    assert [(job["commit"], job["dirty"]) for job in jobs] == [(commit, False), (commit, True)]


def test_an_image_that_changed_between_jobs_is_different_code(batch, engine, build_image, name):
    def tag(image):
        engine.post(f"/images/{image}/tag", repo=f"{name}-moving")

    batch.write("""
        defaults: {image: %s-moving}
        jobs: {a: {run: 'true'}, b: {needs: a, run: 'false'}}
    """ % name)
    batch.options = batch.options[2:]
    tag(BUSYBOX)
    assert "different code" not in batch.run().err
    tag(build_image("ENV A=1"))
    assert f"different code: the image {name}-moving was " in batch.run("--resume").err


def test_a_workflow_has_the_same_table(project, engine):
    project.workflow("""
        on: push
        jobs:
          a:
            runs-on: self-hosted
            container: %s
            strategy: {matrix: {n: [7]}}
            outputs: {twice: "${{ matrix.n }}${{ matrix.n }}"}
            steps: [{run: "true"}]
    """ % BUSYBOX)
    project.run()
    job = project.jobs()["a/1"]
    assert (job["matrix"], job["image_id"]) == ({"n": 7}, engine.image(BUSYBOX)["Id"])
    assert job["image"] == BUSYBOX
    assert [table(project)[0][key] for key in ("n", "twice")] == ["7", "77"]


def test_a_folder_that_was_reached_by_a_link_has_its_commit(jobexec, git, workspace, tmp_path):
    write_files(workspace, {"sub/train.py": ""})
    commit = commit_all(git)
    (tmp_path / "link").symlink_to(workspace / "sub")
    jobexec.start("lease", "sleep", "600", cwd=tmp_path / "link")
    wait_until(lambda: commit in jobexec.ok("jobs", "-a", "--json").out, "the commit")
