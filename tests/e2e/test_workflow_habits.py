"""Shapes that the workflows of accelerator projects have, and small facts that they lean on."""

import re

from support import BUSYBOX, write_files
from workflow_support import WORKFLOW

pytest_plugins = ["workflow_support"]


def seen(result):
    return re.findall(r"\] saw (.*)", result.out)


def test_a_host_job_drives_a_container_by_hand(project, engine, name):
    project.workflow(f"""
        on: push
        env: {{BOX: {name}, IMAGE: {BUSYBOX}}}
        defaults: {{run: {{shell: "bash -eu -o pipefail {{0}}"}}}}
        jobs:
          test:
            runs-on: {{group: self-hosted}}
            steps:
              - run: |
                  docker ps -aq -f name=$BOX | xargs -r docker stop | xargs -r docker rm
                  docker run -dt --ipc=host --net host --shm-size=10.24gb -e UNSET --name $BOX \\
                    -v "${{{{ github.workspace }}}}:/src" -v ${{{{ runner.temp }}}}:/t $IMAGE
                  echo wheel >$RUNNER_TEMP/in; docker cp $RUNNER_TEMP/in $BOX:/in
              - run: |
                  echo 'cat /in /t/in >result' | docker exec -i -w /src $BOX bash -l
                  docker stop -t 0 $BOX; docker rm $BOX
                  docker run --name $BOX $IMAGE sh -c 'echo kept | tee /out'
                  docker cp $BOX:/out .
                  echo saw $(cat result out; docker logs $BOX)
                  docker run --rm --domainname here $IMAGE sh -c 'exit 3' || echo saw $?
    """)
    result = project.run()
    assert seen(result) == ["wheel wheel kept kept", "3"]
    assert "the line needs Docker's own client" in result.out + result.err
    assert engine.containers(name=name) == []


def test_a_container_job_keeps_its_server_and_survives_a_wiped_workspace(project, engine):
    project.workflow("""
        on: push
        jobs:
          test:
            runs-on: {group: cards, labels: [big]}
            container:
              image: %s
              options: |
                --workdir=/root/elsewhere -it --rm --shm-size "16gb"
                -v ${{ github.workspace }}:/src
            steps:
              - uses: actions/checkout@v4
              - run: sleep 600 >log 2>&1 & echo "SERVER=$!" >>$GITHUB_ENV
              - shell: bash -l {0}
                run: kill $SERVER && echo saw $PWD $(ls /src) >/dev/stderr
              - run: rm -rf ${{ github.workspace }} ${{ runner.temp }}/*
              - uses: actions/checkout@v4
              - run: echo saw $(ls .github)
    """ % BUSYBOX)
    assert seen(project.run()) == ["/__w/widgets/widgets log", "workflows"]


def test_values_pass_through_nested_calls(project):
    middle = """
        on:
          workflow_call:
            inputs:
              first: {type: boolean}
              word: {type: string, default: "try${{ github.run_attempt }}"}
            outputs: {text: {value: "${{ jobs.inner.outputs.text }}"}}
        jobs:
          inner:
            if: inputs.first
            uses: ./.github/workflows/inner.yml
            with: {word: "${{ inputs.word }}"}
    """
    inner = """
        on:
          workflow_call:
            inputs: {word: {type: string}, count: {type: number}}
            outputs: {text: {value: "${{ jobs.say.outputs.text }}"}}
        jobs:
          say:
            runs-on: self-hosted
            outputs: {text: "${{ steps.say.outputs.TEXT }}${{ inputs.typo }}"}
            steps:
              - id: say
                run: |
                  printf '%s\\n' 'text<<END' '["${{ inputs.word }}",' '${{ inputs.count }}]' END \\
                    >>$GITHUB_OUTPUT
    """
    outer = """
        on: push
        jobs:
          call:
            strategy: {matrix: {n: [1, 2]}}
            uses: ./.github/workflows/middle.yml
            with: {first: "${{ matrix.n == 1 }}"}
          use:
            needs: call
            if: ${{ !cancelled() }}
            strategy: {matrix: {word: "${{ fromJSON(needs.call.outputs.text) }}"}}
            runs-on: self-hosted
            steps: [run: "echo saw ${{ matrix.word }}"]
    """
    folder = ".github/workflows"
    project.commit({WORKFLOW: outer, f"{folder}/middle.yml": middle, f"{folder}/inner.yml": inner})
    result = project.run()
    assert seen(result) == ["try1", "0"]
    assert f"jobexec: {folder}/inner.yml:" in result.err and "inputs.typo" in result.err


def test_small_facts_about_steps(project):
    project.workflow(r"""
        on: push
        env: {VERSION: 3.10, DAY: 2024-01-01, EMPTY: , GITHUB_JOB: mine}
        jobs:
          facts:
            runs-on: self-hosted
            steps:
              - run: echo saw $VERSION $DAY "[$EMPTY${{ env.version }}]" $GITHUB_JOB
              - {if: false, run: echo saw skipped}
              - {if: "${{ false }} && text", run: echo saw $GITHUB_ACTION}
              - if: env.OWN == 'success()'
                env: {OWN: success()}
                run: |
                  printf 'CR=a\r\nONE<<E=1\nv\nE=1\n\nTWO=a<<b\nCI=set\n' >>$GITHUB_ENV
                  printf '/a\n/b\n/a\n' >>$GITHUB_PATH
                  printf 'long=%0131072d\n' 0 >>$GITHUB_OUTPUT
                id: write
              - run: echo saw ${#CR} $ONE "$TWO" $CI ${PATH:0:6}
              - run: echo saw never
                env: {LONG: "${{ steps.write.outputs.long }}"}
                continue-on-error: true
    """)
    result = project.run()
    assert seen(result) == ["3.1 2024-01-01 [] facts", "__run_3", "2 v a<<b set /a:/b:"]
    assert "the variable LONG is over 128 KiB" in result.out


def test_a_login_shell_keeps_the_docker_link(project, env):
    write_files(env["HOME"], {".profile": "PATH=/usr/bin:/bin\n"})
    project.workflow("""
        on: push
        jobs:
          login:
            runs-on: self-hosted
            steps:
              - shell: bash -el {0}
                run: |
                  # A comment may come first.
                  echo saw $(basename $(readlink $(command -v docker))) $LINENO
    """)
    assert seen(project.run()) == ["jobexec 2"]
