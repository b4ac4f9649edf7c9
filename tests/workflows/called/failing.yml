on: workflow_call
jobs:
  fail:
    runs-on: self-hosted
    steps: [run: exit 1]
  clean:
    needs: fail
    if: always()
    runs-on: self-hosted
    steps: [run: echo "saw" inner clean-up]
