#!/bin/sh
# All that a change to the description must pass. It needs only tdlc, and clang if there are tests in C.
# With a git revision, such as origin/main, it also writes review.md for the pull request.
set -eu
cd "$(dirname "$0")"

tdlc fmt --check NAME.tdl
tdlc check --deny-warnings NAME.tdl
tdlc test --conformance ${1:+--markdown review.md --since "$1"}
if command -v z3 >/dev/null; then tdlc prove NAME.tdl; else echo "The rules are not proved: z3 is not installed."; fi
