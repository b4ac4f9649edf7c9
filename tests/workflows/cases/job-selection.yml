# --job runs one job and what it needs; the others' labels do not matter.
#: args: [--job, wanted]
#: saw: [base, wanted]
#: results: {base: success, wanted: success}
on: push
jobs:
  base:
    runs-on: self-hosted
    steps: [run: echo "saw" base]
  wanted:
    needs: base
    runs-on: self-hosted
    steps: [run: echo "saw" wanted]
  other:
    runs-on: windows-latest
    steps: [run: echo "saw" other]
