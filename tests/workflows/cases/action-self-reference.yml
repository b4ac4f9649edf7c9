# $/ is the workflow's repository, with no checkout, and inside a fetched action that action's.
#: saw: [after, "own acme/widgets@SHA []", success about, after, "fetched acme/tools@v1 []", success about]
on: push
jobs:
  self:
    runs-on: self-hosted
    steps:
      - id: own
        uses: $/actions/odd
      - id: fetched
        uses: acme/tools/actions/odd@v1
