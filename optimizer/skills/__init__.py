"""Read and splice skills and router maps, and make diffs."""
