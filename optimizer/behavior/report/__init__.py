"""The views of a behavior evaluation."""
