# Copy this to .github/workflows/policy.yaml in the repository that holds
# mqgate.toml and policies/, and policy-diff.sh to ci/. Set the repository
# variable MQGATE_REPOSITORY to your clone of mqgate (owner/name), and
# MQGATE_REF to the version that your servers run.
name: policy

on:
  pull_request:
    paths: ["policies/**", "**.toml"]

permissions:
  contents: read
  pull-requests: write

jobs:
  diff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit, and the base before it
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.MQGATE_REPOSITORY }}
          ref: ${{ vars.MQGATE_REF }}
          path: .mqgate
      - uses: actions/setup-go@v5
        with:
          go-version-file: .mqgate/go.mod
          cache-dependency-path: .mqgate/go.sum
      - run: go install -C .mqgate ./cmd/mqgate
      - name: Test and compare
        run: |
          ci/policy-diff.sh HEAD^1 policies > "$RUNNER_TEMP/diff.md"
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        if: ${{ !github.event.pull_request.head.repo.fork }} # a fork's token may not
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md" --edit-last --create-if-none
