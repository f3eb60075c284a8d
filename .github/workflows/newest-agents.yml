# Runs the tests of the real agent CLIs against their newest releases, to notice a change early.
# This workflow has not run yet.
name: Newest agents

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # Releases that nobody has reviewed run here.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      # Codex's sandbox needs user namespaces, which Ubuntu restricts.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Ask for the newest release of each CLI
        working-directory: tests/e2e
        run: |
          jq '.dependencies |= map_values("latest")' package.json >newest.json
          mv newest.json package.json
      - run: scripts/set-up-tests
      - name: Record the versions
        run: npm ls --prefix tests/e2e --depth 0 | tee -a "$GITHUB_STEP_SUMMARY"
      - run: scripts/test tests/e2e
