# A computed vector with nothing in it fails its job.
#: exit: 1
#: saw: []
#: results: {plan: success, test: failure}
#: reasons: {test: "case.yml:19"}
on: push
jobs:
  plan:
    runs-on: self-hosted
    outputs: {list: "${{ steps.s.outputs.list }}"}
    steps:
      - id: s
        run: echo 'list=[]' >> "$GITHUB_OUTPUT"
  test:
    needs: plan
    runs-on: self-hosted
    strategy:
      matrix:
        v: ${{ fromJSON(needs.plan.outputs.list) }}
    steps: [run: echo "saw" a leg]
