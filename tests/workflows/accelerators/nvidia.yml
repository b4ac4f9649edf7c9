# One job on a bare NVIDIA machine, with a local composite action and an input.
name: Serving on NVIDIA
on:
  pull_request:
    paths: ["serving/**", "!serving/docs/**"]
  merge_group:
  workflow_dispatch:
    inputs:
      client_ref: {type: string, default: main, description: The branch of the client}
concurrency:
  group: serving-${{ github.ref }}
  cancel-in-progress: true
jobs:
  serve:
    runs-on: [self-hosted, nvidia, h100]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/python
      - run: pip install --cache-dir $WHEELS .[serving]
      - run: |
          ref=${{ github.event.inputs.client_ref }}
          git clone --depth 1 --branch "${ref:-main}" https://github.com/acme/client.git
          cd client/checks
          pytest $CHECK_OPTIONS -m serving
