# Typed inputs with defaults go in and outputs come out; env crosses in neither direction.
#: saw: ["echo hi 3 false [] push", result hi-3]
#: results: {call/echo: success, after: success}
#: names: {call/echo: Call / echo}
on: push
env: {OUTER: outer}
jobs:
  call:
    name: Call
    uses: ./.github/workflows/echo.yml
    with: {word: hi, count: 3}
  after:
    needs: call
    runs-on: self-hosted
    steps:
      - run: echo "saw" result ${{ needs.call.outputs.joined }}
