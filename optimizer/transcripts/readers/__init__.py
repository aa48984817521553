"""One reader for each agent's saved format."""
