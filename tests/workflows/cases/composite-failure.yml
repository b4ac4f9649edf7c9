# Inside a composite action, failure() follows the action's own steps.
#: exit: 1
#: saw: [inner clean-up, outer failure]
on: push
jobs:
  use:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - id: failing
        uses: ./actions/failing
      - if: always()
        run: echo "saw" outer ${{ steps.failing.outcome }}
