name: Nested
description: Uses another local action.
runs:
  using: composite
  steps:
    - uses: ./actions/greet
      with: {who: inner}
