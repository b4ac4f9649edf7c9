x-base: &base {timeout: 2h, volume: [/data:/data:ro]}
defaults: {image: trainer:1, accel: "habana:1", env: {LR: "${{ matrix.lr }}", HOME: }}
jobs:
  prepare: {run: ./download.sh, accel: none, reuse: true}
  train:
    <<: *base
    needs: prepare
    matrix:
      lr: [0.1, 0.01]
      words: [[a, b], [c]]
      exclude: [{lr: 0.1, words: [a]}]
      include: [{lr: 1, cards: 8}]
    command: [python, "${{ matrix.words }}", "${{ strategy.job-index }}"]
    continue-on-error: ${{ matrix.cards == 8 }}
  summary: {needs: [train], if: "always() && needs.train.result != 'skipped'", command: python s.py}
