"""What `jobexec workflow` decides before a job runs: events, filters, inputs, labels and calls."""

import json

import pytest
from support import BUSYBOX, write_files
from workflow_support import WORKFLOW

pytest_plugins = ["workflow_support"]


def one_job(on="push", step="note ran", extra=""):
    job = f"    runs-on: self-hosted\n{extra}    steps:\n      - run: {step}\n"
    return f"on: {on}\njobs:\n  only:\n{job}"


SHOW_FACTS = one_job(step="note $GITHUB_REPOSITORY $GITHUB_REF $GITHUB_REF_TYPE $GITHUB_SHA")


def test_facts_of_any_folder(jobexec, git, journal, workspace):
    def facts(**options):
        jobexec.ok("workflow", workspace / "ci.yml", **options)
        return journal.lines()[-1].split()

    write_files(workspace, {"ci.yml": SHOW_FACTS, "deep/er/file": ""})
    assert facts() == ["local/workspace", "refs/heads/main", "branch", "0" * 40]
    git.ok("init", "-qb", "fresh")
    assert facts() == ["local/workspace", "refs/heads/fresh", "branch", "0" * 40]

    git.ok("commit", "-qm", "First", "--allow-empty")
    git.ok("remote", "add", "upstream", "https://user:token@git.example.invalid/acme/tools.git")
    git.ok("tag", "-am", "A release", "v1.0")
    sha = git.ok("rev-parse", "HEAD").out.strip()
    assert facts(cwd=workspace / "deep/er") == ["acme/tools", "refs/heads/fresh", "branch", sha]
    git.ok("checkout", "-q", "v1.0")
    assert facts() == ["acme/tools", "refs/tags/v1.0", "tag", sha]


def test_events_and_payloads(project, journal, tmp_path):
    step = "note $GITHUB_EVENT_NAME $GITHUB_REF $GITHUB_BASE_REF"
    step += f"; cp $GITHUB_EVENT_PATH {tmp_path}/e"
    project.workflow(one_job("[pull_request, push]", step))
    project.git.ok("checkout", "-qb", "topic")
    project.commit({"file": ""}, message="Be faster\n\nMuch faster.")
    before, after = project.git.ok("rev-parse", "HEAD~", "HEAD").out.split()

    project.run()
    request = json.loads((tmp_path / "e").read_text())["pull_request"]
    assert (request["title"], request["head"]["sha"]) == ("Be faster", after)
    project.run("--event", "push")
    push = json.loads((tmp_path / "e").read_text())
    assert (push["before"], push["after"]) == (before, after)
    assert push["head_commit"]["message"] == "Be faster\n\nMuch faster."
    assert push["repository"]["default_branch"] == "main"
    project.workflow(one_job("[push, workflow_dispatch]", step))
    project.run()
    assert journal.lines() == [
        "pull_request refs/pull/1/merge main",
        "push refs/heads/topic",
        "workflow_dispatch refs/heads/topic",
    ]


@pytest.mark.parametrize(
    "trigger, path, value",
    [
        ("schedule: [cron: '0 3 * * *']", "event.schedule", "0 3 * * *"),
        ("merge_group: {branches: [main]}", "event.merge_group.base_ref", "refs/heads/main"),
        ("release: {types: [created]}", "event.action", "created"),
        ("workflow_run: {workflows: [CI], branches: [main]}", "event.action", "completed"),
        ("pull_request_target: {branches: [main]}", "ref", "refs/heads/main"),
        ("create: null", "event.ref_type", "branch"),
        ("issues: null", "api_url", "https://api.github.com"),
    ],
)
def test_other_events(project, journal, trigger, path, value):
    project.workflow(one_job(f"{{{trigger}}}", f'note "${{{{ github.{path} }}}}"'))
    project.run("--base", "main")
    assert journal.lines() == [value]


def test_filters_decide_with_base(project, journal):
    def why(*arguments, runs):
        count = len(journal.lines())
        result = project.run("--base", "main", *arguments)
        assert len(journal.lines()) == count + runs
        assert project.results() == {"only": "success" if runs else "skipped"}
        return result.err

    filters = "{branches: [main], paths: ['src/**', '!src/**.md']}"
    project.workflow(one_job(f"{{pull_request: {filters}, push: {filters}}}"))
    project.git.ok("branch", "topic")
    project.commit({"src/on-main.c": ""})
    project.git.ok("checkout", "-q", "topic")
    assert "no file has changed" in why(runs=False)

    project.commit({"src/notes.md": "", "README": ""})
    assert "'src/notes.md' matches '!src/**.md' in `paths`" in why(runs=False)
    assert "!src/**.md" in project.jobs()["only"]["reason"]
    write_files(project.folder, {"src/uncommitted é.c": ""})
    said = why(runs=True)
    assert "base branch 'main' matches 'main'" in said and "'src/uncommitted é.c' matches" in said
    assert "branch 'topic' matches nothing in `branches`" in why("--event", "push", runs=False)

    assert "--base REF applies them" in project.run("--event", "push").err
    assert project.results() == {"only": "success"}


DISPATCH = """
  workflow_dispatch:
    inputs:
      model: {required: true}
      cards: {required: true, type: number}
      size: {type: choice, options: [small, large]}
      fast: {type: boolean}
  push:"""
GIVEN = ["--input", "model=m", "--input", "cards=2"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], "4:7: required inputs are missing; add --input model=VALUE --input cards=VALUE"),
        ([*GIVEN, "--input", "fsat=true"], "did you mean 'fast'?"),
        ([*GIVEN, "--input", "fast=yes"], "'fast' must be true or false, not 'yes'"),
        ([*GIVEN, "--input", "size=huge"], "'size' must be one of small, large"),
        ([*GIVEN, "--input", "cards=many"], "'cards' must be a number"),
        ([*GIVEN, "--event", "push"], "the event push has no inputs"),
        (["--event", "release"], "give --event one of: workflow_dispatch, push"),
        (["--event-file", WORKFLOW], "ci.yml:1:2: not valid JSON"),
        ([*GIVEN, "--base", "nowhere"], "no such branch, tag or commit"),
        ([*GIVEN, "--job", "olny"], "'only'"),
        (["--secret", "UNSET_SECRET"], "number 1: no variable of this name is set"),
        (["--var", "NAME"], "--var takes NAME=VALUE"),
        (["-P", "gpu=Not:An:Image"], "-P gpu: "),
        (["--repository", "acme/tools=nowhere"], "there is no folder"),
    ],
)
def test_a_wrong_command_line_runs_nothing(project, journal, arguments, words):
    project.workflow(one_job(DISPATCH))
    assert words in project.refusal(*arguments)
    assert journal.lines() == []


def test_what_is_missing_or_idle_is_named(project, journal, tmp_path):
    project.workflow("""
        on: push
        permissions: read-all
        env: {A: "${{ secrets.from_file }}", B: "${{ secrets.ABSENT }}", C: file}
        jobs:
          only:
            runs-on: self-hosted
            environment: production
            if: vars.SWITCH != 'off'
            steps:
              - run: note "$A [$B] $C [$UNMAPPED]"
          never:
            if: vars.RELEASE == 'yes'
            runs-on: macos-latest
            steps:
              - run: echo ${{ secrets.NOT_NEEDED }}
    """)
    (tmp_path / "secrets").write_bytes(b"\xef\xbb\xbf# saved on Windows\r\nFROM_FILE=a b=c\r\n")
    arguments = ["--secret-file", tmp_path / "secrets", "--secret", "UNMAPPED", "--env", "C=flag"]
    said = project.run(*arguments, env={"UNMAPPED": "t0ken"}).err
    assert journal.lines() == ["a b=c [] flag []"]
    assert "the secret ABSENT is used but not given" in said
    assert "add --secret ABSENT with the value in the environment" in said
    assert "the variables SWITCH, RELEASE are used but not given" in said
    assert "permissions" not in said
    with_token = project.run("--dry-run", "--secret", "GITHUB_TOKEN=t0ken").err
    assert "ci.yml:2:1: warning: `permissions` has no effect" in with_token
    assert "ci.yml:7:5: warning: `environment` has no effect" in said
    assert "NOT_NEEDED" not in said


def test_labels_are_refused_before_the_run_or_when_known(project, journal):
    project.workflow("""
        on: push
        jobs:
          first:
            runs-on: self-hosted
            outputs: {label: "big (8 cards)"}
            steps: [run: note first]
          hosted:
            needs: first
            strategy:
              matrix: {os: [self-hosted, ubuntu-24.04]}
            runs-on: ${{ matrix.os }}
            steps: [run: note hosted]
          computed:
            needs: first
            runs-on: ${{ needs.first.outputs.label }}
            steps: [run: note computed]
          lint: {runs-on: ubuntu-24.04, steps: [run: note lint]}
          broken: {name: "${{ fromJSON('') }}", runs-on: self-hosted, steps: [run: note broken]}
    """)
    said = project.refusal()
    assert "ci.yml:11:14: the job 'hosted' runs on ubuntu-24.04" in said
    assert said.count("-P ubuntu-24.04=host") == 1 and journal.lines() == []
    assert "warning: the job 'broken' fails if it is reached" in said
    assert project.refusal("--dry-run") == said.splitlines(keepends=True)[0]

    plan = project.run("--dry-run", "-P", f"ubuntu-*={BUSYBOX}").out
    assert f"runs in {BUSYBOX}" in plan and "depends on an earlier job" in plan
    assert journal.lines() == [] and not project.out.exists()

    project.run("--job", "hosted/1", "--job", "computed", expect=1)
    assert journal.lines() == ["first", "hosted"]
    assert "-P 'big (8 cards)=host'" in project.jobs()["computed"]["reason"]


def test_config_file_keeps_choices(project, env, tmp_path):
    def plan(*arguments):
        return project.run("--dry-run", *arguments).out

    config = tmp_path / "home/.config/jobexec"
    called = "on: workflow_call\njobs: {inner: {runs-on: Ubuntu-Latest, steps: [run: exit]}}\n"
    write_files(config, {"tools/.github/workflows/called.yml": called})
    project.workflow("on: push\njobs: {call: {uses: Acme/Tools/.github/workflows/called.yml@v1}}\n")
    assert "--repository Acme/Tools=DIR" in plan()
    assert plan("--resume") == plan()

    choices = """
        platforms: {ubuntu-latest: exact, ubuntu-*: glob}
        repositories: {acme/tools: tools}
    """
    write_files(config, {"config.yml": choices})
    assert "call/inner" in plan() and "runs in exact" in plan()
    assert "runs on this machine" in plan("-P", "*=host")

    write_files(config, {"config.yml": "platform: {}\n"})
    assert "config.yml:1:1: unknown key 'platform'" in project.refusal()


def test_remote_workflow_is_fetched_at_its_ref(project, journal, git, tmp_path):
    remote = tmp_path / "remote"
    git.ok("init", "-q", remote)
    outer = "on: workflow_call\njobs: {inner: {uses: ./.github/workflows/inner.yml}}\n"
    for tag in ("v1", "v2"):
        files = {"outer.yml": outer, "inner.yml": one_job("workflow_call", f"note {tag}")}
        write_files(remote / ".github/workflows", files)
        for words in (("add", "."), ("commit", "-qm", tag), ("tag", tag)):
            git.ok(*words, cwd=remote)
    stand_in = ("--repository", f"acme/tools=file://{remote}")

    project.workflow("on: push\njobs: {call: {uses: acme/tools/.github/workflows/outer.yml@v9}}\n")
    assert "ci.yml:2:21: cannot call acme/tools" in project.refusal(*stand_in)
    project.workflow("on: push\njobs: {call: {uses: acme/tools/.github/workflows/outer.yml@v1}}\n")
    project.run(*stand_in)
    assert (journal.lines(), project.results()) == (["v1"], {"call/inner/only": "success"})


def calling(target, on="workflow_call", strategy="", remote=False):
    path = f".github/workflows/{target}.yml"
    uses = f"acme/tools/{path}@v1" if remote else f"./{path}"
    return f"on: {on}\njobs:\n  call:\n    uses: {uses}\n{strategy}"


WIDE = f"    strategy: {{matrix: {{n: {list(range(200))}}}}}\n"
LEAF = one_job("workflow_call")


@pytest.mark.parametrize(
    "files, words",
    [
        ({"ci": calling("a", "push"), "a": calling("b"), "b": calling("a")}, "cycle"),
        ({"ci": calling("absent", "push")}, "absent.yml"),
        ({"ci": calling("a", "push", remote=True), "a": calling("a", remote=True)}, "cycle"),
        ({"ci": calling("a", "push"), "a": one_job()}, "workflow_call"),
        (
            {"ci": calling(1, "push"), **{n: calling(n + 1) for n in range(1, 10)}, 10: LEAF},
            "more than 10 deep",
        ),
        (
            {"ci": calling("a", "push", WIDE), "a": calling("b", strategy=WIDE), "b": LEAF},
            "more than 20000 jobs",
        ),
        ({"ci": one_job(extra=WIDE.replace("n: ", "m: [1, 2], n: "))}, "256"),
        ({"ci": one_job(extra=WIDE.replace("n: ", "m: [1, '${{ 2 }}'], n: "))}, "256"),
        ({"ci": one_job() + "concurrency: ${{ github.head_ref }}"}, "7:14: a concurrency group"),
        ({"ci": one_job(step="note ran\n        background: true")}, "does not run `background`"),
        ({"ci": "jobs: {a: {image: x, run: make}}"}, "run a batch file with `jobexec batch`"),
    ],
    ids="cycle absent remote-cycle uncallable deep wide matrix computed group key batch".split(),
)
def test_what_cannot_run_is_refused(project, journal, files, words):
    project.commit({f".github/workflows/{key}.yml": text for key, text in files.items()})
    project.git.ok("tag", "v1")
    assert words in project.refusal("--repository", "acme/tools=.")
    assert journal.lines() == []
