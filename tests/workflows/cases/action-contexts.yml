# Inside a composite action, github.action is the calling step's. A step's env still sees the
# enclosing action's repository, and its script does not.
#: saw: ["first acme/tools@v1 []", success about, "__acme_tools acme/tools@v1 []", success about]
on: push
jobs:
  contexts:
    runs-on: self-hosted
    steps:
      - {id: first, uses: acme/tools/actions/about@v1}
      - uses: acme/tools/actions/about@v1
