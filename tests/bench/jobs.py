"""One job at a time, beside the Docker CLI."""

import hashlib
import os
import shutil
from collections.abc import Iterator

from cards import Machine
from figures import Bound, Figure, Ratio
from harness import Bench, Unavailable, Words, pipeline, require, says
from support import BUSYBOX, REGISTRY

HELLO = ["sh", "-c", "echo hello-$((6 * 7))"]
said_hello = says("hello-42")


def gaudi_flags(bench: Bench) -> list[str]:
    return [
        *("-v", f"{bench.workspace}:/root/workspace", "--workdir=/root/workspace"),
        *("--runtime=habana", "-e", "HABANA_VISIBLE_DEVICES=all", "-e", "GAUDI2_CI=1"),
        *("-e", "OMPI_MCA_btl_vader_single_copy_mechanism=none"),
        *("--cap-add=sys_nice", "--net=host", "--ipc=host"),
    ]


def secret_options(bench: Bench, count: int) -> list[str]:
    """Tokens as services issue them: a few prefixes, then random letters."""
    options = []
    for number in range(count):
        prefix = ("hf_", "ghp_", "AKIA", "sk-", "")[number % 5]
        bench.env[f"TOKEN_{number}"] = prefix + hashlib.sha1(str(number).encode()).hexdigest()
        options.append(f"--secret=TOKEN_{number}")
    return options


def start_up(bench: Bench) -> Iterator[Figure]:
    """The time of --version."""
    ours = bench.timed([bench.jobexec, "--version"], says("jobexec"))
    theirs = bench.timed([bench.peer("docker"), "--version"], says("Docker"))
    times = bench.medians(41, ours, theirs)
    yield Ratio("Start-up (`--version`)", times[0], "`docker`", times[1])


def short_job(bench: Bench) -> Iterator[Figure]:
    """`echo` in a container with the Gaudi workflow's flags."""
    job = [*gaudi_flags(bench), BUSYBOX, *HELLO]
    ours: Words = [bench.jobexec, "run", *job]
    theirs: Words = [bench.peer("docker"), "run", *job]
    settings = {
        "Binds": [f"{bench.workspace}:/root/workspace"],
        "CapAdd": ["SYS_NICE"],
        "Runtime": "habana",
        "NetworkMode": "host",
        "IpcMode": "host",
    }
    seconds, docker, docker_rm, bare = bench.medians(
        25,
        bench.timed(ours, said_hello),
        bench.timed(theirs, said_hello),
        bench.timed([*theirs[:2], "--rm", *job], said_hello),
        lambda: bench.bare_job(False, ":", **settings),
    )
    yield Ratio("A short job", seconds, "`docker run`", docker, 1.4)
    yield Ratio("A short job", seconds, "`docker run --rm`", docker_rm, 1.4)
    yield Ratio("A short job", seconds, "bare API: create, start, wait", bare)
    peaks = bench.medians(3, bench.peak(ours, said_hello), bench.peak(theirs, said_hello))
    yield Ratio("A short job, peak memory", peaks[0], "`docker run`", peaks[1], unit="MB")
    Machine(bench.folder).habana()
    leased = bench.medians(25, bench.timed(ours, said_hello), bench.timed(theirs, said_hello))
    yield Ratio("A short job that leases eight cards", leased[0], "`docker run`", leased[1], 1.4)


def pull_and_run(bench: Bench) -> Iterator[Figure]:
    """run --pull=always of an image that is current."""
    docker = bench.peer("docker")
    image = bench.engine.publish(BUSYBOX, f"{REGISTRY}/bench-current")
    bench.run([docker, "pull", image])
    job = [*gaudi_flags(bench), image, *HELLO]
    run = bench.timed([bench.jobexec, "run", "--pull=always", *job], said_hello)
    docker_pull = bench.timed([docker, "pull", image], says("up to date"))
    docker_run = bench.timed([docker, "run", *job], said_hello)

    def requests() -> int:
        return (bench.engine.folder / "registry.log").read_text().count("bench-current/manifests")

    def ours() -> float:
        before = requests()
        seconds = run()
        require(requests() > before, "--pull=always did not ask the registry")
        return seconds

    times = bench.medians(21, ours, lambda: docker_pull() + docker_run())
    what = "`run --pull=always`, image current"
    yield Ratio(what, times[0], "`docker pull`, `docker run`", times[1], 1.3)


def output(bench: Bench) -> Iterator[Figure]:
    """200 MB of 80-byte lines, with and without secrets."""
    megabytes = bench.size(200)
    with open(bench.workspace / "log", "w") as log:
        for number in range(megabytes * 12500):
            digest = hashlib.md5(str(number).encode()).hexdigest()
            log.write(f"step {number:08} loss=0.{number % 9973:04} lr=3e-4 saved as out/{digest}\n")
    require((bench.workspace / "log").stat().st_size == megabytes * 10**6, "lines are not 80 bytes")
    whole = says(f"{megabytes * 10**6}\n")
    job = [*gaudi_flags(bench), BUSYBOX, "cat", "log"]

    def counted(words: Words) -> Words:
        return pipeline(words, ["wc", "-c"])

    plain: Words = [bench.jobexec, "run", *job]
    masked: Words = [bench.jobexec, "run", *secret_options(bench, 20), *job]
    logged: Words = [bench.peer("docker"), "run", *job]
    unlogged: Words = [bench.peer("docker"), "run", "--log-driver=none", *job]
    contenders = [bench.timed(counted(words), whole) for words in (plain, masked, logged, unlogged)]
    ours, ours_masked, docker, docker_none = bench.medians(3, *contenders)
    what = f"{megabytes} MB of 80-byte lines"
    yield Ratio(what, ours, "`docker run`", docker, 30)
    yield Ratio(what, ours, "`--log-driver=none`", docker_none, 3)
    yield Ratio(f"{what}, 20 secrets", ours_masked, "`--log-driver=none`", docker_none, 1)
    peaks = bench.medians(1, bench.peak(plain, whole, counted), bench.peak(masked, whole, counted))
    yield Bound(f"{what}, peak memory", peaks[0], 16, "MB")
    yield Bound(f"{what}, 20 secrets, peak memory", peaks[1], 16, "MB")


def round_trip(bench: Bench) -> Iterator[Figure]:
    """1 GB through stdin and back."""
    megabytes = bench.size(1000)
    contender = bench.peak(
        [bench.jobexec, "run", "-i", *gaudi_flags(bench), BUSYBOX, "cat"],
        says(f"{megabytes * 10**6}\n"),
        lambda job: pipeline(["head", "-c", f"{megabytes}MB", "/dev/zero"], job, ["wc", "-c"]),
    )
    what = f"{megabytes:,} MB through stdin and back, peak memory"
    yield Bound(what, bench.medians(1, contender)[0], 16, "MB")


def large_image(bench: Bench) -> Iterator[Figure]:
    """The pull of a 2 GB image, on an engine with and without pigz."""
    megabytes = bench.size(2000)
    unpigz = shutil.which("unpigz", path=bench.env["PATH"]) or ""
    if not unpigz:
        raise Unavailable("pigz is not installed")
    # Hexadecimal digits shrink to about half, as a framework's libraries do.
    with open(bench.workspace / "library", "w") as library:
        for _ in range(megabytes):
            library.write(os.urandom(500000).hex())
    docker, image = bench.peer("docker"), f"{REGISTRY}/bench-large"
    bench.run(pipeline(["tar", "-c", "library"], [docker, "import", "-", image]))
    bench.run([docker, "push", image])

    def pull() -> float:
        bench.engine.delete(f"/images/{image}")
        os.sync()
        return bench.timed([bench.jobexec, "pull", "-q", image], says(image))()

    def pull_without_pigz() -> float:
        bench.run(["mount", "--bind", "/dev/null", unpigz])  # in the engine's own mount namespace
        try:
            return pull()
        finally:
            bench.run(["umount", unpigz])

    times = bench.medians(2, pull, pull_without_pigz)
    bench.engine.delete(f"/images/{image}")
    yield Ratio(f"`pull` of {megabytes:,} MB, with pigz", times[0], "without pigz", times[1])


CASES = [start_up, short_job, pull_and_run, output, round_trip, large_image]
