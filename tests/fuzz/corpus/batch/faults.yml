default: {}
jobs:
  a: {needs: c, imgae: x, run: "${{ matrix.x }} ${{ needs.b.result }} ${{ foo.x }}"}
  b: {needs: [a, prepar], timeout: soon, image: x, env: [[1]], detach: true}
  c: {needs: b, matrix: {x: [1], exclude: [{y: 1}]}}
  d: {image: x, accel: "habana:9", timeout: soon, volume: {a: b}}
  e: {run: x}
  f: {image: x, if: matrix.x == 1}
