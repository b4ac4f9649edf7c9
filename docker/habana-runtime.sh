#!/bin/sh
# Stands in for a vendor's OCI runtime: keeps the spec of each container in ../specs, then runs runc.
previous=
for word; do
  if [ "$previous" = --bundle ]; then
    cp "$word/config.json" "${0%/*}/../specs/${word##*/}.json"
  fi
  previous=$word
done
exec runc "$@"
