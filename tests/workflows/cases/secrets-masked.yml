# Secrets are masked, also in base64, and a job output that holds one is dropped.
#: args: [--secret, TOKEN=hunter2-hunter2]
#: saw: ["***", "***", "15", "[]"]
on: push
jobs:
  leak:
    runs-on: self-hosted
    env: {TOKEN: "${{ secrets.TOKEN }}"}
    outputs: {token: "${{ steps.s.outputs.token }}"}
    steps:
      - id: s
        run: |
          echo "saw" "$TOKEN"
          echo "saw" "$(printf %s "$TOKEN" | base64)"
          echo "saw" ${#TOKEN}
          echo "token=$TOKEN" >> "$GITHUB_OUTPUT"
  after:
    needs: leak
    runs-on: self-hosted
    steps:
      - run: echo "saw" "[${{ needs.leak.outputs.token }}]"
