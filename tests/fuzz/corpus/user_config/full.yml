platforms:
  ubuntu-*: images.test/ubuntu:22.04
  GPU: -self-hosted
accelerators:
  gpu: nvidia:2
repositories:
  a/b: ~/b
  a/c: ../c
  a/d: https://git.test/a/d
