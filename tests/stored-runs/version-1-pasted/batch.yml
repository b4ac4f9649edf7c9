# `out` is the folder of a run of this file that was killed during the job `killed`.
# Its jobs paste a secret, and have matrix values whose spelling is never pasted.
defaults:
  image: jobexec-busybox
  no-workspace: true
  network: none
  secret: TOKEN=not-a-real-token
  env: {URL: "https://me:not-a-real-token@host"}
jobs:
  prepare: {run: 'test -n "${{ env.URL }}" | cat'}
  train:
    needs: prepare
    matrix: {rate: [0.1, 0.01], include: [{mixed: True, floor: 1e-5}]}
    run: echo rate ${{ matrix.mixed && matrix.rate > matrix.floor && matrix.rate }}
  killed: {needs: train, run: 'echo at work; sleep ${{ env.PAUSE || 0 }}'}
  last: {needs: killed, run: echo done}
