"""Turn what was measured into a Result, and write the run's folder."""
