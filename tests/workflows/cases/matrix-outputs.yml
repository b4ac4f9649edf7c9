# Legs share one map of outputs, and an empty value overwrites nothing.
#: saw: [A B]
on: push
jobs:
  make:
    runs-on: self-hosted
    strategy:
      max-parallel: 1
      matrix: {key: [A, B]}
    outputs:
      a: ${{ steps.s.outputs.A }}
      b: ${{ steps.s.outputs.B }}
    steps:
      - id: s
        run: echo ${{ matrix.key }}=${{ matrix.key }} >> "$GITHUB_OUTPUT"
  use:
    needs: make
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ needs.make.outputs.a }} ${{ needs.make.outputs.b }}
