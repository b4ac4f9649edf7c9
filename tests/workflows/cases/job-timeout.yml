# A job's time-out stops its step, and always() steps still run.
#: exit: 1
#: saw: [clean-up]
on: push
jobs:
  slow:
    runs-on: self-hosted
    timeout-minutes: 0.02
    steps:
      - run: sleep 20; echo "saw" too late
      - run: echo "saw" next
      - if: always()
        run: echo "saw" clean-up
