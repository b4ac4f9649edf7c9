# A skip reaches past a job that ran anyway, and fails nothing.
#: saw: [anyway skipped]
#: results: {never: skipped, anyway: success, after: skipped, on-failure: skipped}
#: reasons: {never: "github.event_name == 'release'", after: never}
on: push
jobs:
  never:
    if: github.event_name == 'release'
    runs-on: self-hosted
    steps: [run: echo "saw" never]
  anyway:
    needs: never
    if: always()
    runs-on: self-hosted
    steps:
      - run: echo "saw" anyway ${{ needs.never.result }}
  after:
    needs: anyway
    runs-on: self-hosted
    steps: [run: echo "saw" after]
  on-failure:
    needs: never
    if: failure()
    runs-on: self-hosted
    steps: [run: echo "saw" on-failure]
