# A Dockerfile action is built, gets its arguments, and sets an output.
#: saw: [built with cards, output done]
on: push
jobs:
  use:
    runs-on: boxed
    steps:
      - uses: actions/checkout@v4
      - id: built
        uses: ./actions/built
        with: {what: cards}
      - run: echo "saw" output ${{ steps.built.outputs.state }}
