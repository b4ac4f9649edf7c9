# Two jobs of one group never overlap, although there is room for both.
#: args: [-j, "2"]
#: saw: [start, end, start, end]
on: push
jobs:
  first:
    runs-on: self-hosted
    concurrency: cards
    steps: [run: echo "saw" start; sleep 0.3; echo "saw" end]
  second:
    runs-on: self-hosted
    concurrency: {group: CARDS}
    steps: [run: echo "saw" start; sleep 0.3; echo "saw" end]
