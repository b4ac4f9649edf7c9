# The workspace starts empty, gets uncommitted changes, and is each job's own.
#: saw: ["0", uncommitted, untouched]
on: push
jobs:
  first:
    runs-on: self-hosted
    steps:
      - run: echo "saw" $(ls -A | wc -l)
      - uses: actions/checkout@v4
      - run: echo "saw" $(cat state); echo changed > data/words.txt
  second:
    needs: first
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with: {path: inner}
      - run: echo "saw" $(cat inner/data/words.txt)
