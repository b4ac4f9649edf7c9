name: odd
description: Has a step whose env cannot be evaluated, but which is skipped
inputs:
  settings: {description: JSON or nothing}
runs:
  using: composite
  steps:
    - if: inputs.settings != ''
      env: {VALUE: "${{ fromJSON(inputs.settings).value }}"}
      shell: sh
      run: echo "saw" $VALUE
    - {shell: sh, run: echo "saw" after}
    - uses: $/actions/about
