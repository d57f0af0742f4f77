#!/bin/sh
# Tests a policy folder, and prints as Markdown what it changes since a commit.
#
#   policy-diff.sh BASE_COMMIT [POLICY_DIR] > diff.md
#
# Run it in the folder of mqgate.toml, or set MQGATE_CONFIG. It fails if the
# policy does not compile or pass its tests. A change of access does not fail
# it: that is for the reviewer to judge.
set -eu
base=${1:?usage: policy-diff.sh BASE_COMMIT [POLICY_DIR]}
policy=${2:-policies}

before=$(mktemp -d)
trap 'rm -rf "$before"' EXIT
git -C "$policy" archive --output "$before/policy.tar" "$base" .
mkdir "$before/policy"
tar -xf "$before/policy.tar" -C "$before/policy"

mqgate policy test "$policy" >&2
mqgate policy diff "$policy" --against "$before/policy" --markdown || [ $? -eq 1 ]
