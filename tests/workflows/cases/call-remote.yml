# A workflow of another repository.
#: saw: ["echo far 1 false [] push"]
#: results: {call/echo: success}
on: push
jobs:
  call:
    uses: acme/tools/.github/workflows/echo.yml@v1
    with: {word: far}
