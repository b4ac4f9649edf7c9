# The job context names the file that holds the job, and the github context shows nothing of ours.
#: saw:
#:   - acme/widgets .github/workflows/case.yml true true success false
#:   - acme/widgets .github/workflows/origin.yml acme/widgets/.github/workflows/origin.yml@refs/heads/main
#:   - acme/tools .github/workflows/origin.yml acme/tools/.github/workflows/origin.yml@v1
on: push
jobs:
  own:
    runs-on: self-hosted
    steps:
      - run: >-
          echo "saw" ${{ job.workflow_repository }} ${{ job.workflow_file_path }}
          ${{ job.workflow_sha == github.sha && job.workflow_ref == github.workflow_ref }}
          ${{ job.check_run_id > 0 }} ${{ job.status }} ${{ contains(toJSON(github), 'jobexec_') }}
  local: {needs: own, uses: ./.github/workflows/origin.yml}
  remote: {needs: local, uses: acme/tools/.github/workflows/origin.yml@v1}
