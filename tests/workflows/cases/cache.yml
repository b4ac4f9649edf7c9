# A cache is saved after its job, and found again by its key or a prefix.
#: needs-github: true
#: saw: ["miss []", "exact true weights", "prefix false"]
on: push
jobs:
  fill:
    runs-on: self-hosted
    steps:
      - id: cache
        uses: actions/cache@v4
        with: {path: models, key: models-1}
      - run: echo "saw" miss "[${{ steps.cache.outputs.cache-hit }}]"; mkdir models; echo weights > models/file
  use:
    needs: fill
    runs-on: self-hosted
    steps:
      - id: exact
        uses: actions/cache/restore@v4
        with: {path: models, key: models-1}
      - run: echo "saw" exact ${{ steps.exact.outputs.cache-hit }} $(cat models/file)
      - id: prefix
        uses: actions/cache/restore@v4
        with: {path: models, key: models-2, restore-keys: models-}
      - run: echo "saw" prefix ${{ steps.prefix.outputs.cache-hit }}
