name: about
description: Says what the github context knows of it, and uses a sibling of its own repository
runs:
  using: composite
  steps:
    - shell: sh
      env: {FROM_ENV: "${{ github.action_repository }}@${{ github.action_ref }}"}
      run: echo "saw" $GITHUB_ACTION $FROM_ENV "[${{ github.action_repository }}]" | sed s/$GITHUB_SHA/SHA/
    - shell: sh
      continue-on-error: true
      run: echo "saw" ${{ github.action_status }} $(basename ${{ github.action_path }})
