# failure() sees an ancestor at any distance, and plain dependants are skipped.
#: exit: 1
#: any-order: true
#: saw: [far skipped, always failure]
#: results: {broken: failure, plain: skipped, far: success, always: success, calm: skipped}
#: reasons: {plain: broken, calm: "cancelled()"}
on: push
jobs:
  broken:
    runs-on: self-hosted
    steps: [run: exit 3]
  plain:
    needs: broken
    runs-on: self-hosted
    steps: [run: echo "saw" plain]
  far:
    needs: plain
    if: failure()
    runs-on: self-hosted
    steps:
      - run: echo "saw" far ${{ needs.plain.result }}
  always:
    needs: broken
    if: ${{ always() }}
    runs-on: self-hosted
    steps:
      - run: echo "saw" always ${{ needs.broken.result }}
  calm:
    needs: broken
    if: cancelled()
    runs-on: self-hosted
    steps: [run: echo "saw" calm]
