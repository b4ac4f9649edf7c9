# continue-on-error is decided for each leg, and such a failure cancels no other.
#: saw: [nightly, stable]
#: results: {test/1: failure, test/2: success}
on: push
jobs:
  test:
    runs-on: self-hosted
    continue-on-error: ${{ matrix.build == 'nightly' }}
    strategy:
      max-parallel: 1
      matrix: {build: [nightly, stable]}
    steps:
      - run: echo "saw" ${{ matrix.build }}; test ${{ matrix.build }} = stable
