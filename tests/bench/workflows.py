"""Workflows, beside act and actionlint."""

import re
from collections.abc import Iterator
from pathlib import Path

from figures import Bound, Figure, Growth, Ratio
from harness import Bench, Contender, Unavailable, Words, mark, marks, says
from support import BUSYBOX, DATA

ON_HOST = "runs-on: self-hosted"
IN_CONTAINER = "runs-on: container"


def write_workflow(bench: Bench, name: str, settings: list[str], steps: list[str]) -> Path:
    path = bench.workspace / f".github/workflows/{name}.yml"
    path.parent.mkdir(parents=True, exist_ok=True)
    job = [*settings, "steps:", *(f"  - {step}" for step in steps)]
    body = "".join(f"    {line}\n" for line in job)
    path.write_text(f"name: {name}\non: workflow_dispatch\njobs:\n  work:\n{body}")
    return path


def steps_workflow(bench: Bench, place: str, count: int) -> Path:
    steps = [f"run: {mark(n)}" for n in range(count)]
    return write_workflow(bench, f"{place.split()[1]}-{count}", [place], steps)


def with_jobexec(bench: Bench, workflow: Path) -> Words:
    return [bench.jobexec, "workflow", "-j4", "-P", f"container={BUSYBOX}", workflow]


def beside_act(bench: Bench, workflow: Path, count: int, rounds: int) -> list[float]:
    act: Words = [
        *(bench.peer("act"), "workflow_dispatch", "-W", workflow, "--concurrent-jobs=4"),
        *("-P", "self-hosted=-self-hosted", "-P", f"container={BUSYBOX}"),
        *("--pull=false", "--no-cache-server", "--action-offline-mode"),
        "--container-daemon-socket=-",
    ]
    bench.commit_workspace()
    ours = bench.timed(with_jobexec(bench, workflow), marks(count))
    return bench.medians(rounds, ours, bench.timed(act, marks(count)))


def host_steps(bench: Bench) -> Iterator[Figure]:
    """50 steps on this machine."""
    count = bench.size(50)
    ours, act = beside_act(bench, steps_workflow(bench, ON_HOST, count), count, 9)
    yield Ratio(f"{count} host steps", ours, "act", act, 2.5)


def container_steps(bench: Bench) -> Iterator[Figure]:
    """50 steps in one container."""
    count = bench.size(50)
    ours, act = beside_act(bench, steps_workflow(bench, IN_CONTAINER, count), count, 3)
    yield Ratio(f"{count} steps in one container", ours, "act", act, 50)


def matrix(bench: Bench) -> Iterator[Figure]:
    """16 container jobs of 5 steps, four at a time."""
    legs = 2 if bench.quick else 16
    strategy = f"strategy: {{max-parallel: 4, matrix: {{leg: {list(range(legs))}}}}}"
    steps = [f"run: echo did-$((${{{{ matrix.leg }}}} * 5 + {n}))-it" for n in range(5)]
    workflow = write_workflow(bench, "matrix", [IN_CONTAINER, strategy], steps)
    ours, act = beside_act(bench, workflow, legs * 5, 3)
    yield Ratio(f"A matrix of {legs} container jobs of 5 steps", ours, "act", act, 7)


def step_cost(bench: Bench) -> Iterator[Figure]:
    """1, 100 and 1,000 steps, and what a step costs beyond its command."""
    sizes = bench.sizes(100)
    bench.commit_workspace()

    def bare_commands(place: str, count: int) -> Contender:
        (bench.workspace / "step.sh").write_text("echo did-$1-it\n")
        loop = ["sh", "-c", f"for n in $(seq 0 {count - 1}); do bash -e step.sh $n; done"]
        inside: Words = [bench.jobexec, "run", "--net=host", "--image", BUSYBOX, "--"]
        return bench.timed([*(inside if place == IN_CONTAINER else []), *loop], marks(count))

    for place, where in ((ON_HOST, "on the host"), (IN_CONTAINER, "in a container")):
        runs = [
            bench.timed(with_jobexec(bench, steps_workflow(bench, place, count)), marks(count))
            for count in sizes
        ]
        *times, few, many = bench.medians(3, *runs, *(bare_commands(place, n) for n in sizes[1:]))
        yield Growth(f"`workflow`, steps {where}", sizes, times)
        extra = ((times[2] - times[1]) - (many - few)) / (sizes[2] - sizes[1])
        yield Bound(f"What a step {where} costs beyond its command", extra, 0.003)

    checks = [
        bench.timed([bench.jobexec, "check", steps_workflow(bench, ON_HOST, count)], no_error)
        for count in sizes
    ]
    yield Growth("`check`, steps", sizes, bench.medians(9, *checks))


def no_error(output: str) -> bool:
    return "error:" not in output


def check_corpus(bench: Bench) -> Iterator[Figure]:
    """check of the real workflows in the test data."""
    files = sorted((DATA / "workflows").glob("*/.github/workflows/*.y*ml"))
    if not files:
        raise Unavailable("JOBEXEC_TEST_DATA names no folder of workflows")
    # Both must find a mistake in a last file, which shows that they read that far.
    last = write_workflow(bench, "last", [ON_HOST], ["run: echo ${{ nothing.here }}"])

    def found(output: str) -> bool:
        return bool(re.search(r"last\.yml:\d+:\d+", output))

    actionlint: Words = [bench.peer("actionlint"), "-shellcheck=", "-pyflakes=", "-oneline"]
    ours, theirs = bench.medians(
        15,
        bench.timed([bench.jobexec, "check", *files, last], found, status=1),
        bench.timed([*actionlint, *files, last], found, status=1),
    )
    yield Ratio(f"`check` of {len(files)} real workflows", ours, "actionlint", theirs, 2)


def refusals(bench: Bench) -> Iterator[Figure]:
    """An alias bomb, deep nesting and a huge matrix."""
    aliases = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    matrices = {
        "an alias bomb of 9^12 nodes": ", ".join(["a0: &a0 [x]", *aliases]),
        "100,000 levels of nesting": f"deep: {'[' * 100000}{']' * 100000}",
        "a matrix of 10^12 jobs": ", ".join(f"k{n}: {list(range(10))}" for n in range(12)),
    }
    bench.commit_workspace()
    for what, rows in matrices.items():
        settings = [ON_HOST, f"strategy: {{matrix: {{{rows}}}}}"]
        words = with_jobexec(bench, write_workflow(bench, "huge", settings, ["run: exit 1"]))
        contender = bench.timed(words, says("huge.yml:"), status=125)
        yield Bound(f"Refusing {what}", bench.medians(5, contender)[0], 1)


CASES = [host_steps, container_steps, matrix, step_cost, check_corpus, refusals]
