# Post stages run in reverse, also after a failure, each with its own state.
#: exit: 1
#: saw: [main one, main two, output ONE, post two, post one]
on: push
jobs:
  use:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - id: one
        uses: ./actions/staged
        with: {word: one}
      - uses: ./actions/staged
        with: {word: two}
      - run: echo "saw" output ${{ steps.one.outputs.loud }}; exit 1
