# In a pull request, each of the usual ways to name its code gives the working tree.
#: needs-github: true
#: event: pull_request
#: saw: [uncommitted uncommitted uncommitted]
on: pull_request
jobs:
  refs:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with: {path: a, ref: "${{ github.ref }}"}
      - uses: actions/checkout@v4
        with: {path: b, ref: "${{ github.event.pull_request.head.sha }}"}
      - uses: actions/checkout@v4
        with: {path: c, ref: "${{ github.head_ref }}", repository: "${{ github.repository }}"}
      - run: echo "saw" $(cat a/state b/state c/state)
