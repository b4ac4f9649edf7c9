# What the runner accepts, or only logs.
#: event: push
#: saw: [no-limit, new new 1, "[]", artifacts, braces, data, widgets, "null 1"]
on:
  push:
  pull_request_target: {tags-ignore: ["**"]}
  workflow_dispatch:
    branches: [main]
    inputs:
      a: {name: A, description: with a key that GitHub ignores}
      b:
jobs:
  steps:
    runs-on: self-hosted
    defaults: {run: {working-directory: data}}
    steps:
      - {run: mkdir data, working-directory: .}
      - timeout-minutes: ${{ fromJSON(env.UNSET) }}
        run: echo "saw" no-limit
      - id: out
        run: printf 'tag=older\nTag=old\n=\ntag=new\n' >>$GITHUB_OUTPUT; echo '::set-output name=n ::1'
      - run: echo "saw" ${{ steps.out.outputs.Tag }} ${{ steps.out.outputs.tag }} ${{ steps.out.outputs.n }}
      - env: {ACTIONS_ALLOW_UNSECURE_STOPCOMMAND_TOKENS: true}
        run: echo ::stop-commands::pause-logging; echo ::pause-logging::; echo "saw" []
      - run: ""
      - run: test -f $GITHUB_ARTIFACTS -a -f $GITHUB_ARTIFACTS_LIST && echo "saw" artifacts
      - shell: bash -c "f() {{ . {0}; }}; f"
        run: echo "saw" braces
      - run: echo "saw" $(basename $PWD)
      - {run: echo "saw" $(basename $PWD), working-directory: "${{ env.UNSET }}"}
  no-legs:
    needs: steps
    runs-on: self-hosted
    strategy: {matrix: {a: [1], exclude: [{a: 1}]}}
    steps:
      - run: echo "saw" ${{ toJSON(matrix) }} ${{ strategy.job-total }}
