name: Built
description: Runs in an image of its own.
inputs:
  what: {description: A word for the script}
outputs:
  state: {description: Set by the script}
runs:
  using: docker
  image: Dockerfile
  args: ["${{ inputs.what }}"]
