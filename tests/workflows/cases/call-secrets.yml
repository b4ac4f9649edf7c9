# A called workflow has the secrets that it is passed, or all with `inherit`.
#: args: [--secret, FIRST=first-secret, --secret, SECOND=second-secret!]
#: saw: [named 14 0, inherited 12 14]
on: push
jobs:
  named:
    uses: ./.github/workflows/lengths.yml
    with: {label: named}
    secrets:
      FIRST: ${{ secrets.SECOND }}
  inherited:
    needs: named
    uses: ./.github/workflows/lengths.yml
    with: {label: inherited}
    secrets: inherit
