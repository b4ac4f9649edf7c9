# The outcome is the raw result; the conclusion is what continue-on-error makes of it.
#: saw: [failure success success]
on: push
jobs:
  steps:
    runs-on: self-hosted
    steps:
      - id: flaky
        continue-on-error: true
        run: exit 1
      - run: echo "saw" ${{ steps.flaky.outcome }} ${{ steps.flaky.conclusion }} ${{ job.status }}
