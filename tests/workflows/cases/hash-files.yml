# hashFiles is the SHA-256 of the files' own digests, and empty for no match.
#: saw: [equal, "[]"]
on: push
jobs:
  hash:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - shell: bash
        run: |
          expected=$(printf "$(sha256sum data/words.txt | cut -c-64 | sed 's/../\\x&/g')" | sha256sum | cut -c-64)
          test "$expected" = "${{ hashFiles('data/*.txt') }}" && echo "saw" equal
          echo "saw" "[${{ hashFiles('**/absent') }}]"
