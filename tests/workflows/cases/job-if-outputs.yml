# A job's condition reads outputs, which are strings: 'false' is true.
#: any-order: true
#: saw: [as string]
#: results: {decide: success, as-string: success, as-json: skipped}
on: push
jobs:
  decide:
    runs-on: self-hosted
    outputs: {go: "${{ steps.s.outputs.go }}"}
    steps:
      - id: s
        run: echo go=false >> "$GITHUB_OUTPUT"
  as-string:
    needs: decide
    if: needs.decide.outputs.go
    runs-on: self-hosted
    steps: [run: echo "saw" as string]
  as-json:
    needs: decide
    if: fromJSON(needs.decide.outputs.go)
    runs-on: self-hosted
    steps: [run: echo "saw" as json]
