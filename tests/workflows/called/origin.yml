on: workflow_call
jobs:
  origin:
    runs-on: self-hosted
    steps:
      - run: echo "saw" ${{ job.workflow_repository }} ${{ job.workflow_file_path }} ${{ job.workflow_ref }}
