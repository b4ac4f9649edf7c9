# A step that runs out of time is really dead before the next one.
#: saw: [failure, "0"]
on: push
jobs:
  boxed:
    runs-on: boxed
    steps:
      - id: slow
        timeout-minutes: 0.005
        continue-on-error: true
        run: sleep 11; true
      - run: echo "saw" ${{ steps.slow.outcome }}; echo "saw" $(ps | grep -c 'sleep 1[1]')
