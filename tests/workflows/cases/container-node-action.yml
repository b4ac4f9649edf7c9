# A node action works in an image that has no node.
#: saw: [main boxed, post boxed]
on: push
jobs:
  boxed:
    runs-on: ubuntu-latest
    container: jobexec-git
    steps:
      - uses: actions/checkout@v4
      - uses: ./actions/staged
        with: {word: boxed}
