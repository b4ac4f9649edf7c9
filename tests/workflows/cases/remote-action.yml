# An action of another repository, given as a folder, has a pre stage too.
#: saw: [pre far, first step, main far, post far]
on: push
jobs:
  use:
    runs-on: self-hosted
    steps:
      - run: echo "saw" first step
      - uses: acme/tools/actions/staged@v1
        with: {word: far}
