# `inputs` keeps booleans; github.event.inputs holds only strings.
#: event: workflow_dispatch
#: args: [--input, fast=false, --input, size=large, --input, count=3]
#: saw: ["false \"false\" large 3 main true", as string]
on:
  workflow_dispatch:
    inputs:
      fast: {type: boolean, default: true}
      size: {type: choice, options: [small, large], default: small}
      count: {type: number, required: true}
      branch: {type: string, default: main}
jobs:
  show:
    runs-on: self-hosted
    steps:
      - run: >
          echo "saw" '${{ toJSON(inputs.fast) }} ${{ toJSON(github.event.inputs.fast) }}'
          ${{ inputs.size }} ${{ inputs.count }} ${{ github.event.inputs.branch }} ${{ inputs.count == 3 }}
      - if: inputs.fast
        run: echo "saw" as boolean
      - if: github.event.inputs.fast
        run: echo "saw" as string
