"""jobexec check. The rules themselves are tested one by one in tests/unit/test_model.c."""

import re

from support import ROOT, write_files

JOB = "on: push\njobs:\n  a:\n"
STEPS = JOB + "    runs-on: x\n    steps:\n"


def failing_files(text):
    lines = [line for line in text.splitlines() if ": warning: " not in line]
    return {re.match(r"(.*?):\d+:\d+: ", line).group(1) for line in lines}


def test_real_workflows(jobexec, data):
    files = sorted((data / "workflows").rglob("*.y*ml"))
    invalid = {
        str(path)
        for path in files
        if path.stem != "action" and not re.search(r"""^["']?on["']?:""", path.read_text(), re.M)
    }
    assert len(files) > 155 and len(invalid) == 7
    assert failing_files(jobexec("check", *files).err) == invalid
    jobexec.ok("check", *(path for path in files if str(path) not in invalid))


def test_finds_the_double_tag_in_the_gaudi_workflow(jobexec):
    result = jobexec("check", *sorted((ROOT / "tests/workflows/accelerators").iterdir()))
    assert result.returncode == 1
    assert re.fullmatch(r".*gaudi.yml:28:26: .*:latest:latest.*\n", result.err)


def test_each_file_is_checked_as_its_kind(jobexec, workspace):
    files = {
        "flow.yml": "\ufeff"
        + (STEPS + "      - run: |\n\n          docker pull A\n").replace("\n", "\r\n"),
        "thing.yml": "runs: {using: node20}",
        "night.yml": "jobs:\n  a: {image: x, run: y, env: {a: 1, A: 2}, timeot: 1h}",
        "fine.yml": "jobs:\n  a: &a {image: x, run: y}\n  b: {<<: *a, needs: a}",
        "warned.yml": STEPS + "      - {run: x, background: true}",
    }
    write_files(workspace, files)
    result = jobexec("check", *files, "none.yml")
    assert (result.returncode, result.out) == (1, "")
    places = [line.split(" ")[0] for line in result.err.splitlines()]
    assert places == [
        "flow.yml:8:23:",
        "thing.yml:1:7:",
        "night.yml:2:44:",
        "warned.yml:6:18:",
        "cannot",
    ]
    assert "warning" in jobexec.ok("check", "fine.yml", "warned.yml").err


def test_many_files_are_checked_in_one_process(jobexec, workspace):
    """A worker would not have the caller's descriptors."""
    files = {f"{n}.yml": STEPS + "      - run: x" for n in range(64)}
    write_files(workspace, files)
    with open(workspace / "0.yml") as file:
        last = f"/proc/self/fd/{file.fileno()}"
        assert jobexec.ok("check", *files, last, pass_fds=[file.fileno()]).err == ""


def test_local_calls(jobexec, workspace):
    def calling(name, more=""):
        return f"on: workflow_call\njobs:\n  a:\n    uses: ./.github/workflows/{name}.yml\n{more}"

    inputs = "{n: {type: number}, must: {type: string, required: true}}"
    workflows = {
        "called": STEPS.replace("push", f"{{workflow_call: {{inputs: {inputs}}}}}")
        + "    - run: x",
        "good": calling("called", "    with: {N: '2', must: x}\n    secrets: inherit"),
        "bad": calling("called", "    with: {n: many, mast: x}\n    secrets: {s: x}"),
        "ping": calling("pong"),
        "pong": calling("ping"),
        "stepping": STEPS + "    - {uses: ./act, with: {nmae: x}}",
        "uncallable": calling("stepping"),
        **{f"deep{level}": calling(f"deep{level + 1}") for level in range(11)},
    }
    write_files(workspace / "repo/.github/workflows", {f"{k}.yml": v for k, v in workflows.items()})
    write_files(
        workspace, {"repo/act/action.yml": "inputs: {name: }\nruns: {using: node20, main: x}"}
    )
    for name, code, causes in [
        ("good", 0, []),
        ("bad", 1, ["requires the input 'must'", "is a number", "mean 'must'", "no secret 's'"]),
        ("ping", 1, ["not a valid workflow", "pong.yml:4:11: workflows call each other"]),
        ("stepping", 0, ["warning: ./act declares no input 'nmae'"]),
        ("uncallable", 1, ["lacks workflow_call"]),
        ("deep10", 0, ["warning: there is no file repo/.github/workflows/deep11.yml"]),
    ]:
        result = jobexec("check", f"repo/.github/workflows/{name}.yml")
        lines = result.err.splitlines()
        assert (result.returncode, len(lines)) == (code, len(causes)), result.err
        assert all(cause in line for cause, line in zip(causes, lines)), result.err
    assert "nested more than 10" in jobexec("check", "repo/.github/workflows/deep0.yml").err


def test_oversized_input_is_refused(jobexec, workspace):
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    axes = ", ".join(f"k{n}: [1, 2, 3, 4]" for n in range(40))
    files = {
        "bomb.yml": (JOB + "a0: &a0 x\n" + aliases, "with aliases expanded"),
        "deep.yml": (JOB + "    env: " + "[" * 100000, "50 levels"),
        "matrix.yml": (STEPS + f"    - run: x\n    strategy: {{matrix: {{{axes}}}}}", "256"),
        "long.yml": (JOB + "#" * (1 << 20), "larger than the limit"),
    }
    for name, (text, cause) in files.items():
        (workspace / name).write_text(text)
        result = jobexec("check", name)
        assert result.returncode == 1 and cause in result.err, result.err


def test_a_no_break_space_is_named(jobexec, workspace):
    for text, place in [
        ("on:\u00a0push\njobs: {}\n", "1:4"),
        (JOB + "    runs-on:\u00a0x\n    steps: []\n", "4:13"),
        (JOB + "    runs-on\u00a0: x\n    steps: [run: x]\n", "4:5"),
        (JOB + "    runs-on: x\n    steps:\u00a0\n\n    - run: x\n", "5:11"),
    ]:
        (workspace / "w.yml").write_text(text)
        assert re.search(rf"w.yml:{place}: .*no-break space", jobexec("check", "w.yml").err), text


def test_each_finding_is_printed_once(jobexec, workspace):
    call = JOB + "    uses: ./called.yml\n"
    write_files(workspace, {"a.yml": call, "b.yml": call, "called.yml": "on: workflow_call\n"})
    said = jobexec("check", "a.yml", "b.yml", "called.yml").err
    assert said.count("has no 'jobs'") == 1 and said.count("is not a valid workflow") == 2
