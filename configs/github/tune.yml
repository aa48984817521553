# Runs the jobs in jobs.toml, and opens a pull request for each proposal.
# Copy it to .github/workflows/, and allow Actions to create pull requests in the settings.
# OWNER/REPO@REF is a placeholder: name your copy of this project, and a commit of it.
name: Tune skills
on:
  schedule: [{cron: "17 3 * * 1,4"}] # twice a week: GitHub drops a cache unused for 7 days
  workflow_dispatch:
permissions: {contents: write, pull-requests: write}
concurrency: tune-skills
jobs:
  tune:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/REPO@REF
        with: {jobs: jobs.toml}
        env: {ANTHROPIC_API_KEY: "${{ secrets.ANTHROPIC_API_KEY }}"}
