# Variables, and the order in which the sources of the environment win.
#: args: [--var, REGION=eu, --env, OUTER=given]
#: saw: [eu given workflow job file step]
on: push
env: {A: workflow, B: workflow, C: workflow, D: workflow}
jobs:
  show:
    if: vars.region == 'EU'
    runs-on: self-hosted
    env: {B: job, C: job, D: job}
    steps:
      - run: printf 'C=file\nD=file\n' >> "$GITHUB_ENV"
      - env: {D: step}
        run: echo "saw" ${{ vars.REGION }} $OUTER $A $B $C $D
