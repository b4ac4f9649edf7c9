# A heredoc that is never closed fails its step.
#: exit: 1
#: saw: [failure]
on: push
jobs:
  files:
    runs-on: self-hosted
    steps:
      - id: s
        run: printf 'TEXT<<END\none\n' >> "$GITHUB_OUTPUT"
      - if: always()
        run: echo "saw" ${{ steps.s.outcome }}
