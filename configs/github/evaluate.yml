# Fails a pull request that makes a skill load worse. Copy it to .github/workflows/.
# OWNER/REPO@REF is a placeholder: name your copy of this project, and a commit of it.
name: Check skills
on: pull_request
permissions: {contents: read, pull-requests: write}
concurrency: check-skills-${{ github.ref }}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: OWNER/REPO@REF
        with: {path: skills, host: "claude-code:sonnet"}
        env: {ANTHROPIC_API_KEY: "${{ secrets.ANTHROPIC_API_KEY }}"}
