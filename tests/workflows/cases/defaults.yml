# The job's defaults replace all of the workflow's, and a step's own keys beat both.
#: saw: [data, nested]
on: push
defaults:
  run: {shell: 'false {0}', working-directory: nowhere}
jobs:
  defaults:
    runs-on: self-hosted
    defaults:
      run: {working-directory: data}
    steps:
      - uses: actions/checkout@v4
      - run: echo "saw" "${PWD##*/}"; mkdir nested
      - working-directory: data/nested
        run: echo "saw" "${PWD##*/}"
