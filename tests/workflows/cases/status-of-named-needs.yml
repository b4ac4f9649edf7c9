# In a job's `if`, success() and failure() take the ids of needs.
#: saw: []
#: exit: 1
#: results: {good: success, bad: failure, a: success, b: skipped, c: success, d: skipped}
on: push
jobs:
  good: {runs-on: self-hosted, steps: [run: "true"]}
  bad: {runs-on: self-hosted, steps: [run: "false"]}
  a: {needs: [good, bad], if: "success('good')", runs-on: self-hosted, steps: [run: "true"]}
  b: {needs: [good, bad], if: "success('good', 'bad')", runs-on: self-hosted, steps: [run: "true"]}
  c: {needs: [good, bad], if: "failure('good', 'bad')", runs-on: self-hosted, steps: [run: "true"]}
  d: {needs: [good, bad], if: "failure('good')", runs-on: self-hosted, steps: [run: "true"]}
