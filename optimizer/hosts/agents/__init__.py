"""The coding-agent programs: how each is set up, started and understood."""
