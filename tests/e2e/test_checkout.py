"""The built-in actions/checkout."""

import base64
import http.server
import json
import os
import re
import threading

import pytest
from builtin_support import action, expect, failing, sh, use
from support import GIT_IMAGE, USER, give_to, write_files

pytest_plugins = ["builtin_support"]

LFS_POINTER = {".gitattributes": "*.bin filter=lfs", "b.bin": "version https://git-lfs.github.com"}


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


def test_checkout_of_a_tree_that_takes_several_threads(run, commit, workspace, tmp_path):
    commit(workspace, {f"d{n % 20}/{n}": str(n) for n in range(2100)})
    check = sh('test $(cat d*/* | wc -c) = 7290 -a -z "$(git status --porcelain)"')
    run([use("checkout"), check, sh(f"pwd >{tmp_path}/place")])
    assert not os.path.exists((tmp_path / "place").read_text().strip())


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_git_knows_which_files_of_a_checkout_are_unchanged(run, git, workspace, hashes):
    # The lengths of these names give the index's entries each size of padding.
    files = {"n" * length: "old" for length in range(1, 10)}
    write_files(workspace, files)
    for name in files:
        os.utime(workspace / name, (1000, 1000))
    git.ok("init", "-q", f"--object-format={hashes}")
    git.ok("add", ".")
    git.ok("commit", "-qm", "Start")
    # Unlike `git status`, diff-index believes the index, and reads no file.
    changed = 'git fsck; test "$(git diff-index --name-only HEAD | xargs)" = '
    run([use("checkout"), sh(f"{changed}''; echo new >n; {changed}n")])
    (workspace / "nn").write_text("newer")
    os.utime(workspace / "nn", (1000, 1000))
    os.utime(workspace / "nnn")
    run([use("checkout"), sh(f"{changed}nn")])


def test_checkout_without_a_commit(run, git, workspace):
    write_files(workspace, {"d/a": "1"})
    out = ["--out", "d/o[u]t"]
    run([use("checkout"), sh("test $(ls d) = a -a ! -e .git")], options=out)
    git.ok("init", "-q")
    run([use("checkout"), sh("test \"$(git status -suall)\" = '?? d/a'")], options=out)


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


def test_checkout_has_the_files_that_a_sparse_working_tree_lacks(
    run, commit, git, workspace, tmp_path
):
    commit(tmp_path / "lib", {"c": "3"})
    commit(workspace, {"here/a": "1", "away/b": "2"})
    git.ok("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "lib", "away/lib")
    commit(workspace, {})
    git.ok("submodule", "deinit", "away/lib")
    git.ok("sparse-checkout", "set", "here")
    run([use("checkout", submodules=True), sh("test $(cat here/a away/b away/lib/c) = 123")])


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


# Refs, and the kinds of clone that a user may have.


def state(wanted):
    """A step that compares the branch, the commit's description, and the remote refs."""
    found = """$(git branch --show-current; git describe --tags --exact-match || echo -
        git for-each-ref --format='%(refname:lstrip=2)' refs/remotes)"""
    return sh(f"test \"$(echo {found})\" = '{wanted}'")


def test_a_pushed_tag_is_checked_out_as_a_tag(run, commit, workspace, tmp_path):
    commit(workspace, {"a": "1"}, "moved")
    commit(workspace, {"a": "2"}, "v1")
    write_files(workspace, {"a": "edited"})
    for tag, kind in (("v1", "tag"), ("moved", "commit"), ("new", "commit")):
        (tmp_path / "event").write_text(json.dumps({"ref": f"refs/tags/{tag}"}))
        check = sh(f"test $(cat a) = edited -a $(git cat-file -t {tag}) = {kind}")
        steps = [use("checkout", {"id": "c"}), check, state(tag)]
        steps += [expect("steps.c.outputs.ref", f"refs/tags/{tag}")]
        steps += [use("checkout", ref=tag, fetch_depth=0), check, sh(f"git diff --quiet @ {tag}")]
        run(steps, options=["--event-file", tmp_path / "event"])


def test_the_refs_of_a_pull_request(jobexec, flow, commit, git, workspace, tmp_path):
    commit(tmp_path / "server", {"a": "base"})
    git.ok("clone", "-q", tmp_path / "server", ".")
    other = commit(tmp_path / "server", {"a": "other"})
    git.ok("-C", tmp_path / "server", "update-ref", "refs/pull/12/head", other)
    git.ok("push", "-q", "origin", "main:topic")
    git.ok("switch", "-q", "topic")
    head = commit(workspace, {"a": "topic"})
    write_files(workspace, {"a": "edited"})
    steps = []
    for ref, content, wanted in [
        ("", "edited", "- pull/1/merge"),
        ("refs/pull/1/head", "edited", "- pull/1/head"),
        ("${{ github.head_ref }}", "edited", "topic - origin/topic"),
        ("${{ github.event.pull_request.head.sha }}", "edited", "-"),
        ("refs/pull/12/head", "other", "- pull/12/head"),
        (other, "other", "-"),
    ]:
        steps += [use("checkout", ref=ref), sh(f"test $(cat a) = {content}"), state(wanted)]
    steps += [use("checkout", fetch_depth=0), sh(f"test $(git rev-parse origin/topic) = {head}")]
    path = flow([*steps, *failing(use("checkout", ref="refs/pull/2/head"), "none")])
    path.write_text(path.read_text().replace('"push"', '"pull_request"'))
    assert "no branch or tag 'refs/pull/2/head'" in jobexec.ok("workflow", path).out


def test_a_detached_head_stays_detached(run, commit, git, workspace):
    first = commit(workspace, {"a": "1"})
    commit(workspace, {"a": "2"})
    git.ok("switch", "-q", "--detach", first)
    run([use("checkout"), state("-"), use("checkout", ref="${{ github.ref }}"), state("-")])


@pytest.mark.parametrize("job", [{}, {"container": GIT_IMAGE}], ids=["host", "container"])
def test_without_clean_only_untracked_files_of_the_same_repository_stay(
    run, commit, git, engine, workspace, tmp_path, job
):
    commit(tmp_path / "other", {"o": ""})
    commit(workspace, {"same": "1", "gone": "", "d/e/gone": "", "kept/gone": "", "to-file/f": ""})
    git.ok("branch", "old")
    git.ok("rm", "-rq", "gone", "d", "kept", "to-file")
    commit(workspace, {"to-file": "", "new": ""})

    def has(names):
        return sh(f"test \"$(find * | LC_ALL=C sort | xargs)\" = '{names}'")

    steps = [
        sh("touch early"),
        use("checkout", ref="old", clean=False),
        sh("touch made kept/made added; git add added; mkdir new; touch new/f; echo 2 >same"),
        use("checkout", clean=False),
        has("kept kept/made made new same to-file"),
        sh("test $(cat same) = 1 -a ! -e .git/earlier; git diff --quiet"),
        use("checkout", repository="o/other", clean=False),
        has("o"),
    ]
    for folder in (workspace, tmp_path / "other"):
        give_to(USER, folder)
    options = [f"--repository=o/other={tmp_path}/other"]
    log = run({**job, "steps": steps}, options=options, user=USER)
    assert log.count("so it is emptied") == 2


def test_odd_values_count_as_on_github(run, commit, workspace):
    for content in "123":
        commit(workspace, {"a": content})
    steps = []
    for action_, inputs, count in [
        ("checkout", {"fetch_depth": "", "lfs": "", "submodules": "no", "ssh_strict": False}, 1),
        ("checkout", {"fetch_depth": 2.5}, 2),
        ("checkout", {"fetch_depth": -1}, 3),
        ("checkout", {"fetch_depth": "all"}, 3),
        ("checkout@v1", {}, 3),
    ]:
        steps += [use(action_, **inputs), sh(f"test $(git rev-list --count HEAD) = {count}")]
    steps += [use("checkout", token="t", persist_credentials=""), sh("! grep extra .git/config")]
    assert "'submodules' is 'no', which counts as false" in run(steps)


@pytest.mark.parametrize(
    "options",
    ["--filter=blob:none", "--filter=tree:0 --sparse", "--depth=1", "--depth=2 --filter=blob:none"],
)
def test_what_a_clone_lacks_comes_from_its_origin(run, commit, git, workspace, tmp_path, options):
    server = tmp_path / "ser:ver"
    for number in range(5):
        commit(server, {"d/f": str(number), "top": "old"}, f"v{number}")
    git.ok("-C", server, "branch", "side", "v1")
    git.ok("-C", server, "config", "uploadpack.allowFilter", "true")
    git.ok("clone", "-q", *options.split(), f"file://{server}", ".")
    commit(workspace, {"unpushed": ""})
    write_files(workspace, {"top": "edited"})
    before = snapshot(workspace)

    def whole(count, content="4edited"):
        script = f"git fsck; git log -p >/dev/null; test $(git rev-list --count @) = {count}"
        return sh(f"{script}; test $(cat d/f top) = {content}")

    steps = [use("checkout"), whole(1), use("checkout", fetch_depth=4), whole(4)]
    steps += [use("checkout", ref="side", fetch_depth=2), whole(2, "1old")]
    steps += [use("checkout", fetch_depth=0), whole(6), sh("git diff --quiet v1 origin/side")]
    run(steps)
    assert snapshot(workspace) == before

    server.rename(tmp_path / "unreachable")
    at_hand = [] if "sparse" in options else [use("checkout"), whole(1)]
    log = run([*at_hand, *failing(use("checkout", fetch_depth=0), "all")])
    assert "does not appear to be a git repository" in log


def test_the_project_may_be_a_linked_worktree(run, commit, git, workspace, tmp_path):
    commit(tmp_path / "main", {"a": "main", "d/f": "1"}, "v1")
    git.ok("-C", tmp_path / "main", "worktree", "add", "-qb", "topic", workspace)
    head = commit(workspace, {"a": "topic"})
    git.ok("sparse-checkout", "set", "none")
    write_files(workspace, {"a": "edited"})
    check = f"test $(cat a d/f) = edited1 -a -d .git -a $(git rev-parse @) = {head}; git describe"
    run([use("checkout", fetch_depth=0), sh(check), state("topic - origin/main origin/topic")])
