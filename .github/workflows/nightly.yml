name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  nightly:
    # Shared runners are noisy and vary in processor. Name your own in this repository variable.
    runs-on: ${{ vars.NIGHTLY_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 240
    env:
      HISTORY: |
        report/nights
        report/bench.db
    steps:
      - uses: actions/checkout@v4
      # A cache entry never changes, so each run restores the latest and saves a new one.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.HISTORY }}
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - run: tools/nightly --folder report --models ~/.cache/hone/nightly/models/batch-1
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: ${{ env.HISTORY }}
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: |
            report/index.html
            report/latest.json

  downloads:
    runs-on: ${{ vars.NIGHTLY_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - run: tools/bench/run "$RUNNER_TEMP/studies" published further operators >>"$GITHUB_STEP_SUMMARY"

  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - run: tools/nightly-fuzz
      - if: ${{ failure() }}
        uses: actions/upload-artifact@v4
        with:
          name: failing-inputs
          path: |
            ~/.cache/hone/fuzz
            bazel-testlogs/tests/fuzz/graphs_test
