"""`jobexec devices` for a machine's operator: drained cards, holders, history and metrics."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
from cards import Machine, gpu_uuid
from jobs import kill_with_keeper
from support import BUSYBOX, OTHER_USER, USER, wait_until

GITHUB = {"GITHUB_REPOSITORY": "octo/repo", "GITHUB_RUN_ID": "17", "GITHUB_JOB": "test"}
PIPELINE = "octo/repo run 17 job test"
SHOW = ("sh", "-c", "echo has=$HABANA_VISIBLE_MODULES$CUDA_VISIBLE_DEVICES.; cat")


@pytest.fixture
def machine(tmp_path, env):
    machine = Machine(tmp_path).habana(2)
    machine.history = machine.root / "var/tmp"
    machine.history.mkdir(parents=True)
    machine.history.chmod(0o1777)
    return machine


@pytest.fixture
def alone(program, installed, tmp_path):
    """jobexec on a machine with no engine, where no other test's containers hold cards."""
    command = program(installed / "jobexec")
    command.env = {**command.env, "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    return command


@pytest.fixture
def hold(alone):
    """hold(OPTION...) starts a job on the host that keeps its cards until finish()."""

    def start(*options, command=SHOW, until="stdout", **more):
        job = alone.start("lease", *options, "--", *command, stdin=subprocess.PIPE, **more)
        job.expect(".\n" if until == "stdout" else "waiting for", until)
        return job

    return start


def cards(jobexec):
    return jobexec.ok("devices", "--json").json()["cards"]


def states(jobexec):
    return [card["state"] for card in cards(jobexec)]


def history(jobexec, period="7d"):
    return jobexec.ok("devices", "--since", period, "--json").json()


def test_a_drained_card_goes_to_no_new_job(alone, machine, hold):
    first = hold("--accel=habana:2")
    result = alone.ok("devices", "drain", "habana:1", "--reason", "new fan", umask=0o077)
    assert result.out.startswith("habana:1 is draining (new fan): held by sh (user root")
    assert first.finish().returncode == 0
    assert states(alone) == ["free", "drained"]
    assert "drained (new fan)" in alone.ok("devices").out
    assert "habana:1 is drained, and no job gets it: new fan" in alone("doctor").out

    result = alone.ok("lease", "--accel=habana", *SHOW, user=USER)
    assert result.out == "has=1.\n" and "habana:1 is drained: new fan" in result.err
    result = alone("lease", "--accel=habana:2", "true", user=USER)
    assert result.returncode == 125 and "habana:1 is drained: new fan" in result.err

    hold("--accel=habana:1")
    waiter = hold("--accel=habana:1", until="stderr")
    assert alone.ok("devices", "resume", "habana:1").out.startswith("habana:1 is ")
    waiter.expect("has=0.")


def test_dockers_words_get_no_drained_card(jobexec, alone, machine, engine):
    machine.nvidia(2)
    alone.ok("devices", "drain", "habana:0", "nvidia:0", "--reason=hot")
    show = (BUSYBOX, "sh", "-c", "echo $HABANA_VISIBLE_DEVICES$NVIDIA_VISIBLE_DEVICES")
    result = jobexec.ok("run", "--runtime=habana", "-eHABANA_VISIBLE_DEVICES=all", *show)
    assert result.out == "1\n" and "habana:0 is drained: hot" in result.err
    assert jobexec.ok("run", "--gpus=all", *show).out == f"{gpu_uuid(1)}\n"
    result = jobexec("run", "--gpus=device=0", *show)
    assert result.returncode == 125 and "nvidia:0 is drained: hot" in result.err


def test_a_waiting_job_does_not_get_a_card_that_was_drained_meanwhile(alone, machine, hold):
    holders = [hold("--accel=habana:1") for _ in range(2)]
    waiter = hold("--accel=habana:1", until="stderr")
    alone.ok("devices", "drain", "habana:1")  # module 0, which the first job has
    for holder in holders:
        holder.finish()
    waiter.expect("has=1.")


def test_a_drain_follows_the_card_over_a_reboot(alone, machine):
    alone.ok("devices", "drain", "0", "--reason", "ECC")
    before = cards(alone)[0]
    shutil.rmtree(machine.runtime)
    accel = machine.root / "sys/class/accel"
    for old, new in [("accel0", "other"), ("accel1", "accel0"), ("other", "accel1")]:
        (accel / old).rename(accel / new)
    after = cards(alone)
    assert [card["drained"] for card in after] == [None, before["drained"]]
    assert after[1]["address"] == before["address"] and before["drained"]["reason"] == "ECC"
    machine.set_status(1, "disabled")
    assert (cards(alone)[1]["state"], cards(alone)[1]["drained"]) == ("broken", before["drained"])


def test_names_of_cards_and_mistakes(alone, machine):
    machine.nvidia(4).neuron(2)
    alone.ok("devices", "drain", "nvidia:1-2", "neuron:all", "habana:0,1")
    alone.ok("devices", "resume", "nvidia:0000:42:00.0", "nvidia:3", "habana:/dev/accel/accel0")
    expected = ["free", "drained", "free", "drained", "free", "free", "drained", "drained"]
    assert states(alone) == expected
    for words, message in [
        ("drain nvidia:0 nvidia:9", "no card is named 'nvidia:9'; this machine has habana:0,1 and"),
        ("drain nvidia:0,x", "no card is named"),
        ("drain 0", "no card is named '0'"),
        ("drain nvidia:", "no card is named"),
        ("drain", "name the cards to drain"),
        ("drian nvidia:0", "did you mean 'drain'"),
        ("drain nvidia:0 --reason " + 201 * "x", "200 characters at most"),
        ("drain nvidia:0 --json", "--json cannot be used with drain"),
        ("resume nvidia:1 --reason x", "--reason cannot be used with resume"),
        ("--reason x", "--reason cannot be used without drain"),
        ("--prometheus --since 1d", "cannot be used with --since"),
        ("--since 0", "more than 0s"),
        ("--since 91d", "at most 90d"),
        ("--since week", "--since: 'week' is not a duration"),
    ]:
        result = alone("devices", *words.split())
        assert result.returncode == 125 and message in result.err, words
    for verb in ("drain", "resume"):
        result = alone("devices", verb, "nvidia:1", user=USER)
        assert result.returncode == 125 and "use sudo" in result.err
    assert states(alone) == expected


def test_holders_are_shown_with_command_and_ci_job(alone, machine, hold):
    command = ("sh", "-c", "echo .; cat", "it's hidden")
    hold("--accel=habana:1", "--secret=KEY=it's hidden", command=command, env=GITHUB, user=USER)
    machine.open_node("/dev/accel/accel0")
    (machine.root / "proc/4242/cmdline").write_text("python3\0train.py\0\x1b[2J\0" + 999 * "x")
    (machine.root / "proc/4242/environ").write_text("CI_PROJECT_PATH=a/b\0CI_PIPELINE_ID=5\0")
    process, job = (card["holders"][0] for card in cards(alone))
    assert (job["command"], job["pipeline"]) == ("sh -c 'echo .; cat' ***", PIPELINE)
    assert process["command"] == ("python3 train.py  [2J " + 999 * "x")[:157] + "..."
    assert process["pipeline"] == "a/b run 5"
    assert re.search(f"of {PIPELINE} +sh -c", alone.ok("devices", user=OTHER_USER).out)
    (kept,) = machine.history.iterdir()
    assert "echo" not in kept.read_text()


def test_the_queue_is_shown_in_the_order_of_service(alone, machine, hold):
    hold("--accel=habana:2")
    for priority in (0, 5, -1):
        hold("--accel=habana:1", f"--priority={priority}", until="stderr")
    queue = alone.ok("devices", "--json").json()["queue"]
    assert [job["priority"] for job in queue] == [5, 0, -1]
    assert re.search(r"\n1 +1 habana card \(priority 5\)", alone.ok("devices").out)


def test_history_has_every_users_leases_however_they_end(alone, machine, hold):
    alone.ok("lease", "--accel=habana:2", "true", user=USER, env=GITHUB, umask=0o077)
    killed = hold("--accel=habana:2", user=OTHER_USER)
    killed.kill()
    alone.ok("lease", "--accel=habana:2", "--for=100ms")
    hold("--accel=habana:1")
    shown = alone.ok("devices", "--since=7d", "--json", user=OTHER_USER).json()
    keys = ("user", "name", "pipeline", "state")
    assert [(len(lease["devices"]), *map(lease.get, keys)) for lease in shown["leases"]] == [
        (2, USER.pw_name, "true", PIPELINE, "ended"),
        (2, OTHER_USER.pw_name, "sh", None, "ended"),
        (2, "root", "reservation", None, "ended"),
        (1, "root", "sh", None, "held"),
    ]
    assert shown["leases"][2]["seconds"] >= 0.09
    assert [card["leases"] for card in shown["cards"]] == [3, 4]
    table = alone.ok("devices", "--since=7d").out
    assert re.search(f"habana:0,1 +{USER.pw_name} +true +{PIPELINE}\n", table) and "so far" in table


def test_history_of_a_detached_container_ends_with_it(jobexec, machine, engine, name):
    jobexec.ok("run", "-d", "--name", name, "--accel=habana:1", BUSYBOX, "sleep", "300")
    assert [lease["state"] for lease in history(jobexec)["leases"]] == ["held"]
    engine.post(f"/containers/{name}/kill")
    wait_until(lambda: history(jobexec)["leases"][0]["state"] == "ended")


def test_a_lease_whose_end_nobody_saw_is_not_counted(alone, machine, hold, env):
    kill_with_keeper(hold("--accel=habana:1"), env)
    wait_until(lambda: states(alone) == ["free", "free"])
    shown = history(alone)
    assert [(lease["state"], lease["seconds"]) for lease in shown["leases"]] == [("lost", None)]
    assert [card["busy"] for card in shown["cards"]] == [0, 0]


def test_how_busy_each_card_was(alone, machine):
    now = time.time()
    lines = ['{"entry": "cut sh', "[]", '{"entry": "x", "began": 1e99}', 20000 * "\0"]
    for number, (began, ended, devices) in enumerate(
        [(30, 20, [0]), (12, 8, [0, 1]), (6, 2, [0]), (5, 4, [0]), (3, 1, [0])]
    ):
        at = {"began": int((now - began * 3600) * 1e6), "title": "a\tb"}
        names = [f"habana:{n}" for n in devices]
        lines.append(json.dumps({"entry": f"{number}", "devices": names, **at}))
        lines.append(json.dumps({"entry": f"{number}", "ended": int((now - ended * 3600) * 1e6)}))
    (machine.history / "jobexec-history.0.2020-01.00").write_text("\n".join(lines[:9]))
    (machine.history / "jobexec-history.0.2020-02.00").write_text("\n".join(lines[9:]))
    shown = history(alone, "10h")
    assert [round(card["busy"], 2) for card in shown["cards"]] == [0.7, 0.2]
    assert [lease["seconds"] for lease in shown["leases"]] == [14400, 14400, 3600, 7200]
    assert [round(user["seconds"] / 3600) for user in shown["users"]] == [9]
    assert re.search(r"habana:0 +70% +[67]h\d\dm +4\n", alone.ok("devices", "--since=10h").out)


def test_history_files_of_others_are_left_alone_and_old_ones_go(alone, machine, tmp_path):
    stem = time.strftime("jobexec-history.0.%Y-%m", time.gmtime())
    private = tmp_path / "private"
    private.touch()
    (machine.history / f"{stem}.00").symlink_to(private)
    os.mkfifo(machine.history / f"{stem}.01")
    (machine.history / f"{stem}.02").touch()
    os.chown(machine.history / f"{stem}.02", USER.pw_uid, 0)
    old = machine.history / "jobexec-history.0.2001-01.00"
    old.touch()
    os.utime(old, (0, 0))
    alone.ok("lease", "--accel=habana:1", "true")
    assert [lease["user"] for lease in history(alone)["leases"]] == ["root"]
    assert private.read_text() == "" and not old.exists()


def test_metrics(alone, machine, hold):
    alone.ok("devices", "drain", "habana:0", "--reason", 'a "b"\n\\')
    hold("--accel=habana:1", env=GITHUB)
    hold("--accel=habana:1", until="stderr")
    result = alone.ok("devices", "--prometheus")
    samples = [line for line in result.out.splitlines() if not line.startswith("#")]
    label = r'\w+="([^"\\]|\\["\\])+"'
    assert all(re.fullmatch(rf"jobexec_\w+(\{{{label}(,{label})*\}})? \d+", s) for s in samples)
    assert result.err == "" and set(samples) > {
        r'jobexec_card_info{card="habana:0",vendor="habana",model="GAUDI2",status="a \"b\" \\"} 1',
        'jobexec_card_state{card="habana:0",state="drained"} 1',
        'jobexec_card_state{card="habana:1",state="held"} 1',
        'jobexec_card_state{card="habana:1",state="free"} 0',
        'jobexec_card_holders{card="habana:1",kind="job",name="sh",user="root",'
        f'pipeline="{PIPELINE}"}} 1',
        'jobexec_queue_jobs{vendor="habana"} 1',
        "jobexec_engine_up 0",
    }
