"""Run hosts: repeats, reuse, concurrency, caps and the causes of misses."""
