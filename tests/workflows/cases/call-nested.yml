# Calls nest, and outputs travel up through each level.
#: saw: ["echo deep 2 true [] push", result deep-2]
#: results: {outer/inner/echo: success, after: success}
on: push
jobs:
  outer:
    uses: ./.github/workflows/relay.yml
    with: {word: deep}
  after:
    needs: outer
    runs-on: self-hosted
    steps:
      - run: echo "saw" result ${{ needs.outer.outputs.relayed }}
