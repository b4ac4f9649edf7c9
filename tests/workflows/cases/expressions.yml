# Functions, coercions, and text around an expression in a condition.
#: saw: [true true a-b 1+2 fallback, mixed text]
on: push
jobs:
  expressions:
    runs-on: self-hosted
    steps:
      - run: >
          echo "saw" ${{ 'ABC' == 'abc' }} ${{ contains(fromJSON('[1, 2]'), '2') }}
          ${{ format('{0}-{1}', 'a', 'b') }} ${{ join(fromJSON('[{"n":1},{"n":2}]').*.n, '+') }}
          ${{ env.ABSENT || 'fallback' }}
      - if: ${{ false }} && false
        run: echo "saw" mixed text
