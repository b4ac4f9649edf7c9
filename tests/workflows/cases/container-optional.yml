# A container that evaluates to nothing leaves the choice to runs-on.
#: any-order: true
#: saw: [host, container]
on: push
jobs:
  either:
    runs-on: self-hosted
    strategy:
      matrix: {image: ["", jobexec-busybox]}
    container: ${{ matrix.image }}
    steps:
      - run: test -d /usr/share/doc && echo "saw" host || echo "saw" container
