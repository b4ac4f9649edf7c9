name: Conditional
description: Has a post stage whose condition calls no status function.
runs:
  using: node20
  main: ../staged/main.js
  post: ../staged/post.js
  post-if: env.CLEAN == 'yes'
inputs:
  word: {description: What to say}
