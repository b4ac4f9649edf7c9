name: Staged
description: Has all three stages, and hands state from one to the next.
inputs:
  word: {description: What to say}
outputs:
  loud: {description: The word in capitals}
runs:
  using: node20
  pre: pre.js
  main: main.js
  post: post.js
