# A docker:// step starts in the workspace, with its inputs as variables.
#: saw: [/github/workspace untouched 7]
on: push
jobs:
  use:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: docker://jobexec-busybox
        with:
          entrypoint: sh
          args: -c "echo 'saw' $PWD $(cat data/words.txt) $INPUT_LEVEL"
          level: 7
