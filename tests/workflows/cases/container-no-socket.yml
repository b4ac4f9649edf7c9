# The engine's socket is not in a job container unless it is asked for.
#: saw: [no socket]
on: push
jobs:
  boxed:
    runs-on: boxed
    steps:
      - run: test -e /var/run/docker.sock && echo "saw" socket || echo "saw" no socket
