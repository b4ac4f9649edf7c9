# `out` is the folder of a run of this file that was killed during the job `killed`.
# No job has a workspace, whose path would be part of its definition.
defaults: {image: jobexec-busybox, no-workspace: true, network: none, env: {EPOCHS: 3}}
jobs:
  prepare: {command: [echo, prepared], retries: 1}
  train:
    needs: prepare
    matrix: {rate: [0.1, 0.01]}
    run: echo rate ${{ matrix.rate }}
  killed: {needs: train, run: 'echo at work; sleep ${{ env.PAUSE || 0 }}'}
  last: {needs: killed, run: echo done}
