"""Judge a change against a git ref: what it touched, what to run, and which skill is worse."""
