# Only an explicit `shell: bash` has pipefail; a template gets the script's path.
#: saw: [default passes, bash failure, sh, template]
on: push
jobs:
  shells:
    runs-on: self-hosted
    steps:
      - run: false | true; echo "saw" default passes
      - id: strict
        shell: bash
        continue-on-error: true
        run: false | true
      - run: echo "saw" bash ${{ steps.strict.outcome }}
      - shell: sh
        run: echo "saw" sh
      - name: Template
        shell: cat -s {0}
        run: |
          saw template
