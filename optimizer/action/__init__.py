"""The steps of the GitHub Action, which action.yml runs as `python -m optimizer.action STEP`."""
