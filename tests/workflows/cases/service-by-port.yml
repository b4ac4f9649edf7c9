# A host job reaches a service through the port that the engine chose.
#: saw: [+PONG]
on: push
jobs:
  client:
    runs-on: self-hosted
    services:
      cache:
        image: jobexec-redis
        ports: [6379]
        # Redis lets others in only once the health check has run.
        options: >-
          --health-cmd "redis-cli config set protected-mode no"
          --health-interval 200ms --health-retries 100
    steps:
      - shell: bash
        run: |
          exec 3<>/dev/tcp/127.0.0.1/${{ job.services.cache.ports[6379] }}
          printf 'PING\r\n' >&3
          echo "saw" $(head -c5 <&3)
