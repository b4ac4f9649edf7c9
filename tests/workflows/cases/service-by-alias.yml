# A job container reaches a healthy service by its key.
#: saw: [PONG]
on: push
jobs:
  client:
    runs-on: ubuntu-latest
    container: jobexec-redis
    services:
      cache:
        image: jobexec-redis
        options: --health-cmd "redis-cli ping" --health-interval 200ms
    steps:
      - run: echo "saw" $(redis-cli -h cache ping)
