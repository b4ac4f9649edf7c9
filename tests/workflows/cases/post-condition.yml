# A post-if implies no success(), so it alone decides after a failure.
#: exit: 1
#: saw: [main one, main two, post one]
on: push
jobs:
  use:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: ./actions/conditional
        with: {word: one}
        env: {CLEAN: 'yes'}
      - uses: ./actions/conditional
        with: {word: two}
      - run: exit 1
