"""The --out folder: its reports, its lock and --resume."""

import base64
import json
import resource
import shutil
import signal
from html.parser import HTMLParser
from os.path import basename
from xml.etree import ElementTree

import pytest
from batches import read_jobs, results
from support import ROOT, wait_until, write_files

pytest_plugins = ["workflow_support"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_names_and_output_stay_text_and_secrets_stay_masked(batch):
    secret, odd = "hunter2-swordfish", "../</title><img src=x>\"&'"
    write_files(batch.workspace, {"leak": secret})
    batch.write(r"""
        jobs:
          %s:
            matrix: {v: ["<script>模型</script>\uFFFF"]}
            run: printf '<script>x</script>]]>\001\377\000\n'; cat leak; echo; base64 leak; false
          told: {secret: TOKEN, needs: %s, if: always(), run: 'echo "$TOKEN"'}
          skipped: {if: "'<b>' == '&'"}
    """ % (json.dumps(odd), json.dumps(odd)))
    result = batch.run("--reuse", env={"TOKEN": secret})
    stored = b"".join(path.read_bytes() for path in batch.out.rglob("*") if path.is_file())
    for form in (secret.encode(), base64.b64encode(secret.encode())[:20]):
        assert form not in stored + result.stdout + result.stderr

    report = json.loads((batch.out / "report.json").read_text())
    first = report["jobs"][0]
    assert (report["version"], report["result"], report["finished"]) == (1, "failure", True)
    assert (first["id"], first["name"]) == (f"{odd}/1", f"{odd} (<script>模型</script>\uffff)")
    log = batch.out / first["log"]
    assert log.parent == batch.out / "logs" and b"]]>\x01\xff\x00\n***\n" in log.read_bytes()

    suite = ElementTree.parse(batch.out / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    shown = first["name"].replace("\uffff", "\ufffd")
    assert suite.find("testcase").get("name") == shown
    assert "<script>x</script>]]>" in suite.find("testcase/failure").text

    page = Page((batch.out / "report.html").read_text())
    assert not page.tags & {"img", "link"}
    assert (batch.out / "report.html").read_text().count("<script") == 1
    assert page.text.index("Failures (1)") < page.text.index("Jobs (3)")
    assert shown in page.text and "<script>x</script>" in page.text
    assert all(link.startswith("#") or (batch.out / link).is_file() for link in page.links)


CHAIN = """
    defaults: {reuse: true, run: echo $JOB >> ran; echo log of $JOB; test ! -e $JOB.fails}
    jobs:
      a: {env: {JOB: a, VERSION: %d}}
      b: {needs: a, env: {JOB: b}}
      c: {needs: b, env: {JOB: c}}
      m: {matrix: {n: %s}, env: {JOB: "m${{ matrix.n }}"}}
"""


def test_resume_runs_what_failed_or_changed_and_what_depends_on_it(batch):
    fails = write_files(batch.workspace, {"b.fails": ""}) / "b.fails"
    assert batch.write(CHAIN % (1, [1, 2])).run("--resume").returncode == 1
    assert batch.ran() == ["a", "b", "m1", "m2"]
    before = batch.jobs()["a"]

    fails.unlink()
    assert batch.run("--resume", "--dry-run").out.endswith("5 jobs, 2 to run\n")
    assert batch.run("--resume", "--timeout", "1h").returncode == 0
    assert batch.ran() == ["b", "c"]
    after = batch.jobs()["a"]
    assert after == {**before, "resumed": True, "reason": "it succeeded in an earlier run"}

    # A leg is the same job at another place in its matrix.
    assert batch.write(CHAIN % (2, [0, 1, 2])).run("--resume", "--job", "a").returncode == 0
    assert batch.ran() == ["a"]
    # b and c succeeded once, but on the output of an execution of a that is gone.
    assert batch.run("--resume").returncode == 0
    assert batch.ran() == ["b", "c", "m0"]
    assert [batch.log(f"m/{n + 1}") for n in range(3)] == [f"log of m{n}\n" for n in range(3)]
    assert batch.run("--resume").returncode == 0
    assert batch.ran() == []
    assert batch.write(CHAIN % (1, [0, 1, 2])).run("--resume").returncode == 0
    assert batch.ran() == ["a", "b", "c"]


def test_a_definition_is_what_the_user_gave(batch):
    def kept(keys, *options):
        batch.write("jobs: {a: {%s}}" % keys)
        return batch.run("--resume", "--dry-run", *options).out.endswith("1 job, 0 to run\n")

    keys = "run: 'true', shm-size: 1g, env-file: vars, env: {A: 1, B: 2}"
    write_files(batch.workspace, {"vars": "C=3"})
    assert batch.write("jobs: {a: {%s}}" % keys).run().returncode == 0
    assert kept("env: {B: 2, A: 1}, env-file: vars, shm-size: 1g, run: 'true'")
    assert kept(keys.replace("shm-size: 1g,", ""), "--shm-size", "1g", "--pull", "never")
    for old, new in [("1g", "2g"), ("true", ":"), ("run", "command"), ("A: 1", "A: 2")]:
        assert not kept(keys.replace(old, new)), new
    assert not kept(keys + ", timeout: 1h") and not kept(keys, "--cap-add", "SYS_NICE")
    write_files(batch.workspace, {"vars": "C=4"})
    assert not kept(keys)


def test_sigkill_leaves_no_container_and_loses_no_job(batch):
    batch.write("""
        jobs:
          done: {run: echo done >> ran}
          stuck: {needs: done, run: echo up; ./await go; echo stuck >> ran}
    """)
    run = batch.start()
    run.expect("[stuck] up")
    second = batch.run("--resume")
    assert second.returncode == 125 and "in use by another run" in second.err
    wait_until(lambda: batch.report().get("running") == ["stuck"], "the report")
    assert results(batch.jobs()) == {"done": "success"}
    run.kill_group()
    wait_until(lambda: not batch.containers(), "the container to go")
    report = json.loads((batch.out / "report.json").read_text())
    assert [report[key] for key in ("result", "finished", "unfinished")] == [
        "cancelled", False, ["stuck"],
    ]  # fmt: skip
    suite = ElementTree.parse(batch.out / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("errors")) == ("2", "1")
    assert "not ended" in suite.find("testcase[@name='stuck']/error").get("message")
    assert "1 succeeded, 1 running, 0 queued" in Page((batch.out / "report.html").read_text()).text

    with open(batch.out / "jobexec.journal", "a") as journal:
        journal.write('{"id":"half a li')
    (batch.workspace / "go").touch()
    assert batch.run("--resume").returncode == batch.run("--resume").returncode == 0
    assert batch.ran() == ["done", "stuck"]


def test_nothing_is_kept_from_a_folder_that_was_emptied(batch, shell):
    batch.write("jobs: {a: {run: echo a >> ran}}").run()
    shell.ok("rm -r out/*")
    assert batch.run("--resume").returncode == 0
    assert batch.ran() == ["a", "a"]


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored-runs").iterdir()), ids=basename)
def test_a_folder_of_an_earlier_release_is_resumed(jobexec, engine, workspace, stored):
    """Never rewrite these folders: users have their like. A new format gets one more."""
    shutil.copytree(stored, workspace, dirs_exist_ok=True)
    before = read_jobs(workspace / "out")
    result = jobexec.ok("batch", "batch.yml", "--out", "out", "--resume")
    assert sorted(result.out.splitlines()) == ["[killed] at work", "[last] done"]
    after = read_jobs(workspace / "out")
    assert list(before) == ["prepare", "train/1", "train/2"]
    for key, job in before.items():
        kept = {**job, "resumed": True, "reason": "it succeeded in an earlier run"}
        assert kept.items() <= after[key].items()
    assert (workspace / "out" / after["train/2"]["log"]).read_text() == "rate 0.01\n"


def test_a_run_changes_only_its_own_files(batch, tmp_path):
    theirs = {"notes.txt": "mine", "logs/a.log": "mine too", "junit.xml": "<mine/>"}
    write_files(batch.out, theirs)
    batch.write("jobs: {a: {run: echo new}, old: {run: echo old}}")
    refused = batch.run()
    assert refused.returncode == 125 and "out/junit.xml is not from a run" in refused.err
    assert (batch.out / "junit.xml").read_text() == theirs.pop("junit.xml")

    (batch.out / "junit.xml").unlink()
    assert batch.run("--reuse").returncode == 0
    outside = write_files(tmp_path, {"outside": "kept"}) / "outside"
    for own in ("report.html", batch.jobs()["a"]["log"]):
        (batch.out / own).unlink()
        (batch.out / own).symlink_to(outside)
    assert batch.write("jobs: {a: {run: echo new}}").run().returncode == 0
    assert batch.log("a") == "new\n" and outside.read_text() == "kept"
    assert {name: (batch.out / name).read_text() for name in theirs} == theirs
    assert not (batch.out / "logs/old.log").exists()


def test_a_log_that_cannot_be_written_is_an_error_and_no_success(batch):
    batch.write("""
        jobs:
          small: {run: echo small >> ran}
          large: {needs: small, run: seq 1000000}
          after: {needs: large, run: "true"}
    """)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    result = batch.run(preexec_fn=limit)
    assert result.returncode == 1
    assert "jobexec: cannot write out/logs/large.log: File too large" in result.err
    assert list(results(batch.jobs()).values()) == ["success", "failure", "skipped"]
    assert batch.run("--resume").returncode == 0
    assert batch.ran() == ["small"]


def logs(batch):
    return {path.name: path.read_text() for path in (batch.out / "logs").iterdir()}


COUNTED = """
    defaults: {run: echo $JOB >> ran; echo $JOB $(cat round); test ! -e $JOB.fails}
    jobs:
      a: {env: {JOB: a}}
      b: {env: {JOB: b}}
      c: {needs: b, env: {JOB: c}}
"""


def run_round(batch, number, *options, **how):
    write_files(batch.workspace, {"round": str(number)})
    return batch.write(COUNTED).run(*options, **how)


def test_selecting_a_job_leaves_the_logs_and_successes_of_the_others(batch):
    assert run_round(batch, 1).returncode == run_round(batch, 2, "--job", "a").returncode == 0
    assert batch.ran() == ["a", "a", "b", "c"] and list(batch.jobs()) == ["a"]
    assert logs(batch) == {
        "a.log": "a 2\n", "a~earlier.log": "a 1\n", "b.log": "b 1\n", "c.log": "c 1\n",
    }  # fmt: skip
    assert run_round(batch, 3, "--resume").returncode == 0 and batch.ran() == []
    assert run_round(batch, 4).returncode == 0
    assert logs(batch) == {f"{job}.log": f"{job} 4\n" for job in "abc"}


@pytest.mark.parametrize("options", [[], ["--job", "a"]])
def test_a_run_that_cannot_reach_the_engine_replaces_nothing(batch, tmp_path, options):
    run_round(batch, 1)
    before, _ = logs(batch), batch.ran()
    result = run_round(batch, 2, *options, env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert result.returncode == 1 and batch.jobs()["a"]["result"] == "failure"
    assert before.items() <= logs(batch).items() and "a 1" not in batch.log("a")
    assert run_round(batch, 3, "--resume").returncode == 0 and batch.ran() == []
    assert [batch.log(job) for job in "abc"] == ["a 1\n", "b 1\n", "c 1\n"]


def test_a_new_run_that_was_cut_short_does_not_resume_the_one_before(batch):
    batch.write("""
        jobs:
          a: {run: echo a >> ran; echo up; ./await go}
          b: {run: echo b | tee -a ran}
    """)
    (batch.workspace / "go").touch()
    assert batch.run().returncode == 0 and batch.ran() == ["a", "b"]
    (batch.workspace / "go").unlink()
    run = batch.start("-j", "1")
    run.expect("[a] up")
    run.send_signal(signal.SIGINT)
    assert run.finish().returncode == 130 and batch.ran() == ["a"]
    assert logs(batch)["b~earlier.log"] == "b\n"
    (batch.workspace / "go").touch()
    assert batch.run("--resume").returncode == 0 and batch.ran() == ["a", "b"]


def test_resume_keeps_the_earlier_logs_of_a_failed_job(batch):
    fails = write_files(batch.workspace, {"a.fails": ""}) / "a.fails"
    assert run_round(batch, 1).returncode == run_round(batch, 2, "--resume").returncode == 1
    fails.unlink()
    assert run_round(batch, 3, "--resume").returncode == 0
    assert {name: text for name, text in logs(batch).items() if name[0] == "a"} == {
        "a~earlier.log": "a 1\n", "a~earlier~2.log": "a 2\n", "a.log": "a 3\n",
    }  # fmt: skip


def test_the_names_of_logs_follow_the_ids(batch):
    text = "jobs: {train: {reuse: true, matrix: {seed: %s}, run: 'echo ${{ matrix.seed }}'}}"
    for seeds in ([1, 2, 3], [0, 1, 2, 3], [3, 2, 1, 0], [3, 2, 1, 0]):
        assert batch.write(text % seeds).run("--resume").returncode == 0
        names = [f"train.{place + 1}.log" for place in range(len(seeds))]
        assert [job["log"] for job in batch.jobs().values()] == [f"logs/{name}" for name in names]
        assert logs(batch) == {name: f"{seed}\n" for name, seed in zip(names, seeds)}


@pytest.mark.parametrize("removed", ["out/logs/*", "out/logs", "out/*"])
def test_logs_that_a_job_removes_are_missed_aloud(batch, removed):
    batch.write("""
        jobs:
          a: {run: echo a | tee -a ran}
          tidy: {needs: a, run: rm -r %s}
          b: {needs: tidy, run: echo b | tee -a ran}
    """ % removed)
    for options, ran in [([], ["a", "b"]), (["--resume"], [])]:
        result = batch.run(*options)
        assert result.returncode == 0 and batch.ran() == ran
        assert "warning: the logs of 2 jobs have been removed from out/logs: a, tidy" in result.err
        assert [job["log"] for job in batch.jobs().values()] == [None, None, "logs/b.log"]


def test_a_terminal_that_hangs_up_cancels_the_run(jobexec, batch):
    batch.write("""
        jobs:
          a: {run: echo up; sleep 60}
          last: {needs: a, if: always(), run: echo tidying; ./await go}
    """)
    run = jobexec.on_terminal("batch", "batch.yml", *batch.options)
    run.expect("up\r\n")
    run.stdout.close()

    def report():
        return json.loads((batch.out / "report.json").read_text())

    wait_until(lambda: (batch.out / "report.json").exists() and report()["jobs"], "the report")
    assert (report()["result"], report()["finished"]) == ("cancelled", False)
    (batch.workspace / "go").touch()
    assert run.wait(60) == 129
    assert (report()["result"], report()["finished"]) == ("cancelled", True)
    assert results(batch.jobs()) == {"a": "cancelled", "last": "success"}


def test_a_secret_that_is_new_is_masked_in_the_outputs_of_a_kept_job(project):
    project.workflow("""
        on: push
        jobs:
          a:
            runs-on: self-hosted
            outputs: {word: swordfish-hunter2}
            steps: [{run: "true"}]
    """)
    project.run()
    project.run("--resume", "--secret", "WORD=swordfish-hunter2")
    assert project.jobs()["a"]["resumed"] and project.jobs()["a"]["outputs"] == {"word": "***"}
