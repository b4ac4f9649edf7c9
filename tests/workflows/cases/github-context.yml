# The github context and its variables come from the git repository.
#: saw: [push refs/heads/main main branch acme/widgets acme Context show, same commit, same event]
name: Context
on: push
jobs:
  show:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: >
          echo "saw" ${{ github.event_name }} ${{ github.ref }} $GITHUB_REF_NAME $GITHUB_REF_TYPE
          ${{ github.repository }} $GITHUB_REPOSITORY_OWNER ${{ github.workflow }} $GITHUB_JOB
      - run: test "$(git rev-parse HEAD)" = "$GITHUB_SHA" && echo "saw" same commit
      - run: grep -q "$GITHUB_SHA" "$GITHUB_EVENT_PATH" && echo "saw" same event || true
