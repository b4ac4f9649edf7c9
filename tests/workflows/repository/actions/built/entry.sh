#!/bin/sh
echo "saw" built with "$1"
echo state=done >>"$GITHUB_OUTPUT"
