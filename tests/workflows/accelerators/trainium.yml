# A Trainium machine is rented for the tests, and must be given back however they end.
name: Tests on Trainium
on:
  push:
    branches: [main]
    paths: ["parallel/**.py"]
concurrency:
  group: trainium-${{ github.head_ref || github.run_id }}
  cancel-in-progress: true
env:
  REGION: eu-west-1
jobs:
  rent:
    runs-on: ubuntu-latest
    outputs:
      label: ${{ steps.rent.outputs.label }}
      machine: ${{ steps.rent.outputs.machine }}
    steps:
      - uses: acme/sign-in@v1
        with:
          key: ${{ secrets.CLOUD_KEY }}
          region: ${{ env.REGION }}
      - id: rent
        uses: acme/machines@main
        with:
          mode: start
          token: ${{ secrets.RUNNER_TOKEN }}
          image: ${{ vars.MACHINE_IMAGE }}
          tags: >
            [{"Key": "Repository", "Value": "${{ github.repository }}"}]
  tests:
    needs: rent
    runs-on: ${{ needs.rent.outputs.label }}
    steps:
      - uses: actions/checkout@v2
      - run: MODEL_TOKEN=${{ secrets.MODEL_TOKEN }} pytest parallel
  give-back:
    needs: [rent, tests]
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: acme/machines@main
        with:
          mode: stop
          label: ${{ needs.rent.outputs.label }}
          machine: ${{ needs.rent.outputs.machine }}
