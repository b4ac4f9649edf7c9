# A failure inside a call is the caller's result; a call whose condition is false runs nothing.
#: exit: 1
#: saw: [inner clean-up, failure skipped]
#: results: {broken/fail: failure, broken/clean: success, unwanted/echo: skipped, after: success}
on: push
jobs:
  broken:
    uses: ./.github/workflows/failing.yml
  unwanted:
    needs: broken
    uses: ./.github/workflows/echo.yml
    with: {word: never}
  after:
    needs: [broken, unwanted]
    if: failure()
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ needs.broken.result }} ${{ needs.unwanted.result }}
