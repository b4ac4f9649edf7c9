name: Greet
description: Greets somebody, and leaves their name in the environment.
inputs:
  who: {description: Whom to greet, default: world}
outputs:
  loud:
    description: The greeting in capitals
    value: ${{ steps.shout.outputs.text }}
runs:
  using: composite
  steps:
    - shell: sh
      run: |
        echo "saw" hello ${{ inputs.who }} in $(basename "$GITHUB_ACTION_PATH")
        echo GREETED=${{ inputs.who }} >> "$GITHUB_ENV"
    - id: shout
      shell: sh
      run: echo text=$(echo hello ${{ inputs.who }} | tr a-z A-Z) >> "$GITHUB_OUTPUT"
