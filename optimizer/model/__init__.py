"""The frozen types that every other part speaks in."""
