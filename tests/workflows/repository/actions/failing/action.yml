name: Failing
description: Fails, then cleans up.
runs:
  using: composite
  steps:
    - {shell: sh, run: exit 1}
    - {shell: sh, run: echo "saw" inner next}
    - {shell: sh, if: failure(), run: echo "saw" inner clean-up}
