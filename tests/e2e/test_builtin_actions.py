"""The built-in actions and the fetching of repositories, through jobexec workflow."""

import base64
import hashlib
import http.server
import json
import os
import re
import shutil
import socket
import textwrap
import threading

import pytest
from support import BUSYBOX, GIT_IMAGE, ROOT, USER, give_to, wait_until, write_files

LFS_POINTER = {".gitattributes": "*.bin filter=lfs", "b.bin": "version https://git-lfs.github.com"}


def sh(script, **more):
    return {"run": "set -x\n" + textwrap.dedent(script), **more}


def use(action, step=None, **inputs):
    """A step of actions/ACTION; an underscore in an input's name stands for a hyphen."""
    given = {key.replace("_", "-"): value for key, value in inputs.items()}
    return {"uses": f"actions/{action}@v4", "with": given, **(step or {})}


def expect(expression, value):
    return sh(f"test '${{{{ {expression} }}}}' = '{value}'")


def failing(step, id):
    return [{**step, "id": id, "continue-on-error": True}, expect(f"steps.{id}.outcome", "failure")]


@pytest.fixture
def flow(tmp_path):
    """flow(STEPS or JOB, ...) writes a workflow whose jobs run in turn, outside the checkout."""

    def write(*jobs):
        document = {"on": "push", "jobs": {}}
        for number, job in enumerate(jobs):
            job = job if isinstance(job, dict) else {"steps": job}
            needs = {"needs": f"j{number - 1}"} if number else {}
            document["jobs"][f"j{number}"] = {"runs-on": "self-hosted", **needs, **job}
        (tmp_path / "flow.yml").write_text(json.dumps(document))
        return tmp_path / "flow.yml"

    return write


@pytest.fixture
def run(jobexec, flow):
    def run_jobs(*jobs, options=(), **how):
        result = jobexec.ok("workflow", flow(*jobs), *options, **how)
        return result.out + result.err

    return run_jobs


@pytest.fixture
def commit(git):
    def make(folder, files, tag=None):
        write_files(folder, files)
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "change"]):
            git.ok("-C", folder, *words)
        if tag:
            git.ok("-C", folder, "tag", "-am", tag, tag)
        return git.ok("-C", folder, "rev-parse", "HEAD").out.strip()

    return make


def snapshot(folder):
    stats = {path: path.lstat() for path in folder.rglob("*")}
    return {path: (stat.st_ctime_ns, stat.st_nlink) for path, stat in stats.items()}


def test_checkout_gives_the_working_tree(run, commit, git, workspace):
    first = commit(workspace, {"a": "1", "gone": "1", ".gitignore": "ignored", "d/f": "1"}, "v1")
    git.ok("branch", "side")
    (workspace / "link").symlink_to("/nowhere")
    head = commit(workspace, {"a": "2", "bin/tool": "#!/bin/sh\n"})
    write_files(workspace, {"a": "3", "new é\nline": "", "ignored": ""})
    (workspace / "gone").unlink()
    before = snapshot(workspace)
    log = run(
        [
            use("checkout", {"id": "c"}),
            expect("steps.c.outputs.commit", head),
            sh(
                """
                test "$(cat a)" = 3 -a -L link -a ! -e ignored -a -e "$(printf 'new é\\nline')"
                bin/tool
                test "$(git diff-index --name-status HEAD | xargs)" = 'M a D gone'
                test $(git rev-list --all --count) = 1
                test $(git rev-parse --abbrev-ref @{u}) = origin/main
                git fsck; test ! -e .git/objects/info/alternates
                case $(git remote get-url origin) in https://*) ;; *) exit 1; esac
                echo changed | tee a d/f; git commit -qam job; git gc -q
                """
            ),
            use("checkout", ref="v1", path="old/tag"),
            use("checkout", ref=first, path="old/commit", sparse_checkout="other"),
            use("checkout", ref="side", path="old/all", fetch_depth=0),
            sh(
                """
                test "$(cat old/*/a) $(git -C old/tag describe)" = '111 v1' -a ! -e old/commit/d
                cd old/all; test -z "$(git status --porcelain)"
                test "$(git branch --show-current) $(git rev-list --count origin/main)" = 'side 2'
                """
            ),
            use("checkout", clean=False, fetch_depth=2, fetch_tags=True),
            sh('test "$(cat a) $(git describe --abbrev=0)" = "3 v1" -a -d old; ln -s .. out'),
            *failing(use("checkout", path="out/x"), "escape"),
            *failing(use("checkout", ref="--upload-pack=x"), "ref"),
            *failing(use("checkout", ssh_key="k"), "key"),
            use("checkout", fetch_dept=0),
            sh("test ! -e old"),
        ]
    )
    for cause in ("outside the workspace", "no branch or tag", "'ssh-key'", "mean 'fetch-depth'"):
        assert cause in log
    assert snapshot(workspace) == before


def test_checkout_of_stand_ins_and_submodules(run, commit, git, workspace, tmp_path):
    def add_submodule(folder, source, path):
        git.ok("-C", folder, "-c", "protocol.file.allow=always", "submodule", "add", source, path)

    commit(tmp_path / "inner", {"i": "inner"})
    commit(tmp_path / "lib", {"l": "old"}, "v1")
    add_submodule(tmp_path / "lib", tmp_path / "inner", "inner")
    commit(tmp_path / "lib", {"l": "new", **LFS_POINTER})
    commit(workspace, {"a": ""})
    add_submodule(workspace, tmp_path / "lib", "lib")
    commit(workspace, {})
    write_files(tmp_path, {"workspace/lib/l": "edited", "plain/p": "plain"})
    run(
        [
            use("checkout"),
            sh('test -d lib -a -z "$(ls -A lib)"'),
            use("checkout", submodules=True),
            sh('test "$(cat lib/l)" = edited -a ! -e lib/inner/i; git submodule | grep "^ "'),
            use("checkout", submodules="recursive"),
            use("checkout", repository="o/url", path="1", ref="v1", token="t0ken", lfs=True),
            *failing(use("checkout", repository="o/url", path="2", lfs=True), "pointers"),
            use(
                "checkout", repository="o/url", path="2", submodules=True, persist_credentials=False
            ),
            use("checkout", repository="O/Plain", path="3"),
            sh(
                """
                test "$(cat lib/inner/i 1/l 2/l 2/inner/i 3/p)" = inneroldnewinnerplain
                git -C 1 config --get-regexp extraheader >/dev/null
                test -z "$(git -C 2 config --get-regexp extraheader)"
                """
            ),
        ],
        options=[
            f"--repository=o/url=file://{tmp_path}/lib",
            f"--repository=o/plain={tmp_path}/plain",
        ],
    )


def test_a_relative_submodule_starts_from_the_origin(run, commit, git, workspace, tmp_path):
    commit(tmp_path / "server/lib", {"l": "served"})
    commit(workspace, {"a": ""})
    git.ok("remote", "add", "origin", tmp_path / "server/main")
    git.ok("-c", "protocol.file.allow=always", "submodule", "add", "../lib")
    commit(workspace, {})
    git.ok("submodule", "deinit", "lib")
    run([use("checkout", submodules=True), sh("test $(cat lib/l) = served")])


@pytest.fixture
def git_server(git, tmp_path):
    """The address at which tmp_path/served is served to those who have the token s3cret."""
    login = base64.b64encode(b"x-access-token:s3cret").decode()

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            given = self.headers.get_all("Authorization")
            if given not in ([f"basic {login}"], [f"Basic {login}"]):
                return self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
            path, _, query = self.path.partition("?")
            request = {
                "GIT_PROJECT_ROOT": tmp_path / "served",
                "GIT_HTTP_EXPORT_ALL": 1,
                "GIT_PROTOCOL": self.headers["Git-Protocol"],
                "CONTENT_TYPE": self.headers["Content-Type"],
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
            }
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            reply = git.ok("http-backend", env=request, input=body).stdout
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        do_GET = do_POST = answer

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_checkout_from_a_server_that_wants_a_token(run, commit, git_server, tmp_path):
    commit(tmp_path / "served/o/r", {"f": "private"})
    remote = {"repository": "o/r", "github_server_url": git_server}
    log = run(
        [
            *failing(use("checkout", **remote, token="wrong"), "wrong"),
            use("checkout", **remote),
            sh("test $(cat f) = private; git fetch; cat .git/config"),
        ],
        options=["--secret=GITHUB_TOKEN=s3cret"],
    )
    assert "basic " in log and base64.b64encode(b"x-access-token:s3cret").decode() not in log


def test_checkout_of_a_tree_that_takes_several_threads(run, commit, workspace):
    commit(workspace, {f"d{n % 7}/{n}": str(n) for n in range(2100)})
    check = sh('test $(cat d*/* | wc -c) = 7290 -a -z "$(git status --porcelain)"')
    run([use("checkout"), check])


def test_checkout_without_a_commit(run, git, workspace):
    write_files(workspace, {"d/a": "1"})
    out = ["--out", "d/o[u]t"]
    run([use("checkout"), sh("test $(ls d) = a -a ! -e .git")], options=out)
    git.ok("init", "-q")
    run([use("checkout"), sh("test \"$(git status -suall)\" = '?? d/a'")], options=out)


def test_artifacts(run, tmp_path):
    write_files(tmp_path, {"victim/kept": "kept"})
    log = run(
        [
            sh(
                """
                mkdir -p out/a/deep out/b; cd out; echo 1 >a/deep/x.log; echo 2 >b/y.log
                touch a/.hidden a/skip.tmp ../a:b; chmod 755 b/y.log; ln -s ../b/y.log a/linked
                mkfifo a/pipe; ln -s nowhere a/dangling
                """
            ),
            use("upload-artifact", name="logs-all", path="out/a\nout/b/*.log\n!**/*.tmp"),
            use("upload-artifact", {"id": "one"}, name="logs-one", path="out/a/deep/x.log"),
            use("download-artifact", artifact_ids="${{ steps.one.outputs.artifact-id }}"),
            sh("test -f x.log"),
            use("upload-artifact", path="out/b"),
            *failing(use("upload-artifact", path="out/a"), "twice"),
            use("upload-artifact", path="out/a/.*", overwrite=True, include_hidden_files=True),
            use("upload-artifact", name="empty", path="none"),
            *failing(
                use("upload-artifact", name="e", path="none", if_no_files_found="error"), "none"
            ),
            *failing(use("upload-artifact", name="../up", path="out"), "name"),
            *failing(use("upload-artifact", name="colon", path="a:b"), "colon"),
        ],
        [
            sh(f"mkdir named; ln -s {tmp_path}/victim named/a; ln -s {tmp_path}/victim/kept x.log"),
            use("download-artifact", name="logs-all", path="named"),
            use("download-artifact", name="logs-one"),
            use("download-artifact", path="every"),
            use("download-artifact", pattern="{logs-o*,art*}", path="merged", merge_multiple=True),
            sh(
                """
                list() { (cd $1; find . ! -type d | LC_ALL=C sort | xargs); }
                test "$(list named)" = './a/deep/x.log ./a/linked ./b/y.log'
                test "$(cat named/a/linked x.log | xargs)" = '2 1' -a ! -x named/b/y.log
                test "$(ls every | xargs)" = 'artifact logs-all logs-one'
                test "$(list merged)" = './.hidden ./x.log'
                """
            ),
            *failing(use("download-artifact", name="empty"), "missing"),
            *failing(use("download-artifact", run_id="0"), "other"),
            sh(f"echo x >> $(find {tmp_path}/out -path '*logs-one*' -name x.log)"),
            *failing(use("download-artifact", name="logs-one"), "changed"),
        ],
        options=["--out", tmp_path / "out"],
    )
    for cause in (
        "already has an artifact",
        "Warning: No files",
        "no artifact 'empty'",
        "has changed",
    ):
        assert cause in log
    assert [(path.name, path.read_text()) for path in (tmp_path / "victim").iterdir()] == [
        ("kept", "kept")
    ]


def test_a_resumed_job_replaces_its_own_artifact(jobexec, flow, tmp_path):
    def upload(name):
        return [sh("echo $GITHUB_RUN_ATTEMPT >f"), use("upload-artifact", name=name, path="f")]

    path = flow(
        upload("first"),
        [*upload("second"), sh("test $GITHUB_RUN_ATTEMPT = 2")],
        [use("download-artifact"), sh('test "$(cat first/f second/f | xargs)" = "1 2"')],
    )
    assert jobexec("workflow", path, "--out", tmp_path / "out").returncode == 1
    jobexec.ok("workflow", path, "--out", tmp_path / "out", "--resume")


def test_a_time_out_does_not_wait_for_hash_files(jobexec, flow):
    steps = [sh("truncate -s 1T huge"), sh("echo ${{ hashFiles('huge') }}")]
    last = sh("echo is-${{ job.status }}", **{"if": "cancelled()"})
    result = jobexec("workflow", flow({"timeout-minutes": 0.05, "steps": [*steps, last]}))
    assert result.returncode == 1 and "timed out" in result.err and "is-cancelled" in result.out


def test_cache_lasts_between_runs(run, tmp_path):
    def cache(key, **more):
        paths = "deps\n${{ runner.temp }}/t\n**/*.o\n!deps/junk"
        return use("cache", {"id": "c"}, path=paths, key=key, **more)

    def restored(key, hit, content, **more):
        check = sh(f'test "$(cat deps/tool $RUNNER_TEMP/t 2>/dev/null | xargs)" = "{content}"')
        return [cache(key, **more), expect("steps.c.outputs.cache-hit", hit), check]

    def fill(word):
        return sh(
            f"""
            mkdir -p deps/empty src; echo {word} | tee deps/tool deps/junk src/a.o $RUNNER_TEMP/t
            chmod 755 deps/tool; touch -d @1000 src/a.o; ln -sf /nowhere deps/link
            """
        )

    run(
        [*restored("k-${{ hashFiles('src/*') }}1", "", ""), fill("one")],
        [*restored("k-2", "false", "one one", restore_keys="none\nk-"), fill("two")],
        {"continue-on-error": True, "steps": [cache("failed"), fill("three"), sh("false")]},
    )
    run(
        [
            *restored("k-1", "true", "one one"),
            sh(
                """
                test -x deps/tool -a -L deps/link -a -d deps/empty -a ! -e deps/junk
                test $(stat -c %Y src/a.o) = 1000
                """
            ),
        ],
        restored("k-3", "false", "two two", restore_keys="k-"),
        [
            *restored("k-2", "true", "", lookup_only=True),
            *failing(cache("failed", fail_on_cache_miss=True), "miss"),
            *failing(
                use("cache/restore", path="other", key="k-1", fail_on_cache_miss=True), "path"
            ),
            *failing(cache("a,b"), "comma"),
        ],
    )


def test_cache_is_bounded_and_drops_damage(run, env):
    def save(key, size="400k"):
        return [sh(f"head -c {size} /dev/zero >f"), use("cache/save", path="f", key=key)]

    def found(key, hit):
        step = use("cache/restore", {"id": f"{key}{hit}"}, path="f", key=key)
        return [step, expect(f"steps.{key}{hit}.outputs.cache-hit", hit)]

    env["JOBEXEC_CACHE_SIZE"] = "1m"
    log = run(
        [*save("a"), *save("b"), *found("a", "true"), *save("c"), *save("huge", "2M")],
        [*found("a", "true"), *found("b", ""), *found("c", "true"), *found("huge", "")],
        [
            sh("truncate -s 1 $XDG_CACHE_HOME/jobexec/caches-v1/*/files/0"),
            *found("a", ""),
            sh("test ! -e f"),
        ],
    )
    assert "larger than the whole cache" in log and "incomplete" in log


@pytest.mark.core
def test_in_a_container_paths_are_the_containers(run, engine, tmp_path):
    write_files(tmp_path, {"private": "of the host"})
    give_to(USER, tmp_path / "workspace")
    paths = "~/c\n/tmp/c\nc"
    run(
        {
            "container": BUSYBOX,
            "steps": [
                use("cache", path=paths, key="k"),
                sh(
                    f"""
                    mkdir up; umask 077; mkdir -p ~/c /tmp/c c /srv/real; ln -s /srv/real /report
                    echo 1 | tee ~/c/f /tmp/c/f c/f /srv/real/r
                    ln -s {tmp_path}/private up/stolen; ln -s $PWD/c/f up/own
                    ln -s ../../../../../../../../../..{tmp_path} up/folder
                    """
                ),
                use("upload-artifact", name="up", path="up"),
                expect(
                    "hashFiles('up')", hashlib.sha256(hashlib.sha256(b"1\n").digest()).hexdigest()
                ),
                use("upload-artifact", name="report", path="/report/*\n/report/none"),
            ],
        },
        {
            "container": {"image": BUSYBOX, "options": "--user 4321"},
            "steps": [
                use("cache/restore", path=paths, key="k"),
                use("download-artifact", path="/tmp/got"),
                sh(
                    """
                    test "$(cat ~/c/f /tmp/c/f c/f | xargs)" = '1 1 1'
                    test "$(cd /tmp/got; find . -type f | sort | xargs)" = './report/r ./up/own'
                    touch /tmp/c/f /tmp/got/new c/f; test $(stat -c %a /tmp) = 1777
                    """
                ),
            ],
        },
        user=USER,
    )


def test_a_container_can_use_the_checkouts_git(run, commit, engine, workspace):
    head = commit(workspace, {"a": "1"})
    check = sh(f"git fsck; test $(git rev-parse HEAD) = {head}; git diff-index --quiet HEAD")
    guest = {"image": GIT_IMAGE, "options": "--user 4321"}
    run(*({"container": box, "steps": [use("checkout"), check]} for box in (GIT_IMAGE, guest)))


def action(word):
    return {
        "action.yml": f"runs: {{using: composite, steps: [{{shell: sh, run: echo is-{word}}}]}}"
    }


def test_actions_are_fetched_by_commit(run, jobexec, flow, commit, tmp_path):
    source = tmp_path / "source"
    first = commit(source, action("first"), "v1")
    commit(source, action("second"))
    write_files(source, action("edited"))

    def words(*refs, location=f"file://{source}"):
        log = run(
            [{"uses": f"o/a@{ref}"} for ref in refs], options=[f"--repository=o/a={location}"]
        )
        return re.findall(r"\] is-(\w+)", log) + re.findall(r"o/a@(\w+) cannot be looked up", log)

    path = flow([{"uses": "o/a@main"}])
    racers = [
        jobexec.start("workflow", path, f"--repository=o/a=file://{source}") for _ in range(2)
    ]
    assert [racer.finish().returncode for racer in racers] == [0, 0]
    assert words("v1", "main", first) == ["first", "second", "first"]
    assert words("v1", "main", location=source) == ["first", "edited"]
    commit(source, action("third"))
    assert words("main") == ["third"]
    result = jobexec("workflow", flow([{"uses": "o/a@v9"}]), f"--repository=o/a={source}")
    assert result.returncode != 0 and "no branch or tag 'v9'" in result.out + result.err
    source.rename(tmp_path / "unreachable")
    assert words("main", first) == ["third", "first", "main"]


@pytest.mark.parametrize("signal", [15, 9])
def test_a_stalled_fetch_ends_with_the_run(jobexec, flow, tmp_path, signal):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/r"
        path = flow([use("checkout", repository="o/r")])
        process = jobexec.start("workflow", path, f"--repository=o/r={url}")
        with server.accept()[0] as connection:
            os.kill(process.pid, signal)
            connection.settimeout(60)
            wait_until(lambda: not connection.recv(65536))
    assert process.finish().returncode in (128 + signal, -signal)


# A volume inside the workspace.

WORK = "/__w/workspace/workspace"


def digest(content):
    return hashlib.sha256(hashlib.sha256(content).digest()).hexdigest()


@pytest.mark.core
@pytest.mark.parametrize("kind", ["bind", "named", "image"])
def test_a_volume_in_the_workspace_stays_mounted_and_is_seen(
    run, commit, build_image, name, workspace, tmp_path, kind
):
    commit(workspace, {"a": "", "out/tracked": "", "out/results/old": "of the commit"})
    kept = write_files(tmp_path / "kept", {"old": "precious"})
    (tmp_path / "settings").write_text("mine")
    for folder in (workspace, kept):
        give_to(USER, folder)
    box = {"image": BUSYBOX, "volumes": [f"{tmp_path}/settings:{WORK}/a"]}
    if kind == "bind":
        box["volumes"].append(f"{kept}:{WORK}/out/results")
    elif kind == "named":
        box["options"] = f"-v {name}:{WORK}/out/results"
    else:
        box["image"] = build_image(f"VOLUME {WORK}/out/results")
    steps = [
        sh("test -e out/results/old || printf precious >out/results/old; touch out/junk"),
        use("checkout"),
        sh(
            """
            grep -q /out/results /proc/mounts; test -e out/tracked -a ! -e out/junk
            test "$(cat out/results/old a)" = preciousmine
            umask 077; echo 1 >out/results/new
            """
        ),
        expect("hashFiles('**/new')", digest(b"1\n")),
        use("upload-artifact", path="out"),
        use("cache/save", path="out", key="k"),
        sh("rm out/results/new out/tracked"),
        use("download-artifact", path="out"),
        sh("test -e out/tracked; rm out/results/new out/tracked"),
        use("cache/restore", path="out", key="k"),
        sh("test -e out/tracked -a $(stat -c %a out/results/new) = 600"),
    ]
    log = run({"container": box, "steps": steps}, user=USER)
    assert f"The volume at {WORK}/out/results hides" in log
    if kind == "bind":
        assert {path.name: path.read_text() for path in kept.iterdir()} == {
            "old": "precious",
            "new": "1\n",
        }
        assert kept.owner() == USER.pw_name


@pytest.mark.core
def test_checkout_into_a_volume_replaces_nothing(run, jobexec, flow, commit, workspace, tmp_path):
    commit(workspace, {"d/code": "1", "local/action.yml": action("local")["action.yml"]})
    kept = write_files(tmp_path / "kept", {"d/data": "precious"})
    (kept / "d").chmod(0o700)
    job = {
        "container": {"image": GIT_IMAGE, "volumes": [f"{kept}:{WORK}"]},
        "steps": [
            use("checkout"),
            {"uses": "./local"},
            sh("test $(git rev-parse HEAD) = $GITHUB_SHA; cat d/code >>result"),
        ],
    }
    run(job, job)
    assert (kept / "result").read_text() == "11" and (kept / "d").stat().st_mode & 0o777 == 0o700

    def refusal():
        result = jobexec("workflow", flow(job))
        assert result.returncode == 1
        return result.out + result.err

    write_files(workspace, {"d/code": "2"})
    assert f"would replace {WORK}/d/code" in refusal()
    commit(workspace, {"d/code": "1", "more": ""})
    assert f"would replace {WORK}/.git" in refusal()
    assert (kept / "d/data").read_text() + (kept / "d/code").read_text() == "precious1"


@pytest.mark.core
def test_a_copy_through_the_engine_loses_nothing(run, engine):
    steps = [
        sh("mkdir up; echo 1 >/srv/real; ln -s /srv/real up/linké; ln -s / up/all", shell="sh"),
        use("upload-artifact", path="up"),
        use("download-artifact", path="/tmp"),
        sh("test $(cat /tmp/linké) = 1 -a $(stat -c %a /tmp) = 1777"),
        use("download-artifact", {"id": "m", "continue-on-error": True}, path="/memory"),
        sh("test ${{ steps.m.outcome }} = failure -o -e /memory/linké"),
    ]
    box = {"image": BUSYBOX, "options": "--tmpfs /memory -v /srv"}
    assert "up/all is left out" in run({"container": box, "steps": steps})


def test_a_time_out_ends_a_copy_through_the_engine(run, engine):
    slow = use("upload-artifact", {"timeout-minutes": 0.02}, path="/tmp/huge")
    steps = [sh("truncate -s 1000000000000 /tmp/huge"), *failing(slow, "slow")]
    assert "timed out" in run({"container": BUSYBOX, "steps": steps})


def test_a_context_that_is_larger_than_any_buffer_is_built(run, engine, workspace):
    content = os.urandom(20 << 20)
    dockerfile = f'FROM {BUSYBOX}\nCOPY . /context\nCMD ["sha256sum", "/context/dé/big"]\n'
    write_files(workspace, {"local/Dockerfile": dockerfile, "local/dé/big": content})
    assert hashlib.sha256(content).hexdigest() in run([use("checkout"), {"uses": "./local"}])


# The tree as it was at the start.


def test_every_job_gets_the_tree_as_it_was_at_the_start(run, commit, git, workspace, tmp_path):
    commit(tmp_path / "lib", {"l": "old"})
    commit(tmp_path / "other", action("old"))
    write_files(tmp_path / "plain", {"p": "old"})
    commit(workspace, {"a": "new", "only-there": "", "local/action.yml": "broken"})
    git.ok("branch", "side")
    git.ok("rm", "only-there")
    git.ok("config", "filter.caps.smudge", "tr a-z A-Z")
    git.ok("config", "filter.caps.clean", "tr A-Z a-z")
    git.ok("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "lib")
    files = {"a": "old", "d/tool": "#!/bin/sh\n", "edited": "", "gone": "", "caps": "OLD"}
    files["local/action.yml"] = action("old")["action.yml"]
    head = commit(workspace, {**files, ".gitattributes": "caps filter=caps"})
    write_files(workspace, {"edited": "old", "untracked": "old"})
    (workspace / "gone").unlink()
    meddle = sh(
        f"""
        cd {workspace}; git stash -qu; git checkout -q side; git branch -f main side
        for f in edited untracked gone later lib/l ../plain/p; do echo new >$f; done
        cd ../other; git checkout -qb side; sed -i s/old/new/ action.yml
        """
    )
    steps = [
        use("checkout", ref="main", submodules=True),
        use("checkout", repository="o/plain", path="plain"),
        {"uses": "./local"},
        {"uses": "o/other@main"},
        sh(
            f"""
            test $(cat a edited untracked lib/l plain/p caps) = oldoldoldoldoldOLD; d/tool
            test ! -e gone -a ! -e later -a ! -e only-there
            test "$(git rev-parse HEAD) $GITHUB_SHA" = '{head} {head}'
            """
        ),
    ]
    stand_ins = [f"--repository=o/{name}={tmp_path}/{name}" for name in ("plain", "other")]
    log = run([meddle], steps, options=stand_ins)
    assert re.findall(r"\] is-(\w+)", log) == ["old", "old"]


def test_a_checkout_inside_an_action_gets_the_runs_commit(run, commit, workspace, tmp_path):
    manifest = "runs: {using: composite, steps: [{uses: actions/checkout@v4}]}"
    write_files(tmp_path / "setup", {"action.yml": manifest})
    commit(workspace, {"a": "old"})
    run(
        [sh(f"cd {workspace}; echo new >a; git commit -qam later")],
        [{"uses": "o/setup@v1"}, sh("test $(cat a) = old -a $(git rev-parse HEAD) = $GITHUB_SHA")],
        options=[f"--repository=o/setup={tmp_path}/setup"],
    )


def test_a_run_with_no_checkout_copies_nothing(run, workspace):
    write_files(workspace, {"data-set": ""})
    run([sh('test -z "$(find $TMPDIR -name data-set)"')])


def test_checkout_has_the_files_that_a_sparse_working_tree_lacks(run, commit, git, workspace):
    commit(workspace, {"here/a": "1", "away/b": "2"})
    git.ok("sparse-checkout", "set", "here")
    run([use("checkout"), sh("test $(cat here/a away/b) = 12")])


def test_checkout_refuses_pointers_in_place_of_large_files(run, commit, workspace):
    commit(workspace, {"a.bin": "data", **LFS_POINTER})
    assert "b.bin" in run(failing(use("checkout", lfs=True), "pointer"))
    write_files(workspace, {"b.bin": "data"})
    run([use("checkout", lfs=True)])


def test_checkout_leaves_the_file_of_secrets_out(run, git, workspace):
    write_files(workspace, {"a": "", ".secrets": "TOKEN=s3cret"})
    steps = [use("checkout"), sh("test -e a -a ! -e .secrets")]
    run(steps, options=["--secret-file=.secrets"])
    git.ok("init", "-q")
    run(steps, options=["--secret-file=.secrets"])


def test_a_login_in_an_address_never_reaches_the_job(
    run, commit, git, git_server, workspace, tmp_path
):
    served = git_server.replace("//", "//x-access-token:s3cret@")
    commit(tmp_path / "served/o/lib", {"l": "private"})
    commit(workspace, {"a": ""})
    git.ok("remote", "add", "origin", f"{served}/o/main")
    for path in ("here", "fetched"):
        git.ok("-c", "credential.helper=", "submodule", "add", "../lib", path)
    commit(workspace, {})
    git.ok("submodule", "deinit", "fetched")
    run(
        [
            use("checkout", submodules=True),
            use("checkout", repository="o/lib", path="other"),
            sh("test $(cat */l) = privateprivateprivate; test -z \"$(grep -rl s3cret .)\""),
        ],
        options=[f"--repository=o/lib={served}/o/lib"],
    )


# What a cache keeps.


def test_a_cache_is_restored_whole_or_not_at_all(run, tmp_path):
    deps = tmp_path / "disk/deps"
    deps.mkdir(parents=True)
    fill = sh(f"cd {deps}; echo new | tee a b; mkdir d; yes | head -c 2000000 >d/big")
    run([fill, use("cache/save", path=str(deps), key="k-1")])
    mount = f'mount -t tmpfs -o size=1m none {deps.parent}; exec "$@"'
    log = run(
        [
            sh(f"mkdir {deps}; echo old >{deps}/a"),
            use("cache", path=str(deps), key="k-2", restore_keys="k-"),
            sh(f'cd {deps}; test "$(ls -A) $(cat a)" = "a old"'),
        ],
        wrap=["unshare", "--mount", "sh", "-ec", mount, "sh"],
    )
    assert "No space left" in log


@pytest.mark.core
def test_a_restore_that_cannot_be_undone_fails_and_is_not_saved(run, engine, name):
    def job(*steps, options=""):
        return {"container": {"image": BUSYBOX, "options": options}, "steps": list(steps)}

    small = f"--mount=source={name},target=/deps,volume-opt=type=tmpfs,volume-opt=device=none"
    # Podman drops a volume's options, and Docker cannot copy into --tmpfs.
    small = "--tmpfs=/deps:size=1m" if engine.kind == "podman" else f"{small},volume-opt=o=size=1m"
    log = run(
        job(
            sh("mkdir /deps; echo >/deps/a; yes | head -c 2000000 >/deps/big"),
            use("cache/save", path="/deps", key="k-1"),
        ),
        job(
            *failing(use("cache", path="/deps", key="k-2", restore_keys="k-"), "half"),
            options=small,
        ),
    )
    assert "no space left" in log.lower() and "Saved the cache 'k-2'" not in log


@pytest.mark.parametrize("place", ["host", "container"])
def test_a_cache_keeps_hard_links_holes_and_modes(run, request, env, workspace, tmp_path, place):
    top, job = "deps", {}
    if place == "container":
        request.getfixturevalue("engine")
        top, job = "/tmp/deps", {"container": BUSYBOX}
    fill = f"""
        mkdir -p {top}/ro more; cd {top}; yes | head -c 600000 >ro/f; chmod 666 ro/f
        ln ro/f 1; ln ro/f 2; chmod 555 ro; truncate -s 100M sparse; echo end >>sparse
        """
    check = f"""
        cd {top}; test 1 -ef ro/f -a 2 -ef ro/f -a "$(stat -c %a ro ro/f | xargs)" = '555 666'
        test $(tail -c 4 sparse) = end -a $(stat -c %s sparse) = 104857604
        """
    if place == "host":
        fill += "ln 1 ../more/3"
        check += "test 1 -ef ../more/3 -a $(stat -c %b sparse) -lt 100"
    paths = f"{top}\nmore"
    restore = use("cache/restore", path=paths, key="k", fail_on_cache_miss=True)
    env["JOBEXEC_CACHE_SIZE"] = "1m"
    give_to(USER, workspace)
    run(
        {**job, "steps": [sh(fill), use("cache/save", path=paths, key="k")]},
        {**job, "steps": [restore, sh(check), restore, sh(check)]},
        user=USER,
    )


def test_a_cache_of_the_first_release_is_restored(run, env):
    shutil.copytree(ROOT / "tests/stored-caches/version-1", f"{env['XDG_CACHE_HOME']}/jobexec")
    for keys in ({"key": "old-1"}, {"key": "none", "restore_keys": "old-"}):
        restore = use("cache/restore", path="deps\nsingle", fail_on_cache_miss=True, **keys)
        run([restore, sh('test "$(cat deps/d/f single | xargs)" = "1 2"')])


def test_a_key_with_the_commit_covers_uncommitted_changes(run, commit, workspace):
    def built(hit, source):
        step = use("cache", {"id": "c"}, path="built", key="build-${{ github.sha }}")
        build = sh(f"test -e built || cp source built; test $(cat built) = {source}")
        run([use("checkout"), step, expect("steps.c.outputs.cache-hit", hit), build])

    commit(workspace, {"source": "1"})
    built("", "1")
    built("true", "1")
    write_files(workspace, {"source": "22"})
    built("", "22")
    built("true", "22")


def test_two_projects_of_one_name_share_no_cache(run, tmp_path):
    (tmp_path / "other/workspace").mkdir(parents=True)
    steps = [use("cache", path="f", key="k"), sh("test ! -e f; touch f")]
    run(steps)
    run(steps, cwd=tmp_path / "other/workspace")


def test_a_time_out_does_not_wait_for_an_inputs_default(jobexec, flow, workspace):
    manifest = """
        inputs: {key: {default: "${{ hashFiles('huge') }}"}}
        runs: {using: composite, steps: []}
        """
    write_files(workspace, {"local/action.yml": manifest})
    slow = {"uses": "./local", "timeout-minutes": 0.01}
    result = jobexec("workflow", flow([use("checkout"), sh("truncate -s 1T huge"), slow]))
    assert result.returncode == 1 and "timed out" in result.out + result.err
