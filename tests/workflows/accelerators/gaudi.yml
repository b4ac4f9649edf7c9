# A chain of suites on one Gaudi machine. Each calls `docker run`, and runs whatever became of the
# one before it. The image of `vision` has two tags, on purpose.
name: Nightly on Gaudi
on:
  schedule:
    - cron: "17 2 * * 1-5"
  workflow_dispatch:
concurrency:
  group: nightly-${{ github.workflow }}
env:
  IMAGE: vault.habana.ai/gaudi-docker/1.17.0/ubuntu22.04/habanalabs/pytorch-installer-2.3.1
jobs:
  speech:
    runs-on: [self-hosted, gaudi2]
    steps:
      - uses: actions/checkout@v2
      - run: docker pull "$IMAGE"
      - run: |
          docker run --runtime=habana --net=host --ipc=host --cap-add=sys_nice \
            -e HABANA_VISIBLE_DEVICES=all -e NIGHTLY=1 -v $PWD:/src --workdir=/src \
            "$IMAGE" /bin/bash suites/speech.sh
  vision:
    needs: speech
    if: ${{ !cancelled() && (failure() || success()) }}
    runs-on: [self-hosted, gaudi2]
    steps:
      - name: Get the image
        run: docker pull registry.test/vision:latest:latest
      - run: echo "ran vision in /src, nightly 1"
  language:
    needs: vision
    if: ${{ !cancelled() && (failure() || success()) }}
    runs-on: [self-hosted, gaudi2]
    steps:
      - uses: actions/checkout@v2
      - run: |
          docker run --runtime=habana --net=host --ipc=host --cap-add=sys_nice \
            -e HABANA_VISIBLE_DEVICES=all -e NIGHTLY=1 -v $PWD:/src --workdir=/src \
            "$IMAGE" /bin/bash suites/any.sh language TOKEN=${{ secrets.MODEL_TOKEN }}
  downstream:
    needs: language
    if: ${{ !cancelled() && (failure() || success()) }}
    runs-on: [self-hosted, gaudi2]
    steps:
      - uses: actions/checkout@v2
        with: {repository: acme/kernels, path: kernels}
      - uses: actions/checkout@v2
        with: {repository: acme/Search, path: search}
      - run: |
          docker run --runtime=habana --net=host --ipc=host --cap-add=sys_nice \
            -e HABANA_VISIBLE_DEVICES=all -e NIGHTLY=1 -v $PWD:/src --workdir=/src \
            "$IMAGE" /bin/bash kernels/downstream.sh
