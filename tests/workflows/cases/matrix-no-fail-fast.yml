# Without fail-fast every leg runs, and dependants see the worst result.
#: exit: 1
#: saw: ["1", "2", failure]
#: results: {test/1: failure, test/2: success, after: success}
on: push
jobs:
  test:
    runs-on: self-hosted
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix: {n: [1, 2]}
    steps:
      - run: echo "saw" ${{ matrix.n }}; test ${{ matrix.n }} != 1
  after:
    needs: test
    if: always()
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ needs.test.result }}
