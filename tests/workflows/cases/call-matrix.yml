# A matrix of calls, computed by an earlier job; the last leg's output wins.
#: saw: ["echo a 1 false [] push", "echo b 1 false [] push", result b-1]
#: results: {plan: success, call/1/echo: success, call/2/echo: success, after: success}
on: push
jobs:
  plan:
    runs-on: self-hosted
    outputs: {words: '["a", "b"]'}
    steps: [run: "true"]
  call:
    needs: plan
    strategy:
      max-parallel: 1
      matrix:
        word: ${{ fromJSON(needs.plan.outputs.words) }}
    uses: ./.github/workflows/echo.yml
    with:
      word: ${{ matrix.word }}
  after:
    needs: call
    runs-on: self-hosted
    steps:
      - run: echo "saw" result ${{ needs.call.outputs.joined }}
