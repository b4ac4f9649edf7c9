# Inputs, defaults, outputs and nesting; what it writes to GITHUB_ENV outlives it.
#: saw: [hello world in greet, hello inner in greet, HELLO WORLD, inner]
on: push
jobs:
  use:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - id: greet
        uses: ./actions/greet
      - uses: ./actions/nested
      - run: echo "saw" ${{ steps.greet.outputs.loud }}; echo "saw" $GREETED
