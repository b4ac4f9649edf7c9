# A step's time-out is a failure.
#: saw: [failure]
on: push
jobs:
  steps:
    runs-on: self-hosted
    steps:
      - id: slow
        timeout-minutes: 0.005
        continue-on-error: true
        run: sleep 10
      - run: echo "saw" ${{ steps.slow.outcome }}
