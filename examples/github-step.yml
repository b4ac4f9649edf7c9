# A GitHub Actions job on a self-hosted accelerator machine that has jobexec installed.
# The one step pulls the image, waits for a free card, mounts the checkout and gives its files
# back. Cancelling the run stops the container, and several runners can share the machine's cards.
# A runner signals only the step's shell: with `exec`, the tests get the signal and a grace period.
name: Slow tests
on: [push, workflow_dispatch]
jobs:
  test:
    runs-on: [self-hosted, gaudi2]
    steps:
      - uses: actions/checkout@v4
      - name: Run the tests on one card
        env:
          IMAGE: ${{ vars.TEST_IMAGE }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
        run: >-
          exec jobexec run --accel habana:1 --timeout 2h --secret HF_TOKEN
          --image "$IMAGE" -- bash tests/ci/slow_tests_1x.sh
