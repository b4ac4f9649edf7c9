# By default, a failed leg cancels those that have not ended.
#: exit: 1
#: saw: ["1"]
#: results: {test/1: failure, test/2: cancelled, test/3: cancelled}
on: push
jobs:
  test:
    runs-on: self-hosted
    strategy:
      max-parallel: 1
      matrix: {n: [1, 2, 3]}
    steps:
      - run: echo "saw" ${{ matrix.n }}; test ${{ matrix.n }} != 1
