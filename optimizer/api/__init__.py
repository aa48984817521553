"""Wire the parts into whole jobs."""
