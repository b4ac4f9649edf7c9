# A job waits for all of its needs, and sees the outputs of the direct ones only.
#: saw: [first, second 1, "third 2 []"]
#: results: {first: success, second: success, third: success}
on: push
jobs:
  third:
    needs: second
    runs-on: self-hosted
    steps:
      - run: echo "saw" third ${{ needs.second.outputs.n }} "[${{ needs[format('{0}', 'first')].outputs.n }}]"
  second:
    needs: [first]
    runs-on: self-hosted
    outputs: {n: "${{ steps.s.outputs.n }}"}
    steps:
      - id: s
        run: echo "saw" second ${{ needs.first.outputs.n }}; echo n=2 >> "$GITHUB_OUTPUT"
  first:
    runs-on: self-hosted
    outputs: {n: "${{ steps.s.outputs.n }}"}
    steps:
      - id: s
        run: echo "saw" first; echo n=1 >> "$GITHUB_OUTPUT"
