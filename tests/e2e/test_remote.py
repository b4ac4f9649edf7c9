"""`jobexec -H ssh://box`, against a real sshd that cannot see the client's folder."""

import base64
import contextlib
import hashlib
import json
import os
import random
import re
import signal
import subprocess

import pytest
from far_machine import ADDRESS, Relay
from support import (
    BUSYBOX,
    PASSWORD,
    PRIVATE_REGISTRY,
    USERNAME,
    wait_until,
    write_files,
)

RUN = ["run", "--net=host", "--image", BUSYBOX]


@pytest.fixture
def far(program, installed, box):
    return program(installed / "jobexec", "-H", ADDRESS)


@pytest.fixture
def relay(box, tmp_path):
    relay = Relay(box.port, tmp_path / "sent")
    yield relay
    relay.cut()


@pytest.fixture
def relayed(program, installed, relay):
    return program(installed / "jobexec", "-H", f"ssh://far@box:{relay.port}")


@pytest.fixture
def small_disk():
    """small_disk(FOLDER) mounts 1 MiB there, and gives a function that grows it."""
    with contextlib.ExitStack() as stack:

        def mount(folder):
            folder.mkdir(parents=True, exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", folder], check=True)
            stack.callback(subprocess.run, ["umount", "-l", folder])
            return lambda: subprocess.run(["mount", "-o", "remount,size=20m", folder], check=True)

        yield mount


def sh(script):
    return ["lease", "--", "sh", "-c", script]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def messages(result):
    """The lines of stderr, but for the progress that a slow transfer shows."""
    progress = r"jobexec: (sending the workspace|fetching the results): .* of "
    return [line for line in result.err.splitlines() if not re.match(progress, line)]


def id_to_fetch(message):
    return re.search(r"`jobexec -H ssh://\S+ wait (\w+)` fetches them", message)[1]


def commit(git, *words):
    git.ok("add", "-A")
    git.ok("commit", "-qm", "A commit", *words)


# Commands


def test_a_job_runs_there_with_its_cards_and_our_files_in_one_login(far, box, workspace):
    write_files(workspace, {"in": "ours\n"})
    script = 'cat in; echo "$HABANA_VISIBLE_DEVICES" >out; echo problem >&2; exit 3'
    result = far(*RUN, "--accel", "habana:2", "--", "sh", "-c", script)
    assert (result.returncode, result.out, messages(result)) == (3, "ours\n", ["problem"])
    assert len((workspace / "out").read_text().split(",")) == 2
    assert box.logins() == 1


def test_the_address_comes_from_docker_host_or_a_context(jobexec, box, env):
    assert "habana" not in jobexec("devices").out
    assert "habana" in jobexec.ok("devices", env={"DOCKER_HOST": ADDRESS}).out
    context = {"Endpoints": {"docker": {"Host": ADDRESS}}}
    folder = f"contexts/meta/{hashlib.sha256(b'box').hexdigest()}"
    write_files(env["DOCKER_CONFIG"], {f"{folder}/meta.json": json.dumps(context)})
    assert "habana" in jobexec("doctor", env={"DOCKER_HOST": None, "DOCKER_CONTEXT": "box"}).out
    assert box.copies() == []


def test_words_variables_and_secrets_arrive_on_no_command_line(far, box, workspace):
    """The job sees the command lines of other tests too, so no other has these secrets."""
    files = write_files(workspace, {"env": "A=1\nBARE\n", "key": "K=hidden-3\n"})
    words = ["a b", "$(id)", "'", '"', "", "\n", "*", "--help"]
    script = """printf '[%s]' "$@" "$A" "$BARE" "$E" "${UNNAMED-no}" "${#S}${#T}${#K}" "$T"
                cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' >lines"""
    options = ["-eE", "--secret=S=hidden-1", "--secret", "T", "--no-workspace", "-w", box.home]
    options += ["--env-file", files / "env", "--secret-file", files / "key"]
    own = {"BARE": "bare", "E": "e", "T": "hidden-2", "UNNAMED": "x"}
    result = far.ok("lease", *options, "--", "sh", "-c", script, "sh", *words, env=own)
    assert result.out == "".join(f"[{word}]" for word in [*words, 1, "bare", "e", "no", 888, "***"])
    # The one that is there stands in the client's own command line, as the user typed it.
    assert re.findall(r"hidden-\d", (box.home / "lines").read_text()) == ["hidden-1"]
    assert "--env-file: cannot read" in far(*RUN, "--env-file=missing").err
    assert box.logins() == 1


@pytest.mark.parametrize(
    "answer, message",
    [
        (None, "jobexec cannot be run on box; install jobexec "),
        ("exit 125", "the jobexec on box is too old; install jobexec "),
        ("echo Welcome; echo jobexec-serve 9.9-7", "box has jobexec 9.9-7, and this is "),
    ],
)
def test_a_missing_or_other_jobexec_is_named(jobexec, start_box, tmp_path, answer, message):
    write_files(tmp_path / "far-bin", {"jobexec": f"#!/bin/sh\n{answer}"} if answer else {})
    start_box(PATH=tmp_path / "far-bin")
    result = jobexec("-H", ADDRESS, *RUN, "true")
    assert result.returncode == 125 and f"jobexec: {message}" in result.err


def test_what_cannot_go_there_is_refused_before_the_login(jobexec, box):
    for words, message in [
        (["ssh://-oProxyCommand=x", "jobs"], "expected ssh://[USER@]HOST[:PORT]"),
        (["ssh://a;b@box", "jobs"], "expected ssh://[USER@]HOST[:PORT]"),
        (["ssh://far:word@box", "jobs"], "cannot hold a password"),
        ([ADDRESS, "lease", "--accel=habana:1", "--while=1"], "--while cannot be used over ssh"),
        ([ADDRESS, *RUN, "-d"], "--detach cannot be used with a workspace that travels"),
        ([ADDRESS, *RUN, "--cluster"], "--cluster cannot be used"),
        ([], "-H needs an address"),
    ]:
        result = jobexec("-H", *words)
        assert result.returncode == 125 and message in result.err
    assert "ssh cannot log in to box" in jobexec("-H", "ssh://nobody@box", "jobs").err
    assert box.logins() == 0


def test_our_login_serves_its_pull(far, engine, env, name):
    image = f"{PRIVATE_REGISTRY}/{name}"
    login = json.dumps({"username": USERNAME, "password": PASSWORD}).encode()
    engine.post(f"/images/{BUSYBOX}/tag", repo=image)
    header = {"X-Registry-Auth": base64.urlsafe_b64encode(login).decode()}
    engine.request("POST", f"/images/{image}/push", headers=header, tag="latest")
    assert far("pull", image).returncode == 1
    auths = {PRIVATE_REGISTRY: json.loads(login)}
    write_files(env["DOCKER_CONFIG"], {"config.json": json.dumps({"auths": auths})})
    assert far.ok("pull", "-q", image).out == f"{image}:latest\n"


def test_a_batch_runs_there_and_resumes(far, git, workspace, tmp_path):
    git.ok("init", "-q")
    batch = """
        defaults: {host: true, env-file: .env, env: {PASSED: }}
        jobs:
          a: {run: 'echo $A $PASSED ${{ env.READ }} >>a.txt'}
          b: {run: test -e ready}
    """
    write_files(workspace, {".gitignore": ".env\nready\n*.txt", ".env": "A=1", "b.yml": batch})
    commit(git)
    for out in ("results", tmp_path / "outside"):
        line, own = ["batch", workspace / "b.yml", "--out", out], {"PASSED": "2", "READ": "3"}
        first = far(*line, env=own)
        assert first.returncode == 1 and f"the report is {out}/report.html" in first.err
        assert (workspace / "a.txt").read_text() == "1 2 3\n"
        (workspace / "a.txt").unlink()
        assert far(*line, "--resume", env=own).returncode == 1
        assert not (workspace / "a.txt").exists()
        assert len(json.loads((workspace / out / "report.json").read_text())["jobs"]) == 2
    lines = far.ok("batch", "--host", "--no-workspace", "--out=alone", "-", input="echo typed\n")
    assert "typed" in lines.out and "typed" in (workspace / "alone/logs/1.log").read_text()


def test_a_workflow_runs_there_on_the_files_as_they_are(far, git, workspace):
    workflow = """
        on: {pull_request: {paths: [sub/**]}}
        jobs:
          a:
            runs-on: self-hosted
            steps:
              - uses: actions/checkout@v4
              - run: echo "saw $(cat sub/file) ${{ github.repository }} ${{ secrets.S }} $USER"
    """
    git.ok("init", "-q")
    git.ok("remote", "add", "origin", "https://example.invalid/acme/widgets")
    write_files(workspace, {".github/workflows/w.yml": workflow})
    commit(git)
    git.ok("checkout", "-qb", "topic")
    write_files(workspace, {"sub/file": "committed"})
    commit(git)
    write_files(workspace, {"sub/file": "edited"})
    line = ["workflow", "--base=main", "--secret=S", workspace / ".github/workflows/w.yml"]
    result = far.ok(*line, "--out=out", cwd=workspace / "sub", env={"S": "hunter2"})
    assert "saw edited acme/widgets *** far" in result.out
    assert (workspace / "sub/out/report.json").exists()


def test_a_submitted_job_outlives_the_login_and_its_results_come_at_wait(far, box, workspace):
    script = f"echo $S >made; echo began; until [ -e {box.home}/go ]; do sleep 0.05; done; exit 4"
    first = far.ok("submit", "lease", "--secret=S=hunter2", "sh", "-c", script).out.strip()
    second = far.ok("submit", *sh("touch second; echo began; sleep 300")).out.strip()
    for job in (first, second):
        wait_until(lambda: "began" in far.ok("logs", job).out)
    assert [job["state"] for job in far.ok("jobs", "--json").json()["jobs"]] == ["running"] * 2
    assert names(workspace) == []
    (box.home / "go").touch()
    far.ok("cancel", second)
    assert far("wait", first, second, cwd="/").returncode == 4
    assert names(workspace) == ["made", "second"]
    assert (workspace / "made").read_text() == "hunter2\n"
    again = far("wait", first)
    assert again.returncode == 4 and "fetch" not in again.err


# The workspace goes


def test_the_working_tree_arrives_with_a_small_git(far, git, workspace):
    git.ok("init", "-q")
    odd = ["a b", "-x", "ü\n*", os.fsdecode(b"\xff")]
    write_files(workspace, {"old": "", ".gitignore": "ignored\n"})
    commit(git)
    write_files(workspace, {name: "" for name in [*odd, "ignored", "gone", "d/e/f", "kind/x"]})
    write_files(workspace, {"run": "#!/bin/sh\n", "same": "one"})
    (workspace / "link").symlink_to("/no/where")
    commit(git)
    git.ok("config", "own.secret", "hidden")
    listing = "find . -name .git -prune -o -printf '%p %y %m %l\\n' | LC_ALL=C sort; cat same"

    def arrives(more=":"):
        ours = subprocess.check_output(["sh", "-c", listing], cwd=workspace)
        expected = ours.replace(b"./ignored f 644 \n", b"")
        theirs = far.ok(*sh(f"{listing}; {more}"))
        assert theirs.stdout.startswith(expected)
        return theirs.stdout.removeprefix(expected).decode()

    state = "git rev-list HEAD; git status -sb; git config own.secret; git fsck --no-dangling"
    assert arrives(state) == git.ok("rev-parse", "HEAD").out + "## main\n"
    before = (workspace / "same").stat()
    (workspace / "same").write_text("two")
    os.utime(workspace / "same", ns=(before.st_atime_ns, before.st_mtime_ns))
    (workspace / "gone").unlink()
    (workspace / "run").chmod(0o600)
    (workspace / "d").chmod(0o750)
    (workspace / "kind/x").unlink()
    (workspace / "kind").rmdir()
    write_files(workspace, {"kind": "", "new/untracked": ""})
    arrives("rm -r d; echo spoiled >.git/HEAD")
    commit(git)
    assert arrives(state) == git.ok("rev-parse", "HEAD").out + "## main\n"


def test_only_changes_travel(relayed, relay, git, workspace):
    git.ok("init", "-q")
    write_files(workspace, {f"d{i % 7}/{i}": os.urandom(3000) for i in range(300)})
    write_files(workspace, {"big": os.urandom(500_000)})
    commit(git)
    relayed.ok(*sh("head -c 500000 /dev/urandom >result"))
    first = relay.sent()
    assert first > 1_400_000
    write_files(workspace, {"d0/0": "edited"})
    git.ok("commit", "-qam", "An edit")
    script = "cat d0/0; wc -c <result; git fsck --no-dangling"
    assert relayed.ok(*sh(script)).out == "edited500000\n"
    running = relayed.start(*sh("echo spoiled >d1/1; echo ready; read x"), stdin=-1)
    running.expect("ready")
    script = "cat d*/* big | cksum; git fsck --no-dangling"
    beside = relayed.ok(*sh(script)).out
    assert beside == subprocess.check_output(["sh", "-c", script], cwd=workspace, text=True)
    assert relay.sent() - first < 150_000


CHANGE = """
    for word; do
        name=${word#*:}; folder=$(dirname $name)
        case $word in remove:*) rm -rf $name; continue; esac
        until mkdir -p $folder 2>/dev/null; do rm -f ${name%%/*} $folder 2>/dev/null; done
        case $word in
        file:*) rm -rf $name; echo $* >$name ;;
        link:*) rm -rf $name; ln -s nowhere $name ;;
        folder:*) rm -rf $name; mkdir $name ;;
        7*) test -L $name || test ! -e $name || chmod ${word%:*} $name ;;
        esac
    done
"""


def test_any_changes_at_both_ends_leave_the_next_copy_exact(far, workspace):
    chooser = random.Random(1)
    paths = ["/".join(chooser.choices("abc", k=chooser.randint(1, 3))) for _ in range(30)]
    kinds = ["file", "file", "link", "folder", "700", "751", "remove"]
    listing = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; grep -r . | sort"

    def changes():
        return [f"{chooser.choice(kinds)}:{path}" for path in chooser.sample(paths, 8)]

    for _ in range(int(os.environ.get("JOBEXEC_TEST_ROUNDS", 4))):
        subprocess.run(["sh", "-c", CHANGE, "sh", *changes()], cwd=workspace, check=True)
        ours = subprocess.check_output(["sh", "-c", listing], cwd=workspace, text=True)
        assert far.ok(*sh(f"{listing}; {CHANGE}"), "sh", *changes()).out == ours


def test_outside_git_the_whole_folder_goes_up_to_a_size(far, workspace):
    write_files(workspace, {"data/a": "x" * 3000, "data/b/c": "x" * 3000, "file": "x" * 2048})
    write_files(workspace, {".gitignore": "*"})
    (workspace / "empty").mkdir()
    assert far.ok(*sh("ls -A")).out.split() == names(workspace)
    result = far(*sh("echo ran"), env={"JOBEXEC_WORKSPACE_LIMIT": "5k"})
    assert (result.returncode, result.out) == (125, "")
    assert "the limit is 5 KiB; the largest parts are data/ (5.9 KiB), file (2 KiB)" in result.err


def test_a_named_workspace_travels_and_a_volume_is_a_path_there(far, box, workspace, tmp_path):
    write_files(workspace, {"sub/file": "ours "})
    write_files(box.home, {"data/file": "theirs"})
    options = ["--workspace=sub:/src", f"-v{box.home}/data:/data", "--cidfile", tmp_path / "id"]
    result = far.ok("run", "--net=host", "--rm", *options, BUSYBOX, "cat", "file", "/data/file")
    assert result.out == "ours theirs"
    assert re.fullmatch("[0-9a-f]{64}", (tmp_path / "id").read_text())


def test_two_jobs_at_once_have_a_copy_each(far, box, workspace):
    first = far.start(*sh("echo 1 >first; echo 1 >both; echo ready; read x; ls"), stdin=-1)
    first.expect("ready")
    assert far.ok(*sh("ls; echo 2 >second; echo 2 >both")).out == ""
    assert first.finish(b"\n").out.split() == ["ready", "both", "first"]
    assert sorted(path.read_text() for path in workspace.glob("both*")) == ["1\n", "2\n"]
    far.ok(*sh("true"))
    assert len(box.copies()) == 2


def test_a_copy_that_is_unused_for_a_month_is_removed(far, box, workspace, tmp_path):
    far.ok(*sh("true"))
    (old,) = box.copies()
    os.utime(old, (0, 0))
    far.ok(*sh("true"), cwd=write_files(tmp_path / "other", {"file": ""}))
    assert len(box.copies()) == 1 and not old.parent.exists()


# Results come back


def test_results_come_back_and_nothing_of_ours_is_lost(far, git, workspace, tmp_path):
    git.ok("init", "-q")
    write_files(workspace, {name: "old" for name in ("same", "both", "deleted", "replaced")})
    write_files(workspace, {".gitignore": "build\nescape\n", "build/stale": "old", "tree/x": "old"})
    (tmp_path / "outside").mkdir()
    (workspace / "escape").symlink_to(tmp_path / "outside")
    script = """
        touch -r same time; printf new >same; touch -r time same; rm -r deleted replaced tree time
        mkdir -p build/empty escape replaced; ln -s /etc link; truncate -s 16M sparse
        for file in both late tree build/stale escape/file replaced/file .git/config ../beside; do
            printf job >$file
        done
        chmod 4755 late; echo ready; read x; exit 1
    """
    job = far.start(*sh(script), stdin=-1)
    job.expect("ready")
    write_files(workspace, {"both": "mine", "late": "mine"})
    result = job.finish(b"\n")
    assert result.returncode == 1
    suffix = re.search(r"both has changed here meanwhile.* is both(\S+) beside it", result.err)[1]
    expected = {"same": "new", "build/stale": "job", "both": "mine", "late": "mine"}
    expected |= {name: "old" for name in ("deleted", "replaced", "tree/x")}
    for spare in ("both{}", "late{}", "tree{}", "escape{}/file", "replaced{}/file"):
        expected[spare.format(suffix)] = "job"
    assert {name: (workspace / name).read_text() for name in expected} == expected
    assert result.err.count("so both are kept") == 6
    assert (workspace / f"late{suffix}").stat().st_mode == 0o100755
    assert os.readlink(workspace / "link") == "/etc" and (workspace / "build/empty").is_dir()
    sparse = (workspace / "sparse").stat()
    assert sparse.st_size == 1 << 24 and sparse.st_blocks < 100
    assert names(tmp_path / "outside") == [] and not (tmp_path / "beside").exists()
    assert "[core]" in (workspace / ".git/config").read_text()


def contents(folder):
    """The text of each file, by its name with ID for a job's id."""
    files = [path for path in folder.iterdir() if path.is_file()]
    named = {re.sub("jobexec-.*", "jobexec-ID", path.name): path.read_text() for path in files}
    assert len(named) == len(files)
    return named


def test_an_ignored_file_that_the_job_never_saw_is_kept(far, git, workspace):
    git.ok("init", "-q")
    caches = {"__pycache__/m.pyc": "old", "cache/CACHEDIR.TAG": "", "cache/v/entry": "old"}
    write_files(workspace, {".gitignore": "*", "out/log": "mine\n", "out/same": "job\n", **caches})
    script = "for f; do mkdir -p ${f%/*}; echo job >>$f; done"
    result = far.ok(*sh(script), "sh", "out/log", "out/same", "__pycache__/m.pyc", "cache/v/entry")
    (notice,) = messages(result)
    assert "out/log was not sent to the job, so both are kept: yours is log.before-" in notice
    kept = {"log": "job\n", "log.before-jobexec-ID": "mine\n", "same": "job\n"}
    assert contents(workspace / "out") == kept
    assert contents(workspace / "__pycache__") == {"m.pyc": "job\n"}
    assert contents(workspace / "cache/v") == {"entry": "job\n"}


def test_earlier_results_are_replaced_unless_they_were_edited(far, git, workspace):
    git.ok("init", "-q")
    write_files(workspace, {".gitignore": "*"})
    build = 'mkdir out; cd out; printf "$0\\0" | tee app >edited; ln -s $0 link; echo a >same'
    assert messages(far.ok(*sh(build), "1")) == []
    assert messages(far.ok(*sh(build), "2")) == []
    (workspace / "out/edited").write_text("mine")
    assert far.ok(*sh(build), "3").err.count("so both are kept") == 1
    kept = {"app": "3\0", "edited": "3\0", "edited.before-jobexec-ID": "mine", "same": "a\n"}
    assert contents(workspace / "out") == kept and os.readlink(workspace / "out/link") == "3"


def test_an_earlier_jobs_log_and_database_can_be_had_again(far, git, workspace):
    git.ok("init", "-q")
    write_files(workspace, {".gitignore": "*"})
    append = sh("mkdir logs; echo $0 >>logs/train; printf 'SQLite format 3\\0%s' $0 >logs/trials")
    far.ok(*append, "first")
    notice = far.ok(*append, "second").err
    header = "SQLite format 3\0"
    assert contents(workspace / "logs") == {"train": "second\n", "trials": f"{header}second"}
    folder = re.search(r"logs/tr.* and 1 more file.* kept for 30 days in (\S+)", notice)[1]
    assert contents(workspace / folder / "logs") == {"train": "first\n", "trials": f"{header}first"}


@pytest.mark.parametrize("maker", ["user", "job"])
def test_a_folder_that_was_renamed_meanwhile_keeps_its_files(far, git, workspace, maker):
    git.ok("init", "-q")
    write_files(workspace, {".gitignore": "*"})
    make = "mkdir -p old/deep; printf 'mine\\0' >old/deep/model"
    if maker == "job":
        far.ok(*sh(make))
    else:
        subprocess.run(["sh", "-c", make], cwd=workspace, check=True)
    job = far.start(*sh("mkdir -p out/deep; printf job | tee out/deep/model; read x"), stdin=-1)
    job.expect("job")
    (workspace / "old").rename(workspace / "out")
    (workspace / "out/notes").touch()
    assert job.finish(b"\n").err.count("so both are kept") == 1
    assert contents(workspace / "out/deep") == {"model": "job", "model.before-jobexec-ID": "mine\0"}


@pytest.mark.parametrize("kind", ["file", "link"])
def test_a_repository_under_another_name_neither_goes_nor_returns(far, git, workspace, kind):
    git.ok("init", "-q", "--separate-git-dir=.repo")
    if kind == "link":
        (workspace / ".git").unlink()
        (workspace / ".git").symlink_to(".repo")
    script = """ls -A >seen; for folder in .repo .GIT GIT~1 sub/.git. .github; do
        mkdir -p $folder; touch $folder/planted; done; touch sub/.git"""
    far.ok("wait", far.ok("submit", *sh(script)).out.strip())
    assert (workspace / "seen").read_text().split() == [".git", "seen"]
    assert list(workspace.rglob("planted")) == [workspace / ".github/planted"]
    assert names(workspace / "sub") == []


def test_out_gives_the_box_no_other_folder_of_ours(far, box, workspace, tmp_path):
    other = write_files(tmp_path / "other", {"key": "mine"})
    (tmp_path / "empty").mkdir()
    far.ok(*sh(f"ln -s {tmp_path}/empty results"))
    batch = ["batch", "--host", "-", "--resume"]
    for words, message in [
        ([*batch, "--out=results"], f"if you mean {tmp_path}/empty, give that path"),
        ([*batch, "--no-workspace", "--out=results/new"], "leads through a link"),
        ([*RUN, "--cidfile=results/id"], "leads through a link"),
        ([*batch, "--out", other], "holds other files"),
        ([*batch, "--out=.."], "holds other files"),
        ([*batch, "--out=.git/results"], "nothing comes back into a .git"),
    ]:
        result = far(*words, input="true\n")
        assert result.returncode == 125 and message in result.err
    assert box.logins() == 1


def test_a_wait_on_the_wrong_machine_loses_nothing(far, box, workspace):
    job = far.ok("submit", *sh("touch made")).out.strip()
    far.ok("logs", "-f", job)
    copies = box.home / ".cache/jobexec/workspaces"
    copies.rename(box.home / "elsewhere")
    result = far("wait", job)
    assert result.returncode == 125 and "it ran on another machine" in result.err
    (box.home / "elsewhere").rename(copies)
    far.ok("wait", job)
    assert names(workspace) == ["made"]


def test_results_come_back_after_a_time_out_and_a_cancel(far, workspace):
    script = 'trap "touch $0; exit" TERM INT; trap "echo user" USR1; echo ready; '
    script += "while :; do sleep 0.05; done"
    assert far(*RUN, "--timeout=3s", "sh", "-c", script, "timed-out").returncode == 124
    job = far.start(*RUN, "sh", "-c", script, "cancelled")
    job.expect("ready")
    job.send_signal(signal.SIGUSR1)
    job.expect("user")
    job.kill_group(signal.SIGINT)
    assert job.finish().returncode == 130
    assert names(workspace) == ["cancelled", "timed-out"]


# Streams


def test_input_and_output_are_whole_and_a_reader_may_leave(far, shell):
    data = os.urandom(3_000_000)
    assert far.ok(*RUN, "-i", "cat", input=data).stdout == data
    result = shell(f"jobexec -H {ADDRESS} lease yes | head -n 1; echo ${{PIPESTATUS[0]}}")
    assert (result.out, result.err) == ("y\n141\n", "")


def test_a_terminal_gets_keys_and_its_size(far):
    job = far.on_terminal(*RUN, "-it", "sh", size=(30, 100))
    job.expect("# ")
    job.send("stty size\n")
    job.expect("30 100\r\n")
    job.resize(40, 120)
    # The interactive shell would survive Ctrl-C, so it is gone before the test's cue is printed.
    job.send("until stty size | grep ^4; do :; done; exec sh -c 'echo $((6 * 7)); exec cat'\n")
    job.expect("40 120\r\n42\r\n")
    job.send("\x03")
    assert job.finish().returncode == 130
    assert far.on_terminal(*RUN, "echo", "plain").finish().out == "plain\r\n"


def test_what_is_typed_for_ssh_is_not_the_jobs(far, box):
    config = box.folder / "ssh_config"
    config.write_text(config.read_text().replace("BatchMode yes", ""))
    (box.folder / "known_hosts").unlink()
    job = far.on_terminal("run", "--rm", "--net=host", "-it", BUSYBOX, "sh")
    job.expect("continue connecting")
    job.send("yes\n")
    job.expect("# ")
    job.send("exit 3\n")
    assert job.finish().returncode == 3


# Faults

ENDLESS = "trap 'touch saved; exit' TERM; echo ready; while :; do sleep 0.05; done"


def test_a_killed_client_ends_its_job(far, engine, name):
    job = far.start(*RUN, "--label", f"test={name}", "sh", "-c", ENDLESS)
    job.expect("ready")
    job.kill()
    wait_until(lambda: not engine.containers(label=f"test={name}"), "the container's end", 30)


@pytest.mark.parametrize("fault, cause", [("cut", "was lost"), ("freeze", "was silent for 3s")])
def test_a_failed_network_ends_the_job_and_keeps_its_results(
    far, relayed, relay, workspace, fault, cause
):
    job = relayed.start(*sh(ENDLESS), env={"JOBEXEC_SILENCE_TIMEOUT": "3s"})
    job.expect("ready")
    getattr(relay, fault)()
    result = job.finish()
    assert result.returncode == 125 and cause in result.err
    assert far("wait", id_to_fetch(result.err)).returncode == 143
    assert names(workspace) == ["saved"]


def test_a_quiet_job_is_not_a_silent_network(far):
    far.ok(*sh("sleep 4"), env={"JOBEXEC_SILENCE_TIMEOUT": "3s"})


def test_a_full_disk_here_leaves_the_results_there(small_disk, far, workspace):
    grow = small_disk(workspace)
    result = far(*sh("echo 1 >a; seq 400000 >large; echo 2 >z"))
    assert result.returncode == 125
    assert f"cannot write {workspace}/large: No space left on device" in result.err
    assert set(names(workspace)) <= {"a", "z"}
    grow()
    assert messages(far.ok("wait", id_to_fetch(result.err))) == []
    assert names(workspace) == ["a", "large", "z"]
    assert (workspace / "large").read_text().endswith("\n400000\n")


def test_a_full_disk_there_runs_nothing(small_disk, start_box, jobexec, workspace, tmp_path):
    small_disk(tmp_path / "cache")
    start_box(XDG_CACHE_HOME=tmp_path / "cache")
    write_files(workspace, {"large": os.urandom(8_000_000), "small": "fits"})
    result = jobexec("-H", ADDRESS, *sh("echo ran"))
    assert (result.returncode, result.out) == (125, "")
    assert "over there: cannot write large: No space left on device" in result.err
    (workspace / "large").unlink()
    assert jobexec.ok("-H", ADDRESS, *sh("cat small")).out == "fits"
