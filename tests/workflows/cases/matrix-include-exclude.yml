# Exclude comes before include; an entry that fits no row is a row of its own.
#: any-order: true
#: saw: [a-1-red, b-1-blue, b-2-blue, c--green]
on: push
jobs:
  test:
    runs-on: self-hosted
    strategy:
      matrix:
        model: [a, b]
        seed: [1, 2]
        exclude: [{model: a, seed: 2}]
        include: [{colour: red}, {model: b, colour: blue}, {model: c, colour: green}]
    steps:
      - run: echo "saw" ${{ matrix.model }}-${{ matrix.seed }}-${{ matrix.colour }}
