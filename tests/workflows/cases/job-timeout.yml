# A job's time-out cancels it: its step stops, always() steps still run, and fail-fast is set off.
#: exit: 1
#: saw: [clean-up, cancelled]
#: results: {slow/1: cancelled, slow/2: cancelled, after: success, on-failure: skipped}
#: reasons: {slow/1: the job timed out, slow/2: "fail-fast: 'slow/1' timed out"}
on: push
jobs:
  slow:
    runs-on: self-hosted
    timeout-minutes: 0.05
    strategy: {max-parallel: 1, matrix: {n: [1, 2]}}
    steps:
      - run: sleep 20; echo "saw" too late
      - run: echo "saw" next
      - if: always()
        run: echo "saw" clean-up
  after:
    needs: slow
    if: always()
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ needs.slow.result }}
  on-failure:
    needs: slow
    if: failure()
    runs-on: self-hosted
    steps:
      - run: echo "saw" a failure
