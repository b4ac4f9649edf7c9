on:
  workflow_call:
    inputs:
      label: {type: string, required: true}
    secrets:
      FIRST: {required: true}
      SECOND: {required: false}
jobs:
  measure:
    runs-on: self-hosted
    env:
      FIRST: ${{ secrets.FIRST }}
      SECOND: ${{ secrets.SECOND }}
    steps:
      - run: echo "saw" ${{ inputs.label }} ${#FIRST} ${#SECOND}
