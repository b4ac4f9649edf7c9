on: push
jobs:
  train:
    runs-on: self-hosted
    outputs:
      loss: ${{ steps.train.outputs.loss }}
    steps:
      - id: train
        run: |
          mkdir -p "model/best one"
          echo weights > "model/best one/模型.bin"
          echo loss=0.25 >> "$GITHUB_OUTPUT"
          echo trained
      - uses: actions/upload-artifact@v4
        with: {name: model, path: model}
  publish:
    needs: train
    runs-on: self-hosted
    steps:
      - run: test -n "$MAY_PUBLISH"
      - uses: actions/download-artifact@v4
        with: {name: model}
      - run: echo "got $(cat "best one/模型.bin") with ${{ needs.train.outputs.loss }}"
