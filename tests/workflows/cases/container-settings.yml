# env and options reach the container, and its files last from step to step.
#: saw: [from-container from-job trainer, kept]
on: push
jobs:
  boxed:
    runs-on: ubuntu-latest
    container:
      image: jobexec-busybox
      env: {A: from-container, B: from-container}
      options: --hostname trainer --shm-size 128m
    env: {B: from-job}
    steps:
      - run: echo "saw" $A $B $(hostname); echo kept > /tmp/note
      - run: echo "saw" $(cat /tmp/note)
