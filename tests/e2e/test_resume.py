"""What --resume keeps: artifacts, masks, and jobs whose files, image or profile have changed."""

import json
import shutil

import pytest
from support import BUSYBOX, ROOT, write_files
from workflow_support import WORKFLOW

pytest_plugins = ["workflow_support"]


def upload(name, text, **inputs):
    return [
        {"run": f"echo {text} > file"},
        {"uses": "actions/upload-artifact@v4", "with": {"name": name, "path": "file", **inputs}},
    ]


def job(name, *steps, **keys):
    return {"runs-on": "self-hosted", "steps": [{"run": f"note {name}"}, *steps], **keys}


def reader(*needs):
    """A job that notes the content of each artifact, and fails while the variable FAIL is set."""
    steps = [
        {"uses": "actions/download-artifact@v4", "with": {"path": "got"}},
        {"run": 'note got $(find . -name file | sort | xargs cat); test -z "$FAIL"'},
    ]
    return {"runs-on": "self-hosted", "needs": list(needs), "if": "always()", "steps": steps}


@pytest.fixture
def run(project, journal):
    """run(JOBS, OPTION...) gives the lines that the jobs have noted."""

    def run_jobs(jobs, *options, fail=False, **env):
        write_files(project.folder, {WORKFLOW: json.dumps({"on": "push", "jobs": jobs})})
        before = len(journal.lines())
        project.run(*options, expect=int(fail), env={"FAIL": "1" if fail else None, **env})
        return journal.lines()[before:]

    return run_jobs


def stored(project):
    return sorted(path.read_text().strip() for path in project.out.glob("artifacts/**/file"))


def legs(*seeds):
    steps = upload("${{ matrix.seed }}", "${{ matrix.seed }}")
    return job("make", *steps, strategy={"matrix": {"seed": list(seeds)}})


@pytest.mark.parametrize(
    "later, left",
    [
        (job("make", *upload("a", "new", path="nothing")), []),
        (job("make", *upload("other", "new")), ["new"]),
        ({**legs("a", "b"), "if": "false"}, []),
        (legs("a"), ["a"]),
    ],
    ids=["uploads nothing", "renames it", "is skipped", "lost a leg"],
)
def test_a_stale_artifact_is_not_handed_on(project, run, later, left):
    jobs = {"kept": job("kept", *upload("z", "z")), "read": reader("make", "kept")}
    assert run({**jobs, "make": legs("a", "b")}, fail=True)[-1] == "got a b z"
    lines = run({**jobs, "make": later}, "--resume")
    assert "kept" not in lines and lines[-1] == " ".join(["got", *left, "z"])
    assert stored(project) == [*left, "z"]


def test_the_artifact_of_a_failed_attempt_is_not_handed_on(run):
    steps = upload("crash", "dump")
    steps[0]["run"] = 'test -z "$FAIL" || echo dump > file'
    jobs = {"make": job("make", *steps, {"run": 'test -z "$FAIL"'}), "read": reader("make")}
    assert run(jobs, fail=True) == ["make", "got dump"]
    assert run(jobs, "--resume") == ["make", "got"]


@pytest.mark.parametrize("gone", ["", "/*/a", "/*/a/files/file", "/*/a/entry.json"])
def test_a_job_whose_artifact_is_gone_runs_again(project, run, gone):
    jobs = {"make": job("make", *upload("a", "a")), "other": job("other"), "read": reader("make")}
    run(jobs, fail=True)
    [path] = project.out.glob(f"artifacts{gone}")
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert run(jobs, "--resume") == ["make", "got a"]


def test_an_artifact_that_a_later_job_overwrote_is_still_its_jobs(project, run):
    def jobs(*steps):
        download = {"uses": "actions/download-artifact@v4", "with": {"name": "a"}}
        sign = job("sign", download, {"run": "note $(cat file)"}, *steps, needs="make")
        return {"make": job("make", *upload("a", "plain")), "sign": sign, "read": reader("sign")}

    signed = jobs(*upload("a", "signed", overwrite=True))
    assert run(signed, fail=True) == ["make", "sign", "plain", "got signed"]
    assert run(signed, "--resume") == ["got signed"]
    assert run(jobs(), "--resume") == ["sign", "plain", "got plain"]
    assert stored(project) == ["plain"] and any(project.out.glob("artifacts/*/a/files/file"))


def test_a_name_that_a_kept_job_has_used_is_still_taken(project, run):
    jobs = {"a": job("a", *upload("x", "first")), "b": job("b", *upload("x", "second"), needs="a")}
    assert run(jobs, fail=True) == ["a", "b"]
    assert run(jobs, "--resume", fail=True) == ["b"] and stored(project) == ["first"]


def test_artifacts_of_the_first_release_are_handed_on(project, run):
    jobs = {"kept": job("kept", *upload("z", "z")), "read": reader("make", "kept")}
    run({**jobs, "make": legs("a")}, fail=True)
    for path in project.out.glob("artifacts/*/*/entry.json"):
        entry = json.loads(path.read_text())
        keys = ["name", "id", "digest", "attempt", "time", "version"]
        path.write_text(json.dumps({key: entry[key] for key in keys}))
    journal = project.out / "jobexec.journal"
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    lines = [{key: value for key, value in line.items() if key != "notes"} for line in lines]
    journal.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert run({**jobs, "make": legs("b")}, "--resume") == ["make", "got b z"]


def test_a_workflow_that_cannot_reach_the_engine_replaces_nothing(project, run, tmp_path):
    steps = upload("a", "a")
    make = {"runs-on": "x", "container": BUSYBOX, "steps": steps}
    jobs = {"make": make, "read": {**reader("make"), "if": "success()"}}
    assert run(jobs, fail=True) == ["got a"]
    log = (project.out / "logs/make.log").read_text()
    assert run(jobs, fail=True, DOCKER_HOST=f"unix://{tmp_path}/none.sock") == []
    assert stored(project) == ["a"] and (project.out / "logs/make.log").read_text() == log
    assert run(jobs, "--resume") == ["got a"] and project.jobs()["make"]["resumed"]


def test_selecting_a_job_leaves_the_artifacts_of_the_others(project, run):
    jobs = {"make": job("make", *upload("a", "a")), "lint": job("lint", *upload("b", "b"))}
    run(jobs)
    assert run(jobs, "--job", "lint") == ["lint"] and stored(project).count("a") == 1
    assert run({**jobs, "read": reader("make", "lint")}, "--resume") == ["got a b"]
    run(jobs)
    assert stored(project) == ["a", "b"]


TOKEN = "tok-swordfish"


def leaks(project, result):
    files = [path for path in project.out.rglob("*") if path.is_file()]
    texts = {path.name: path.read_text() for path in files} | {"shown": result.out + result.err}
    return [name for name, text in texts.items() if TOKEN in text]


def resume_after_masking(project, first, *options):
    """The job `first` masks $TOKEN, which the second job prints. Gives the resumed run's result."""
    show = job("show", {"run": 'echo "token: $TOKEN"; test -z "$FAIL"'}, needs="first")
    jobs = {"first": first, "show": show}
    write_files(project.folder, {WORKFLOW: json.dumps({"on": "push", "jobs": jobs})})
    assert not leaks(project, project.run(*options, expect=1, env={"TOKEN": TOKEN, "FAIL": 1}))
    result = project.run("--resume", *options, env={"TOKEN": TOKEN})
    assert "token: ***" in result.out and not leaks(project, result)
    return result


def test_the_secret_of_a_container_stays_masked(project, journal):
    container = {"image": BUSYBOX, "options": "--secret TOKEN"}
    first = {"runs-on": "x", "container": container, "steps": [{"run": "true"}]}
    assert "first runs again, since it masks" in resume_after_masking(project, first).err


def test_what_a_job_has_masked_stays_masked(project, journal, tmp_path):
    script = write_files(tmp_path, {"login": 'echo "::add-mask::$TOKEN"'}) / "login"
    first = job("first", {"run": f"sh {script}"})
    assert "first runs again, since it masks" in resume_after_masking(project, first).err


def test_a_job_that_masks_a_given_secret_is_kept(project, journal):
    first = job("first", {"run": 'echo "::add-mask::${{ secrets.WORD }}"'})
    resume_after_masking(project, first, "--secret", f"WORD={TOKEN}")
    assert project.jobs()["first"]["resumed"]


def test_a_batch_warns_of_files_that_have_changed(batch, git):
    batch.write("jobs: {a: {run: sh train.sh}, b: {no-workspace: true, run: 'true'}}")
    write_files(batch.workspace, {"train.sh": "true"})
    assert batch.run().returncode == 0
    assert "kept 1 job on files that git cannot compare" in batch.run("--resume").err

    git.ok("init", "-q")
    git.ok("add", "train.sh", "batch.yml", "await")
    git.ok("commit", "-qm", "First")
    commit = git.ok("rev-parse", "HEAD").out[:12]
    assert batch.run().returncode == 0 and "warning" not in batch.run("--resume").err
    write_files(batch.workspace, {"train.sh": "false"})
    assert "files that have changed since" in batch.run("--resume", "--dry-run").out
    result = batch.run("--resume")
    assert result.returncode == 0 and "warning: --resume kept 1 job that may not pass" in result.err
    assert [job["reason"] for job in batch.jobs().values()] == [
        f"it succeeded in an earlier run, on files that have changed since (commit {commit})",
        "it succeeded in an earlier run",
    ]


@pytest.mark.parametrize("reuse", ["false", "true"])
def test_a_batch_warns_of_an_image_that_has_changed(batch, engine, build_image, reuse):
    image, other = build_image("ENV V=1"), build_image("ENV V=2")
    first = engine.image(image)["Id"]
    batch.write("jobs: {a: {image: %s, reuse: %s, no-workspace: true, run: ':'}}" % (image, reuse))
    assert batch.run().returncode == 0 and batch.jobs()["a"]["image_id"] == first
    assert "warning" not in batch.run("--resume").err
    engine.post(f"/images/{image}/tag", repo=f"{image}-old")
    engine.post(f"/images/{other}/tag", repo=image)
    assert "warning: --resume kept 1 job that may not pass" in batch.run("--resume").err
    kept = batch.jobs()["a"]
    assert kept["image_id"] == first
    assert f"in an image that has changed since ({first.split(':')[-1][:12]})" in kept["reason"]


def test_a_changed_seccomp_profile_is_a_changed_job(batch):
    def ran(call, **style):
        rule = {"names": [call], "action": "SCMP_ACT_ERRNO"}
        profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
        write_files(batch.workspace, {"profile.json": json.dumps(profile, **style)})
        assert batch.run("--resume").returncode == 0
        return batch.ran()

    batch.write("jobs: {a: {security-opt: seccomp=profile.json, run: echo a >> ran}}")
    assert [ran("keyctl"), ran("keyctl", indent=2), ran("swapon")] == [["a"], [], ["a"]]


def test_a_run_and_its_artifacts_of_the_first_release_are_resumed(jobexec, workspace):
    """Never rewrite this folder: users have its like. A new format gets one more."""
    shutil.copytree(ROOT / "tests/stored-artifacts/version-1", workspace, dirs_exist_ok=True)
    result = jobexec.ok(
        "workflow", "workflow.yml", "--out=out", "--resume", env={"MAY_PUBLISH": "1"}
    )
    assert "got weights with 0.25" in result.out and "trained" not in result.out
    assert "trained" in (workspace / "out/logs/train.log").read_text()
