# Outputs, the environment and composite actions work in a container as on the host.
#: saw: [hello box in greet, HELLO BOX]
on: push
jobs:
  boxed:
    runs-on: boxed
    outputs: {loud: "${{ steps.greet.outputs.loud }}"}
    steps:
      - uses: actions/checkout@v4
      - id: greet
        uses: ./actions/greet
        with: {who: box}
  after:
    needs: boxed
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ needs.boxed.outputs.loud }}
