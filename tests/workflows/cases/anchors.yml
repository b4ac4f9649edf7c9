# YAML anchors share an environment and a list of steps.
#: any-order: true
#: saw: [first shared, second shared]
on: push
jobs:
  first:
    runs-on: self-hosted
    env: &environment {WORD: shared}
    steps: &steps
      - run: echo "saw" $GITHUB_JOB $WORD
  second:
    runs-on: self-hosted
    env: *environment
    steps: *steps
