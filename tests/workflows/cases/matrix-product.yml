# The cross product, with the strategy context and GitHub's names.
#: any-order: true
#: saw: [a 1 0/4, a 2 1/4, b 1 2/4, b 2 3/4]
#: names: {test/1: "Test (a, 1)", test/4: "Test (b, 2)"}
on: push
jobs:
  test:
    name: Test
    runs-on: self-hosted
    strategy:
      matrix: {model: [a, b], seed: [1, 2]}
    steps:
      - run: echo "saw" ${{ matrix.model }} ${{ matrix.seed }} ${{ strategy.job-index }}/${{ strategy.job-total }}
