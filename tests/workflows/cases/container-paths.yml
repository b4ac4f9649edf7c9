# GitHub's paths and HOME, and sh as the default shell.
#: saw: [/__w/widgets/widgets /github/home, untouched, no bash]
on: push
jobs:
  boxed:
    runs-on: ubuntu-latest
    container: jobexec-busybox
    steps:
      - uses: actions/checkout@v4
      - run: echo "saw" $PWD $HOME; echo "saw" $(cat data/words.txt)
      - run: echo "saw" ${BASH_VERSION:-no bash}
