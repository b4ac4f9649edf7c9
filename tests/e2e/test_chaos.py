"""Three users run every kind of job on eight cards, and many are killed. No card is held twice.

Each job locks a file for each card that its variables name, so the kernel is the judge.
JOBEXEC_CHAOS_JOBS sets the number of jobs, and JOBEXEC_CHAOS_SEED their mix.
"""

import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from cards import Machine, gpu_uuid
from support import BUSYBOX, OTHER_USER, USER, wait_until

JOBS = int(os.environ.get("JOBEXEC_CHAOS_JOBS", 24))
SEED = int(os.environ.get("JOBEXEC_CHAOS_SEED", 1))

# Its arguments: the kind of lock, for how many seconds, and the number of the job.
# With no list it has every card.
USE = """
cd "$(dirname "$0")"
cards=${NVIDIA_VISIBLE_DEVICES#all}$CUDA_VISIBLE_DEVICES
for card in $(echo ${cards:-GPU-*6} | tr , ' '); do
  (
    ./flock -n $1 7 && { [ $1 = -x ] || ./flock -n 8 || ./flock -n 9; }
    [ $? = 1 ] && echo $3 $card >>clashes
    echo $3 $card >>uses
    sleep $2
  ) 7<$card 8<$card.a 9<$card.b &
done
wait
"""

# Bash lines, in which $N is a number of cards and $USE the script above with its arguments.
CONTAINER = f'--rm --net=none --stop-timeout=0 -l test=$NAME -v "$LOCKS:$LOCKS" {BUSYBOX}'
KINDS = {
    "accel": f"exec jobexec run --accel=nvidia:$N {CONTAINER} $USE",
    "link": f"exec $LINK run --gpus=$N {CONTAINER} $USE",
    "all": f"JOBEXEC_ACCEL_ALL=$N exec $LINK run --gpus=all {CONTAINER} $USE",
    "host": "exec jobexec lease --accel=nvidia:$N -- $USE",
    "urgent": "exec jobexec lease --accel=nvidia:$N --priority=$N -- $USE",
    "share": "exec jobexec lease --accel=nvidia:1 --accel-share=2 -- ${USE/ -x/ -s}",
    "nested": "exec jobexec lease --accel=nvidia:$N -- "
    "xargs -P3 -I% -a $LOCKS/three jobexec lease --accel=nvidia:1 -- $USE",
    "reserved": "cards=$(jobexec lease --accel=nvidia:$N --while=$$) && "
    "exec jobexec lease --accel=nvidia -- $USE",
    "pipeline": f"$WORKER -ec 'jobexec run --gpus=$N {CONTAINER} true & "
    f"jobexec run --gpus=$N {CONTAINER} $USE; wait $!'",
    "batch": "exec jobexec batch --host --accel=nvidia:$N -j2 --out=$(mktemp -d) - "
    "<<<\"$USE\"$'\\n'\"$USE \"",
    "submit": "exec jobexec wait $(jobexec submit lease --accel=nvidia:$N -- $USE)",
}


def test_no_card_is_held_twice(program, installed, engine, tmp_path, name):
    Machine(tmp_path).nvidia()
    locks = tmp_path / "locks"
    locks.mkdir()
    cards = [gpu_uuid(index) for index in range(8)]
    for file in ["clashes", "uses", *(card + end for card in cards for end in ("", ".a", ".b"))]:
        (locks / file).touch()
        (locks / file).chmod(0o666)
    shutil.copy("/usr/bin/flock", locks)
    (locks / "use").write_text(USE)
    (locks / "three").write_text("1\n2\n3\n")
    (tmp_path / "docker").symlink_to(installed / "jobexec")
    worker = shutil.copy("/bin/bash", tmp_path / "Runner.Worker")
    common = {"LOCKS": locks, "LINK": tmp_path / "docker", "WORKER": worker, "NAME": name}
    users = [{}, {"user": USER}, {"user": OTHER_USER}]
    for number in range(len(users)):
        (tmp_path / f"state-{number}").mkdir()
        owner = users[number].get("user")
        os.chown(tmp_path / f"state-{number}", owner.pw_uid if owner else 0, -1)

    chance = random.Random(SEED)
    jobs = [
        (
            list(KINDS)[number % len(KINDS)],
            chance.randrange(len(users)),
            chance.choice((1, 1, 1, 2, 2, 4, 8)),
            chance.uniform(0, 1.5) if chance.random() < 0.3 else None,
        )
        for number in range(JOBS)
    ]
    chance.shuffle(jobs)
    bash = program("bash", "-c")

    def run(number):
        kind, user, count, killed_after = job = jobs[number]
        variables = {**common, "N": count, "USE": f"sh {locks}/use -x 0.1 {number}"}
        variables["XDG_STATE_HOME"] = tmp_path / f"state-{user}"
        process = bash.start(KINDS[kind], env=variables, **users[user])
        if killed_after is not None:
            time.sleep(killed_after)
            process.kill_group()
        result = process.finish(timeout=60 + JOBS)
        assert result.returncode in (0, -signal.SIGKILL if killed_after else 0), (job, result)
        lines = [line.split() for line in (locks / "uses").read_text().splitlines()]
        used = sum(words[0] == str(number) for words in lines)
        wanted = {"share": 1, "nested": 3, "batch": 2 * count}.get(kind, count)
        assert result.returncode or used == wanted, (job, result)

    with ThreadPoolExecutor(min(JOBS // 2, 32)) as processes:
        list(processes.map(run, range(JOBS)))
    # A submitted job outlives the command that waits for it.
    wait_until(lambda: bash("jobexec lease --accel=nvidia --accel-wait=5s true").returncode == 0)
    assert (locks / "clashes").read_text() == ""
    assert not engine.containers(label=f"test={name}", status="running")
