on:
  workflow_call:
    inputs:
      word: {type: string, required: true}
      count: {type: number, default: 1}
      loud: {type: boolean}
    outputs:
      joined:
        value: ${{ jobs.echo.outputs.joined }}
jobs:
  echo:
    runs-on: self-hosted
    outputs:
      joined: ${{ inputs.word }}-${{ inputs.count }}
    steps:
      - run: echo "saw" echo ${{ inputs.word }} ${{ inputs.count }} ${{ inputs.loud }} "[$OUTER]" ${{ github.event_name }}
