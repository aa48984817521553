# docs/ci.md is the manual. No `run:` holds an expression, so no input passes through a shell.
# Each runs outside the checkout and with `python -I`, so no file of a pull request is imported.
name: Optimize skill descriptions
description: Fail a pull request that makes a skill load worse, or tune descriptions on a schedule.

inputs:
  path:
    description: A folder of skills. By default the config's `path`, else the whole repository.
  host:
    description: Who decides what loads, such as claude-code:sonnet; one a line. By default local.
  rewriter:
    description: A model that drafts missing queries, and offers a fix when the check fails.
  config:
    description: A TOML file of options. It is read from the pull request's base.
  max-cost:
    description: The most US dollars for one run of the check. With no cap set anywhere, 10.
  max-runs:
    description: The most runs of the host for one run of the check.
  jobs:
    description: A jobs file. With it, the Action tunes and opens pull requests, and checks none.
  token:
    description: With `jobs`, a token to open pull requests with, in place of the workflow's own.

outputs:
  folder:
    description: The check's report.html, result.json and junit.xml; with `jobs`, the runs' folders.
    value: ${{ steps.prepare.outputs.folder }}

runs:
  using: composite
  steps:
    - name: Refuse pull_request_target
      if: github.event_name == 'pull_request_target'
      shell: bash
      run: |
        echo "::error::pull_request_target gives your secrets to a fork's files. Use pull_request."
        exit 2

    # There is no setup-node: it runs `yarn` in the checkout, which obeys a committed .yarnrc.
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        update-environment: false
        token: ""

    - name: Install optimize-description
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv optimize-description/venv
        optimize-description/venv/bin/python -I -m pip install -q --no-compile "$GITHUB_ACTION_PATH"

    - name: Read the inputs
      id: prepare
      shell: bash
      working-directory: ${{ runner.temp }}/optimize-description
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_HOST: ${{ inputs.host }}
        INPUT_REWRITER: ${{ inputs.rewriter }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_MAX_RUNS: ${{ inputs.max-runs }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_TOKEN: ${{ inputs.token }}
        WORKFLOW_TOKEN: ${{ github.token }}
      run: venv/bin/python -I -m optimizer.action prepare

    - name: Install the agent
      if: steps.prepare.outputs.agents
      shell: bash
      working-directory: ${{ runner.temp }}/optimize-description
      run: venv/bin/python -I -m optimizer.action install

    - id: model
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/optimize-description/model
        key: ${{ steps.prepare.outputs.model-key }}

    - uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/optimize-description/state
        key: ${{ steps.prepare.outputs.state-key }}
        restore-keys: ${{ steps.prepare.outputs.state-prefix }}

    # The only step that starts a host, a rewriter or a hook. It gets no GitHub token.
    - name: Measure
      id: measure
      shell: bash
      working-directory: ${{ runner.temp }}/optimize-description
      env:
        HF_HUB_CACHE: ${{ runner.temp }}/optimize-description/model
      run: exec venv/bin/python -I -m optimizer.action measure

    - if: steps.measure.outputs.has-model && steps.model.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/optimize-description/model
        key: ${{ steps.prepare.outputs.model-key }}

    # These two also when cancelled, so that no run is paid for twice.
    - name: Prepare the cache
      id: pack
      if: always() && steps.measure.outputs.started
      shell: bash
      working-directory: ${{ runner.temp }}/optimize-description
      run: venv/bin/python -I -m optimizer.action pack

    - if: always() && steps.pack.outputs.packed
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/optimize-description/state
        key: ${{ steps.prepare.outputs.state-key }}

    - name: Report
      if: ${{ !cancelled() && steps.measure.outputs.started }}
      shell: bash
      working-directory: ${{ runner.temp }}/optimize-description
      env:
        INPUT_TOKEN: ${{ inputs.token }}
        WORKFLOW_TOKEN: ${{ github.token }}
      run: venv/bin/python -I -m optimizer.action report
