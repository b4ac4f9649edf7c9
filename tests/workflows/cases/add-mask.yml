# add-mask hides later output, and stop-commands switches commands off.
#: saw: [before plainword, after ***, unmasked otherword]
on: push
jobs:
  mask:
    runs-on: self-hosted
    steps:
      - run: echo "saw" before plain""word
      - run: echo "::add-mask::plain""word"
      - run: echo "saw" after plain""word
      - run: |
          echo "::stop-commands::halt"
          echo "::add-mask::other""word"
          echo "::halt::"
          echo "saw" unmasked other""word
