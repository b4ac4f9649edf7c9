"""`jobexec batch` on a real engine: order, cards, output and cancels."""

import re
import signal
import subprocess

import pytest
from batches import AWAIT, interval, most_at_once, results
from cards import Machine
from support import BUSYBOX, REGISTRY, wait_until, write_files


@pytest.mark.core
def test_needs_conditions_and_results(batch):
    batch.write("""
        jobs:
          slow: {run: ./await after-fast}
          fast: {run: "true"}
          after-fast: {needs: fast, run: touch after-fast}
          broken: {run: "echo the cause >&2; (exit 3); echo unreached"}
          plain: {needs: broken, run: "true"}
          rescue: {needs: plain, if: failure(), command: [echo, "${{ needs.plain.result }}"]}
          flaky: {retries: 2, run: "test -e tried || { touch tried; false; }"}
          late: {timeout: 300ms, continue-on-error: true, run: sleep 60}
          after-late: {needs: late, run: "true"}
    """)
    result = batch.run()
    jobs = batch.jobs()
    assert result.returncode == 1
    failed = {"broken": "failure", "late": "failure", "plain": "skipped"}
    assert results(jobs) == {**dict.fromkeys(jobs, "success"), **failed}
    assert [jobs[key]["exit_code"] for key in ("fast", "broken", "late", "plain")] == [
        0, 3, 124, None,
    ]  # fmt: skip
    assert [jobs[key]["attempts"] for key in ("fast", "flaky", "plain")] == [1, 2, 0]
    assert jobs["late"]["allowed_failure"] and "time" in jobs["late"]["reason"]
    assert result.out == "[rescue] skipped\n"
    assert "[broken] the cause\n" in result.err
    assert re.search(r"^plain +skipped +- +it depends on 'broken', which failed$", result.err, re.M)
    assert "The last lines of broken:\n  the cause\n" in result.err
    assert "failure: 6 succeeded, 2 failed (1 with continue-on-error), 1 skipped" in result.err
    assert "\033" not in result.err
    assert batch.containers() == []


def test_each_level_of_settings_overrides_the_one_below(batch, build_image):
    image = build_image('ENTRYPOINT ["echo", "entry"]')
    batch.write("""
        defaults:
          image: unused
          env: {A: file, B: file, C: file, D: "${{ matrix.n }}", PASSED: }
        jobs:
          script:
            image: %s
            matrix: {n: [7]}
            env: {C: job, V: 1.10, GROWN: "${{ env.GROWN }}+"}
            run: echo $A $B $C $D $V $PASSED $GROWN ${{ env.C }} ${{ env.GROWN }} $PWD
          words: {image: %s, command: [a b], matrix: {r: [true, false]}, reuse: "${{ matrix.r }}"}
    """ % (image, image))
    result = batch.run("-e", "B=line", "-e", "C=line", env={"PASSED": "ours", "GROWN": "g"})
    assert result.returncode == 0, result.err
    assert batch.log("script/1") == "file line job 7 1.10 ours g+ job g+ /workspace\n"
    assert batch.log("words/1") == batch.log("words/2") == "entry a b\n"


def test_stdin_jobs_keep_the_limit_and_their_lines_whole(batch):
    script = "for i in $(seq 200); do printf %s; printf '%s\\n'; done; printf end"
    lines = "".join(script % (letter * 700, letter * 700) + "\n" for letter in "abcdef")
    result = batch.jobexec.ok("batch", *batch.options, "--reuse", "-j", "3", "-", input=lines)
    expected = []
    for number, letter in enumerate("abcdef", 1):
        expected += [f"[{number}] {letter * 1400}"] * 200 + [f"[{number}] end"]
    assert sorted(result.out.splitlines()) == sorted(expected)
    assert most_at_once(batch.jobs().values()) == 3
    assert batch.log("2") == ("b" * 1400 + "\n") * 200 + "end"
    assert batch.containers() == []


def test_reuse_shares_a_container_only_where_it_is_asked_for(batch):
    batch.write("""
        defaults: {reuse: true}
        jobs:
          first: {env: {MINE: "1"}, run: "touch /mark; sleep 60 & exit 4"}
          second:
            needs: first
            if: failure()
            run: test -e /mark; test -z "$MINE"; test -z "$(pidof sleep)"
          fresh: {needs: second, if: always(), reuse: false, run: test ! -e /mark}
    """)
    batch.run()
    assert [job["exit_code"] for job in batch.jobs().values()] == [4, 0, 0]


def test_cards_fill_and_a_large_job_holds_up_no_small_one(batch, tmp_path):
    Machine(tmp_path).habana(4)
    batch.write("""
        defaults: {accel: "habana:1"}
        jobs:
          long: {run: ./await done}
          large: {accel: "habana:all", run: "true"}
          small: {matrix: {n: [1, 2, 3, 4]}, run: "touch up${{ matrix.n }}; ./await up3"}
          last: {needs: small, accel: none, run: touch done}
    """)
    assert batch.run().returncode == 0
    jobs = batch.jobs()
    assert len(jobs["large"]["devices"]) == 4 and jobs["last"]["devices"] == []
    assert interval(jobs["large"])[0] >= interval(jobs["long"])[1]
    for card in jobs["large"]["devices"]:
        assert most_at_once(job for job in jobs.values() if card in job["devices"]) == 1
        assert f"<span>{card}</span>" in (batch.out / "report.html").read_text()


def test_a_job_that_waits_for_cards_lends_its_place(batch, tmp_path):
    Machine(tmp_path).habana(1)
    holder = batch.jobexec.start(
        "run", "--accel", "habana", "--image", BUSYBOX, "--", "sh", "-c", "echo up; ./await free"
    )
    holder.expect("up")
    batch.write("""
        jobs:
          card: {accel: habana, run: test -e other-ended}
          other: {run: touch free; ./await holder-ended; sleep 1; touch other-ended}
    """)
    run = batch.start("-j", "1")
    assert holder.finish().returncode == 0
    (batch.workspace / "holder-ended").touch()
    result = run.finish()
    assert result.returncode == 0, result.err
    assert "[card] jobexec: waiting for" in result.err


def test_an_image_is_pulled_while_earlier_jobs_run(batch, engine, build_image, name):
    image = engine.publish(build_image(f"ENV WHO={name}"), f"{REGISTRY}/{name}")
    batch.write("""
        jobs:
          first: {run: ./await pulled}
          later: {needs: first, image: %s, matrix: {n: [1, 2]}, run: echo $WHO}
    """ % image)
    assert not engine.image(image)
    run = batch.start()
    wait_until(lambda: engine.image(image), "the pull")
    (batch.workspace / "pulled").touch()
    result = run.finish()
    assert result.returncode == 0 and "pulling" not in result.err
    assert batch.log("later/2") == f"{name}\n"


def test_fail_fast_cancels_the_rest(batch):
    batch.write("""
        jobs:
          sleeper: {run: touch up; sleep 60}
          broken: {run: ./await up; false}
          queued: {run: "true"}
          tidy: {needs: sleeper, if: always(), run: "true"}
    """)
    assert batch.run("--fail-fast", "-j", "2").returncode == 1
    jobs = batch.jobs()
    assert list(results(jobs).values()) == ["cancelled", "failure", "cancelled", "success"]
    assert jobs["sleeper"]["reason"] == jobs["queued"]["reason"] == "fail-fast: 'broken' failed"


def test_always_runs_after_one_signal_and_not_after_two(batch):
    batch.write("""
        jobs:
          work: {run: "trap 'echo bye; exit 0' TERM; echo up; sleep 60 & wait"}
          next: {needs: work, run: "true"}
          tidy: {needs: work, if: always(), run: "trap '' TERM; echo tidying; sleep 600"}
          never: {needs: tidy, if: always(), run: "true"}
    """)
    run = batch.start("--stop-timeout", "600")
    run.expect("[work] up")
    run.send_signal(signal.SIGTERM)
    run.expect("cancelled by SIGTERM", "stderr")
    run.send_signal(signal.SIGHUP)
    assert "[work] bye" in run.expect("[tidy] tidying")
    run.send_signal(signal.SIGINT)
    assert run.finish().returncode == 128 + signal.SIGTERM
    assert list(results(batch.jobs()).values()) == ["cancelled", "skipped", "cancelled", "skipped"]
    assert batch.jobs()["work"]["reason"] == "the run was cancelled by SIGTERM"
    assert batch.containers() == []


@pytest.mark.parametrize("reader", ["leaves", "stalls"])
def test_a_reader_neither_fills_memory_nor_keeps_jobs_alive(batch, reader):
    batch.write("jobs: {loud: {run: yes 0123456789012345678901234567890123456789}}")
    run = batch.start(stderr=subprocess.DEVNULL)
    run.expect("[loud] 0123")
    if reader == "leaves":
        run.stdout.close()
    else:
        log, sizes = batch.out / "logs/loud.log", []

        def stands_still():
            sizes.append(log.stat().st_size)
            return sizes[-10:] == sizes[-1:] * 10

        wait_until(stands_still, "the job to pause")
        assert sizes[-1] < 16 << 20
        run.send_signal(signal.SIGTERM)
    assert run.wait(60) == (141 if reader == "leaves" else 143)
    assert results(batch.jobs()) == {"loud": "cancelled"}
    assert batch.containers() == []


def test_a_terminal_gets_a_live_view_that_jobs_cannot_break(batch):
    batch.write(r"""
        jobs:
          train:
            run: printf '\033[2J\033]0;title\007\033[31mred\033[0m\n1%%\r42%%'; ./await seen
          report: {needs: train, run: "true"}
    """)
    run = batch.jobexec.on_terminal("batch", "batch.yml", *batch.options, env={"NO_COLOR": "1"})
    shown = run.expect("42%")
    assert "0/2 finished · 1 running · 1 waiting" in shown
    assert re.search(r"report +needs train", shown)
    assert "\r\033[J" not in shown, "tmux would keep each frame in its history"
    run.resize(24, 30)
    run.expect("\n 0/2 finished · 1 running ·...\r\n")
    (batch.workspace / "seen").touch()
    shown = run.finish().out
    assert "[train] red\r\n" in shown and "title" not in shown
    assert set(re.findall(r"\033\[[?0-9;]*(.)", shown)) <= set("JAlh")
    assert "\033" not in shown[shown.index("JOB "):]


def test_nested_progress_bars_take_one_row(jobexec, workspace):
    """These are the bytes of nested tqdm bars, with a tqdm.write() between the epochs."""
    write_files(workspace, {"await": AWAIT, "batch.yml": r"""
        jobs:
          train:
            run: |
              for epoch in 1 2; do
                printf '\router %s' $epoch
                for n in $(seq 50); do printf '\n\rinner %s.%s\033' $epoch $n; printf '[A'; done
                printf '\n\n\rthird %s\033[A\033[A' $epoch
                ./await seen$epoch
                printf '\r       \r\n\r          \r\033[Aloss of epoch %s\n' $epoch
              done
              printf '\router done\n'
    """})  # fmt: skip
    run = jobexec.on_terminal("batch", "batch.yml", "--host", env={"NO_COLOR": "1"})
    for epoch in (1, 2):
        run.expect(f"s  third {epoch}")
        (workspace / f"seen{epoch}").touch()
    lines = re.findall(r"\[train\] (.*)\r\n", run.finish().out)
    # Lines are held only once the cursor has gone back to one that was shown. So the first read
    # that ends inside the bars shows the outer one, or the blanks over it.
    stray = [line for line in lines if line.strip() in ("outer 1", "outer 2", "")]
    assert len(stray) <= 2 and [line for line in lines if line not in stray] == [
        "loss of epoch 1", "loss of epoch 2", "outer done",
    ]  # fmt: skip


def test_a_batch_in_the_background_draws_nothing(jobexec, program, workspace):
    text = "jobs: {a: {run: ./await go; echo behind; sleep 0.3; echo still; ./await end}}"
    write_files(workspace, {"await": AWAIT, "batch.yml": text})
    script = f"{jobexec.path} batch batch.yml --host; bg; echo PROMPT; read; fg"
    run = program("bash", "-m", "-c", script).on_terminal(env={"NO_COLOR": "1"})
    run.expect("1 running")
    run.send("\x1a")
    run.expect("PROMPT\r\n")
    (workspace / "go").touch()
    assert run.expect("still\r\n").split("PROMPT\r\n")[-1] == "[a] behind\r\n[a] still\r\n"
    run.send("\n")
    run.seen["stdout"] = b""
    run.expect("1 running")
    (workspace / "end").touch()
    assert run.finish().returncode == 0


def test_a_file_may_say_tilde_and_gi_and_hears_of_an_unused_entrypoint(batch, build_image, env):
    image = build_image('ENTRYPOINT ["env", "SET_UP=yes"]')
    write_files(env["HOME"], {"data/file": "mine\n", "vars": "A=1"})
    batch.write("""
        defaults:
          image: %s
          volume: ~/data:/a
          mount: type=bind,src=~/data,dst=/b
          env-file: ~/vars
          shm-size: 1Gi
          reuse: true
        jobs:
          m: {matrix: {n: [1, 2]}, run: 'echo $A$SET_UP $(cat /a/file /b/file)'}
    """ % image)
    batch.options = batch.options[2:]
    result = batch.run()
    assert sorted(result.out.splitlines()) == ["[m/1] 1 mine mine", "[m/2] 1 mine mine"]
    assert result.err.count(f"the ENTRYPOINT of {image} (env SET_UP=yes)") == 1
    assert "ENTRYPOINT" not in batch.run("--entrypoint", "").err
    result = batch.write("{env: {A: 1}, jobs: {a: {run: x}}}").run()
    assert "unknown key 'env'; to give it to every job, put it under 'defaults'" in result.err
