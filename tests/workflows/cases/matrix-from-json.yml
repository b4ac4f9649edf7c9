# A whole matrix, and one vector, from an earlier job.
#: any-order: true
#: saw: [whole x, whole y, vector 1, vector 2]
#: results: {plan: success, whole/1: success, whole/2: success, vector/1: success, vector/2: success}
on: push
jobs:
  plan:
    runs-on: self-hosted
    outputs:
      whole: ${{ steps.s.outputs.whole }}
      vector: ${{ steps.s.outputs.vector }}
    steps:
      - id: s
        run: |
          echo 'whole={"include":[{"v":"x"},{"v":"y"}]}' >> "$GITHUB_OUTPUT"
          echo 'vector=[1,2]' >> "$GITHUB_OUTPUT"
  whole:
    needs: plan
    runs-on: self-hosted
    strategy:
      matrix: ${{ fromJSON(needs.plan.outputs.whole) }}
    steps:
      - run: echo "saw" whole ${{ matrix.v }}
  vector:
    needs: plan
    runs-on: self-hosted
    strategy:
      matrix:
        v: ${{ fromJSON(needs.plan.outputs.vector) }}
    steps:
      - run: echo "saw" vector ${{ matrix.v }}
