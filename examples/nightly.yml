# A sweep that fills the machine's cards; nightly.cron runs it every night.
defaults:
  image: trainer:1.17
  accel: habana:1
  timeout: 2h
  idle-timeout: 20m
jobs:
  prepare:
    run: ./download.sh
    accel: none
    retries: 2
  train:
    needs: prepare
    matrix:
      lr: [0.1, 0.01]
      seed: [1, 2, 3, 4]
    run: ./train.sh --lr ${{ matrix.lr }} --seed ${{ matrix.seed }}
  summary:
    needs: train
    if: ${{ !cancelled() }}
    accel: none
    run: ./summary.sh ${{ needs.train.result }}
