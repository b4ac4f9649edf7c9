# Values may be maps, and YAML numbers lose their trailing zeros.
#: any-order: true
#: saw: [small 1 3.1, large 8 3.1]
#: names: {test/1: On small}
on: push
jobs:
  test:
    name: On ${{ matrix.node.name }}
    runs-on: self-hosted
    strategy:
      matrix:
        node: [{name: small, cards: 1}, {name: large, cards: 8}]
        python: [3.10]
    steps:
      - run: echo "saw" ${{ matrix.node.name }} ${{ matrix.node.cards }} ${{ matrix.python }}
