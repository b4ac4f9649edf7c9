# After a failure each later step's own condition decides.
#: exit: 1
#: saw: [failure failure, always skipped]
on: push
jobs:
  steps:
    runs-on: self-hosted
    steps:
      - run: exit 1
      - id: plain
        run: echo "saw" plain
      - if: failure()
        run: echo "saw" failure ${{ job.status }}
      - if: always()
        run: echo "saw" always ${{ steps.plain.outcome }}
      - if: success() || cancelled()
        run: echo "saw" neither
