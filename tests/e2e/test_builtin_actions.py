"""The built-in caches, built-in actions in containers, and the fetching of repositories."""

import hashlib
import os
import re
import shutil
import socket

import pytest
from builtin_support import action, expect, failing, sh, use
from support import BUSYBOX, GIT_IMAGE, ROOT, USER, give_to, wait_until, write_files

pytest_plugins = ["builtin_support"]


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
            use("cache/save", path="deps", key=""),
            use("cache/restore", path="deps", key="none", fail_on_cache_miss="yes"),
            use("cache/restore@v4.1.0", {"id": "old"}, path="deps", key="none"),
            expect("steps.old.outputs.cache-hit", "false"),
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
        use("download-artifact@v5", path="out"),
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
        use("download-artifact@v5", path="/tmp"),
        sh("test $(cat /tmp/linké) = 1 -a $(stat -c %a /tmp) = 1777"),
        use("download-artifact@v5", {"id": "m", "continue-on-error": True}, path="/memory"),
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
