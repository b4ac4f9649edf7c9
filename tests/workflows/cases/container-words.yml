# options and args are split by .NET's rules. HOME is the runner's, and an empty value is none.
#: saw: ['it''s a\d+ #1 /github/home unset', "['a][b'][p\"q][xNy]", built /github/home, "true"]
on: push
jobs:
  options:
    runs-on: self-hosted
    container:
      image: jobexec-busybox
      options: -e A=it's -e B=a\d+ -e C=#1 --restart always
      env: {HOME: /root, EMPTY: ""}
    steps:
      - run: printf 'saw %s %s %s %s %s\n' "$A" "$B" "$C" $HOME ${EMPTY-unset}
  args:
    needs: options
    runs-on: self-hosted
    env: {HOME: /home/ci}
    services: {idle: {image: jobexec-busybox, command: sh -c "sleep 600"}}
    steps:
      - uses: actions/checkout@v4
      - uses: docker://jobexec-busybox
        with:
          args: "sh -c \"printf 'saw '; printf '[%s]' \\\"$@\\\" | tr '\\n' N; echo\" sh 'a b' \"p\"\"q\" x\ny"
      - uses: ./actions/lower
      - run: echo "saw" ${{ job.container.network == job.services.idle.network }}
