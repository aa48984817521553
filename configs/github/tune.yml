# Runs the jobs in jobs.toml, and opens a pull request for each proposal.
# Copy it to .github/workflows/, and allow Actions to create pull requests in the settings.
name: Tune skill descriptions

on:
  schedule:
    # Twice a week, since GitHub drops a cache that has not been used for seven days.
    - cron: "17 3 * * 1,4"
  workflow_dispatch:

concurrency:
  group: tune-skill-descriptions

permissions:
  contents: write
  pull-requests: write

jobs:
  tune:
    runs-on: ubuntu-latest
    timeout-minutes: 120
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

      - uses: actions/cache/restore@v4
        with:
          path: |
            .optimize-description/state.db*
            proposals
          key: optimize-description-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: optimize-description-

      - name: Decline the proposals whose pull request was closed
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          for diff in proposals/*/proposed.diff; do
            [ -e "$diff" ] || continue
            folder=$(dirname "$diff")
            state=$(gh pr list --head "descriptions/$(basename "$folder")" --state all \
              --json state --jq '.[0].state // ""')
            if [ "$state" = CLOSED ]; then
              optimize-description jobs decline "$folder"
            fi
          done

      - name: Run the jobs
        timeout-minutes: 100
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # Exit code 4 is a job that stopped at its cap, and goes on next time.
        run: optimize-description jobs run || [ $? = 4 ]

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: |
            .optimize-description/state.db*
            proposals
          key: optimize-description-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Open a pull request for each new proposal
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          base=$(git rev-parse HEAD)
          for diff in proposals/*/proposed.diff; do
            [ -e "$diff" ] || continue
            folder=$(dirname "$diff")
            branch="descriptions/$(basename "$folder")"
            state=$(gh pr list --head "$branch" --state all --json state --jq '.[0].state // ""')
            [ -z "$state" ] || continue
            git checkout --quiet -B "$branch" "$base"
            # Not --index, which refuses a file whose line ends git converts.
            git apply "$diff" || continue
            git apply --numstat -z "$diff" | cut -z -f 3- | git update-index --add -z --stdin
            git commit --quiet --message "Tune skill descriptions"
            git push --quiet --force origin "$branch"
            gh pr create --head "$branch" --title "Tune skill descriptions" \
              --body-file "$folder/summary.md"
          done
