"""The search on the author's queries alone, for when none can be drafted."""
