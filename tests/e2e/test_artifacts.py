"""The built-in upload-artifact, its merge, and download-artifact."""

from builtin_support import expect, failing, sh, use
from support import write_files

pytest_plugins = ["builtin_support"]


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
            use("download-artifact@v5", artifact_ids="${{ steps.one.outputs.artifact-id }}"),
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
            *failing(use("download-artifact", run_id="0", github_token=""), "other"),
            sh(f"echo x >> $(find {tmp_path}/out -path '*logs-one*' -name x.log)"),
            use("download-artifact@v7", name="logs-one"),
            *failing(use("download-artifact@v8", name="logs-one"), "changed"),
        ],
        options=["--out", tmp_path / "out"],
    )
    for cause in (
        "already has an artifact",
        "Warning: No files",
        "no artifact 'empty'",
        "Warning: the artifact 'logs-one' has changed",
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


def tree(folder, wanted):
    """A step that compares the files below a folder, as PATH:CONTENT in sorted order."""
    found = f"$(cd {folder}; grep -r '' | LC_ALL=C sort | xargs)"
    return sh(f"test \"{found}\" = '{wanted}'")


def upload(name, files, action="upload-artifact", **inputs):
    """Steps that upload the files in `files`, which is as for tree()."""
    script = "rm -rf up; mkdir -p up/d"
    for item in files.split():
        script += "; echo {1} >up/{0}".format(*item.split(":"))
    return [sh(script), use(action, name=name, path="up", **inputs)]


def test_a_download_follows_its_version(run):
    in_folder, direct = "dist/f:1", "f:1"
    cases = [
        ("v3", {}, in_folder),
        ("v3", {"pattern": "none", "merge_multiple": True}, in_folder),
        ("v4", {}, in_folder),
        ("v4", {"name": "dist", "run_id": 1}, direct),
        ("v4.0.0", {"merge_multiple": True}, in_folder),
        ("v4.1", {"merge_multiple": True}, direct),
        ("v4", {"artifact_ids": "7, ${{ steps.up.outputs.artifact-id }}"}, in_folder),
        ("d3f86a106a0bac45b974a628896c90dbdf5c8093", {"pattern": "d*"}, in_folder),
        ("634f93cb2916e3fdff6788551b99b062d0335ce0", {"pattern": "d*"}, direct),
        ("v5", {}, direct),
        ("main", {}, direct),
        ("1" * 40, {}, direct),
    ]
    steps = upload("dist", "f:1", step={"id": "up"})
    for number, (ref, inputs, wanted) in enumerate(cases):
        steps += [use(f"download-artifact@{ref}", path=number, **inputs), tree(number, wanted)]
    log = run([*steps, use("download-artifact@v1", name="dist"), tree("dist", direct)])
    for warning in ("only from v4.1.0 on", "no artifact '7'", "without 'github-token'"):
        assert warning in log


def test_an_upload_follows_its_version(run):
    hidden = {"v2": 1, "v3.1.3": 1, "v3": 0, "v3-node20": 0, "v4.3.6": 1, "v4.4.0": 0, "v4": 0}
    hidden["65462800fd760344b1a7b4382951275a0abb4808"] = 1
    steps = []
    for ref, has in hidden.items():
        steps += upload(ref, ".h:1 f:1", f"upload-artifact@{ref}")
        steps += [use("download-artifact", name=ref, path=ref), tree(ref, ".h:1 " * has + "f:1")]
    run(
        [
            *steps,
            *failing(use("upload-artifact@v4.1.0", name="v4", path="up", overwrite=True), "old"),
            use("upload-artifact@v6", name="zipped", path="up/f", archive=False),
            use("upload-artifact@v7", name="unused", path="up/f", archive=False),
            use("download-artifact", pattern="{zipped,unused,f}", path="got"),
            tree("got", "f/f:1 zipped/f:1"),
        ]
    )


def test_uploads_of_version_3_add_up_also_across_attempts(jobexec, flow, tmp_path):
    files = "d/${{matrix.n}}:$GITHUB_RUN_ATTEMPT same:1"
    legs = {
        "strategy": {"fail-fast": False, "matrix": {"n": [1, 2, 3, 4]}},
        "steps": [
            *upload("all", files, "upload-artifact@v3"),
            sh("test ${{ matrix.n }}$GITHUB_RUN_ATTEMPT != 21"),
        ],
    }
    wanted = "d/1:1 d/2:2 d/3:1 d/4:1 same:last"
    last = [*upload("all", "same:last", "upload-artifact@v3"), use("download-artifact@v3")]
    command = ["workflow", flow(legs, [*last, tree("all", wanted)]), "--out", tmp_path / "out"]
    assert jobexec(*command).returncode == 1
    jobexec.ok(*command, "--resume")
    assert len(list(tmp_path.glob("out/artifacts/*/all/files/d/*"))) == 4


def test_artifacts_are_merged(run):
    def merge(step=None, **inputs):
        return use("upload-artifact/merge", step, **inputs)

    log = run(
        [
            *upload("p-1", "a:1 d/same:1 .h:1", include_hidden_files=True),
            *upload("p-2", "b:2 d/same:2"),
            *upload("other", "c:3"),
        ],
        [
            merge({"id": "m"}),
            use("download-artifact@v5", artifact_ids="${{ steps.m.outputs.artifact-id }}", path=1),
            tree(1, "a:1 b:2 c:3 d/same:2"),
            *failing(merge(), "taken"),
            *failing(merge(name="n", pattern="q*"), "none"),
            *failing(merge(name="n", pattern="{1..999999999}"), "many"),
            *failing(use("upload-artifact/merge@v3", name="n"), "old"),
            merge(name="p", pattern="p-1", separate_directories=True, include_hidden_files=True),
            merge(name="q", pattern="!p", delete_merged=True),
            use("download-artifact", path=2),
            tree(2, "p/p-1/.h:1 p/p-1/a:1 p/p-1/d/same:1 q/a:1 q/b:2 q/c:3 q/d/same:2"),
            *upload("other", "again:4"),
            expect("steps.m.outputs.artifact-digest != null", "true"),
        ],
    )
    for cause in ("named 'merged-artifacts'", "matches the pattern 'q*'", "1000 alternatives"):
        assert cause in log


def test_what_a_merge_deleted_is_there_when_the_merge_runs_again(jobexec, flow, tmp_path):
    def stored():
        return [path.name for path in tmp_path.glob("out/artifacts/*/[!:]*")]

    path = flow(
        upload("part", "f:$GITHUB_RUN_ATTEMPT"),
        [use("upload-artifact/merge", delete_merged=True), sh("test $GITHUB_RUN_ATTEMPT = 2")],
        [
            use("download-artifact", path="got"),
            tree("got", "merged-artifacts/f:1"),
            sh("test $GITHUB_RUN_ATTEMPT = 3"),
        ],
    )
    for resume, code in (([], 1), (["--resume"], 1), (["--resume"], 0)):
        assert jobexec("workflow", path, "--out", tmp_path / "out", *resume).returncode == code
        assert stored() == ["merged-artifacts"]
