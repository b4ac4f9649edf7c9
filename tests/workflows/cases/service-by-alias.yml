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
        # Redis lets others in only once the health check has run.
        options: >-
          --health-cmd "redis-cli config set protected-mode no"
          --health-interval 200ms --health-retries 100
    steps:
      - run: echo "saw" $(redis-cli -h cache ping)
