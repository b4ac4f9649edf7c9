# Labels as a list, as a map, from a matrix and from an earlier job.
#: any-order: true
#: saw: [list host, map container, matrix host, matrix container, computed container]
on: push
env:
  WHERE: test -d /usr/share/doc && echo host || echo container
jobs:
  list:
    runs-on: [self-hosted, linux, gaudi2]
    outputs: {label: boxed}
    steps: [run: echo "saw" list $(eval "$WHERE")]
  map:
    runs-on: {group: machines, labels: [boxed]}
    steps: [run: echo "saw" map $(eval "$WHERE")]
  matrix:
    runs-on: ${{ matrix.label }}
    strategy:
      matrix: {label: [self-hosted, boxed]}
    steps: [run: echo "saw" matrix $(eval "$WHERE")]
  computed:
    needs: list
    runs-on: ${{ needs.list.outputs.label }}
    steps: [run: echo "saw" computed $(eval "$WHERE")]
