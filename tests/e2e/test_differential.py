"""A pasted `docker run` line means what it meant: the same settings, output and exit code."""

import errno
import json
import os
import re
import shlex

import pytest
from support import BUSYBOX, wait_until, write_files

pytest_plugins = ["pipelines"]

ENV = "env | grep -v '^HOSTNAME=\\|^GIT_CONFIG_' | sort"
CAPS = "grep '^Cap\\|^NoNewPrivs\\|^Seccomp:' /proc/self/status"
SHM = "df /dev/shm | awk '{print $2}'"
RESOLVER = "cat /etc/resolv.conf"
HOSTS = "grep extra /etc/hosts"
DEPRECATION = rb"^Flag --\S+ has been deprecated.*\n"
OWN_WORDS = ("jobexec: ", "WARNING: ")

# Options, and a script that shows their effect. NAME is a unique word, and PWD the current folder.
STARTED = [
    ("", f"{ENV}; {CAPS}; id; pwd; umask; ls /proc/self/fd; echo error >&2"),
    (
        "-v PWD:/root/workspace --workdir=/root/workspace --runtime=habana "
        "-e HABANA_VISIBLE_DEVICES=all -e OMPI_MCA_btl_vader_single_copy_mechanism=none "
        "-e GAUDI2_CI=1 --cap-add=sys_nice --net=host --ipc=host",
        f"ls; {ENV}; {CAPS}",
    ),
    ("-eA=1 -e=B=2 --env C= -e 'D=two words' -e A=again -e É=ü -e MINE -e UNSET", ENV),
    ("-e FIRST=flag --env-file vars --env-file=more -e PATH=/bin", ENV),
    ("-v ./data:/data:ro --volume PWD/data/file:/file", "cat /file; touch /data/new"),
    ("-v NAME:/named -v /anonymous -v /dev/shm -v PWD:/w:z,rprivate", "ls /named /anonymous /w"),
    ("--mount type=bind,src=./data,dst=/a,ro,bind-propagation=rprivate", "ls /a; touch /a/new"),
    ("--mount 'Type=BIND,source=PWD,\"target=/a,b\",readonly=false'", "ls /a,b"),
    ("--mount src=NAME,destination=/v,volume-nocopy,volume-label=a=b,volume-driver=local", "ls /v"),
    ("--mount type=tmpfs,dst=/t,tmpfs-size=2m,tmpfs-mode=750", "stat -c %a /t; df /t"),
    ("--tmpfs /t:size=1m,exec --tmpfs /u --read-only", "df /t; touch /u/a /a"),
    ("--volumes-from NAME-other:ro", "ls -d /shared; touch /shared/a"),
    ("-w /new/folder -u tester", "pwd; id; echo $HOME"),
    ("--user 1234:5678 --group-add 44 --group-add=tester", "id; echo $HOME; echo a >/dev/stdout"),
    ("--entrypoint env", "echo through env"),
    ("--entrypoint ''", "echo cleared"),
    ("--name NAME-job --rm -l a=b --label c --label=d=e=f", "echo named"),
    ("--cidfile id", "echo written"),
    ("-i", "cat"),
    ("-t", "test -t 0 -a -t 1 && echo $TERM; echo error >&2"),
    ("--init --interactive=false --tty=false -q --pull never --disable-content-trust", "id"),
    ("--init=false --platform linux --pull=missing", "echo $$"),
    ("--gpus all --shm-size 16gb", SHM),
    ("--gpus 2 --shm-size=10.24gb", SHM),
    ("--gpus '\"device=0,1\"' --shm-size 64G --runtime nvidia", SHM),
    ("--gpus 'count=1,\"capabilities=compute,utility\",driver=nvidia'", "true"),
    ("--device /dev/null:/dev/a --device=/dev/zero:/dev/b:r --device /dev/full:rw", "ls /dev/[ab]"),
    ("--device-cgroup-rule 'c 226:* rwm'", "true"),
    ("--cap-drop ALL --cap-add NET_RAW --cap-add cap_sys_ptrace", CAPS),
    ("--cap-drop chown --security-opt no-new-privileges", f"{CAPS}; chown 1 /tmp"),
    ("--security-opt seccomp=unconfined --security-opt label=disable", CAPS),
    ("--security-opt seccomp=profile.json", "mkdir /tmp/a"),
    ("--security-opt systempaths=unconfined", "grep -c ' /proc/' /proc/mounts"),
    ("--ipc host --pid=host --uts host --userns=host", "hostname; readlink /proc/self/ns/pid"),
    ("--ipc=shareable --cgroupns private", "cut -d: -f3 /proc/self/cgroup | sort -u"),
    ("--ipc none --cgroupns=host", "grep -c /dev/shm /proc/mounts"),
    ("--ipc container:NAME-other --pid container:NAME-other", "cat /proc/1/comm"),
    ("--network container:NAME-other", "hostname"),
    ("--net none -h box", "hostname; echo $HOSTNAME; ls /sys/class/net"),
    ("--network NAME --network-alias one --net-alias two", "ping -c1 two >/dev/null"),
    ("--network name=NAME,alias=three", "ping -c1 three >/dev/null"),
    ("--net bridge -p 80 --publish 127.0.0.1::81/udp --expose 90-92 --expose=93/udp -P", "true"),
    ("--add-host extra:10.0.0.1 --add-host extra6=[::1] --add-host=extra7:::2", HOSTS),
    ("--dns 10.0.0.2 --dns-search a.test --dns-option ndots:2 --dns-opt rotate", RESOLVER),
    ("-m 64m --memory-reservation 32MiB --memory-swap -1 --memory-swappiness 10", "true"),
    ("-m1g --memory-swap 2G --oom-kill-disable --oom-score-adj 500", "cat /proc/$$/oom*_adj"),
    ("--cpus 0.57 -c 512 --cpuset-cpus 0 --cpuset-mems=0", "nproc"),
    ("--cpu-period 50000 --cpu-quota=25000 --cpu-shares 2 --pids-limit 64", "true"),
    ("--ulimit nofile=9 --ulimit core=0 --ulimit nofile=512:1024", "ulimit -n; ulimit -Hn"),
    ("--net none --sysctl net.core.somaxconn=77 --sysctl kernel.msgmax=99", "sysctl kernel.msgmax"),
    (
        "--health-cmd 'test -d /' --health-interval 1m30s --health-timeout=1.5s "
        "--health-retries 4 --health-start-period 500ms",
        "true",
    ),
    ("--no-healthcheck --stop-signal SIGUSR1 --stop-timeout 3", "true"),
    ("--log-driver local --log-opt max-size=1m --log-opt max-file=2", "echo logged"),
    ("--log-driver=none --restart no", "echo not logged"),
]

# Lines that need more of the machine than a test may assume, or that never end.
PROXIED = STARTED if os.environ.get("JOBEXEC_TEST_THROUGH_PROXY") else STARTED[1::12]

CREATED = [
    "--privileged -it --rm --device /dev/dri:/dev/dri -v /dev/dri/by-path:/dev/dri/by-path "
    "--ipc=host --cap-add=ALL",
    "--device=/dev/kfd --device=/dev/dri --group-add video --ulimit memlock=-1 "
    "--ulimit stack=67108864 --security-opt apparmor=unconfined --pids-limit -1",
    "--device vendor.com/class=a --gpus device=GPU-1 --device vendor.com/class=b",
    "--restart on-failure:3 --stop-timeout -1 --cpu-rt-period 0 --cpu-rt-runtime 0",
    "-m 1e3m --shm-size +5E-1g --cpus 1/2",
    "--restart=unless-stopped --entrypoint 'two words'",
    "-p 8080:80 -p 8081:80 -p '[::1]:70-71:90-91/UDP' -p 100-200:22",
    "-p published=1,target=2,protocol=sctp -p 0.0.0.0:3:4 -p :5",
]

# Whole lines, where IMAGE is the image, and the exit code unless it varies with the engine.
ENDINGS = [
    ("IMAGE", 0),
    ("--restart on-failure:2 IMAGE echo once", 0),
    ("IMAGE absent", 127),
    ("--entrypoint /etc/passwd IMAGE", 126),
    ("IMAGE /tmp", 126),
    ("--init=false IMAGE absent", 127),
    ("IMAGE sh -c 'exit 255'", 255),
    ("--device /dev/absent IMAGE true", None),
    ("-u nobody-at-all IMAGE true", 125),
    ("--runtime absent IMAGE true", 125),
    ("--cap-add flying IMAGE true", 125),
    ("--mount type=bind,src=PWD/absent,dst=/a IMAGE true", 125),
    ("--pull never absent-image", 125),
    ("--cidfile vars IMAGE true", 125),
    ("--shm-size lots IMAGE", 125),
    ("--ulimit nofile=2:1 IMAGE", 125),
    ("-p 1-2:3-5 IMAGE", 125),
    ("-v /a:relative IMAGE", 125),
    ("--network '' IMAGE true", 125),
    ("--nonsense IMAGE", 125),
]


@pytest.fixture
def words(name, workspace, env, engine):
    """words(LINE) fills in a line's placeholders, and makes what the line refers to."""
    env["MINE"] = "my value"
    profile = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}],
    }
    files = {
        "vars": '\ufeffFIRST=file\r\n# note\r\n\r\n  QUOTED="a b" # c \r\nMINE\r\nUNSET\r\nLAST=1',
        "more": "LAST=2\n",
        "data/file": "content\n",
        "profile.json": json.dumps(profile, indent=2),
    }
    write_files(workspace, files)

    def fill(line):
        if re.search("network (name=)?NAME", line):
            engine.post("/networks/create", {"Name": name})
        if "NAME-other" in line:
            host = {"IpcMode": "shareable", "NetworkMode": "none"}
            other = {"Image": BUSYBOX, "Cmd": ["sleep", "600"], "Volumes": {"/shared": {}}}
            engine.post("/containers/create", {**other, "HostConfig": host}, name=f"{name}-other")
            engine.post(f"/containers/{name}-other/start")
        line = line.replace("NAME", name).replace("PWD", str(workspace)).replace("IMAGE", BUSYBOX)
        # A bridge takes longer to join than all the rest of a run.
        return shlex.split(line if "--net" in line else f"--net host {line}")

    return fill


def flatten(value, path=""):
    """{path: value}, without what is unset. The engine keeps null, "", 0 and [] apart."""
    if isinstance(value, dict) and not path.endswith(("Ports", "Volumes")):
        return {k: v for key in value for k, v in flatten(value[key], f"{path}.{key}").items()}
    return {path.lstrip("."): value} if value or re.search(r"(Labels|Tmpfs)\.", path) else {}


def settings(container):
    """What a container was asked to be, without the order of lists where it means nothing."""
    config, host = container["Config"], container["HostConfig"]
    if config["Hostname"] == container["Id"][:12]:
        del config["Hostname"]
    for key in ("CapAdd", "CapDrop"):
        host[key] = [cap.upper().removeprefix("CAP_") for cap in host[key] or []]
    config["Env"] = sorted({entry.split("=")[0]: entry for entry in config["Env"] or []}.values())
    for key in ("CapAdd", "CapDrop", "Binds", "Ulimits", "SecurityOpt"):
        host[key] = sorted(host[key] or [], key=str)
    for key in ("Mounts", "DeviceRequests"):
        host[key] = [flatten(item) for item in host.get(key) or []]
    host["SecurityOpt"] = [
        json.loads(option[8:]) if option.startswith("seccomp={") else option
        for option in host["SecurityOpt"]
    ]
    host["RestartPolicy"]["Name"] = host["RestartPolicy"]["Name"] or "no"
    if host["MemorySwappiness"] == -1:
        del host["MemorySwappiness"]
    networks = container["NetworkSettings"]["Networks"]
    own = {container["Id"][:12]}
    aliases = {key: sorted(set(networks[key]["Aliases"] or []) - own) for key in networks}
    return flatten({"Config": config, "HostConfig": host, "Aliases": aliases})


def comparable(found, supervised):
    """Drops the differences that docs/options.md lists."""
    differing = ["Config.Labels.jobexec.", "HostConfig.AutoRemove", "HostConfig.Init"]
    if supervised:
        differing += [f"Config.{key}" for key in ("Entrypoint", "Cmd", "Tty", "Attach")]
        differing += ["Config.OpenStdin", "Config.StdinOnce", "HostConfig.LogConfig"]
    kept = {path: value for path, value in found.items() if not path.startswith(tuple(differing))}
    for path, ours in (("Config.Env", "GIT_CONFIG_"), ("HostConfig.Mounts", "/.jobexec")):
        kept[path] = [item for item in kept.get(path, []) if ours not in str(item)]
    return kept


def open_gate(path, process):
    """The gate's descriptor, once the job is waiting at it."""
    assert process.poll() is None, process.finish()
    try:
        return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        assert error.errno == errno.ENXIO
        return None


@pytest.fixture
def observe(engine, name, tmp_path, workspace):
    """Runs a job that waits at a gate, so that its container can be inspected while it lives."""
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    gate.chmod(0o666)

    def run(client, options, script):
        with open(workspace / "data/file") as stdin:
            process = client.start(
                *("run", "-v", f"{gate}:/gate", "-l", f"test={name}", *options),
                *(BUSYBOX, "sh", "-c", f"read _ </gate; {script}; exit $(($? + 7))"),
                stdin=stdin,
            )
        descriptor = wait_until(lambda: open_gate(gate, process), interval=0.01)
        (listed,) = engine.containers(label=f"test={name}")
        container = engine.inspect(listed["Id"])
        os.close(descriptor)
        result = process.finish()
        if "--cidfile" in options:
            assert (workspace / "id").read_text() == listed["Id"]
            (workspace / "id").unlink()
        if not container["HostConfig"]["AutoRemove"] and engine.inspect(listed["Id"]):
            engine.delete(f"/containers/{listed['Id']}", force=1, v=1)
        wait_until(lambda: not engine.inspect(listed["Id"]), interval=0.01)
        errors = [line for line in result.err.splitlines() if not line.startswith(OWN_WORDS)]
        output = re.sub(DEPRECATION, b"", result.stdout)
        return settings(container), (result.returncode, output, errors)

    return run


@pytest.mark.parametrize("line, script", STARTED, ids=[line[:40] for line, _ in STARTED])
def test_same_settings_output_and_exit_code(docker, jobexec, words, observe, line, script):
    options = words(line)
    expected, outcome = observe(docker, ["-l", "jobexec.cards=none", *options], script)
    for plain in ([], ["--init=false"]):
        found, result = observe(jobexec, options + plain, script)
        assert result == outcome
        supervised = not re.search("--init=false|--cidfile|--log-opt", " ".join(plain + options))
        assert supervised == ("/.jobexec" in str(found.get("Config.Entrypoint")))
        assert comparable(found, supervised) == comparable(expected, supervised)


@pytest.fixture(autouse=True)
def route(request, env):
    """With JOBEXEC_TEST_THROUGH_PROXY=1, both clients of every test here use a proxy."""
    if os.environ.get("JOBEXEC_TEST_THROUGH_PROXY") and "proxy" not in request.fixturenames:
        env.update(request.getfixturevalue("proxy").start().env)


@pytest.mark.parametrize("line, script", PROXIED, ids=[line[:40] for line, _ in PROXIED])
def test_the_proxy_changes_nothing_but_labels(docker, proxy, env, words, observe, line, script):
    options = words(line)
    expected, outcome = observe(docker, ["-l", "jobexec.cards=none", *options], script)
    env.update(proxy.start().env)
    found, result = observe(docker, options, script)
    assert result == outcome
    assert comparable(found, False) == comparable(expected, False)


@pytest.mark.parametrize("line", CREATED, ids=[line[:40] for line in CREATED])
def test_same_settings(docker, jobexec, engine, name, words, line):
    options = words(f"-l test=NAME {line} IMAGE true")
    theirs = docker.ok("create", *options).out.strip()
    request = jobexec.ok("run", "--dry-run", "--init=false", *options).json()
    ours = engine.post("/containers/create", request)["Id"]
    found, expected = (comparable(settings(engine.inspect(c)), False) for c in (ours, theirs))
    assert found == expected


@pytest.mark.parametrize("line, code", ENDINGS, ids=[line for line, _ in ENDINGS])
def test_same_ending(docker, jobexec, words, line, code):
    options = words(f"-l test=NAME {line}")
    theirs, ours = docker("run", *options), jobexec("run", *options)
    assert (ours.returncode, ours.out) == (theirs.returncode, theirs.out), ours.err
    assert code in (ours.returncode, None)
    assert bool(ours.err) == bool(theirs.err)


@pytest.mark.core
def test_same_use_of_an_images_settings(docker, jobexec, words, build_image):
    image = build_image(
        'ENV PATH=/opt:/bin GONE=1 KEPT=2\nWORKDIR /start\nENTRYPOINT ["show", "a b"]\n'
        'CMD ["default"]\nCOPY show /opt/\nRUN chmod 755 /opt/show\nUSER tester',
        {"show": '#!/bin/sh\nprintf "[%s]" "$@" "${GONE-unset}" $KEPT $PWD $HOME $(id -u)'},
    )
    for line in ("{}", "-e GONE {} '' -- -x", "--entrypoint show {}", "--entrypoint= {} show"):
        options = words("--rm " + line.format(image))
        assert jobexec.ok("run", *options).out == docker.ok("run", *options).out


def test_same_detached_container(docker, jobexec, engine, words):
    options = words("-dit -l test=NAME IMAGE")
    found, expected = (
        comparable(settings(engine.inspect(client.ok("run", *options).out.strip())), False)
        for client in (jobexec, docker)
    )
    assert found == expected


def test_both_refuse_what_is_too_new_for_the_engine(docker, jobexec, words):
    options = words("--rm --health-start-period 2s --health-start-interval 1s IMAGE true")
    assert bool(jobexec("run", *options).returncode) == bool(docker("run", *options).returncode)


def test_every_shared_option_is_compared(docker, jobexec):
    pattern = r"(?m)^ +(?:(-\w), )?(--[\w-]+)"
    dockers = {name for _, name in re.findall(pattern, docker.ok("run", "--help").out)}
    lines = [line for line, _ in STARTED] + CREATED + ["-d", "--health-start-interval"]
    used = {word.split("=")[0] for line in lines for word in line.split()}
    ours = re.findall(pattern, jobexec.ok("run", "--help").out)
    assert len(ours) > 90
    assert [name for letter, name in ours if name in dockers and not {letter, name} & used] == []
    for name in dockers - {name for _, name in ours} - {"--help"}:
        refusal = jobexec("run", name, "x", BUSYBOX)
        assert refusal.returncode == 125
        assert f"'{name}' is not supported" in refusal.err
