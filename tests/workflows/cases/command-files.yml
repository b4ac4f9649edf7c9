# Heredocs, values with '=', and the order of GITHUB_PATH.
#: saw: [2 lines, a=b, second]
on: push
jobs:
  files:
    runs-on: self-hosted
    steps:
      - id: s
        run: |
          printf 'TEXT<<END\none\ntwo\nEND\n' >> "$GITHUB_ENV"
          echo "pair=a=b" >> "$GITHUB_OUTPUT"
          for name in first second; do
            mkdir "$RUNNER_TEMP/$name"
            printf '#!/bin/sh\necho "saw" %s\n' $name > "$RUNNER_TEMP/$name/tool"
            chmod +x "$RUNNER_TEMP/$name/tool"
            echo "$RUNNER_TEMP/$name" >> "$GITHUB_PATH"
          done
          echo "# Done" >> "$GITHUB_STEP_SUMMARY"
      - run: |
          echo "saw" $(echo "$TEXT" | wc -l) lines
          echo "saw" ${{ steps.s.outputs.pair }}
          tool
