on:
  workflow_call:
    inputs:
      word: {type: string, required: true}
    outputs:
      relayed:
        value: ${{ jobs.inner.outputs.joined }}
jobs:
  inner:
    uses: ./.github/workflows/echo.yml
    with:
      word: ${{ inputs.word }}
      count: 2
      loud: ${{ inputs.word == 'deep' }}
