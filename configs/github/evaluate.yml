# Fails a pull request after which too few queries pass. Copy it to .github/workflows/.
# It uses `local`, a proxy that needs no secret. For a real model, add --host and --max-runs.
name: Evaluate skill descriptions

on:
  pull_request:
    paths:
      - "skills/**"

concurrency:
  group: evaluate-skill-descriptions-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          # Set this variable to the wheel's URL, or to git+URL@TAG.
          SOURCE: ${{ vars.DESCRIPTION_OPTIMIZER_SOURCE }}
        run: pip install "${SOURCE:?Set the repository variable DESCRIPTION_OPTIMIZER_SOURCE}"
      - name: Check
        run: optimize-description check skills
      - name: Evaluate
        run: optimize-description evaluate skills --fail-under 0.7 --out "$RUNNER_TEMP/evaluation"
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: |
          summary="$RUNNER_TEMP/evaluation/summary.md"
          [ ! -e "$summary" ] || cat "$summary" >> "$GITHUB_STEP_SUMMARY"
