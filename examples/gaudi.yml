# The non-regression tests of optimum-habana on a Gaudi 2 machine, run from its checkout:
#
#   TOKEN=... jobexec batch gaudi.yml --out results
#
# Its workflow gives all eight cards to one suite after another. Here the five smaller suites share
# them, and the three that need all eight follow. The split below is a starting point that has not
# been tried on real cards: give each suite the count that its tests need.
defaults:
  image: vault.habana.ai/gaudi-docker/1.17.0/ubuntu22.04/habanalabs/pytorch-installer-2.3.1:latest
  timeout: 6h
  env: {GAUDI2_CI: "1"}

jobs:
  stable-diffusion:
    accel: habana:2
    run: bash tests/ci/slow_tests_diffusers.sh
  text-generation:
    accel: habana:2
    secret: TOKEN
    run: make slow_tests_text_generation_example TOKEN="$TOKEN"
  trl:
    accel: habana:2
    run: bash tests/ci/slow_tests_trl.sh
  single-card:
    accel: habana:1
    env: {RUN_ALBERT_XXL_1X: "1"}
    run: bash tests/ci/slow_tests_1x.sh
  sentence-transformers:
    accel: habana:1
    run: |
      cd /tmp
      ln -s /workspace optimum-habana
      git clone --depth 1 https://github.com/UKPLab/sentence-transformers
      bash optimum-habana/tests/ci/sentence_transformers.sh

  deepspeed:
    accel: habana:8
    run: bash tests/ci/slow_tests_deepspeed.sh
  fsdp:
    accel: habana:8
    secret: TOKEN
    run: make slow_tests_fsdp TOKEN="$TOKEN"
  multi-card:
    accel: habana:8
    run: bash tests/ci/slow_tests_8x.sh
