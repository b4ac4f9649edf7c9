# A job that may fail does not fail the run, nor hold up its dependants.
#: saw: [after success]
#: results: {flaky: failure, after: success}
on: push
jobs:
  flaky:
    continue-on-error: true
    runs-on: self-hosted
    steps: [run: exit 1]
  after:
    needs: flaky
    runs-on: self-hosted
    steps:
      - run: echo "saw" after ${{ needs.flaky.result }}
