"""$JOBEXEC_OUTPUT, and the outputs that dependants read."""

import pytest
from batches import results
from support import write_files


@pytest.mark.core
def test_every_kind_of_job_gives_outputs_to_its_dependants(batch):
    batch.write(r"""
        defaults: {run: 'sh -c ''echo "id=$JOBEXEC_JOB_ID" >> "$JOBEXEC_OUTPUT"'''}
        jobs:
          locked: {read-only: true, user: "1000", no-workspace: true}
          shared: {reuse: true, matrix: {n: [1, 2]}, max-parallel: 1}
          silent: {reuse: true, needs: shared, run: "true"}
          here: {host: true}
          retried:
            host: true
            retries: 1
            run: |
              test -e tried || { touch tried; echo stale=1 >> $JOBEXEC_OUTPUT; false; }
              exec >> $JOBEXEC_OUTPUT
              printf '\357\273\277a=1\r\n\r\na={"lr": 2}\r\ntext<<END\r\n模\r\n型\r\nEND'
          last:
            host: true
            needs: [locked, shared, here, retried]
            if: needs.here.outputs.id == 'here'
            env: {TEXT: "${{ needs.retried.outputs.text }}"}
            run: echo ${{ needs.locked.outputs.id }} ${{ needs.shared.outputs.id }}
              ${{ fromJSON(needs.retried.outputs.a).lr }} $TEXT "(${{ needs.here.outputs.no }})"
    """)
    result = batch.run()
    assert result.out == "[last] locked shared/2 2 模 型 ()\n", result.err
    assert {key: job["outputs"] for key, job in batch.jobs().items()} == {
        **{key: {"id": key} for key in ("locked", "shared/1", "shared/2", "here")},
        "silent": {}, "last": {}, "retried": {"a": '{"lr": 2}', "text": "模\n型"},
    }  # fmt: skip


def test_blanks_and_comments_in_the_file_do_not_count(batch):
    lines = "# epoch=3\nloss = 1\n \t\n  loss =\t0.5 \rnone = \ntext<<END\n # a \nEND\n"
    write_files(batch.workspace, {"lines": lines})
    batch.write("jobs: {a: {host: true, run: cat lines > $JOBEXEC_OUTPUT}}")
    batch.options = ["--out", "out"]
    assert batch.run().returncode == 0
    assert batch.jobs()["a"]["outputs"] == {"loss": "0.5", "none": "", "text": " # a "}


def test_resume_keeps_outputs_and_the_last_leg_in_the_file_counts(batch):
    batch.write("""
        defaults: {host: true}
        jobs:
          m:
            matrix: {n: [1, 2]}
            run: |
              echo m >> ran; echo n=${{ matrix.n }} >> $JOBEXEC_OUTPUT
              test ${{ matrix.n }} = 2 && exit
              until grep -q '"m/2".*success' out/jobexec.journal; do sleep 0.05; done
          last: {host: false, needs: m, run: "echo ${{ needs.m.outputs.n }}; test -e fixed"}
    """)
    assert "run: echo ${{ needs.m.outputs.n }};" in batch.run("--dry-run").out
    assert batch.run().out == "[last] 2\n" and batch.ran() == ["m", "m"]
    assert "run: echo 2;" in batch.run("--dry-run", "--resume").out
    (batch.workspace / "fixed").touch()
    assert batch.run("--resume").out == "[last] 2\n" and batch.ran() == []
    assert batch.jobs()["m/1"]["outputs"] == {"n": "1"}
    assert batch.run("--resume", "--dry-run").out.endswith("3 jobs, 0 to run\n")


def test_a_bad_file_fails_its_job_and_a_secret_stays_masked(jobexec, batch):
    batch.options = ["--host", "--out", "out"]
    batch.write(r"""
        defaults: {secret: TOKEN}
        jobs:
          words: {run: "printf 'a=1\noops\n' > $JOBEXEC_OUTPUT"}
          large: {run: "seq -f 'n%g=1' 10000 > $JOBEXEC_OUTPUT"}
          binary: {run: 'printf "a=\0" > $JOBEXEC_OUTPUT'}
          failed: {run: "printf 'a=1\noops\n' > $JOBEXEC_OUTPUT; exit 3"}
          as-name: {run: echo "$TOKEN" > $JOBEXEC_OUTPUT}
          as-value: {run: echo "url=me:$TOKEN@host" > $JOBEXEC_OUTPUT}
          reader: {needs: as-value, run: "echo '${{ needs.as-value.outputs.url }}' > read"}
    """)
    result = batch.run(env={"TOKEN": "hunter2swordfish=="})
    jobs = batch.jobs()
    assert list(results(jobs).values()) == ["failure"] * 5 + ["success"] * 2
    reasons = {"words": "line 2: expected name=value", "large": "64 KiB", "binary": "not UTF-8"}
    for key, words in reasons.items():
        assert "JOBEXEC_OUTPUT" in jobs[key]["reason"] and words in jobs[key]["reason"]
    assert jobs["failed"]["reason"] == "it exited with code 3"
    assert jobs["failed"]["outputs"] == {"a": "1"}
    assert (batch.workspace / "read").read_text() == "me:***@host\n"
    assert "[as-value] jobexec: a secret in the job's outputs is masked" in result.err
    stored = b"".join(path.read_bytes() for path in batch.out.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + result.stdout + result.stderr


@pytest.mark.parametrize("giver, reader, words", [
    ("run: x", "timeout: '${{ needs.a.outputs.t }}'", "'timeout' cannot read outputs"),
    ("run: x", "run: '${{ needs.a.output.t }}'", "only 'result' and 'outputs'"),
    ("name: kept", "run: '${{ needs.a.outputs.t }}'", "container is kept has no JOBEXEC_OUTPUT"),
    ("init: false, run: date > $JOBEXEC_OUTPUT", "run: x", "--init=false has no JOBEXEC_OUTPUT"),
    ("cluster: true, init: false, run: date > $JOBEXEC_OUTPUT", "run: x", "--init=false has no"),
])  # fmt: skip
def test_outputs_that_cannot_work_are_refused_beforehand(jobexec, workspace, giver, reader, words):
    write_files(workspace, {"batch.yml": "jobs: {a: {%s}, b: {needs: a, %s}}" % (giver, reader)})
    result = jobexec("check", "batch.yml")
    assert result.returncode == 1 and words in result.out + result.err
