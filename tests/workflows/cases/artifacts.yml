# Artifacts carry files between jobs, from the legs of a matrix too.
#: needs-github: true
#: saw: [a.txt b.txt, from a]
on: push
jobs:
  make:
    runs-on: self-hosted
    strategy:
      matrix: {part: [a, b]}
    steps:
      - run: mkdir out; echo from ${{ matrix.part }} > out/${{ matrix.part }}.txt
      - uses: actions/upload-artifact@v4
        with: {name: "part-${{ matrix.part }}", path: out}
  use:
    needs: make
    runs-on: boxed
    steps:
      - uses: actions/download-artifact@v4
        with: {pattern: part-*, merge-multiple: true, path: all}
      - run: echo "saw" $(ls all); echo "saw" $(cat all/a.txt)
