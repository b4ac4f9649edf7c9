# A payload decides the refs of a pull request.
#: event: pull_request
#: payload: {action: opened, number: 42, pull_request: {number: 42, title: Faster, head: {ref: topic}, base: {ref: release}}}
#: saw: [refs/pull/42/merge topic release Faster]
on: pull_request
jobs:
  show:
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ github.ref }} $GITHUB_HEAD_REF $GITHUB_BASE_REF ${{ github.event.pull_request.title }}
